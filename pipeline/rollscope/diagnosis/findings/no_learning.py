"""The reward never rises beyond its noise."""

import numpy as np

from rollscope.diagnosis.ceiling import Standing, standing
from rollscope.diagnosis.curves import REWARD, VALIDATION_REWARD, Curve
from rollscope.diagnosis.examined import Examined
from rollscope.diagnosis.model import CannotTell, Check, Examples, Facts, Finding, Need, Outcome
from rollscope.diagnosis.movements import CERTAIN, LIKELY, best_rise, lasting_fall, without_unsettled_start
from rollscope.diagnosis.words import number

# In standard errors.
_RISEN = 4
_FEWEST_VALIDATIONS = 4
_FEWEST_POINTS = 30
_FEWEST_FOR_A_PROBLEM = 50
# Of a reward from 0 to 1. Noise that could hide a larger gain leaves the question open.
_HIDDEN_GAIN = 0.15
# A reward above 1 that scatters by less than this share of itself may sit at a ceiling.
_STEADY = 0.03


def _only_monitored(examined: Examined) -> dict[int, bool]:
    query = """
        SELECT _trial FROM _examined_sources JOIN sources USING (source_id)
        GROUP BY _trial HAVING bool_and(reader = 'sb3-monitor')"""
    has_monitors = examined.session.manifest.has_monitors
    return dict.fromkeys(examined.records(query), True) if has_monitors else {}


# A monitor is written alike in training and in an evaluation. A log or a config beside it tells of training.
ONLY_MONITORED = Need("trial with only monitors", _only_monitored)


def judge(facts: Facts) -> Outcome:
    reward = facts[REWARD]
    if len(reward) < _FEWEST_POINTS:
        return CannotTell(f"the curve has fewer than {_FEWEST_POINTS} points")
    settled = without_unsettled_start(reward)
    series = settled.series
    rise = best_rise(settled).z
    validation = facts.get(VALIDATION_REWARD)
    if validation is not None and len(validation) >= _FEWEST_VALIDATIONS:
        rise = max(rise, best_rise(validation).z)
    if rise >= _RISEN or series.change(series.first, series.highest).z >= CERTAIN + 1:
        return None
    if standing(reward) is Standing.SOLVED or lasting_fall(reward):
        return None

    third = len(series) // 3
    change = series.change(slice(0, third), slice(len(series) - third, len(series)))
    if min(rise, change.z) >= LIKELY:
        return None
    course = "has not clearly risen" if rise >= LIKELY else "never rose beyond its noise"
    if change.z <= -LIKELY:
        course = "fell"
    evidence = (
        f"{reward.title} {course}: it is {number(change.before)} in the first third of the run, "
        f"and {number(change.after)} in the last."
    )
    doubt = "There is a hint of a rise." if rise >= LIKELY else _doubt(reward, change.size + 2 * change.error)
    if facts.get(ONLY_MONITORED):
        doubt = "It left only a monitor, which may as well be of a trained policy that was being evaluated."
    return Finding(
        "note" if doubt else "problem",
        reward.iteration(0),
        f"{evidence} {doubt}" if doubt else evidence,
        "Check that the reward tells good episodes from bad ones, that the learning rate is not near 0, "
        "and that the sampler gets the new weights.",
        reward.query,
        Examples("-iteration"),
        reward.means.tolist(),
        reward.metric,
    )


def _doubt(reward: Curve, largest_gain: float) -> str | None:
    """Why a flat curve may be no fault."""
    level = float(reward.means.mean())
    is_share = reward.means.min() >= 0 and reward.peaks.max() <= 1
    if len(reward) < _FEWEST_FOR_A_PROBLEM:
        return "The run is still short."
    if is_share and largest_gain > _HIDDEN_GAIN:
        return f"The noise could hide a gain of {number(largest_gain)}."
    if reward.iteration(0) > reward.last_iteration / 4:
        return "The log begins late in the run, which may have learned before."
    if (is_share and standing(reward) is Standing.UNKNOWN) or (level > 1 and np.std(reward.means) < _STEADY * level):
        return "That may be close to the most that the task gives."
    return None


CHECK = Check("no-learning", judge, needs=(REWARD,), uses=(VALIDATION_REWARD, ONLY_MONITORED))
