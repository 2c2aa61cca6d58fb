"""The independent units behind a figure: seeds, prompts or episodes."""

from dataclasses import dataclass
from typing import Any, Literal

from rollscope.analysis.result import Row
from rollscope.analysis.selection import Selection
from rollscope.analysis.session import Session
from rollscope.errors import UsageError
from rollscope.statistics.intervals import Sample

Unit = Literal["seeds", "runs", "prompts", "episodes"]
EPISODES_NOTE = "Intervals over {} say nothing of other seeds. Label several runs with their seeds for that."


@dataclass(frozen=True)
class Observed:
    """One group's values of one metric."""

    # The mean of each seed, run or prompt, by unit and id.
    means: dict[str, dict[str, float]]
    # Every episode by itself. None if there are fewer than two.
    episodes: Sample | None = None
    count: int = 0
    left_out: int = 0
    measured_in: str | None = None

    def size(self, unit: str) -> int:
        return self.count if unit == "episodes" else len(self.means.get(unit, ()))

    def sample(self, unit: str) -> Sample | None:
        if unit == "episodes":
            return self.episodes
        return Sample.of(list(self.means[unit].values())) if self.size(unit) > 1 else None


NOTHING = Observed({})


def observe(
    session: Session, selection: Selection, metric: str, threshold: float | None
) -> tuple[dict[str, str], dict[Row, Observed]]:
    """The key columns, and each group's values."""
    result = session.call("unit_samples", selection, metric=metric, success_threshold=threshold)
    keys = len(result.columns) - 8
    return dict(list(result.columns.items())[:keys]), {row[:keys]: _observed(*row[keys:]) for row in result}


def natural_unit(*sides: Observed) -> str:
    """Seeds where there are several, else prompts, else episodes."""
    return next((unit for unit in ("seeds", "prompts") if any(side.size(unit) > 1 for side in sides)), "episodes")


def unit_notes(unit: str, *sides: Observed) -> list[str]:
    if unit == "seeds" and all(side.size(unit) == side.count for side in sides):
        return [
            "Each seed has one episode. If they are reset seeds, as in Minari, this says nothing of training seeds."
        ]
    return [EPISODES_NOTE.format(unit)] * (unit in ("prompts", "episodes"))


def alpha_of(confidence: float) -> float:
    if not 0.5 <= confidence < 1:
        raise UsageError("--confidence is a level from 0.5 up to 1, such as 0.95.")
    return 1 - confidence


def _observed(
    n: int, left_out: int, mean: float, std: float | None, seeds: Any, runs: Any, prompts: Any, unit: str | None
) -> Observed:
    episodes = Sample(n, mean, std * std * n / (n - 1)) if n > 1 and std is not None else None
    return Observed({"seeds": seeds or {}, "runs": runs or {}, "prompts": prompts or {}}, episodes, n, left_out, unit)
