"""A scope's policies compared: which is best, whether its lead is beyond noise, and the chart."""

from collections.abc import Iterator
from typing import Any

from rollscope.errors import counted, listing
from rollscope.query.scopes import Scope
from rollscope.verdicts.rivals import Rival, lead_in_words, unit_caveat
from rollscope.views.blocks import Chart, Link, Statement, figure, plotted, shortened
from rollscope.views.contests import Contest
from rollscope.views.context import Context
from rollscope.views.extent import trials_of
from rollscope.views.series import name_of
from rollscope.views.trials import best_setting_on, ranking_of

_MANY_LANES = 12


def comparisons(context: Context, scope: Scope, contests: list[Contest], shown: Scope) -> Iterator[Statement | Chart]:
    """`shown` has the series of the other charts, whose colours these keep."""
    for contest in contests:
        is_judged = not is_ranked_by_sweep(context, scope, contest)
        if len(contest.rivals) > 1:
            yield lead_of(scope, contest) if is_judged else best_setting_on(context, scope.env)
        if contest.rivals:
            yield _chart(scope, contest, shown, _alone(scope, contests), is_judged=is_judged)


def is_ranked_by_sweep(context: Context, scope: Scope, contest: Contest) -> bool:
    """Whether the sweep has a sentence on as many settings of this env. A second one could only repeat or confuse."""
    ranked = ranking_of(context)
    if ranked is None or ranked.conclusion is None:
        return False
    if "env" not in ranked.keys and any(trial.run not in scope.runs for trial in trials_of(context)):
        return False
    settings = ranked.column("env").count(scope.env) if "env" in ranked.keys else len(ranked.rows)
    return settings >= len(contest.entrants)


def lead_of(scope: Scope, contest: Contest, link: Link | None = None) -> Statement:
    names, entrants = _names(scope), len(contest.entrants)
    best = contest.rivals[0]
    place = f"{'in' if scope.env is None else 'on'} {shortened(scope.name)}"
    if contest.split:
        place += f", in {shortened(contest.split)},"
    evidence = f"{figure(best.mean)} over {_units(best)}"
    lead = lead_in_words(contest.rivals, names, entrants)
    details = [contest.doubt] if contest.doubt else []
    if contest.throughout:
        evidence += ", in the last tenth of training"
        first = contest.throughout[0].series
        throughout = lead_in_words(contest.throughout, names, entrants)
        if not contest.doubt and (first, throughout) != (best.series, lead):
            details.append(f"Over all iterations, the best is {names[first]}. {throughout}")
    if contest.is_cut:
        details.append(f"Only the best {len(contest.rivals)} of {entrants:,} were tested.")
    details += unit_caveat(contest.rivals)
    return Statement("plain", f"The best {place} is {names[best.series]} ({evidence}). {lead}", details, link)


def _chart(scope: Scope, contest: Contest, shown: Scope, alone: list[int], *, is_judged: bool) -> Chart:
    names = _names(scope)
    colours = {digest: colour for colour, digest in enumerate(shown.digests)}
    points = []
    for rival in contest.rivals:
        digest = scope.digests[rival.series]
        point = {
            "name": names[rival.series],
            "colour": colours.get(digest),
            "link": {"scope": scope.id, "series": str(digest)},
            "is_best": rival.standing == "best",
            "verdict": rival.standing if is_judged else None,
        }
        points.append(point | _figures(rival))

    extent = "the last tenth of each trial's iterations" if contest.throughout else "all episodes"
    caption = f"Mean return over {extent}, the best first."
    if contest.throughout:
        caption += " A series without iterations counts whole."
    caption += f" Whiskers are 95% confidence intervals over {contest.rivals[0].unit}, where there are two or more."
    if contest.is_cut:
        caption += f" These are the best {len(points)} of {len(contest.entrants):,} series."
    elif unknown := sorted(set(contest.entrants) - {each.series for each in contest.rivals}):
        caption += f" Left out, with no finite return there: {listing([names[each] for each in unknown], 4)}."
    if alone:
        others = [name_of(scope, scope.series[each]) for each in alone]
        caption += f" Left out, with no rival in the same split: {listing(others, 4)}."
    title = "Policy comparison" if "policy" in scope.selection.by else "Comparison"
    if contest.split:
        title += f": {shortened(contest.split)}"
    return Chart(title, caption, "ranges", {"series": points}, wide=len(points) > _MANY_LANES)


def _figures(rival: Rival) -> dict[str, Any]:
    low, high = map(plotted, rival.interval or (None, None))
    if low is None or high is None:
        low = high = None
    note = counted(rival.observed.count, "episode")
    if rival.unit != "episodes":
        note += f" of {_units(rival)}"
    return {"mean_reward": plotted(rival.mean), "low": low, "high": high, "note": note}


def _units(rival: Rival) -> str:
    return counted(rival.observed.size(rival.unit), rival.unit.removesuffix("s"))


def _names(scope: Scope) -> list[str]:
    """A contest's title has its split."""
    return [name_of(scope, values, without="split") for values in scope.series]


def _alone(scope: Scope, contests: list[Contest]) -> list[int]:
    entrants = {place for contest in contests for place in contest.entrants}
    return [place for place in range(len(scope.series)) if place not in entrants]
