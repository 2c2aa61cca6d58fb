"""Responses grow into the limit, and the reward does not follow."""

import numpy as np

from rollscope.diagnosis.curves import FEWEST_POINTS, RESPONSE_LENGTH, REWARD, TOO_SHORT, TRUNCATED_SHARE, Curve
from rollscope.diagnosis.model import Check, Examples, Facts, Finding, Outcome
from rollscope.diagnosis.movements import CERTAIN, change_since, rises_since, shift_to_end
from rollscope.diagnosis.words import from_to, percent

# Responses that begin near the limit have little room to grow.
_LEAST_FACTOR = 1.15
# Where no share of truncated responses is known, only more growth than that is told.
_LEAST_FACTOR_ALONE = 2
_LEAST_RISE_OF_TRUNCATED = 0.2
# A mean length that scatters by less than this share of itself has hit a limit.
_PINNED = 0.02


def judge(facts: Facts) -> Outcome:
    length, reward = facts[RESPONSE_LENGTH], facts[REWARD]
    if min(len(length), len(reward)) < FEWEST_POINTS:
        return TOO_SHORT
    growth = length.series.change(length.series.lowest, length.series.last)
    if growth.z < CERTAIN or growth.after < _LEAST_FACTOR * growth.before:
        return None
    since = shift_to_end(length, length.series.lowest).since
    if rises_since(reward, since):
        return None

    evidence = f"The mean length of responses grew {from_to(growth.before, growth.after)}"
    truncated = facts.get(TRUNCATED_SHARE)
    if truncated is not None and len(truncated) >= FEWEST_POINTS:
        cut = change_since(truncated, since).before, truncated.series.level(truncated.series.last)
        if cut[1] - cut[0] < _LEAST_RISE_OF_TRUNCATED:
            return None
        evidence += f", and the share that is cut off from {percent(cut[0])} to {percent(cut[1])}"
        is_at_limit = True
    elif growth.after < _LEAST_FACTOR_ALONE * growth.before:
        return None
    else:
        is_at_limit = _is_pinned(length)
    earned = change_since(reward, since)
    return Finding(
        "problem" if is_at_limit else "note",
        since,
        f"{evidence}. {reward.title} did not follow: it went {from_to(earned.before, earned.after)}.",
        "Read the longest responses for loops or a missing end token, and see what reward a truncated one gets.",
        length.query,
        Examples("-length", from_iteration=since),
        length.means.tolist(),
        length.metric,
    )


def _is_pinned(length: Curve) -> bool:
    """Whether it ends flat, at the highest that it ever was."""
    end = length.series.steady[length.series.last]
    return bool(np.median(end) >= (1 - _PINNED) * length.peaks.max())


CHECK = Check("length-runaway", judge, needs=(RESPONSE_LENGTH, REWARD), uses=(TRUNCATED_SHARE,))
