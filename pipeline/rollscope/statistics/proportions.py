"""Where a rate changed, from counts of events and of the chances for one."""

import math
from collections.abc import Sequence
from typing import NamedTuple

# A rise counts if the rate at least doubles, and by this many standard errors. That is well above the usual 2, since
# every cut is tried.
_LEAST_Z = 5
_LEAST_RATIO = 2


class Cut(NamedTuple):
    z: float
    # The first place that has the higher rate.
    place: int
    rate_before: float
    rate_after: float


def clearest_rise(events: Sequence[int], chances: Sequence[int]) -> Cut | None:
    """Tries each cut into before and after, by the z-test of two proportions."""
    all_events, all_chances = sum(events), sum(chances)
    if all_events in (0, all_chances):
        return None
    variance = all_events / all_chances * (1 - all_events / all_chances)
    rises = []
    events_before = chances_before = 0
    for place in range(len(events)):
        if chances_before:
            chances_after = all_chances - chances_before
            before, after = events_before / chances_before, (all_events - events_before) / chances_after
            z = (after - before) / math.sqrt(variance * (1 / chances_before + 1 / chances_after))
            if z >= _LEAST_Z and after >= _LEAST_RATIO * before:
                rises.append(Cut(z, place, before, after))
        events_before += events[place]
        chances_before += chances[place]
    return max(rises, default=None)


def deviance(events: Sequence[int], chances: Sequence[int]) -> float:
    """The G statistic of several proportions against one for all. Unlike a z-test, it holds where events are rare."""
    apart = sum(_log_likelihood(*counts) for counts in zip(events, chances, strict=True))
    return max(0.0, 2 * (apart - _log_likelihood(sum(events), sum(chances))))


def _log_likelihood(events: int, chances: int) -> float:
    return sum(count * math.log(count / chances) for count in (events, chances - events) if count)
