"""Entropy goes to almost nothing, and the reward stops rising."""

import numpy as np

from rollscope.diagnosis.ceiling import Standing, standing
from rollscope.diagnosis.curves import ENTROPY, FEWEST_POINTS, REWARD, TOO_SHORT
from rollscope.diagnosis.model import CannotTell, Check, Examples, Facts, Finding, Outcome
from rollscope.diagnosis.movements import CERTAIN, best_rise, lasting_fall, rises_after, rises_since, shift_to_end
from rollscope.diagnosis.words import from_to, number

# As shares of the level that entropy held early on.
_NOTHING = 0.025
_ALMOST_NOTHING = 0.1
_LOW = 0.2
# The share of the run for which it must have been low, so that a stall of the reward can show.
_LEAST_SHARE = 0.12


def judge(facts: Facts) -> Outcome:
    entropy, reward = facts[ENTROPY], facts[REWARD]
    if min(len(entropy), len(reward)) < FEWEST_POINTS:
        return TOO_SHORT
    series = entropy.series
    early = series.level(series.first)
    if early <= 0 or series.steady.min() < -_ALMOST_NOTHING * early:
        return CannotTell("the entropy is negative, as that of continuous actions can be, and so has no floor")
    if series.level(series.last) > _ALMOST_NOTHING * early:
        return None

    low_from = int(np.flatnonzero(series.steady > _LOW * early).max(initial=0)) + 1
    if low_from > (1 - _LEAST_SHARE) * len(entropy) or rises_after(reward, entropy.iteration(low_from)):
        return None
    # An entropy that sinks slowly is low only near the end, which leaves too little to show a stall.
    if series.level(series.last) > _NOTHING * early and rises_since(reward, entropy.iteration(low_from)):
        return None
    where_it_stands = standing(reward)
    if where_it_stands is Standing.SOLVED:
        return None

    shift = shift_to_end(entropy, series.first)
    level = reward.series.level(reward.series.last)
    has_fallen = lasting_fall(reward) is not None
    is_stuck = where_it_stands is Standing.UNSOLVED or has_fallen or best_rise(reward).z < CERTAIN
    evidence = (
        f"Entropy fell {from_to(shift.change.before, shift.change.after)}, "
        f"and {reward.title.lower()} {'fell to' if has_fallen else 'stopped at'} {number(level)}."
    )
    return Finding(
        "problem" if is_stuck else "note",
        shift.since,
        evidence if is_stuck else f"{evidence} That is no fault if the task gives little more.",
        "The policy has stopped exploring. Try an entropy bonus, a higher upper clip or a lower learning rate, "
        "from a checkpoint before the fall.",
        entropy.query,
        Examples("-iteration"),
        entropy.means.tolist(),
        entropy.metric,
    )


CHECK = Check("entropy-collapse", judge, needs=(ENTROPY, REWARD))
