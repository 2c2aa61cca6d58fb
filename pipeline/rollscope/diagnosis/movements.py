"""The movements of a curve that several checks ask about, each with the size from which it counts."""

import math
from dataclasses import dataclass

import numpy as np

from rollscope.diagnosis.curves import Curve
from rollscope.statistics.series import Change, Series, fit_knee, running_mean

# In standard errors. It is far above the usual 2, since the best of many stretches is compared, in many checks.
CERTAIN = 5.0
# This is enough for what speaks against an alarm.
LIKELY = 2.5
_SLIVER = 0.1
# A fall counts if it takes this share of the level, or this share of what had been gained.
_SHARE_OF_LEVEL = 0.3
_SHARE_OF_GAIN = 0.5
_SHARE_OF_DECLINE = 0.1
# A reward has died if it is exactly 0 for this many points, and luck would end it so with at most this chance.
_FEWEST_ZEROS = 10
_MOST_CHANCE = 0.01
# Neighbouring points of a running mean are at least this alike.
_SMOOTH = 0.8
# A mean of 100 episodes begins as one episode, which scatters this many times as much.
_UNSETTLED = 10


@dataclass(frozen=True)
class Fall:
    before: float
    after: float
    # The iterations at which it began, and at which it had reached the new level.
    since: int
    settled: int
    has_recovered_before: bool


@dataclass(frozen=True)
class Shift:
    change: Change
    # The iterations at which it began, and at which it had reached the new level.
    since: int
    settled: int


def shift_to_end(curve: Curve, held: slice) -> Shift:
    """From a level that the curve held to the one at which it ends."""
    series = curve.series
    ramp = series.ramp(held.start)
    return Shift(series.change(held, series.last), curve.iteration(ramp.start), curve.iteration(ramp.end))


def decline_of(curve: Curve) -> Shift | None:
    """A fall from the curve's best to its end. It may be smaller than a collapse, and the curve may have few points."""
    series = curve.series
    size = len(series)
    width = max(2, size // 6)
    best = int(np.argmax(running_mean(series.values[: size - width], width)))
    held, end = slice(best, best + width), slice(size - width, size)
    change = series.change(held, end)
    gain = max(0.0, change.before - float(series.values[0]))
    is_large = -change.size >= min(_SHARE_OF_DECLINE * abs(change.before), _SHARE_OF_GAIN * gain or math.inf)
    # Few points tell their own noise poorly.
    if change.z > -(CERTAIN - 1 + 12 / size) or not is_large:
        return None
    ramp = series.ramp(best)
    # A curve that was still rising has no level before its fall, but a peak.
    early = max(0, ramp.start - size * 2 // 5)
    is_peak = ramp.start > early and series.change(slice(early, early + width), held).z >= LIKELY / 2
    last_before = ramp.start - 1
    if is_peak:
        last_before = min(last_before, early + fit_knee(series.values[early : ramp.end + 1]))
    return Shift(change, curve.iteration(max(0, last_before)), curve.iteration(ramp.end))


def change_since(curve: Curve, iteration: int) -> Change:
    """From the level just before an iteration to that of the later half of what follows."""
    series = curve.series
    place = min(curve.place(iteration), len(series) - 2)
    before = slice(max(0, place - series.window), max(place, min(3, len(series) // 2)))
    after = slice((before.stop + len(series)) // 2, len(series))
    return series.change(before, after)


def best_rise(curve: Curve) -> Change:
    """The clearest of several comparisons of early with late, since a curve may learn at once, slowly or at the end."""
    series = curve.series
    size = len(series)
    cuts = {cut for cut in (1, size // 30, size // 10, size // 3) if 0 < cut <= size // 2}
    changes = [series.change(slice(0, cut), slice(size // 2, size)) for cut in sorted(cuts)]
    changes.append(series.change(slice(0, size // 2), slice(size // 2, size)))
    changes.append(series.change(slice(0, size // 2), series.last))
    return max([*changes, series.trend], key=lambda change: change.z)


def without_unsettled_start(curve: Curve) -> Curve:
    """The first points of a running mean rest on few episodes. Where that explains them, they are left out."""
    start = max(2, len(curve) // 20)
    opening, rest = curve.means[:start], curve.means[start:]
    centred = rest - rest.mean()
    is_smooth = centred[1:] @ centred[:-1] > _SMOOTH * (centred @ centred)
    is_explained = 0 < rest.mean() - opening.min() <= _UNSETTLED * rest.std()
    return curve.from_place(start) if is_smooth and is_explained else curve


def rises_since(curve: Curve, iteration: int) -> bool:
    """Whether it ends above where it was just before an iteration."""
    return _is_gain(curve.series, change_since(curve, iteration))


def rises_after(curve: Curve, iteration: int) -> bool:
    """Whether it rises within what follows an iteration, from the first third of that to the last."""
    size, start = len(curve), curve.place(iteration)
    third = max(1, (size - start) // 3)
    return _is_gain(curve.series, curve.series.change(slice(start, start + third), slice(size - third, size)))


def _is_gain(series: Series, change: Change) -> bool:
    """It must be beyond the noise, and more than a sliver of the whole range."""
    whole_range = series.level(series.highest) - series.level(series.lowest)
    return change.z >= LIKELY and change.size >= _SLIVER * whole_range


def lasting_fall(curve: Curve) -> Fall | None:
    """From the highest level that the curve held to where it ends."""
    return _fall_beyond_noise(curve) or _fall_to_nothing(curve)


def _fall_to_nothing(curve: Curve) -> Fall | None:
    """A small reward is hardly above its noise. Still, it is no chance if all of it was earned early in the run."""
    earning = np.flatnonzero(curve.means)
    if len(earning) == 0 or curve.means.min() < 0:
        return None
    alive = int(earning[-1]) + 1
    chance = math.comb(alive, len(earning)) / math.comb(len(curve), len(earning))
    if len(curve) - alive < max(_FEWEST_ZEROS, len(curve) / 4) or chance > _MOST_CHANCE:
        return None
    series = curve.series
    since = curve.iteration(series.ramp(series.highest.start).start)
    return Fall(series.level(series.highest), 0.0, since, curve.iteration(alive), has_recovered_before=False)


def _fall_beyond_noise(curve: Curve) -> Fall | None:
    series = curve.series
    held = series.highest
    end = slice(len(series) - max(3, series.window // 2), len(series))
    if held.stop > end.start:
        return None
    fall = series.change(held, end)
    gain = series.change(slice(0, max(2, series.window // 3)), held)
    takes_level = -fall.size >= _SHARE_OF_LEVEL * max(abs(fall.before), abs(fall.after))
    takes_gain = gain.z >= CERTAIN and -fall.size >= _SHARE_OF_GAIN * gain.size
    if fall.size >= 0 or not (takes_level or takes_gain):
        return None

    ramp = series.ramp(held.start)
    down = slice(min(ramp.end, end.start), len(series))
    whole = series.change(held, down)
    if min(fall.z, whole.z) > -CERTAIN:
        return None
    has_recovered = _has_recovered_before(series, whole)
    return Fall(whole.before, whole.after, curve.iteration(ramp.start), curve.iteration(down.start), has_recovered)


def _has_recovered_before(series: Series, fall: Change) -> bool:
    """Whether an earlier dip below the middle of this fall lasted more than half as long as this one has."""
    is_high = series.steady > (fall.before + fall.after) / 2
    high_places = np.flatnonzero(is_high)
    if len(high_places) < 2:
        return False
    longest_dip = int(np.diff(high_places).max()) - 1
    return 2 * longest_dip > len(series) - 1 - int(high_places[-1])
