"""The reward rose, and has gained nothing for a long time."""

import numpy as np

from rollscope.diagnosis.ceiling import Standing, standing
from rollscope.diagnosis.curves import FEWEST_POINTS, REWARD, TOO_SHORT, VALIDATION_REWARD, Curve
from rollscope.diagnosis.model import Check, Examples, Facts, Finding, Outcome
from rollscope.diagnosis.movements import CERTAIN, LIKELY, best_rise, lasting_fall, without_unsettled_start
from rollscope.diagnosis.words import duration, number, percent
from rollscope.statistics.series import Series

# It lasts at least this share of the run, and gains at most this share of what was gained before it.
_LEAST_SHARE = 0.3
_MOST_GAIN = 0.05
# A gain that may be noise can be a little larger.
_MOST_UNSURE_GAIN = 0.1
_FEWEST_VALIDATIONS = 6


def judge(facts: Facts) -> Outcome:
    reward = facts[REWARD]
    if len(reward) < FEWEST_POINTS:
        return TOO_SHORT
    if best_rise(without_unsettled_start(reward)).z < CERTAIN or lasting_fall(reward):
        return None
    start = _start_of_plateau(reward, facts.get(VALIDATION_REWARD))
    if start is None:
        return None

    since = reward.iteration(start)
    level = reward.series.level(slice(start, len(reward)))
    rest = Series(reward.means[start:]).trend
    gained = f"only {number(rest.size)}" if rest.z >= CERTAIN else "nothing"
    share = (reward.last_iteration - since) / (reward.last_iteration - reward.iteration(0))
    seconds = reward.elapsed_s[-1] - reward.elapsed_s[start]
    spent = f"{percent(share)} of the run" + (f", or {duration(seconds)}" if seconds > 0 else "")
    is_solved = standing(reward) is Standing.SOLVED
    return Finding(
        "note",
        since,
        f"{reward.title} rose to about {number(level)}, and has gained {gained} for the last {spent}.",
        "The task looks solved: stop earlier, or train on harder ones."
        if is_solved
        else "More of the same is unlikely to help. Stop, or change the learning rate, the exploration or the tasks.",
        reward.query,
        Examples("-iteration"),
        reward.means.tolist(),
        reward.metric,
    )


def _start_of_plateau(reward: Curve, validation: Curve | None) -> int | None:
    """The first place, from the end of the fitted rise on, after which the level no longer moves up."""
    series = reward.series
    size = len(series)
    ramp = series.ramp()
    gain = series.level(series.last) - series.level(slice(0, max(1, ramp.start)))
    latest = int(size * (1 - _LEAST_SHARE))
    for start in np.arange(ramp.end, latest + 1, max(1, size // 25)).tolist():
        third = (size - start) // 3
        change = series.change(slice(start, start + third), slice(size - third, size))
        most = _MOST_UNSURE_GAIN if change.z < LIKELY / 2 else _MOST_GAIN
        if gain > 0 and change.size <= most * gain and not _still_rises(validation, reward.iteration(start)):
            return int(start)
    return None


def _still_rises(validation: Curve | None, since: int) -> bool:
    """Validation is less noisy than training, and may show a gain that the noise of training hides."""
    if validation is None or len(validation) < _FEWEST_VALIDATIONS:
        return False
    rest = Series(validation.means[validation.place(since) :])
    if len(rest) < 3:
        return False
    return rest.trend.z >= LIKELY / 2 and rest.trend.size > _MOST_GAIN * float(np.ptp(validation.means))


CHECK = Check("plateau", judge, needs=(REWARD,), uses=(VALIDATION_REWARD,))
