"""The independent units behind a figure: seeds, prompts or episodes."""

from dataclasses import dataclass
from typing import Any

from rollscope.errors import UsageError
from rollscope.metrics.evaluation.summary import require_threshold
from rollscope.query.result import Row
from rollscope.query.selection import Selection
from rollscope.query.session import Session
from rollscope.statistics.intervals import Sample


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
    # The units that some episodes have, and others lack. Those others are in none of its means.
    partly_known: tuple[str, ...] = ()

    @property
    def is_patchy(self) -> bool:
        """So many episodes are left out, as when a policy diverges, that the rest cannot speak for them."""
        return self.left_out * 10 > self.count + self.left_out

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
    require_threshold(threshold)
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
    notes = [f"Episodes without a {unit[:-1]} are left out of intervals over {unit}."] * any(
        unit in side.partly_known for side in sides
    )
    if unit in ("prompts", "episodes"):
        several = all(side.size("runs") > 1 for side in sides)
        remedy = (
            "If each run is a seed, pass --unit runs" if several else "Label several runs with their seeds for that"
        )
        notes.append(f"Intervals over {unit} say nothing of other seeds. {remedy}.")
    return notes


def alpha_of(confidence: float) -> float:
    if not 0.5 <= confidence < 1:
        raise UsageError("--confidence is a level from 0.5 up to 1, such as 0.95.")
    return 1 - confidence


def _observed(
    n: int, left_out: int, mean: float, std: float | None, seeds: Any, runs: Any, prompts: Any, unit: str | None
) -> Observed:
    episodes = Sample(n, mean, std * std * n / (n - 1)) if n > 1 and std is not None else None
    means = {"seeds": seeds or {}, "runs": runs or {}, "prompts": prompts or {}}
    partly_known = tuple(name for name, each in means.items() if len(each) > 1 and each.pop("", None) is not None)
    return Observed(means, episodes, n, left_out, unit, partly_known)
