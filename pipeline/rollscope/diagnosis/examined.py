"""The trials under examination, numbered, as the queries of the checks see them."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self, TypeVar

from rollscope.diagnosis.model import Need
from rollscope.notices import Notice
from rollscope.query.result import Record
from rollscope.query.selection import Selection
from rollscope.query.session import Session

T = TypeVar("T")


class TrialId(NamedTuple):
    run: str
    # None stands for the sources of a run that lie in no job's folder.
    trial: str | None


@dataclass(frozen=True)
class Examined:
    """In SQL, `_examined` has run, trial and `_trial`, which is a place in `trials`.

    `_examined_sources` gives each source_id its `_trial`, and `_examined_episodes` has the episodes with theirs.
    """

    session: Session
    selection: Selection
    trials: list[TrialId]
    # What qualifies the checks, such as that one of them read only a sample.
    notices: list[Notice] = field(default_factory=list)
    _fetched: dict[Need[Any], Mapping[int, Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, session: Session, selection: Selection) -> Self:
        rows, parameters = session.selected(selection, "trials")
        chosen = f"SELECT run, trial {rows}"
        if not selection.where:
            chosen += " UNION FROM _runs_with_strays"
            chosen += " WHERE list_contains($runs, run)" if selection.runs else ""
        session.need("_examined_sources")
        session.fetch("DELETE FROM _examined")
        numbered = f"SELECT run, trial, row_number() OVER (ORDER BY run, trial) - 1 FROM ({chosen})"
        session.fetch(f"INSERT INTO _examined {numbered}", parameters)
        trials = session.fetch("SELECT run, trial FROM _examined ORDER BY _trial")
        return cls(session, selection, [TrialId(*row) for row in trials])

    def get(self, need: Need[T]) -> Mapping[int, T]:
        if need not in self._fetched:
            self._fetched[need] = need.fetch(self)
        return self._fetched[need]

    def has(self, table: str) -> bool:
        """Whether a stored table has rows of the selected runs. A query costs time to plan even if it finds none."""
        runs = self.session.manifest.selected_runs(self.selection.runs)
        return any(self.session.manifest.files_of(table, each.run) for each in runs)

    def records(self, query: str, parameters: Mapping[str, Any] | None = None) -> dict[int, list[Record]]:
        """The rows of a small result for each value of its column `_trial`, in the query's order."""
        by_trial = defaultdict(list)
        for record in self.session.fetch(query, parameters).records():
            by_trial[record.pop("_trial")].append(record)
        return dict(by_trial)

    def each(self, make: Callable[..., T], query: str, parameters: Mapping[str, Any] | None = None) -> dict[int, T]:
        """For a query with one row per `_trial`, whose other columns are the arguments of `make`."""
        return {trial: make(**record) for trial, (record,) in self.records(query, parameters).items()}
