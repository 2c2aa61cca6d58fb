"""How often something happens along training, such as a failed call, and whether that has risen."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rollscope.diagnosis.curves import FEWEST_POINTS
from rollscope.diagnosis.examined import Examined
from rollscope.diagnosis.model import CannotTell
from rollscope.diagnosis.words import percent
from rollscope.statistics.proportions import clearest_rise, deviance
from rollscope.statistics.series import Series

_BINS = 100
FEWEST_ITERATIONS = 4
TOO_FEW_ITERATIONS = CannotTell(f"the rollouts are of fewer than {FEWEST_ITERATIONS} iterations")
# In standard errors that allow for events which come together.
_CERTAIN = 4.0
_FEWEST_GROUPS_HIT = 5
# A rise is a problem if it lasts, and adds the small amount while it triples the rate, or else adds the large one.
_SMALL_RISE = 0.08
_LARGE_RISE = 0.25
_MOST_ROWS_SHOWN = 25


class Share(NamedTuple):
    events: int
    chances: int

    @property
    def rate(self) -> float:
        return self.events / self.chances

    def of(self, noun: str) -> str:
        """Such as '3% of 1,200 calls'."""
        return f"{percent(self.rate)} of {self.chances:,} {noun}"


@dataclass(frozen=True)
class Rates:
    """A row of `_rate_bins`. The lists have an item for each stretch of iterations."""

    subject: str
    is_validation: bool
    # Where each stretch begins. Episodes without iterations make one stretch, and None stands here.
    iterations: list[int]
    last_iteration: int
    events: list[int]
    chances: list[int]
    # How many groups have an event, and one episode that has.
    groups_hit: list[int]
    examples: list[int | None]
    # The sum over groups of the squared difference between their events and those expected at the overall rate.
    group_squares: float

    def __len__(self) -> int:
        return len(self.events)

    @cached_property
    def series(self) -> Series:
        return Series(np.divide(self.events, self.chances))

    @property
    def window(self) -> int:
        """A round number of iterations for each row of a table that fits on a screen."""
        if len(self) <= _MOST_ROWS_SHOWN:
            return 1
        least = (self.last_iteration - self.iterations[0]) / _MOST_ROWS_SHOWN
        power: int = 10 ** max(0, math.floor(math.log10(least)))
        return next(digit * power for digit in (1, 2, 5, 10) if digit * power >= least)

    def share(self, start: int = 0, stop: int | None = None) -> Share:
        return Share(sum(self.events[start:stop]), sum(self.chances[start:stop]))

    def episodes(self, start: int = 0, stop: int | None = None) -> list[int]:
        """The latest first."""
        return [episode for episode in reversed(self.examples[start:stop]) if episode is not None]


@dataclass(frozen=True)
class Rise:
    since: int
    before: Share
    # From the iteration at which it had reached its new level, until it came back, if it did.
    settled: int
    after: Share
    back_at: int | None
    is_serious: bool
    episodes: list[int]

    def in_words(self, noun: str) -> str:
        """It follows 'rose'."""
        words = f"from {self.before.of(noun)} before iteration {self.since:,} to {self.after.of(noun)}"
        if self.back_at is not None:
            return f"{words}, and came back at iteration {self.back_at:,}"
        return f"{words} from then on" if self.settled == self.since else f"{words} from iteration {self.settled:,} on"


def rates_of(examined: Examined, counts: str) -> dict[int, list[Rates]]:
    """`counts` is a query with the columns that `_rate_bins` asks for."""
    records = examined.records(f"WITH _counts AS ({counts}) FROM _rate_bins('_counts', {_BINS})")
    return {trial: [Rates(**record) for record in of_trial] for trial, of_trial in records.items()}


def rise_of(rates: Rates) -> Rise | None:
    cut = clearest_rise(rates.events, rates.chances) if len(rates) >= FEWEST_ITERATIONS else None
    if cut is None:
        return None
    back = _return_after(rates, cut.place)
    stop = back or len(rates)
    if not _is_certain(rates, cut.place, stop):
        return None

    start, settled = (cut.place, cut.place) if back else _ends_of_ramp(rates, cut.place)
    before, after = rates.share(0, start), rates.share(settled, stop)
    is_serious = back is None and _is_large(before, after) and _is_new_level(rates, start, cut.place, settled)
    at = rates.iterations
    back_at = None if back is None else at[back]
    return Rise(at[start], before, at[settled], after, back_at, is_serious, rates.episodes(settled, stop))


def _return_after(rates: Rates, place: int) -> int | None:
    """The place from which the rate is low again: nearer to where it was than a quarter of its rise."""
    # Read backwards, a return is a rise.
    fall = clearest_rise(rates.events[place:][::-1], rates.chances[place:][::-1])
    before = rates.share(0, place).rate
    if fall is None or fall.rate_before - before > (fall.rate_after - before) / 4:
        return None
    return len(rates) - fall.place


def _is_certain(rates: Rates, place: int, stop: int) -> bool:
    """A quasi-binomial test. Retries, hard prompts and bad iterations all make events come together."""
    if sum(rates.groups_hit[place:stop]) < _FEWEST_GROUPS_HIT:
        return False
    whole = rates.share()
    variance = whole.rate * (1 - whole.rate)
    within_groups = rates.group_squares / whole.chances / variance

    # Neighbouring stretches differ by their noise alone, except where the rate jumps.
    inverse = 1 / np.array(rates.chances)
    steps = np.diff(rates.series.values) ** 2 / (inverse[1:] + inverse[:-1])
    jumps = [place - 1] if stop == len(rates) else [place - 1, stop - 1]
    between_iterations = float(np.delete(steps, jumps).mean()) / variance

    events, chances = zip(rates.share(0, place), rates.share(place, stop), strict=True)
    return deviance(events, chances) / max(1, within_groups, between_iterations) >= _CERTAIN**2


def _ends_of_ramp(rates: Rates, place: int) -> tuple[int, int]:
    """The cut lies in the middle of a gradual rise. These are the places where that began and ended."""
    series = rates.series
    ramp = series.ramp()
    start = max(1, min(ramp.start, place))
    while start < place and series.values[start] <= rates.share(0, start).rate:
        start += 1
    if ramp.end - ramp.start <= 2:
        return start, start if place - start <= 2 else place
    return start, max(place, min(ramp.end, series.last.start))


def _is_large(before: Share, after: Share) -> bool:
    return after.rate - before.rate >= (_SMALL_RISE if after.rate >= 3 * before.rate else _LARGE_RISE)


def _is_new_level(rates: Rates, start: int, place: int, settled: int) -> bool:
    """Whether the rate is still high at the end, and stands out from its slow ups and downs where those can be seen."""
    size, series = len(rates), rates.series
    if size < FEWEST_POINTS:
        return size - place >= 2
    if size - place < 3 or not _is_large(rates.share(0, start), rates.share(max(place, series.last.start))):
        return False
    return any(series.change(slice(0, start), slice(high, size)).z >= _CERTAIN for high in (place, settled))
