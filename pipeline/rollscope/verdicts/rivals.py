"""Ranks the series of one env and split, and tests the first against each other one as `compare` does."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from rollscope.errors import counted
from rollscope.metrics.parameters import CONFIDENCE
from rollscope.metrics.statistics import Observed, natural_unit
from rollscope.statistics.intervals import Interval, one_sample
from rollscope.verdicts.comparison import Comparison
from rollscope.verdicts.significance import tested

# "maybe worse" is worse for `compare`, which tests one pair that was chosen beforehand.
Standing = Literal["best", "tied", "maybe worse", "worse", "unknown"]
_ALPHA = 1 - CONFIDENCE.default
_OF_REWARD = Comparison("best", "other")


@dataclass(frozen=True)
class Rival:
    # Its place among the series of its scope.
    series: int
    observed: Observed
    # The mean of the units' means, and its confidence interval.
    mean: float
    interval: Interval | None
    unit: str
    standing: Standing = "unknown"
    # The unit of its test against the best.
    tested_over: str | None = None


def ranked(observed: Mapping[int, Observed], entrants: int) -> list[Rival]:
    """The best first. Any of the `entrants` could have led, so the chance of a false lead is shared among all pairs."""
    known = {series: each for series, each in observed.items() if each.count}
    unit = natural_unit(*known.values())
    rivals = sorted((_rival(series, each, unit) for series, each in known.items()), key=lambda each: -each.mean)
    if not rivals:
        return []
    best, *others = rivals
    pairs = math.comb(entrants, 2)
    return [replace(best, standing="best"), *(_against(best, other, pairs) for other in others)]


def _rival(series: int, observed: Observed, unit: str) -> Rival:
    if sample := observed.sample(unit):
        return Rival(series, observed, sample.mean, one_sample(sample).interval(_ALPHA), unit)
    # There is one unit, and so one mean.
    (mean,) = (observed.means.get(unit) or observed.means["runs"]).values()
    return Rival(series, observed, mean, None, unit)


def _against(best: Rival, other: Rival, pairs: int) -> Rival:
    group = tested(best.observed, other.observed, _OF_REWARD, notices=[])
    other = replace(other, tested_over=group.row["unit"])
    if group.test is None or not group.is_sound:
        return other
    if group.test.p_value >= _ALPHA:
        return replace(other, standing="tied")
    if group.test.delta < 0:  # On the prompts that both have, the order is the other way round.
        return other
    return replace(other, standing="worse" if group.test.p_value < _ALPHA / pairs else "maybe worse")


def lead_in_words(rivals: Sequence[Rival], names: Sequence[str], entrants: int) -> str:
    """Whether the first one's lead is beyond noise. `names` has those of the scope's series."""

    def those(standing: Standing) -> str | None:
        found = [names[each.series] for each in rivals if each.standing == standing]
        if len(found) > 2:
            return f"{found[0]} and {counted(len(found) - 1, 'other')}"
        return " and ".join(found) or None

    if tied := those("tied"):
        return f"Its lead over {tied} is within noise."
    if doubtful := those("maybe worse"):
        return (
            f"Its lead over {doubtful} passes a test of the pair alone, but may be noise for the best of {entrants:,}."
        )
    if not those("worse"):
        return "There is too little sound data to tell whether its lead is beyond noise."
    if unknown := those("unknown"):
        return f"Its lead is beyond noise, except that {unknown} cannot be judged."
    return "Its lead is beyond noise."


def unit_caveat(rivals: Sequence[Rival]) -> list[str]:
    units = sorted({each.tested_over for each in rivals if each.tested_over in ("episodes", "prompts")}, key=str)
    return [f"A test over {' or '.join(map(str, units))} says nothing of other seeds."] if units else []
