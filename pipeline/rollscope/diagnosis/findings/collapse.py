"""The reward falls from a level that it held, and stays down."""

from rollscope.diagnosis.curves import FEWEST_POINTS, GRAD_NORM, REWARD, TOO_SHORT, Curve
from rollscope.diagnosis.model import Check, Examples, Facts, Finding, Outcome
from rollscope.diagnosis.movements import lasting_fall
from rollscope.diagnosis.words import from_to


def judge(facts: Facts) -> Outcome:
    reward = facts[REWARD]
    if len(reward) < FEWEST_POINTS:
        return TOO_SHORT
    fall = lasting_fall(reward)
    if fall is None:
        return None

    evidence = f"{reward.title} fell {from_to(fall.before, fall.after)}"
    if fall.has_recovered_before:
        evidence += ". It has come back from as long a dip before."
    elif _is_dead(reward, facts.get(GRAD_NORM)):
        evidence += ", and the run is dead: at the end there is no reward and no gradient."
    else:
        evidence += ", and has stayed down."
    return Finding(
        "note" if fall.has_recovered_before else "problem",
        fall.since,
        evidence,
        "Go back to a checkpoint from before the fall, and see what else moved then. "
        "A lower learning rate or tighter clipping often prevents it.",
        reward.query,
        Examples("total_reward", from_iteration=fall.settled),
        reward.means.tolist(),
        reward.metric,
    )


def _is_dead(reward: Curve, grad_norm: Curve | None) -> bool:
    if grad_norm is None or len(grad_norm) == 0:
        return False
    return not reward.medians[-3:].any() and not grad_norm.medians[-3:].any()


CHECK = Check("collapse", judge, needs=(REWARD,), uses=(GRAD_NORM,))
