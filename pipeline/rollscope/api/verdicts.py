"""Compare, check and aggregate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Unpack

from rollscope.api.data import Data, frame
from rollscope.api.query import Filters, selecting
from rollscope.options import StrPath, numbers
from rollscope.query.selection import Names, Selection, Unit
from rollscope.verdicts.rules import Rule, gather_rules
from rollscope.verdicts.verdict import Judged, Outcome

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Verdict:
    """A gate's outcome, and the rows behind it. It is true only if it passed, so `assert check(...)` works."""

    verdict: Outcome
    rows: "pl.DataFrame"
    warnings: tuple[str, ...]

    def __bool__(self) -> bool:
        return self.verdict == "passed"


def compare(
    candidate: str,
    baseline: str,
    data: Data = None,
    *,
    metric: Literal["reward", "success", "length", "time"] = "reward",
    success_threshold: float | None = None,
    margin: float | None = None,
    paired: bool = False,
    unit: Unit | None = None,
    better: Literal["higher", "lower"] | None = None,
    confidence: float = 0.95,
    fail_on: Literal["regressed", "inconclusive"] = "regressed",
    by: Names = None,
    **filters: Unpack[Filters],
) -> Verdict:
    """Compare two runs, label selections or iteration ranges. It fails on a verdict of `fail_on`, or worse."""
    from rollscope.verdicts import compare as comparison

    asked = comparison.Comparison(
        candidate, baseline, metric, success_threshold, margin, paired, unit, better, confidence, fail_on
    )
    with selecting(data, by, filters, mentions=f"{candidate} {baseline}") as (session, selection):
        return _verdict(comparison.compare(session, selection, asked))


def check(
    data: Data = None,
    *,
    min: Mapping[str, float] | None = None,
    max: Mapping[str, float] | None = None,
    max_age: str | float | None = None,
    rules: StrPath | None = None,
    last: int | None = None,
    success_threshold: float | None = None,
    tolerance: float | None = None,
    confidence: float | None = None,
    unit: Unit | None = None,
    by: Names = None,
    **filters: Unpack[Filters],
) -> Verdict:
    """Hold figures against limits, such as min={'mean_reward': 100}. Unknown, absent or stale data never passes."""
    from rollscope.verdicts import check as checking

    selection = Selection.of(filters.get("run"), filters.get("where"), by, window=filters.get("window"))
    rule = Rule(
        dict(min or {}),
        dict(max or {}),
        max_age,
        last=last,
        success_threshold=success_threshold,
        tolerance=tolerance,
        confidence=confidence,
        unit=unit,
    )
    listed = gather_rules(rule, selection, rules)
    with selecting(data, by, filters, mentions=repr(listed)) as (session, selection):
        return _verdict(checking.check(session, listed, pool_splits=selection.pool_splits))


def aggregate(
    data: Data = None,
    *,
    baselines: StrPath | Mapping[str, tuple[float, float]] | None = None,
    improvement: bool = False,
    profile: str | float | Sequence[float] = (),
    draws: int = 50_000,
    seed: int = 0,
    confidence: float = 0.95,
    by: Names = None,
    **filters: Unpack[Filters],
) -> "pl.DataFrame":
    """IQM, mean, median and optimality gap per policy, across envs and seeds, with bootstrap intervals."""
    from rollscope.readers.baselines import read_baselines
    from rollscope.verdicts import aggregate as aggregation

    scale = baselines if baselines is None or isinstance(baselines, Mapping) else read_baselines(Path(baselines))
    asked = aggregation.Aggregation(scale, improvement, numbers(profile, float, "profile"), draws, seed, confidence)
    with selecting(data, by, filters) as (session, selection):
        return frame(aggregation.aggregate(session, selection, asked))


def _verdict(judged: Judged) -> Verdict:
    return Verdict(judged.verdict, frame(judged.result), judged.result.warnings)
