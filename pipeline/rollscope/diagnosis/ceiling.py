"""Whether a reward has reached the most that its task gives. No log states that, so it is read from the curve."""

from enum import Enum, auto

import numpy as np

from rollscope.diagnosis.curves import Curve

# The share of the ceiling from which a task counts as solved, and that below which it surely is not.
_SOLVED = 0.85
_UNSOLVED = 0.7
# A curve that presses against a bound has its very highest value again and again.
_PRESSING_SHARE = 0.15


class Standing(Enum):
    SOLVED = auto()
    UNSOLVED = auto()
    UNKNOWN = auto()


def standing(reward: Curve) -> Standing:
    """At the end of the curve. A reward within -1 and 1 that is ever positive is taken to have a ceiling of 1."""
    level = reward.series.level(reward.series.last)
    highest = float(reward.peaks.max())
    if 0 <= highest <= 1 and reward.means.min() >= -1:
        if level >= _SOLVED:
            return Standing.SOLVED
        if highest > 0 or not reward.means.any():
            return Standing.UNSOLVED if level < _UNSOLVED else Standing.UNKNOWN
    is_percentage = 100 * _SOLVED <= level <= highest <= 100 and reward.means.min() >= 0
    return Standing.SOLVED if is_percentage or _presses_against_its_highest(reward) else Standing.UNKNOWN


def _presses_against_its_highest(reward: Curve) -> bool:
    """A curve that never moves presses against nothing: it may as well lie on the floor."""
    highest, lowest = reward.peaks.max(), reward.means.min()
    late = slice(len(reward) * 2 // 3, len(reward))
    is_at_highest = np.isclose(reward.peaks[late], highest, rtol=1e-6, atol=0)
    is_nearer_the_top = np.median(reward.means[late]) > (highest + lowest) / 2
    return bool(is_at_highest.sum() >= max(2, _PRESSING_SHARE * len(is_at_highest)) and is_nearer_the_top)
