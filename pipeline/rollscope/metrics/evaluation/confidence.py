"""Intervals on the evaluation report."""

from rollscope.metrics.statistics import NOTHING, Observed, natural_unit, observe, unit_notices
from rollscope.query.result import Result, Row
from rollscope.query.selection import Selection, Unit
from rollscope.query.session import Session
from rollscope.statistics.intervals import one_sample, wilson

COLUMNS = {"unit": "VARCHAR", "units": "BIGINT"} | dict.fromkeys(
    ("unit_mean", "ci_low", "ci_high", "success_ci_low", "success_ci_high"), "DOUBLE"
)


def with_intervals(
    session: Session,
    selection: Selection,
    report: Result,
    success_threshold: float | None,
    confidence: float,
    unit: Unit | None,
) -> Result:
    """The interval is around `unit_mean`, which differs from mean_reward where the units have unequal counts."""
    alpha = 1 - confidence
    _, rewards = observe(session, selection, "reward", None, any_seed=unit == "seeds")
    _, successes = observe(session, selection, "success", success_threshold, any_seed=unit == "seeds")
    rows, notices = [], []
    for row, record in zip(report, report.records(), strict=True):
        reward = rewards.get(report.key_of(record), NOTHING)
        success = successes.get(report.key_of(record), NOTHING)
        chosen = unit or natural_unit(reward, success)
        units = max(reward.size(chosen), success.size(chosen))
        rows.append((*row, chosen, units, *_mean(reward, chosen, alpha), *_rate(success, chosen, alpha)))
        notices += unit_notices(chosen, reward)
    figures = report.without(report.keys).columns | COLUMNS
    return Result.keyed(report.key_columns, figures, rows).warn(*report.notices, *notices)


def _mean(observed: Observed, unit: str, alpha: float) -> Row:
    sample = observed.sample(unit)
    if sample is None:
        return None, None, None
    return (sample.mean, *one_sample(sample).interval(alpha))


def _rate(observed: Observed, unit: str, alpha: float) -> Row:
    sample = observed.sample(unit)
    if sample is None:
        return None, None
    low, high = wilson(sample.mean, observed.count, alpha)
    if unit == "episodes":
        return low, high
    # Seeds that all fail have no spread, but that proves no more than their episodes would if they were independent.
    t_low, t_high = one_sample(sample).interval(alpha)
    return max(0.0, min(low, t_low)), min(1.0, max(high, t_high))
