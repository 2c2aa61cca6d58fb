"""A scope's learning curves and histograms."""

from collections.abc import Iterator
from typing import Any

from rollscope.errors import counted, listing
from rollscope.metrics.evaluation import curves
from rollscope.metrics.evaluation.histograms import LENGTH_HISTOGRAM, LENGTH_UNIT, REWARD_HISTOGRAM
from rollscope.notices import Notice
from rollscope.query.result import Result
from rollscope.query.scopes import Scope, equals
from rollscope.query.session import Session
from rollscope.views.blocks import Chart, figure, plotted
from rollscope.views.series import each_series, partial_note, with_partial_apart

POINTS = 100
_BUCKETS = 20
_BANDS = {
    "seeds": "the lowest to the highest seed's mean, around the mean over seeds",
    "episodes": "one standard deviation of the episodes each way, cut at the worst and best",
}


def windows_note(window: int, noun: str = "iteration") -> str:
    if window == 1:
        return ""
    return f" Each point covers {counted(window, noun)}, and is drawn at the first."


def learning_curves(session: Session, scope: Scope, window: int | None, notices: list[Notice]) -> Iterator[Chart]:
    if window:
        result = curves.by_iteration(session, scope.selection, window)
        notices += result.notices
        is_of_monitors = curves.episodes_per_monitor(session, scope.selection) > 0
        axis, noun = ("Environment steps", "step") if is_of_monitors else ("Iteration", "iteration")
        yield from _curve(scope, result, axis, window, noun)


def histograms(session: Session, scope: Scope, notices: list[Notice]) -> Iterator[Chart]:
    result = REWARD_HISTOGRAM.compute(session, scope.selection, buckets=_BUCKETS)
    notices += result.notices
    yield from _histogram(scope, result, "Returns", "Return", whole=False)
    rows, parameters = session.selected(scope.selection)
    for (unit,) in session.fetch(f"SELECT DISTINCT length_unit {rows} ORDER BY ALL", parameters):
        selection = scope.selection.narrowed(equals("length_unit", unit))
        result = LENGTH_HISTOGRAM.compute(session, selection, buckets=_BUCKETS)
        # The axis says the unit.
        notices += [notice for notice in result.notices if notice.code != LENGTH_UNIT]
        yield from _histogram(scope, result, "Lengths", f"Length in {unit or 'an unknown unit'}", whole=True)


def _curve(scope: Scope, result: Result, axis: str, window: int, noun: str) -> Iterator[Chart]:
    found = list(each_series(scope, result))
    lines = []
    for series, rows in found:
        line = {
            "x": [row["x"] for row in rows],
            "y": [plotted(row["mean_reward"]) for row in rows],
            "low": [plotted(row["low"]) for row in rows],
            "high": [plotted(row["high"]) for row in rows],
            "notes": [_basis(row) for row in rows],
        }
        lines.append(with_partial_apart(series | line, [row["complete"] for row in rows]))
    if lines:
        data = {"series": lines, "x": axis, "y": "Mean return", "window": window, "metric": "reward"}
        caption = _band_note(found) + windows_note(window, noun) + partial_note(lines)
        yield Chart("Learning curve", caption, "lines", data, wide=True)


def _basis(row: dict[str, Any]) -> str:
    return counted(row["episodes"], "episode") + (f" of {counted(row['seeds'], 'seed')}" if row["seeds"] else "")


def _band_note(found: list[tuple[dict[str, Any], list[dict[str, Any]]]]) -> str:
    names: dict[str, list[str]] = {}
    for series, rows in found:
        for band in dict.fromkeys(row["band"] for row in rows):
            names.setdefault(band, []).append(series["name"])
    told = []
    for band, its_series in names.items():
        subject = f"Band of {listing(its_series)}" if len(names) > 1 else "Band"
        told.append(f"{subject}: {_BANDS[band]}.")
    return " ".join([*told, "That is a spread, not a confidence interval."])


def _histogram(scope: Scope, result: Result, title: str, axis: str, *, whole: bool) -> Iterator[Chart]:
    found = [(series, rows) for series, rows in each_series(scope, result) if any(row["count"] for row in rows)]
    if not found:
        return
    _, buckets = found[0]  # Every series has the same.
    if whole:
        width = buckets[0]["upper"]
        # Each whole number is the middle of its own stretch of the axis.
        edges = [bucket * width - 0.5 for bucket in range(len(buckets) + 1)]
        labels = [_whole_numbers(row["lower"], width) for row in buckets]
    else:
        edges = [buckets[0]["lower"], *(row["upper"] for row in buckets)]
        labels = [f"{figure(row['lower'])} to {figure(row['upper'])}" for row in buckets]
    bars = [series | {"counts": [row["count"] for row in rows]} for series, rows in found]
    if len(bars) > 1:
        caption = "The share of each series' episodes, side by side in each bucket."
    else:
        caption = "Episodes per bucket."
    data = {"series": bars, "edges": edges, "labels": labels, "x": axis, "is_of_returns": not whole}
    yield Chart(title, caption, "histogram", data)


def _whole_numbers(first: int, count: int) -> str:
    return f"{first:,}" if count == 1 else f"{first:,} to {first + count - 1:,}"
