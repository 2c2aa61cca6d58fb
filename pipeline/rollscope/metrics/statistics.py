"""The independent units behind a figure: seeds, prompts or episodes."""

from dataclasses import dataclass

from rollscope.metrics.parameters import checked_threshold
from rollscope.notices import Notice
from rollscope.query.result import Record, Row
from rollscope.query.selection import Selection
from rollscope.query.session import Session
from rollscope.statistics.intervals import Sample

# The id under which unit_samples gathers the episodes that have no seed, or no prompt.
UNKNOWN_ID = ""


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
        """Whether over a tenth of the episodes are left out, as when a policy diverges. The rest then prove nothing."""
        return self.left_out * 10 > self.count + self.left_out

    def size(self, unit: str) -> int:
        return self.count if unit == "episodes" else len(self.means.get(unit, ()))

    def sample(self, unit: str) -> Sample | None:
        if unit == "episodes":
            return self.episodes
        return Sample.of(list(self.means[unit].values())) if self.size(unit) > 1 else None


NOTHING = Observed({})


def observe(
    session: Session, selection: Selection, metric: str, threshold: float | None, *, any_seed: bool = False
) -> tuple[dict[str, str], dict[Row, Observed]]:
    """The key columns, and each group's values. `any_seed` also counts the seeds that only reset an episode."""
    if not session.reset_seeded_sources:  # With none to leave out, the query need not look for them again.
        any_seed = True
    result = session.call(
        "unit_samples", selection, metric=metric, success_threshold=checked_threshold(threshold), any_seed=any_seed
    )
    return result.key_columns, {result.key_of(record): _observed(record) for record in result.records()}


def natural_unit(*sides: Observed) -> str:
    """Seeds where there are several, else prompts, else episodes."""
    for unit in ("seeds", "prompts"):
        if any(side.size(unit) > 1 for side in sides):
            return unit
    return "episodes"


def unit_notices(unit: str, *sides: Observed) -> list[Notice]:
    if unit == "seeds" and all(side.size(unit) == side.count for side in sides):
        message = (
            "Each seed has one episode. If they are reset seeds, as in Minari, this says nothing of training seeds."
        )
        return [Notice("one-episode-per-seed", message, "info")]
    notices = []
    if any(unit in side.partly_known for side in sides):
        message = f"Episodes without a {unit.removesuffix('s')} are left out of intervals over {unit}."
        notices.append(Notice("unknown-units", message))
    if unit in ("prompts", "episodes"):
        if all(side.size("runs") > 1 for side in sides):
            remedy = "If each run is a seed, pass --unit runs"
        else:
            remedy = "Label several runs with their seeds for that"
        message = f"Intervals over {unit} say nothing of other seeds. {remedy}."
        notices.append(Notice("not-over-seeds", message, "info"))
    return notices


def _observed(record: Record) -> Observed:
    """From a row of unit_samples."""
    count, std = record["n"], record["std"]
    episodes = None
    if count > 1 and std is not None:
        sample_variance = std * std * count / (count - 1)
        episodes = Sample(count, record["mean"], sample_variance)
    means = {unit: record[unit] or {} for unit in ("seeds", "runs", "prompts")}
    partly_known = []
    for unit, by_id in means.items():
        # Episodes of an unknown seed are one unit where they are all there is, and are left out beside known seeds.
        if UNKNOWN_ID in by_id and len(by_id) > 1:
            del by_id[UNKNOWN_ID]
            partly_known.append(unit)
    return Observed(means, episodes, count, record["left_out"], record["measured_in"], tuple(partly_known))
