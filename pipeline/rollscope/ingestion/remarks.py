"""What an ingest has to say of its paths, as opposed to the rows of one source, and which of it the store keeps."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from rollscope.errors import counted
from rollscope.notices import Notice
from rollscope.sources.location import printable
from rollscope.sources.roots import Root, is_within
from rollscope.store.manifest import RunNotice

REFUSED = "source-refused"
COUNTED_TWICE = "counted-twice"
SHARED_FILES = "shared-files"
# These are raised only when a source is added, and hold for as long as the run has it.
_LASTING = (COUNTED_TWICE, SHARED_FILES)
# The manifest is read by every query, so it keeps no more refusals than this for one PATH.
_MOST_REFUSALS_KEPT = 20


@dataclass(frozen=True)
class Remark:
    root: Root
    notice: Notice
    # The notice matters only to a query that also selects this run.
    other_run: str | None = None

    @property
    def stored(self) -> RunNotice:
        notice = self.notice
        message = printable(notice.message)
        return RunNotice(notice.code, message, notice.severity, list(notice.sources), self.root.real, self.other_run)


@dataclass
class Remarks:
    notes: list[Remark] = field(default_factory=list)
    refusals: list[Remark] = field(default_factory=list)
    # The stored sources whose files have changed, by PATH and name. If one is refused, its rows are out of date.
    changed: set[tuple[Root, str]] = field(default_factory=set)

    def add(self, root: Root, notice: Notice, other_run: str | None = None) -> None:
        remark = Remark(root, notice, other_run)
        if remark not in self.notes:
            self.notes.append(remark)

    def inform(self, root: Root, code: str, message: str) -> None:
        self.add(root, Notice(code, message, "info"))

    def refuse(self, root: Root, message: str, source: str = "") -> None:
        self.refusals.append(Remark(root, Notice(REFUSED, message, "error", (source,) if source else ())))

    @property
    def notices(self) -> list[Notice]:
        return list(dict.fromkeys(remark.notice for remark in self.notes))

    @property
    def refusal_messages(self) -> list[str]:
        return [remark.notice.message for remark in self.refusals]

    def to_keep(self, earlier: Sequence[RunNotice], roots: Sequence[Root], *, has_landed: bool) -> list[RunNotice]:
        """A run's stored notices after this ingest of its `roots`.

        An ingest that lands nothing may have had a mistyped option, and the store is then as right as it was before.
        So it adds only the refusals of stored sources that have changed.
        """
        current = [notice for root in roots for notice in self._of_root(root)]
        kept = []
        for notice in earlier:
            was_looked_at = notice.path is not None and any(is_within(notice.path, root.real) for root in roots)
            if notice.code in _LASTING or not was_looked_at or (not has_landed and _recurs(notice, current)):
                kept.append(notice)
        if has_landed:
            return kept + [notice for notice in current if notice not in kept]
        outdated = [remark.stored for remark in self.refusals if remark.root in roots and self._has_changed(remark)]
        return kept + [notice for notice in outdated[:_MOST_REFUSALS_KEPT] if not _recurs(notice, kept)]

    def _has_changed(self, remark: Remark) -> bool:
        return any((remark.root, source) in self.changed for source in remark.notice.sources)

    def _of_root(self, root: Root) -> list[RunNotice]:
        notices = [remark.stored for remark in self.notes if remark.root is root]
        refusals = [remark.stored for remark in self.refusals if remark.root is root]
        notices += refusals[:_MOST_REFUSALS_KEPT]
        if rest := len(refusals[_MOST_REFUSALS_KEPT:]):
            message = f"{root.real}: {counted(rest, 'more source')} could not be read. Ingest it again to see why."
            notices.append(RunNotice(REFUSED, message, "error", [], root.real))
        return notices


def _recurs(notice: RunNotice, current: Iterable[RunNotice]) -> bool:
    """Remarks that only inform describe the last ingest that landed something, and stay until the next."""
    if notice.severity == "info":
        return True
    return any((each.code, each.sources) == (notice.code, notice.sources) for each in current)
