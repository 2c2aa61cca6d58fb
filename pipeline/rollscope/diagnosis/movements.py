"""The movements of a curve that several checks ask about, each with the size from which it counts."""

from dataclasses import dataclass

import numpy as np

from rollscope.diagnosis.curves import Curve
from rollscope.statistics.series import Change, Series

# In standard errors. It is far above the usual 2, since the best of many stretches is compared, in many checks.
CERTAIN = 5.0
# A fall counts if it takes this share of the level, or this share of what had been gained.
_SHARE_OF_LEVEL = 0.3
_SHARE_OF_GAIN = 0.5


@dataclass(frozen=True)
class Fall:
    before: float
    after: float
    # The iterations at which it began, and at which it had reached the new level.
    since: int
    settled: int
    has_recovered_before: bool


def title_of(reward: Curve) -> str:
    return "Validation reward" if reward.metric == "validation_reward" else "Reward"


def lasting_fall(curve: Curve) -> Fall | None:
    """From the highest level that the curve held to where it ends."""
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
