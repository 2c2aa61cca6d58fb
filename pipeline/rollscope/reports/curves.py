"""Chooses the curves that a report holds: every metric, grouping and axis, as far as the file has room."""

from collections.abc import Iterator
from dataclasses import dataclass

from rollscope.views.blocks import Answer
from rollscope.views.context import Ask, Axis, Context
from rollscope.views.curves import curve_panels, points_for
from rollscope.views.drawable import drawables_of
from rollscope.views.extent import trials_of
from rollscope.views.groupings import TRIAL, groupings_of
from rollscope.views.index import has_times

POINTS = 150
# Beyond the curves that the page opens with: for the file's size, and for the time that it takes to write.
MAX_POINTS = 150_000
MAX_VALUES = 20_000_000
_MOST_CURVES = 2000
_VALUES_IN_QUERY = 2_000_000
_METRICS_IN_QUERY = 25


@dataclass(frozen=True)
class _Cost:
    points: int
    values: int


def curve_answers(context: Context) -> dict[Ask, Answer]:
    answers: dict[Ask, Answer] = {}
    for batch in _batches(context, _chosen(context)):
        answers |= zip(batch, curve_panels(context, batch, POINTS), strict=True)
    return answers


def is_opening(context: Context, ask: Ask) -> bool:
    """Whether the page shows the answer before any control is touched."""
    if ask.panel != "curve" or ask.metric is None:
        return True
    return drawables_of(context)[ask.metric].is_main and (ask.by, ask.along) == (
        next(iter(groupings_of(context))),
        "steps",
    )


def _chosen(context: Context) -> list[Ask]:
    chosen: list[Ask] = []
    points = values = 0
    for ask in _by_worth(context):
        cost = _cost(context, ask)
        fits = points + cost.points <= MAX_POINTS and values + cost.values <= MAX_VALUES and len(chosen) < _MOST_CURVES
        if fits or is_opening(context, ask):
            chosen.append(ask)
            points, values = points + cost.points, values + cost.values
    return chosen


def _by_worth(context: Context) -> list[Ask]:
    """The main curves as the page opens, and by trial; all others as it opens; then the rest, the main ones first."""
    drawables, groupings = drawables_of(context), list(groupings_of(context))
    axes: list[Axis] = ["steps", "time"] if has_times(context) else ["steps"]

    def rank(ask: Ask) -> tuple[int, int, bool]:
        is_main, place = drawables[ask.metric or ""].is_main, groupings.index(ask.by or "")
        if is_main and ask.along == "steps" and (place == 0 or ask.by == TRIAL):
            return 0, place, False
        if ask.along == "steps" and place == 0:
            return 1, place, False
        return 2 if is_main else 3, place, ask.along == "time"

    asks = [Ask("curve", metric, by, along) for metric in drawables for by in groupings for along in axes]
    return sorted(asks, key=rank)


def _cost(context: Context, ask: Ask) -> _Cost:
    values, trials = drawables_of(context)[ask.metric or ""].values, len(trials_of(context))
    lines = len(groupings_of(context)[ask.by or ""].lines)
    return _Cost(lines * min(points_for(trials, POINTS), values // trials + 1), values)


def _batches(context: Context, asks: list[Ask]) -> Iterator[list[Ask]]:
    """The asks of one metric lie together, so that its values are read once."""
    places = {metric: place for place, metric in enumerate(drawables_of(context))}
    batch: list[Ask] = []
    metrics: set[str | None] = set()
    values = 0
    for ask in sorted(asks, key=lambda ask: places[ask.metric or ""]):
        more = _cost(context, ask).values
        if batch and (values + more > _VALUES_IN_QUERY or len(metrics | {ask.metric}) > _METRICS_IN_QUERY):
            yield batch
            batch, metrics, values = [], set(), 0
        batch.append(ask)
        metrics.add(ask.metric)
        values += more
    if batch:
        yield batch
