"""What came of all checks on all trials."""

from collections import defaultdict
from dataclasses import dataclass

from rollscope.diagnosis.examined import TrialId
from rollscope.diagnosis.model import Finding
from rollscope.notices import Notice
from rollscope.query.result import Result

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
    """A finding in one trial, with its episodes picked and its command spelled out."""

    trial: TrialId
    name: str
    finding: Finding
    episode_ids: list[int]
    command: str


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
    silenced: tuple[str, ...]
    # The first and last iteration of each trial that has a reward curve.
    spans: dict[TrialId, tuple[int, int]]
    notices: tuple[Notice, ...]

    @property
    def verdict(self) -> str:
        """problem, note, nothing-found or nothing-checked."""
        if self.found:
            return self.found[0].finding.severity
        return "nothing-found" if any(self.checked.values()) else "nothing-checked"

    @property
    def result(self) -> Result:
        rows = []
        for each in self.found:
            finding = each.finding
            seen = finding.severity, finding.since, finding.evidence
            rows.append((*each.trial, each.name, *seen, each.episode_ids, finding.advice, each.command))
        return Result(COLUMNS, rows, self.notices)

    def unchecked_together(self) -> dict[tuple[str, str], list[TrialId]]:
        """The trials for each check and reason."""
        trials = defaultdict(list)
        for each in self.unchecked:
            trials[each.name, each.reason].append(each.trial)
        return dict(trials)
