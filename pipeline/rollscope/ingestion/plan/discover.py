"""Walks the paths that the user gave, and asks the readers which sources are in them."""

import posixpath
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from rollscope.errors import InputError, ObjectError, counted, listing
from rollscope.ingestion.plan.nesting import FOLDER_READERS, NESTING_READERS, Extent
from rollscope.ingestion.plan.remembered import OptionsByPath, PathOptions
from rollscope.ingestion.remarks import Remarks
from rollscope.notices import Notice
from rollscope.options import ReadOptions
from rollscope.readers import registry
from rollscope.readers.base import Decided
from rollscope.readers.plugins import PluginError
from rollscope.readers.probe import Probe
from rollscope.readers.scalars import companions, mlflow
from rollscope.readers.unreadable import explain, is_named_as_data
from rollscope.sources.location import Location, printable
from rollscope.sources.roots import Root
from rollscope.sources.walk import Children, Entry, children
from rollscope.store.manifest import MANIFEST, OPEN_SQL

_MOST_REASONS = 5


@dataclass(frozen=True)
class Claim:
    """Which reader takes a source, and the files beside it that the reader depends on."""

    reader: str
    sidecars: tuple[Location, ...] = ()
    # What the reader decided about it last time, if the store has it unchanged.
    decided_before: Decided | None = None


@dataclass(frozen=True)
class Found:
    root: Root
    entry: Entry
    claim: Claim
    options: PathOptions
    decided: Decided | None = None

    @property
    def relative(self) -> str:
        """Its path below PATH, or its name if it is PATH."""
        return printable(self.entry.below_root or self.entry.path.name)

    @property
    def name(self) -> str:
        """What the source is called, unless the run has another of that name."""
        return self.root.prefix + self.relative

    @property
    def labels(self) -> dict[str, str | None]:
        return self.options.labeller.labels(self._label_path(self.relative), self._pattern_path)

    @property
    def extent(self) -> Extent | None:
        if self.claim.reader not in NESTING_READERS:
            return None
        return Extent.of(self.claim.reader, self.entry.real, self.claim.sidecars)

    @property
    def fits_pattern(self) -> bool:
        return self.options.labeller.matched(self._pattern_path) is not None

    @property
    def _pattern_path(self) -> str:
        """--path-labels is matched below the PATH that it was given with, which may have been another."""
        pattern_root = self.options.pattern_root
        if pattern_root in (None, self.root.real):
            return self._label_path(self.relative)
        below = _apparent_path(self.root, self.entry).removeprefix(f"{pattern_root}").lstrip("/")
        return self._label_path(below or printable(self.entry.path.name))

    def _label_path(self, relative: str) -> str:
        """A dataset's folder is matched as the files in it would be."""
        return f"{relative}/_" if self.entry.is_folder else relative


@dataclass
class Discovery:
    found: list[Found] = field(default_factory=list)
    # The files that no reader takes, and that are no loss.
    skipped: list[tuple[Root, Entry]] = field(default_factory=list)


# Gives the claim on a path that the store has unchanged, which then need not be opened.
StoredClaim = Callable[[Root, Entry, PathOptions], Claim | None]


def discover(
    roots: Sequence[Root], options: OptionsByPath, remarks: Remarks, stored_claim: StoredClaim | None = None
) -> Discovery:
    search = _Search(options, remarks, stored_claim)
    for root in roots:
        search.walk(root)
    if len(roots) > 1:
        search.discovery.found = _without_nested(search.discovery.found)
    return search.discovery


class _Search:
    def __init__(self, options: OptionsByPath, remarks: Remarks, stored_claim: StoredClaim | None) -> None:
        self._options = options
        self._remarks = remarks
        self._stored_claim = stored_claim
        self._visited: set[Location] = set()
        # For the PATH being walked: each reason for skipping a file, with the first file that had it.
        self._reasons: dict[str, str] = {}
        self._plugin_failures: list[PluginError] = []
        self.discovery = Discovery()

    def walk(self, root: Root) -> None:
        """Visit the files and folders top down, each real one once."""
        top = Entry.root(root.path)
        if _is_store(top):
            raise InputError(f"{root.path} is a store, not a source. Query it with --store, or as the only PATH.")
        if top.real in self._visited:
            return
        self._reasons, self._plugin_failures = {}, []
        found_before, refused_before = len(self.discovery.found), len(self._remarks.refusals)
        pending = [top]
        while pending:
            entry = pending.pop()
            if entry.real in self._visited:
                continue
            self._visited.add(entry.real)
            try:
                pending += reversed(self._visit(root, entry))
            except OSError as error:
                problem = f"{entry.path}: {error.strerror or error}. Make it readable, or move it away."
                self._remarks.refuse(root, problem, printable(entry.below_root))
            except ObjectError as error:
                self._remarks.refuse(root, str(error), printable(entry.below_root))

        if len(self.discovery.found) > found_before:
            self._tell_skipped(root)
        elif len(self._remarks.refusals) == refused_before:
            self._refuse_empty(root)
        self._tell_plugin_failures(root)

    def _visit(self, root: Root, entry: Entry) -> list[Entry]:
        """Note what an entry is. Returns what is in it, if it is a folder that no reader takes as a whole."""
        if _is_store(entry) or (entry.below_root and companions.is_companion(entry.path)):
            return []
        options = self._options.at(root.run, _apparent_path(root, entry))
        probe = Probe(entry.path, options.reading, entry.is_folder, named=not entry.below_root)
        if claim := self._claim(root, entry, options, probe):
            self.discovery.found.append(Found(root, entry, claim, options))
            return _users_own(entry, claim, options.reading)
        if not entry.is_folder:
            self._pass_over(root, entry, probe)
            return []
        listed = children(entry)
        self._tell_left_out(root, entry, listed)
        return listed.entries

    def _tell_left_out(self, root: Root, folder: Entry, listed: Children) -> None:
        for name in listed.copies:
            self._remarks.inform(
                root, "compressed-copy", f"Skipped {name}, which seems to be a copy of the file beside it."
            )
        for name in listed.upward_links:
            path = printable(posixpath.join(folder.below_root, name))
            self._remarks.inform(
                root, "link-not-followed", f"Skipped the link {path}, which leads to a folder above it."
            )
        for name in listed.broken_links:
            path = printable(posixpath.join(folder.below_root, name))
            if is_named_as_data(name):
                message = (
                    f"The link {path} leads to no file, so its data is missing. Restore the file, or remove the link."
                )
                self._remarks.add(root, Notice("broken-link", message))
            else:
                self._remarks.inform(root, "link-not-followed", f"Skipped the link {path}, which leads nowhere.")

    def _claim(self, root: Root, entry: Entry, options: PathOptions, probe: Probe) -> Claim | None:
        if self._stored_claim and (claim := self._stored_claim(root, entry, options)):
            return claim
        detected = registry.detect(probe, self._plugin_failures)
        if detected is None:
            return None
        reader, source = detected
        return Claim(reader.name, source.sidecar_paths)

    def _pass_over(self, root: Root, entry: Entry, probe: Probe) -> None:
        unreadable = explain(probe)
        if unreadable.blocks or probe.named:
            self._remarks.refuse(root, f"{entry.path}: {unreadable.reason}.", printable(entry.below_root))
        elif not unreadable.is_companion:
            self.discovery.skipped.append((root, entry))
            self._reasons.setdefault(unreadable.reason, entry.path.name)

    def _tell_skipped(self, root: Root) -> None:
        if names := [entry.path.name for owner, entry in self.discovery.skipped if owner is root]:
            message = f"Skipped {counted(len(names), 'unrelated file')}: {listing(names, 4)}."
            self._remarks.inform(root, "unrelated-files", message)

    def _refuse_empty(self, root: Root) -> None:
        examples = list(self._reasons.items())[:_MOST_REASONS]
        details = "".join(f"\n  {name}: {reason}." for reason, name in examples)
        self._remarks.refuse(root, f"{root.path}: nothing in it is readable.{details or ' It has no files.'}")

    def _tell_plugin_failures(self, root: Root) -> None:
        for notice in registry.plugins().failures:
            self._remarks.add(root, notice)
        # A plug-in that raises on one file usually does on all, so only its first failure is told.
        first_failures = {failure.reader: failure for failure in reversed(self._plugin_failures)}
        for failure in first_failures.values():
            self._remarks.add(root, Notice("plugin-failed", str(failure)))


def _without_nested(found: list[Found]) -> list[Found]:
    """Where one PATH is a job and another is one of its trials, only the job is read."""
    extents = {place: extent for place, each in enumerate(found) if (extent := each.extent)}
    nested = set()
    for place, extent in extents.items():
        others = (other for at, other in extents.items() if at != place and at not in nested)
        if any(other.holds(extent, found[place].options.reading) for other in others):
            nested.add(place)
    return [each for place, each in enumerate(found) if place not in nested]


def _users_own(entry: Entry, claim: Claim, options: ReadOptions) -> list[Entry]:
    """What a source's folder holds that is no part of the source, such as the artifacts of an MLflow run."""
    if entry.is_folder and claim.reader in FOLDER_READERS:
        parts = FOLDER_READERS[claim.reader].parts_of(entry.path, options)
        return [each for each in children(entry).entries if each.path.name not in parts]
    if claim.reader != mlflow.name or not entry.is_folder:
        return []
    return [each for each in children(entry).entries if each.path.name == "artifacts"]


def _apparent_path(root: Root, entry: Entry) -> str:
    """Where the entry lies below its PATH, also if it is a link to some other place."""
    return f"{root.real}/{printable(entry.below_root)}" if entry.below_root else root.real


def _is_store(entry: Entry) -> bool:
    return entry.is_folder and (entry.path / MANIFEST).is_file() and (entry.path / OPEN_SQL).is_file()
