"""Finds where steps became slower for good, and by how much more than their work grew."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt
from numpy.lib.stride_tricks import sliding_window_view

from rollscope.diagnosis.curves import FEWEST_POINTS
from rollscope.diagnosis.movements import CERTAIN
from rollscope.diagnosis.pace import Pace
from rollscope.diagnosis.workload import Workload
from rollscope.statistics.series import Floats, Ramp, Series, running_mean

SMALLEST_FACTOR = 1.2
# A rise that is over within this share of the run is its warm-up.
_WARM_UP = 0.12


@dataclass(frozen=True)
class Slowing:
    # Places in the pace: the first that is slower, and the stretches just before the rise and just after it.
    start: int
    before: slice
    after: slice
    # The seconds of a usual step in those.
    before_s: float
    after_s: float
    # How many times as long a step took, beyond a growth in proportion to the length, and to its square.
    beyond_length: float
    beyond_square: float
    was_as_slow_before: bool
    # The time also moves by nearly as much at other places, as on a shared machine.
    is_unsteady: bool


def usual(values: Floats, stretch: slice) -> float:
    return float(np.median(values[stretch]))


def may_have_slowed(pace: Pace) -> bool:
    """A quick test that most healthy trials fail, so that nothing more is read for them."""
    if len(pace) < FEWEST_POINTS:
        return False
    levels = Series(_without_spikes(np.log(pace.seconds))).levels
    return bool((levels - np.minimum.accumulate(levels)).max() >= math.log(SMALLEST_FACTOR))


def slowing_of(pace: Pace, workload: Workload, first: int) -> Slowing | None:
    """The clearest lasting rise from the place `first` on."""
    times = _Times(pace, workload)
    found = (times.slowing(start, ramp) for start, ramp in times.rises(first))
    return max(filter(None, found), key=lambda each: each.beyond_square, default=None)


class _Times:
    """The logarithms of a pace, for a step, for a unit of its work, and for the square of that.

    Longer responses raise the first, and shorter ones the others, so only what shows in all is believed.
    """

    def __init__(self, pace: Pace, workload: Workload) -> None:
        self._workload = workload
        self._logged = per_step = _without_spikes(np.log(pace.seconds))
        if pace.is_per_token and workload.length is not None:
            per_step = per_step + workload.length
        self._per_step = Series(per_step)
        self._per_work = Series(per_step - workload.in_proportion)
        self._per_square = Series(per_step - 2 * workload.in_proportion)
        self._both = (self._per_step, self._per_work)
        self._size = len(pace)
        self._width = max(4, self._per_step.window)

    def rises(self, first: int) -> Iterator[tuple[int, Ramp]]:
        """Where the time may have risen, each with the place at which the warm-up before it ended."""
        for series in self._both:
            start = first
            ramp = series.ramp(start)
            if ramp.end <= first + _WARM_UP * self._size:
                start = ramp.end
                ramp = series.ramp(start)
            yield start, ramp

            # A drift can outweigh a jump in that fit.
            means = running_mean(series.values[start:], self._width)
            if len(means) > self._width:
                place = start + self._width + int(np.argmax(means[self._width :] - means[: -self._width]))
                if place > first + _WARM_UP * self._size:
                    yield start, Ramp(place, place)

    def slowing(self, start: int, ramp: Ramp) -> Slowing | None:
        before_stop = max(ramp.start, start + self._width)
        after_start = min(ramp.end, self._size - self._width)
        if after_start < before_stop:
            return None
        before, after = slice(before_stop - self._width, before_stop), slice(after_start, after_start + self._width)
        rise = usual(self._per_step.values, after) - usual(self._per_step.values, before)
        excess = rise - self._workload.growth(before, after, power=1)
        if excess < math.log(SMALLEST_FACTOR) or not self._is_certain(before, after) or self._has_eased(after, excess):
            return None
        was_slow = self._slow_stretches(start, before, excess)
        if was_slow[0]:  # It has only gone back to the pace at which it began.
            return None
        before_s, after_s = (math.exp(usual(self._logged, stretch)) for stretch in (before, after))
        beyond_square = math.exp(rise - self._workload.growth(before, after, power=2))
        is_unsteady = self._wanders(start, excess) or self._drops_later(after, excess)
        return Slowing(
            ramp.start,
            before,
            after,
            before_s,
            after_s,
            math.exp(excess),
            beyond_square,
            bool(was_slow.any()),
            is_unsteady,
        )

    def _wanders(self, start: int, excess: float) -> bool:
        """Whether levels that lie a stretch apart commonly differ by a fifth of the excess, apart from a trend."""
        scatters = []
        for series in self._both:
            means = running_mean(series.values[start:], self._width // 4 + 1)
            moves = means[self._width :] - means[: -self._width]
            scatters.append(np.median(np.abs(moves - np.median(moves))))
        return bool(min(scatters) > excess / 5)

    def _drops_later(self, after: slice, excess: float) -> bool:
        """A slow spell that ended can look lasting, if responses grew meanwhile."""
        width = max(2, self._width // 3)
        means = (running_mean(series.values[after.start :], width) for series in self._both)
        drops = np.minimum(*(each[:-width] - each[width:] for each in means))
        return bool(drops.max() > 0.7 * excess)

    def _is_certain(self, before: slice, after: slice) -> bool:
        wider = slice(after.start, min(self._size, after.stop + self._width))
        return max(series.change(before, wider).z for series in self._both) >= CERTAIN

    def _has_eased(self, after: slice, excess: float) -> bool:
        """Whether a later stretch, or the very end, has given back most of the excess."""
        return all(
            usual(series.values, after) - self._lowest_from(series, after.start) > 0.6 * excess
            for series in (self._per_step, self._per_square)
        )

    def _lowest_from(self, series: Series, start: int) -> float:
        at_the_end = usual(series.values, slice(-max(3, self._width // 2), None))
        return min(at_the_end, float(running_mean(series.values[start:], self._width).min()))

    def _slow_stretches(self, start: int, before: slice, excess: float) -> npt.NDArray[np.bool_]:
        """For each stretch up to the rise, whether it had more than half of the excess, and not for its length."""
        above = [
            running_mean(series.values[start : before.stop], self._width) - series.level(before)
            for series in (self._per_step, self._per_square)
        ]
        return np.greater(np.minimum(*above), excess / 2)


def _without_spikes(values: Floats) -> Floats:
    """One or two slow steps between quicker ones, as those that validate or save, take their neighbours' level."""
    # This is a morphological opening, which leaves a lasting jump where it is.
    lows = sliding_window_view(np.pad(values, 2, mode="reflect"), 3).min(axis=1)
    floor = sliding_window_view(lows, 3).max(axis=1)
    # Of three distances, at least one mostly compares steps of one kind.
    scatter = min(np.median(np.abs(values[lag:] - values[:-lag])) for lag in (1, 2, 3))
    return np.where(values - floor > 3 * scatter, floor, values)
