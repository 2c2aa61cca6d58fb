"""Intervals on the evaluation report."""

from dataclasses import replace

from rollscope.metrics.evaluation import summary as evaluation
from rollscope.metrics.statistics import NOTHING, Observed, alpha_of, natural_unit, observe, unit_notes
from rollscope.query.result import Result, Row
from rollscope.query.selection import Selection
from rollscope.query.session import Session
from rollscope.statistics.intervals import one_sample, wilson

COLUMNS = {"unit": "VARCHAR", "units": "BIGINT"} | dict.fromkeys(
    ("unit_mean", "ci_low", "ci_high", "success_ci_low", "success_ci_high"), "DOUBLE"
)


def evaluate_with_intervals(
    session: Session,
    selection: Selection,
    success_threshold: float | None,
    confidence: float = 0.95,
    unit: str | None = None,
) -> Result:
    """The interval is around `unit_mean`, which differs from mean_reward where the units have unequal counts."""
    alpha = alpha_of(confidence)
    report = evaluation.evaluate(session, selection, success_threshold)
    selection, _ = session.apart(selection)
    keys, rewards = observe(session, selection, "reward", None)
    _, successes = observe(session, selection, "success", success_threshold)
    rows, notes = [], []
    for row in report:
        reward, success = (found.get(row[: len(keys)], NOTHING) for found in (rewards, successes))
        chosen = unit or natural_unit(reward, success)
        rows.append(
            (
                *row,
                chosen,
                max(reward.size(chosen), success.size(chosen)),
                *_mean(reward, chosen, alpha),
                *_rate(success, chosen, alpha),
            )
        )
        notes += unit_notes(chosen, reward)
    return replace(report, columns=report.columns | COLUMNS, rows=rows).warn(*notes)


def _mean(observed: Observed, unit: str, alpha: float) -> Row:
    sample = observed.sample(unit)
    return (sample.mean, *one_sample(sample).interval(alpha)) if sample else (None, None, None)


def _rate(observed: Observed, unit: str, alpha: float) -> Row:
    if not (sample := observed.sample(unit)):
        return None, None
    low, high = wilson(sample.mean, observed.count, alpha)
    if unit == "episodes":
        return low, high
    # Seeds that all fail have no spread, but that proves no more than their episodes would if they were independent.
    between = one_sample(sample).interval(alpha)
    return max(0.0, min(low, between[0])), min(1.0, max(high, between[1]))
