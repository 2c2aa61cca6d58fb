"""The series of a scope that can be compared: those of one split, each at the end of its training."""

import math
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

from rollscope.metrics.evaluation import curves
from rollscope.metrics.statistics import NOTHING, Observed, observe
from rollscope.query.doubts import doubt_notices
from rollscope.query.scopes import Scope, scope_of
from rollscope.query.selection import Selection
from rollscope.query.session import Session
from rollscope.schema.splits import is_held_out
from rollscope.verdicts.episode_trials import trial_gaps
from rollscope.verdicts.iterations import last_tenth
from rollscope.verdicts.rivals import Rival, ranked
from rollscope.verdicts.verdict import cast_doubt
from rollscope.views.context import Context, once
from rollscope.views.extent import episodes_of, scopes_of

MAX_RIVALS = 50
# Series that differ only in these are parts of one thing, and no rivals.
NO_RIVALRY = ("split", "length_unit")


@dataclass(frozen=True)
class Contest:
    # None also where the scope has only one.
    split: str | None
    # All of its series, by their places in the scope.
    entrants: list[int]
    # Those with a finite return, up to the limit, the best first.
    rivals: list[Rival]
    # The same over all iterations. None if that is no other data.
    throughout: list[Rival] | None
    # Why no lead can be trusted.
    doubt: str | None

    @property
    def is_cut(self) -> bool:
        return len(self.entrants) > MAX_RIVALS


@once
def _found(context: Context) -> dict[str, tuple[Scope, list[Contest]]]:
    return {}


def scope_and_contests(context: Context, scope_id: str) -> tuple[Scope, list[Contest]]:
    """The scope with all its series. A contest on held-out episodes comes first."""
    if scope_id not in _found(context):
        scope = scope_of(context.session, episodes_of(context).selection, scopes_of(context)[scope_id])
        contests = [_contest(context.session, scope, split, places) for split, places in _entrants(scope).items()]
        _found(context)[scope_id] = scope, sorted(contests, key=lambda each: not is_held_out(each.split))
    return _found(context)[scope_id]


def best_series(scope: Scope, contests: list[Contest], most: int) -> Scope:
    """With only the `most` best. The splits of a policy go together, by its best rank in any."""
    ranks: dict[str, float] = defaultdict(lambda: math.inf)
    for contest in contests:
        for rank, rival in enumerate(contest.rivals):
            who = _who(scope, rival.series)
            ranks[who] = min(ranks[who], rank)
    places = sorted(range(len(scope.series)), key=lambda place: ranks[_who(scope, place)])
    return scope.only(places[:most])


def _who(scope: Scope, place: int) -> str:
    return repr([value for key, value in _keys(scope, place).items() if key not in NO_RIVALRY])


def _keys(scope: Scope, place: int) -> dict[str, Any]:
    return dict(zip(scope.selection.by, scope.series[place], strict=True))


def _entrants(scope: Scope) -> dict[str | None, list[int]]:
    by_split = defaultdict(list)
    for place in range(len(scope.series)):
        by_split[_keys(scope, place).get("split")].append(place)
    return {split: places for split, places in by_split.items() if len({_who(scope, each) for each in places}) > 1}


def _contest(session: Session, scope: Scope, split: str | None, entrants: list[int]) -> Contest:
    places = entrants if len(entrants) <= MAX_RIVALS else sorted(_shortlist(session, scope, entrants))
    selection = scope.only(places).selection
    whole = _observed(session, scope, places, selection)
    rows, parameters = session.selected(selection)
    ((is_history,),) = session.fetch(f"SELECT min(iteration) < max(iteration) {rows}", parameters)
    final = _observed(session, scope, places, last_tenth(session, selection, selection.by)) if is_history else whole

    rivals = ranked(final, len(entrants))
    doubt = _doubt(session, selection) if any(each.standing in ("worse", "maybe worse") for each in rivals) else None
    if doubt:
        rivals[1:] = [replace(each, standing="unknown") for each in rivals[1:]]
    return Contest(split, entrants, rivals, None if final == whole else ranked(whole, len(entrants)), doubt)


def _shortlist(session: Session, scope: Scope, entrants: list[int]) -> list[int]:
    """One query picks them, however many there are."""
    result = curves.latest(session, scope.selection)
    keys = (repr(row[: len(scope.selection.by)]) for row in result)
    means = dict(zip(keys, result.column("mean_reward"), strict=True))
    return sorted(entrants, key=lambda place: -means.get(repr(scope.series[place]), -math.inf))[:MAX_RIVALS]


def _observed(session: Session, scope: Scope, places: list[int], selection: Selection) -> dict[int, Observed]:
    """`selection` has episodes of the series at these places."""
    if all(_can_be_looked_up(value) for place in places for value in scope.series[place]):
        _, groups = observe(session, selection, "reward", None)
        return {place: groups.get(scope.series[place], NOTHING) for place in places}
    found = {}
    for place in places:
        alone = replace(selection.narrowed(f"{scope.digest_sql} = {scope.digests[place]}"), by=())
        _, groups = observe(session, alone, "reward", None)
        found[place] = groups.get((), NOTHING)
    return found


def _can_be_looked_up(value: Any) -> bool:
    return isinstance(value, Hashable) and not (isinstance(value, float) and math.isnan(value))


def _doubt(session: Session, selection: Selection) -> str | None:
    """What would keep `compare` from passing too."""
    if cast_doubt(doubt_notices(session, selection, ["episodes"])):
        return "The data disagrees with the run's own figures."
    if trial_gaps(session, selection).is_unsound:
        return "A trial ended before it had any of these episodes."
    return None
