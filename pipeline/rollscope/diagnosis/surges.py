"""Growth by orders of magnitude, and repeated spikes, in a curve of sizes such as a norm or a divergence."""

from dataclasses import dataclass

import numpy as np

from rollscope.diagnosis.curves import Curve
from rollscope.statistics.series import Floats, Series, running_median

# A spike is this many times the usual level. Where a point stands for many values, spikes must also lift their mean.
_SPIKE = 10
_LIFTED_MEAN = 2
_FEWEST_SPIKES = 5
_LEAST_SHARE_OF_SPIKES = 0.04


@dataclass(frozen=True)
class Growth:
    since: int
    before: float
    after: float
    # How many times as large it became, beyond what steady growth explains.
    factor: float
    has_lasted: bool


@dataclass(frozen=True)
class Spikes:
    since: int
    # Of the curve's points. A point may stand for several spikes.
    count: int
    usual: float
    highest: float


def growth_of(curve: Curve, *, steady_power: int) -> Growth | None:
    """The largest rise of the level above all that it held before, from a tenth of the run on.

    Growth in proportion to the time passed, raised to `steady_power`, does not count.
    """
    sizes = np.abs(curve.medians)
    if not sizes.any():
        return None
    window = max(3, len(curve) // 20) | 1
    levels = running_median(sizes, window)
    first = max(2, len(curve) // 10)
    held = np.maximum.accumulate(levels)[first:]
    # A curve that is still exactly 0 has no level to grow from.
    held = np.where(held > 0, held, np.inf)
    steady = np.arange(first + 1, len(curve) + 1, dtype=np.float64) ** steady_power
    factors = levels[first:] / steady / np.minimum.accumulate(held / steady)
    top = first + int(np.argmax(factors))
    if factors.max() <= 1:
        return None

    base = first + int(np.argmin((held / steady)[: top - first + 1]))
    before, after = float(held[base - first]), float(levels[top])
    # On a log scale, and with all below the old level lifted to near it, so that a start from 0 is not the onset.
    logarithms = np.log(np.clip(sizes, before / 2, after))
    ramp = Series(logarithms).ramp(0, top + 1)
    has_lasted = levels[-1] >= np.sqrt(before) * np.sqrt(after)
    return Growth(curve.iteration(ramp.start), before, after, float(factors.max()), bool(has_lasted))


def spikes_of(curve: Curve) -> Spikes | None:
    """The usual level is the highest that the curve held, so that a return to it from near 0 is no spike."""
    sizes = np.abs(curve.medians)
    if not sizes.any():
        return None
    held = running_median(sizes, max(5, len(curve) // 5) | 1).max()
    usual = float(max(held, np.median(sizes[sizes > 0])))
    places = np.flatnonzero((curve.peaks >= _SPIKE * usual) & (curve.means >= _LIFTED_MEAN * usual))
    places = places[places >= _end_of_warm_up(sizes, usual)]
    # A lone spike long before the others is not their start.
    while len(places) > 2 and places[1] - places[0] > max(len(curve) / 10, 3 * np.diff(places[1:]).mean()):
        places = places[1:]
    bursts = 1 + np.count_nonzero(np.diff(places) > 1)
    is_repeated = bursts >= _FEWEST_SPIKES - 1 or len(places) >= len(curve) / 10
    if len(places) < _FEWEST_SPIKES or not is_repeated:
        return None
    if len(places) < _LEAST_SHARE_OF_SPIKES * (places[-1] - places[0]):
        return None
    return Spikes(curve.iteration(places[0]), len(places), usual, float(curve.peaks.max()))


def _end_of_warm_up(sizes: Floats, usual: float) -> int:
    """A curve that is high within the first tenth of the run, as the loss of a new critic is, has yet to come down."""
    levels = running_median(sizes, 5)
    top = int(np.argmax(levels[: len(levels) // 10 + 1]))
    if levels[top] < _LIFTED_MEAN * usual:
        return 0
    return top + int(np.argmax(levels[top:] <= usual))
