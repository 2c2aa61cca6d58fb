"""The evaluation report and the histograms, with the warnings that their figures need."""

import math
from dataclasses import dataclass, fields, replace

from rollscope.errors import UsageError, counted
from rollscope.query.result import Result
from rollscope.query.selection import Selection
from rollscope.query.session import Session

MAX_BUCKETS = 100_000


@dataclass(frozen=True)
class Summary:
    """The report on one set of episodes. A figure that no episode tells is None."""

    episodes: int
    total_steps: int | None
    total_reward: float | None
    mean_reward: float | None
    best_reward: float | None
    worst_reward: float | None
    terminated: int | None
    truncated: int | None
    std_reward: float | None
    median_reward: float | None
    unfinished: int | None
    non_finite: int | None
    success_rate: float | None
    length_unit: str | None
    partly_known: str | None

    @classmethod
    def of(cls, report: Result) -> "Summary":
        (record,) = report.records()
        return cls(**{field.name: record[field.name] for field in fields(cls)})


def require_threshold(success_threshold: float | None) -> None:
    if math.isnan(success_threshold or 0):
        raise UsageError("--success-threshold cannot be NaN.")


def evaluate(session: Session, selection: Selection, success_threshold: float | None = None) -> Result:
    require_threshold(success_threshold)
    selection, notes = session.apart(selection)
    report = session.call("evaluate", selection, success_threshold=success_threshold).warn(*notes)
    figures = report.records()
    if not sum(row["episodes"] for row in figures):
        has_time = session.manifest.files_of("captures") or session.manifest.files_of("trainer_metrics")
        report = report.warn(_NO_EPISODES + " For traces and trainer logs, try `rollscope time`." * bool(has_time))
    report = report.warn(*_non_finite(sum(row["non_finite"] or 0 for row in figures)))
    if any(row["length_unit"] == "mixed" for row in figures):
        report = report.warn(
            "Lengths in different units are never added, so total_steps is unknown. Use --by length_unit."
        )
    if partly := dict.fromkeys(name for names in report.column("partly_known") if names for name in names.split(", ")):
        report = report.warn(f"Only some episodes tell their {', '.join(partly)}. Those figures cover only them.")
    return report


def reward_histogram(
    session: Session, selection: Selection, lower: float | None = None, upper: float | None = None, buckets: int = 10
) -> Result:
    if not all(bound is None or math.isfinite(bound) for bound in (lower, upper)):
        raise UsageError("--lower and --upper must be finite.")
    selection, notes = session.apart(selection)
    notes += _check_buckets(buckets)
    result = session.call("reward_histogram", selection, lower=lower, upper=upper, buckets=buckets).warn(*notes)
    if result.rows and result.rows[buckets - 1][-2] <= result.rows[0][-3]:
        result = result.warn("The upper bound is not above the lower one, so every count is 0.")
    if _holds_all(session, result):
        return result
    rows, parameters = session.selected(selection)
    query = f"SELECT count(*), count(total_reward), count(*) FILTER (NOT isfinite(total_reward)) {rows}"
    episodes, known, non_finite = session.fetch(query, parameters).rows[0]
    return result.warn(*_non_finite(non_finite), *_unknown(episodes, known, "return"))


def length_histogram(session: Session, selection: Selection, buckets: int = 10, width: int | None = 1) -> Result:
    """With no `width`, the smallest round one under which nothing overflows."""
    if width is not None and not 1 <= width < 2**40:
        raise UsageError("--width must be at least 1, and below 2^40.")
    selection, notes = session.apart(selection)
    notes += _check_buckets(buckets)
    units = {unit for run in session.manifest.selected_runs(selection.runs) for unit in run.length_units}
    rows, parameters = session.selected(selection)
    if len(units) != 1 or width is None:
        by_unit = session.fetch(f"SELECT length_unit, coalesce(max(length), 0) {rows} GROUP BY 1", parameters)
        units = {unit for unit, _ in by_unit} - {None}
        width = width or _round_width(max((longest for _, longest in by_unit), default=0) // max(1, buckets) + 1)
    if len(units) > 1 and "length_unit" not in selection.by:
        selection = replace(selection, by=("length_unit", *selection.by))
        notes += ("The lengths are in different units, which are kept apart.",)
    elif len(units) == 1 and units != {"steps"}:
        notes += (f"Lengths are in {units.pop()}.",)
    result = session.call("length_histogram", selection, buckets=buckets, width=width).warn(*notes)
    if _holds_all(session, result):
        return result
    episodes, known = session.fetch(f"SELECT count(*), count(length) {rows}", parameters).rows[0]
    return result.warn(*_unknown(episodes, known, "length"))


def _holds_all(session: Session, histogram: Result) -> bool:
    """Whether every episode of the store is in a bucket, so that no query need look for those left out."""
    return 0 < sum(histogram.column("count")) == sum(file.rows for file in session.manifest.files_of("episodes"))


_NO_EPISODES = "No episodes are selected."


def _check_buckets(buckets: int) -> tuple[str, ...]:
    if abs(buckets) > MAX_BUCKETS:
        raise UsageError(f"--buckets is limited to {MAX_BUCKETS:,}.")
    return () if buckets > 0 else ("There are no buckets, so there are no rows.",)


def _round_width(least: int) -> int:
    scale: int = 10 ** max(0, len(str(least)) - 2)
    steps = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 50, 60, 80, 100)
    return next(step * scale for step in steps if step * scale >= least)


def _non_finite(count: int) -> list[str]:
    return [f"Left out of the reward figures: {counted(count, 'episode')} with a NaN or infinite return."] * bool(count)


def _unknown(episodes: int, known: int, what: str) -> list[str]:
    if not episodes:
        return [_NO_EPISODES]
    return [f"Left out: {counted(episodes - known, 'episode')} of unknown {what}."] * (known < episodes)
