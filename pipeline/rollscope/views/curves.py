"""The panel of one curve: a signal, logged name or part, with a line for each group of trials."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

from rollscope.errors import InsufficientDataError, UsageError, counted, listing
from rollscope.metrics.scalars.values import Values
from rollscope.notices import Notice
from rollscope.views.blocks import Answer, Chart, Section, shortened
from rollscope.views.context import Ask, Context
from rollscope.views.drawable import Drawable, drawables_of
from rollscope.views.extent import logs_of, mixed_trials, trial_key
from rollscope.views.groupings import Grouping, Line, groupings_of
from rollscope.views.lines import Points, Wanted, points_of
from rollscope.views.series import partial_note, with_partial_apart

_MOST_POINTS, _FEWEST_POINTS = 400, 40
# The points of all trials of one chart together, for the time that it takes to send and draw them.
_POINTS_IN_CHART = 40_000
_AXES = {"steps": "Iteration", "time": "Seconds since the trial began"}


@dataclass
class _Curve:
    drawable: Drawable
    grouping: Grouping
    along: str
    values: Values | None = None
    lines: list[Line] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)


def curve_panel(context: Context, ask: Ask) -> Answer:
    (answer,) = curve_panels(context, [ask], _MOST_POINTS)
    return answer


def curve_panels(context: Context, asks: Sequence[Ask], most_points: int) -> list[Answer]:
    """The asks share their `first` and `last`."""
    values: dict[str, Values] = {}
    curves = [_planned(context, ask, values) for ask in asks]
    wanted = [
        Wanted(curve.values, line.trials, curve.along == "time")
        for curve in curves
        for line in curve.lines
        if curve.values
    ]
    most_trials = max(sum(len(line.trials) for line in curve.lines) for curve in curves)
    first, last = asks[0].first, asks[0].last
    stretch = -math.inf if first is None else first, math.inf if last is None else last
    points = iter(points_of(context.session, wanted, points_for(most_trials, most_points), stretch))
    is_whole = first is None and last is None
    return [_answer(curve, [next(points) for _ in curve.lines], is_whole=is_whole) for curve in curves]


def points_for(trials: int, most_points: int) -> int:
    return max(_FEWEST_POINTS, min(most_points, _POINTS_IN_CHART // max(trials, 1)))


def _planned(context: Context, ask: Ask, known: dict[str, Values]) -> _Curve:
    """`known` has the values of the metrics that have been looked up."""
    drawables, groupings = drawables_of(context), groupings_of(context)
    if ask.metric not in drawables:
        raise UsageError(f"There is no curve of '{ask.metric}'.")
    if ask.by not in groupings:
        raise UsageError(f"The trials cannot be grouped by '{ask.by}'.")
    curve = _Curve(drawables[ask.metric], groupings[ask.by], ask.along or "steps")
    try:
        if ask.metric not in known:
            known[ask.metric] = Values.of(context.session, logs_of(context).selection, ask.metric)
    except InsufficientDataError as error:
        curve.notices.append(Notice("not-logged", str(error), "info"))
        return curve
    curve.values = values = known[ask.metric]
    curve.notices += [notice for notice in values.notices if notice.code != "envs-pooled"]

    trials = set(values.trials)
    if mixed := [trial for trial in values.supplied if trial.id in mixed_trials(context)]:
        trials -= set(mixed)
        message = (
            f"Left out, since one line would pool several policies, settings or envs: {counted(len(mixed), 'trial')}. "
            "Their returns are kept apart under Episodes."
        )
        curve.notices.append(Notice("not-logged", message, "info"))
    if ask.env is not None:
        trials = {trial for trial in trials if (trial.env or "") == ask.env}
    if ask.trials and curve.grouping.name == "trial":
        keys = set(ask.trials.split(","))
        trials = {trial for trial in trials if trial_key(*trial.id) in keys}
    for line in curve.grouping.lines:
        if having := [trial for trial in line.trials if trial in trials]:
            curve.lines.append(replace(line, trials=having))
    return curve


def _answer(curve: _Curve, points: Sequence[Points | None], *, is_whole: bool) -> Answer:
    section = Section(notices=curve.notices)
    series = [_series(curve, line, each) for line, each in zip(curve.lines, points, strict=True) if each]
    if curve.along == "time" and is_whole and len(series) < len(curve.lines):
        message = f"Left out, since their values have no times: {counted(len(curve.lines) - len(series), 'line')}."
        section.notices.append(Notice("no-times", message))
    if series:
        data: dict[str, Any] = {"series": series, "x": _AXES[curve.along], "y": "", "metric": curve.drawable.name}
        data["is_logged"] = bool(curve.values and curve.values.names)
        section.blocks.append(Chart(shortened(curve.drawable.title), _caption(curve, series), "lines", data))
    return Answer([section])


def _series(curve: _Curve, line: Line, points: Points) -> dict[str, Any]:
    keys = [trial_key(*trial.id) for trial in line.trials]
    split = "validation" if curve.drawable.name.startswith("validation_") else "training"
    series: dict[str, Any] = {
        "name": line.name,
        "colour": line.colour,
        "env": line.env or "",
        "trials": keys,
        "link": {"trials": ",".join(keys), "split": split},
        "x": [int(x) if x.is_integer() else x for x in points["x"]],
        "y": points["y"],
    }
    if len(keys) > 1:
        series |= {"low": points["low"], "high": points["high"]}
    if points["first"] != points["x"]:
        series["first"] = points["first"]
    if points["last"] != points["first"]:
        series["last"] = points["last"]
    if points["least"] != points["most"]:
        series["raw"] = _raw_line(points)
    if any(points["is_unsound"]):
        series["unsound"] = list(compress(series["x"], points["is_unsound"]))
    if not all(points["is_complete"]):
        series["notes"] = [f"{count:,} of {counted(len(keys), 'trial')}" for count in points["trials"]]
    return with_partial_apart(series, points["is_complete"])


def _raw_line(points: Points) -> dict[str, list[float | None]]:
    """Through the least and the greatest of each point, in the order in which they were logged."""
    xs: list[float | None] = []
    ys: list[float | None] = []
    columns = (points[name] for name in ("is_complete", "least_at", "least", "most_at", "most"))
    for is_complete, least_at, least, most_at, most in zip(*columns, strict=True):
        if is_complete and least_at is not None:
            pair = [(least_at, least), (most_at, most)]
            for x, y in pair if least_at <= most_at else reversed(pair):
                xs.append(int(x) if x.is_integer() else x)
                ys.append(y)
    return {"x": xs, "y": ys}


def _caption(curve: _Curve, series: Sequence[dict[str, Any]]) -> str:
    assert curve.values is not None
    names = curve.values.names
    caption = f"Logged as {shortened(listing(names, 3))}." if names else "The mean of each iteration's episodes."
    if any("low" in line for line in series):
        caption += " The mean over trials, in a band that is its 95% confidence interval."
        if curve.grouping.pooled:
            pooled = shortened(listing(curve.grouping.pooled, 3))
            caption += f" A line pools trials that differ in {pooled}, so its band is more than noise."
    if any("raw" in line for line in series):
        caption += " A point is the mean of several values, and the faint line keeps their lowest and highest."
    if any("unsound" in line for line in series):
        caption += " A cross marks a value that is NaN, infinite or no number."
    return caption + partial_note(series)
