"""What came of all checks on all trials."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from rollscope.diagnosis.examined import TrialId
from rollscope.diagnosis.model import Finding, Severity
from rollscope.notices import Notice
from rollscope.query.result import Result, Row
from rollscope.verdicts.verdict import IN_DOUBT, Outcome, cast_doubt

COLUMNS = {
    "run": "VARCHAR",
    "trial": "VARCHAR",
    "finding": "VARCHAR",
    "severity": "VARCHAR",
    "since": "BIGINT",
    "evidence": "VARCHAR",
    "episode_ids": "BIGINT[]",
    "advice": "VARCHAR",
    "query": "VARCHAR",
}


@dataclass(frozen=True)
class Found:
    """A finding in one trial, with its episodes picked and its commands spelled out."""

    trial: TrialId
    name: str
    finding: Finding
    episode_ids: list[int]
    command: str
    # The command that shows the first of the episodes.
    show_command: str | None = None
    # The iteration of each value of the finding's trend. It is empty where they are not known.
    trend_at: Sequence[int] = ()


@dataclass(frozen=True)
class Unchecked:
    trial: TrialId
    name: str
    # It follows "Not checked, since".
    reason: str


@dataclass(frozen=True)
class Diagnosis:
    trials: list[TrialId]
    # The worst first, and of those the earliest.
    found: list[Found]
    # The names of the checks that ran in each trial, whatever they found.
    checked: dict[TrialId, list[str]]
    unchecked: list[Unchecked]
    silenced: tuple[str, ...] = ()
    # The first and last iteration of each trial, as far as its curves tell.
    spans: Mapping[TrialId, tuple[int, int]] = field(default_factory=dict)
    notices: tuple[Notice, ...] = ()
    # The values of each param or label in which the trials differ. They are read only if there is a finding.
    params: Mapping[str, Mapping[TrialId, Any]] = field(default_factory=dict)
    # The first error of each check that broke. It counts as not checked wherever it did.
    errors: Mapping[str, Exception] = field(default_factory=dict)
    # The stored tables that have no row of the selected runs.
    empty_tables: tuple[str, ...] = ()

    @property
    def verdict(self) -> str:
        """problem, note, nothing-found or nothing-checked."""
        if self.found:
            return self.found[0].finding.severity
        return "nothing-found" if any(self.checked.values()) else "nothing-checked"

    def gate(self, fail_on: Severity) -> Outcome:
        """It fails on a finding of this severity, or a worse one."""
        if self.verdict == "nothing-checked" or cast_doubt(self.notices):
            return "undecided"
        if self.verdict in ("problem", fail_on):
            return "failed"
        return "undecided" if self.errors else "passed"

    def as_gate(self) -> Self:
        """The diagnosis, with a notice if doubt keeps it from deciding a gate."""
        return replace(self, notices=(*self.notices, IN_DOUBT)) if cast_doubt(self.notices) else self

    def raise_if_broken(self) -> None:
        for error in self.errors.values():
            raise error

    @property
    def result(self) -> Result:
        rows = []
        for each in self.found:
            finding = each.finding
            seen = finding.severity, finding.since, finding.evidence
            rows.append((*each.trial, each.name, *seen, each.episode_ids, finding.advice, each.command))
        return Result(COLUMNS, rows, self.notices)

    @property
    def result_of_all(self) -> Result:
        """After the findings, a row for each check that could not run in a trial, and for each that found nothing."""

        def row(trial: TrialId, name: str, severity: str, evidence: str | None) -> Row:
            return (*trial, name, severity, None, evidence, [], None, None)

        found = {(each.trial, each.name) for each in self.found}
        rows = list(self.result.rows)
        for each in self.unchecked:
            rows.append(row(each.trial, each.name, "not-checked", f"Not checked, since {each.reason}."))
        for trial, names in self.checked.items():
            rows += [row(trial, name, "nothing-found", None) for name in names if (trial, name) not in found]
        return Result(COLUMNS, rows, self.notices)

    def unchecked_together(self) -> dict[tuple[str, str], list[TrialId]]:
        """The trials for each check and reason."""
        trials = defaultdict(list)
        for each in self.unchecked:
            trials[each.name, each.reason].append(each.trial)
        return dict(trials)
