"""Responses shrink to a few tokens, and the reward falls or stalls."""

from rollscope.diagnosis.ceiling import Standing, standing
from rollscope.diagnosis.curves import FEWEST_POINTS, RESPONSE_LENGTH, REWARD, TOO_SHORT
from rollscope.diagnosis.model import Check, Examples, Facts, Finding, Outcome
from rollscope.diagnosis.movements import CERTAIN, change_since, lasting_fall, rises_since, shift_to_end
from rollscope.diagnosis.words import from_to
from rollscope.statistics.series import Series

# Shares of the length that responses had. The first counts where the reward falls, and the second where it does not.
_SHORTER, _FAR_SHORTER = 0.3, 0.15
_FAR_LONGER = 1.5
_FEW_TOKENS = 32
_LOW_REWARD = 1 / 3


def judge(facts: Facts) -> Outcome:
    length, reward = facts[RESPONSE_LENGTH], facts[REWARD]
    if min(len(length), len(reward)) < FEWEST_POINTS:
        return TOO_SHORT
    held = _longest(length.series)
    fall = length.series.change(held, length.series.last)
    if fall.z > -CERTAIN or fall.after > _SHORTER * fall.before:
        return None

    shift = shift_to_end(length, held)
    earned = change_since(reward, shift.since)
    has_fallen = earned.z <= -CERTAIN or lasting_fall(reward) is not None
    is_few_tokens = fall.after <= min(_FEW_TOKENS, _FAR_SHORTER * fall.before)
    if not has_fallen and (not is_few_tokens or standing(reward) is Standing.SOLVED):
        return None
    # A short guess can earn more than a long failure. It has stalled if most of the reward is still out of reach.
    is_far_from_solved = standing(reward) is Standing.UNSOLVED and earned.after < _LOW_REWARD
    return Finding(
        "problem" if has_fallen or is_far_from_solved or not rises_since(reward, shift.since) else "note",
        shift.since,
        f"The mean length of responses fell {from_to(fall.before, fall.after)}, "
        f"while {reward.title.lower()} went {from_to(earned.before, earned.after)}.",
        "Read the shortest responses. See whether a bare answer or an empty one earns a reward for its format, "
        "or escapes a penalty for length.",
        length.query,
        Examples("length", from_iteration=shift.settled),
        length.means.tolist(),
        length.metric,
    )


def _longest(lengths: Series) -> slice:
    """Responses that shrink at once never hold their first length for a whole window."""
    opening = slice(0, 2)
    has_shrunk_at_once = lengths.values[opening].min() > _FAR_LONGER * lengths.level(lengths.highest)
    return opening if has_shrunk_at_once else lengths.highest


CHECK = Check("length-collapse", judge, needs=(RESPONSE_LENGTH, REWARD))
