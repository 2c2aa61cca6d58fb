"""Nearly every group has zero advantage, and so gives no gradient."""

from rollscope.diagnosis.ceiling import Standing, standing
from rollscope.diagnosis.curves import TRAINING_REWARD, ZERO_ADVANTAGE_SHARE, Curve
from rollscope.diagnosis.model import CannotTell, Check, Examples, Facts, Finding, Outcome
from rollscope.diagnosis.movements import CERTAIN, LIKELY, best_rise, lasting_fall, shift_to_end
from rollscope.diagnosis.words import number, percent

_NEARLY_EVERY, _MOST = 0.85, 0.7
_FEWEST_POINTS = 5
_LOW_REWARD = 0.5


def judge(facts: Facts) -> Outcome:
    share = facts[ZERO_ADVANTAGE_SHARE]
    if len(share) < _FEWEST_POINTS:
        return CannotTell(f"there are groups at fewer than {_FEWEST_POINTS} iterations")
    series = share.series
    end = slice(len(series) - max(_FEWEST_POINTS, len(series) * 15 // 100), len(series))
    level = series.level(end)
    # With one group at each iteration, a few in a row are all equal by chance.
    if level < _NEARLY_EVERY or level - LIKELY * series.error(end) < _MOST:
        return None

    shift = shift_to_end(share, series.lowest)
    has_risen = shift.change.z >= LIKELY and shift.change.before < _NEARLY_EVERY - 0.1
    evidence = f"In {percent(level)} of the groups at the end, all responses got the same reward"
    evidence += f", up from {percent(shift.change.before)}." if has_risen else "."
    reward = facts.get(TRAINING_REWARD)
    is_too_hard = False
    since = shift.since if has_risen else share.iteration(0)
    if reward is not None and len(reward) >= _FEWEST_POINTS:
        is_too_hard = _is_too_hard(reward)
        evidence += f" The mean reward there is {number(reward.series.level(reward.series.last))}."
        # Until the reward fell, equal groups were those of solved prompts.
        if is_too_hard and (fall := lasting_fall(reward)):
            since = max(since, fall.since)
    return Finding(
        "problem" if is_too_hard else "note",
        since,
        evidence,
        "Such groups teach nothing. Try easier prompts, partial credit or larger groups, and check the reward function."
        if is_too_hard
        else "Such groups teach nothing. If the task is solved, stop, or train on harder prompts.",
        share.query,
        Examples("-iteration"),
        share.means.tolist(),
        share.metric,
    )


def _is_too_hard(reward: Curve) -> bool:
    """Where no ceiling shows, a reward that is well above 0, or rose and stayed up, may be that of a solved task."""
    where_it_stands = standing(reward)
    if where_it_stands is Standing.UNKNOWN:
        is_low = reward.series.level(reward.series.last) < _LOW_REWARD
        return (is_low and best_rise(reward).z < CERTAIN) or lasting_fall(reward) is not None
    return where_it_stands is Standing.UNSOLVED


CHECK = Check("no-signal", judge, needs=(ZERO_ADVANTAGE_SHARE,), uses=(TRAINING_REWARD,))
