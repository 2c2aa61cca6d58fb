"""The outcome of a gate."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from rollscope.notices import FIGURES_DISAGREE, Notice
from rollscope.query.result import Result

Outcome = Literal["passed", "failed", "undecided"]
EXIT_CODES = {"passed": 0, "failed": 1, "undecided": 4}
IN_DOUBT = Notice(
    "in-doubt", "The gate is undecided, since the data disagrees with the run's own figures. See: rollscope reconcile"
)


@dataclass(frozen=True)
class Judged:
    result: Result
    verdict: Outcome
    # Every part had enough data, which a failure elsewhere would hide.
    is_complete: bool = True
    # What was compared or checked, and over which iterations, in sentences.
    compared: tuple[str, ...] = ()
    # The candidate and the baseline of a comparison.
    sides: tuple[str, str] | None = None

    @property
    def more_json(self) -> dict[str, object]:
        """What the JSON document has beside its rows."""
        more: dict[str, object] = {"verdict": self.verdict, "compared": self.compared}
        return more | {"sides": self.sides} if self.sides else more


def cast_doubt(notices: Iterable[Notice]) -> bool:
    """Whether figures with these notices can neither pass a gate nor fail it."""
    return any(notice.code == FIGURES_DISAGREE for notice in notices)


def overall(outcomes: Iterable[str]) -> Outcome:
    """It passes only if there is something to judge, and all of it passes."""
    found = set(outcomes)
    if "failed" in found:
        return "failed"
    return "passed" if found == {"passed"} else "undecided"
