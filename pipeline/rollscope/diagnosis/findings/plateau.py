"""The reward rose, and has gained nothing for a long time."""

import numpy as np

from rollscope.diagnosis.ceiling import Standing, standing
from rollscope.diagnosis.curves import FEWEST_POINTS, REWARD, TOO_SHORT, Curve
from rollscope.diagnosis.model import Check, Examples, Facts, Finding, Outcome
from rollscope.diagnosis.movements import CERTAIN, LIKELY, best_rise, lasting_fall
from rollscope.diagnosis.words import duration, number, percent

# It lasts at least this share of the run, and gains at most this share of what was gained before it.
_LEAST_SHARE = 0.3
_MOST_GAIN = 0.05


def judge(facts: Facts) -> Outcome:
    reward = facts[REWARD]
    if len(reward) < FEWEST_POINTS:
        return TOO_SHORT
    if best_rise(reward).z < CERTAIN or lasting_fall(reward):
        return None
    start = _start_of_plateau(reward)
    if start is None:
        return None

    since = reward.iteration(start)
    level = reward.series.level(slice(start, len(reward)))
    share = (reward.last_iteration - since) / (reward.last_iteration - reward.iteration(0))
    seconds = reward.elapsed_s[-1] - reward.elapsed_s[start]
    spent = f"{percent(share)} of the run" + (f", or {duration(seconds)}" if seconds > 0 else "")
    is_solved = standing(reward) is Standing.SOLVED
    return Finding(
        "note",
        since,
        f"{reward.title} rose to about {number(level)}, and has gained nothing for the last {spent}.",
        "The task looks solved: stop earlier, or train on harder ones."
        if is_solved
        else "More of the same is unlikely to help. Stop, or change the learning rate, the exploration or the tasks.",
        reward.query,
        Examples("-iteration"),
        reward.means.tolist(),
        reward.metric,
    )


def _start_of_plateau(reward: Curve) -> int | None:
    """The first place, from the end of the fitted rise on, after which the level no longer moves up."""
    series = reward.series
    size = len(series)
    ramp = series.ramp()
    gain = series.level(series.last) - series.level(slice(0, max(1, ramp.start)))
    latest = int(size * (1 - _LEAST_SHARE))
    for start in np.arange(ramp.end, latest + 1, max(1, size // 25)).tolist():
        third = (size - start) // 3
        change = series.change(slice(start, start + third), slice(size - third, size))
        if gain > 0 and (change.size <= _MOST_GAIN * gain or change.z < LIKELY / 2):
            return int(start)
    return None


CHECK = Check("plateau", judge, needs=(REWARD,))
