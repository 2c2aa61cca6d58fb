"""A scope's learning curves, policy comparison and histograms."""

import math
from collections.abc import Iterator
from typing import Any

from rollscope.errors import counted, listing
from rollscope.metrics.evaluation import curves
from rollscope.metrics.evaluation import summary as evaluation
from rollscope.query.result import Result
from rollscope.query.scopes import Scope, equals
from rollscope.query.session import Session
from rollscope.reports.blocks import Chart, figure, plotted
from rollscope.reports.series import each_series

POINTS = 100
_BUCKETS = 20
_BANDS = {
    "seeds": "the lowest to the highest seed's mean, around the mean over seeds",
    "episodes": "one standard deviation of the episodes each way, cut at the worst and best",
}


def windows_note(window: int, noun: str = "iteration") -> str:
    return f" Each point covers {counted(window, noun)}, and is drawn at the first." * (window > 1)


def learning_curves(session: Session, scope: Scope, window: int | None, warnings: list[str]) -> Iterator[Chart]:
    if window:
        result = curves.by_iteration(session, scope.selection, window)
        warnings += result.warnings
        yield from _curve(scope, result, "Learning curve", "Iteration", windows_note(window))
    if found := curves.by_worker_steps(session, scope.selection, POINTS):
        result, steps = found
        note = " Episodes are in the order of their monitor files." + windows_note(steps, "step")
        yield from _curve(scope, result, "Learning curve, in episode order", "Steps of one worker", note)


def comparison(session: Session, scope: Scope) -> Iterator[Chart]:
    if not set(scope.selection.by) - {"split", "length_unit"}:
        return
    found = list(each_series(scope, curves.latest(session, scope.selection)))
    if len(found) < 2:
        return
    points = [
        series
        | {name: plotted(row[name]) for name in ("mean_reward", "low", "high")}
        | {"note": _basis(row) + _span(*row["x"])}
        for series, (row,) in found
        if math.isfinite(row["mean_reward"])
    ]
    last = " over the last tenth of each one's iterations" * any(row["x"][0] is not None for _, (row,) in found)
    title = "Policy comparison" if "policy" in scope.selection.by else "Comparison"
    yield Chart(title, f"Mean return{last}. {_band_note('Whiskers', found)}", "ranges", {"series": points})


def histograms(session: Session, scope: Scope, warnings: list[str]) -> Iterator[Chart]:
    result = evaluation.reward_histogram(session, scope.selection, buckets=_BUCKETS)
    warnings += result.warnings
    yield from _histogram(scope, result, "Returns", "Return", whole=False)
    rows, parameters = session.selected(scope.selection)
    for (unit,) in session.fetch(f"SELECT DISTINCT length_unit {rows} ORDER BY ALL", parameters):
        selection = scope.selection.narrowed(equals("length_unit", unit))
        result = evaluation.length_histogram(session, selection, _BUCKETS, width=None)
        # The axis says the unit.
        warnings += [each for each in result.warnings if each != f"Lengths are in {unit}."]
        yield from _histogram(scope, result, "Lengths", f"Length in {unit or 'an unknown unit'}", whole=True)


def _curve(scope: Scope, result: Result, title: str, axis: str, note: str) -> Iterator[Chart]:
    found = list(each_series(scope, result))
    lines = [
        series
        | {"x": [row["x"] for row in rows], "y": [plotted(row["mean_reward"]) for row in rows]}
        | {name: [plotted(row[name]) for row in rows] for name in ("low", "high")}
        | {"notes": [_basis(row) for row in rows]}
        for series, rows in found
    ]
    if lines:
        data = {"series": lines, "x": axis, "y": "Mean return"}
        yield Chart(title, _band_note("Band", found) + note, "lines", data, wide=True)


def _basis(row: dict[str, Any]) -> str:
    return counted(row["episodes"], "episode") + (f" of {counted(row['seeds'], 'seed')}" if row["seeds"] else "")


def _span(first: int | None, last: int | None) -> str:
    if first is None:
        return ""
    return f", in iteration {last}" if first == last else f", in iterations {first} to {last}"


def _band_note(noun: str, found: list[tuple[dict[str, Any], list[dict[str, Any]]]]) -> str:
    names: dict[str, list[str]] = {}
    for series, rows in found:
        names.setdefault(rows[0]["band"], []).append(series["name"])
    told = [f"{noun}{f' of {listing(each)}' * (len(names) > 1)}: {_BANDS[band]}." for band, each in names.items()]
    return " ".join([*told, "That is a spread, not a confidence interval."])


def _histogram(scope: Scope, result: Result, title: str, axis: str, *, whole: bool) -> Iterator[Chart]:
    found = [(series, rows) for series, rows in each_series(scope, result) if any(row["count"] for row in rows)]
    if not found:
        return
    buckets = found[0][1]
    if whole:
        width = buckets[0]["upper"]
        # Each whole number is the middle of its own stretch of the axis.
        edges = [bucket * width - 0.5 for bucket in range(len(buckets) + 1)]
        labels = [f"{row['lower']:,}" + f" to {row['lower'] + width - 1:,}" * (width > 1) for row in buckets]
    else:
        edges = [buckets[0]["lower"], *(row["upper"] for row in buckets)]
        labels = [f"{figure(row['lower'])} to {figure(row['upper'])}" for row in buckets]
    bars = [series | {"counts": [row["count"] for row in rows]} for series, rows in found]
    caption = "The share of each series' episodes, side by side in each bucket." if bars[1:] else "Episodes per bucket."
    yield Chart(title, caption, "histogram", {"series": bars, "edges": edges, "labels": labels, "x": axis})
