"""Levels, changes and onsets in a short, noisy and autocorrelated series. Nothing here depends on scale or sign."""

import math
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
from numpy.lib.stride_tricks import sliding_window_view

Floats = npt.NDArray[np.float64]
# The mean absolute value of a normal variable, in standard deviations.
_MEAN_ABSOLUTE = math.sqrt(2 / math.pi)
_BLOCKS = 25
# The share of the largest differences that the noise is estimated without, since a true change is among them.
_TRIMMED = 0.15
# What leaving those out does to the mean absolute value of a normal variable.
_TRIMMING_SHRINKS_BY = 0.759
_MOST_RAMP_ENDS = 50


class Change(NamedTuple):
    before: float
    after: float
    # The standard error of their difference.
    error: float

    @property
    def size(self) -> float:
        return self.after - self.before

    @property
    def z(self) -> float:
        """The change in standard errors. Any change of a series without noise is certain."""
        if self.error > 0:
            return self.size / self.error
        return math.copysign(math.inf, self.size) if self.size else 0.0


class Ramp(NamedTuple):
    # The first place that has left the old level, and the first that is at the new one.
    start: int
    end: int


class Series:
    """A stretch of it is a slice."""

    def __init__(self, values: Floats) -> None:
        self.values = values
        # A level is held if it lasts a tenth of the series.
        self.window = min(len(values), max(3, len(values) // 10))
        self._block = max(1, len(values) // _BLOCKS)

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def steady(self) -> Floats:
        """The values without lone spikes."""
        return running_median(self.values, 3)

    @cached_property
    def levels(self) -> Floats:
        """The mean of the window that starts at each place."""
        return running_mean(self.steady, self.window)

    @property
    def first(self) -> slice:
        return slice(0, self.window)

    @property
    def last(self) -> slice:
        return slice(len(self) - self.window, len(self))

    @property
    def highest(self) -> slice:
        start = int(np.argmax(self.levels))
        return slice(start, start + self.window)

    @property
    def lowest(self) -> slice:
        start = int(np.argmin(self.levels))
        return slice(start, start + self.window)

    def level(self, stretch: slice) -> float:
        values = self.values[stretch]
        return float(values.sum()) / len(values)

    def change(self, before: slice, after: slice) -> Change:
        return Change(self.level(before), self.level(after), math.hypot(self.error(before), self.error(after)))

    @cached_property
    def trend(self) -> Change:
        """From one end of the least-squares line to the other."""
        places = np.linspace(-0.5, 0.5, len(self))
        spread = float(places @ places)
        rise = float(places @ self.values) / spread
        whole = slice(0, len(self))
        middle = self.level(whole)
        return Change(middle - rise / 2, middle + rise / 2, self.error(whole) * math.sqrt(len(self) / spread))

    def error(self, stretch: slice) -> float:
        """The standard error of a stretch's level.

        Noise differs along a run, so a stretch that scatters more than the whole is judged by its own scatter.
        """
        values = self.values[stretch]
        variance = self.long_run_variance
        if len(values) > 2:
            steps = values[1:] - values[:-1]
            steps = steps - steps.sum() / len(steps)
            variance = max(variance, float(steps @ steps) / (len(steps) - 1) / 2)
        return math.sqrt(variance / len(values))

    @cached_property
    def long_run_variance(self) -> float:
        """The variance of a mean of n values, times n.

        It comes from the differences between the means of neighbouring blocks, which holds under autocorrelation and
        is little moved by a trend or a jump (Wu and Zhao, 2007). These are second differences, so a slope cancels.
        """
        block = self._block
        means = running_mean(self.values, block)
        if len(means) <= 2 * block:
            return 0.0
        bends = np.sort(np.abs(means[2 * block :] - 2 * means[block:-block] + means[: -2 * block]))
        kept = bends[: math.ceil(len(bends) * (1 - _TRIMMED))]
        deviation = float(kept.sum()) / len(kept) / _MEAN_ABSOLUTE / _TRIMMING_SHRINKS_BY
        # A second difference of independent values has six times their variance.
        return block * deviation**2 / 6

    def ramp(self, start: int = 0, stop: int | None = None) -> Ramp:
        """Where the level moves between two places.

        The fit is made again close around its first result, so that a slow drift before it does not pass for its start.
        """
        stop = len(self) if stop is None else stop
        rough = fit_ramp(self.steady[start:stop])
        margin = max(self.window, (rough.end - rough.start) // 2)
        near_start = max(start, start + rough.start - margin)
        near_stop = min(stop, start + rough.end + margin)
        fine = fit_ramp(self.steady[near_start:near_stop])
        return Ramp(near_start + fine.start, near_start + fine.end)


def running_mean(values: Floats, window: int) -> Floats:
    """One mean for each whole window."""
    return np.convolve(values, np.full(window, 1 / window), mode="valid")


def running_median(values: Floats, window: int) -> Floats:
    """A centred median for each place. The places near an end take that of the nearest whole window, which is odd."""
    if len(values) < window:
        return values
    half = window // 2
    medians = np.sort(sliding_window_view(values, 2 * half + 1), axis=1)[:, half]
    return np.concatenate([np.full(half, medians[0]), medians, np.full(half, medians[-1])])


def fit_ramp(values: Floats) -> Ramp:
    """The least-squares fit of a level, a straight line and another level (Mudelsee, 2000). A jump is the shortest."""
    if len(values) < 2:
        return Ramp(0, 0)
    last_before, end, spread = _ramps(len(values))
    centred = values - values.mean()
    centred = centred / (np.abs(centred).max() or 1)
    sums = np.cumsum(centred)
    moments = np.cumsum(centred * np.arange(len(values)))
    # The product of the values with a shape that is 0 up to `last_before`, rises in a line, and is 1 from `end` on.
    on_the_line = moments[end] - moments[last_before] - last_before * (sums[end] - sums[last_before])
    products = on_the_line / (end - last_before) + sums[-1] - sums[end]
    best = int(np.argmax(products**2 / spread))
    return Ramp(int(last_before[best]) + 1, int(end[best]))


def fit_knee(values: Floats) -> int:
    """The place at which the two straight lines meet that fit the values best."""
    places = np.arange(len(values), dtype=np.float64)
    if len(values) < 4:
        return 0
    # A row for each knee, which is 0 up to it and then rises. What one straight line explains is taken out.
    hinges = np.maximum(places[None, :] - places[1:-1, None], 0)
    line = places - places.mean()
    hinges = hinges - hinges.mean(axis=1, keepdims=True) - np.outer(hinges @ line, line) / (line @ line)
    centred = values - values.mean()
    centred = centred / (np.abs(centred).max() or 1)
    return 1 + int(np.argmax((hinges @ centred) ** 2 / (hinges**2).sum(axis=1)))


@lru_cache(maxsize=256)
def _ramps(size: int) -> tuple[npt.NDArray[np.int64], npt.NDArray[np.int64], Floats]:
    """The ramps to try, and each shape's sum of squares about its mean. Long ones are tried at fewer lengths."""
    lengths = np.unique(np.geomspace(1, size - 1, _MOST_RAMP_ENDS).round().astype(np.int64))
    last_before, length = (grid.ravel() for grid in np.meshgrid(np.arange(size), lengths))
    fits = last_before + length < size
    last_before, length = last_before[fits], length[fits]
    end = last_before + length
    after = size - 1 - end
    total = (length + 1) / 2 + after
    squares = (length + 1) * (2 * length + 1) / (6 * length) + after
    return last_before, end, squares - total**2 / size
