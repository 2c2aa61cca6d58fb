"""A value with its interval in one cell, as papers print them."""

import math
from dataclasses import dataclass, replace

from rollscope.query.result import Record, Result

# What `ci_low` and `ci_high` can be the bounds of. It is the column just before them.
_ESTIMATED = ("advantage", "unit_mean", "delta", "mean", "value")
_BOUNDS = ("ci_low", "ci_high")
_SUCCESS_BOUNDS = ("success_ci_low", "success_ci_high")


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float

    @property
    def parts(self) -> tuple[float, float, float]:
        return self.value, self.low, self.high


def intervals_in(result: Result) -> dict[str, tuple[str, str]]:
    """Each column that has an interval, with the columns of its bounds."""
    names = list(result.columns)
    found: dict[str, tuple[str, str]] = {}
    if set(_BOUNDS) <= set(names[1:]):
        before = names[names.index("ci_low") - 1]
        if before in _ESTIMATED:
            found[before] = _BOUNDS
    # The interval on success is around the mean of the units' rates, which is the pooled success_rate only where the
    # units have equal counts.
    is_evaluation = {"success_rate", "mean_reward", "unit_mean", *_SUCCESS_BOUNDS} <= set(names)
    if is_evaluation and all(map(_has_equal_units, result.records())):
        found["success_rate"] = _SUCCESS_BOUNDS
    return found


def with_estimates(result: Result, intervals: dict[str, tuple[str, str]]) -> Result:
    """The values of these columns become estimates, on the rows that have both bounds. It takes no stream."""
    records = result.records()
    for record in records:
        for name, (low, high) in intervals.items():
            parts = (record[name], record[low], record[high])
            if None not in parts:
                record[name] = Estimate(*parts)
    return replace(result, rows=[tuple(record.values()) for record in records])


def _has_equal_units(record: Record) -> bool:
    if record["success_ci_low"] is None or record.get("unit") == "episodes":
        return True
    if record["unit_mean"] is None or record["mean_reward"] is None:
        return False
    return math.isclose(record["unit_mean"], record["mean_reward"], abs_tol=1e-12)
