"""Reports and histograms."""

from typing import TYPE_CHECKING, Literal, Unpack

from rollscope.api.data import Data, frame, raise_warnings
from rollscope.api.query import Filters, query
from rollscope.errors import UsageError
from rollscope.metrics.evaluation import summary as evaluation
from rollscope.metrics.evaluation.summary import Summary
from rollscope.query.result import Result
from rollscope.query.selection import WINDOW, Names, Unit

if TYPE_CHECKING:
    import polars as pl


def evaluate(
    data: Data = None,
    *,
    by: Names = None,
    success_threshold: float | None = None,
    ci: bool = False,
    confidence: float | None = None,
    unit: Unit | None = None,
    **filters: Unpack[Filters],
) -> "pl.DataFrame":
    """The evaluation report, one row per group. `ci`, which `confidence` and `unit` imply, adds intervals."""
    if not (ci or unit) and confidence is None:
        return frame(query(data, by, filters, lambda s, rows: evaluation.evaluate(s, rows, success_threshold)))
    from rollscope.metrics.evaluation.confidence import evaluate_with_intervals

    level = 0.95 if confidence is None else confidence
    return frame(
        query(data, by, filters, lambda s, rows: evaluate_with_intervals(s, rows, success_threshold, level, unit))
    )


def summarize(data: Data = None, *, success_threshold: float | None = None, **filters: Unpack[Filters]) -> Summary:
    """The evaluation report on all selected episodes, as one object."""
    return Summary.of(
        _ungrouped(query(data, None, filters, lambda s, rows: evaluation.evaluate(s, rows, success_threshold)))
    )


def success_rate(data: Data = None, success_threshold: float | None = None, **filters: Unpack[Filters]) -> float | None:
    """The share of episodes whose return reaches the threshold or, with none, whose own flag says so."""
    return summarize(data, success_threshold=success_threshold, **filters).success_rate


def histogram(
    kind: Literal["reward", "length"],
    data: Data = None,
    *,
    by: Names = None,
    buckets: int = 10,
    lower: float | None = None,
    upper: float | None = None,
    width: int | None = 1,
    **filters: Unpack[Filters],
) -> "pl.DataFrame":
    """Rows of bucket, lower, upper and count. `lower` and `upper` are for rewards, and `width` for lengths."""
    if kind == "reward" and width == 1:
        return frame(
            query(data, by, filters, lambda s, rows: evaluation.reward_histogram(s, rows, lower, upper, buckets))
        )
    if kind == "length" and lower is None and upper is None:
        return frame(query(data, by, filters, lambda s, rows: evaluation.length_histogram(s, rows, buckets, width)))
    raise UsageError("A histogram is of 'reward', with lower and upper, or of 'length', with width.")


def reward_histogram(
    data: Data = None,
    lower: float | None = None,
    upper: float | None = None,
    buckets: int = 10,
    **filters: Unpack[Filters],
) -> list[int]:
    """The count in each bucket of returns."""
    result = query(data, None, filters, lambda s, rows: evaluation.reward_histogram(s, rows, lower, upper, buckets))
    return _ungrouped(result).column("count")


def length_histogram(data: Data = None, buckets: int = 10, width: int = 1, **filters: Unpack[Filters]) -> list[int]:
    """The count in each bucket of lengths. The last takes the overflow."""
    result = query(data, None, filters, lambda s, rows: evaluation.length_histogram(s, rows, buckets, width))
    return _ungrouped(result).column("count")


def _ungrouped(result: Result) -> Result:
    if (key := next(iter(result.columns))) in ("split", "length_unit", WINDOW):
        remedy = ", or pass pool_splits=True" if key == "split" else ""
        raise UsageError(f"The episodes differ in {key}, so there is no one answer. Choose with where={remedy}.")
    raise_warnings(result.warnings)
    return result
