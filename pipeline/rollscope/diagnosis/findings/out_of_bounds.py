"""Actions outside the declared space."""

from rollscope.diagnosis.flaws import INSPECTED, need_of
from rollscope.diagnosis.model import Check, Facts, Outcome
from rollscope.errors import counted

OUTSIDE = need_of(
    "out-of-bounds",
    lacked="declared action space",
    checked_if="outside_steps IS NOT NULL",
    worst_first="-excess",
    figures="farthest := arg_min((farthest, low, high), (-excess, episode_id))",
)


def judge(facts: Facts) -> Outcome:
    outside = facts[OUTSIDE]
    if not outside.episodes:
        return None
    value, low, high = outside.own["farthest"]
    evidence = (
        f"{outside.share} {outside.word('has', 'have')} actions outside the declared space, "
        f"on {counted(outside.steps, 'step')} in all. "
        f"The farthest is {value:.7g}, where the space goes from {low:.7g} to {high:.7g}."
    )
    if outside.problems:
        advice = "See whether these actions were saved before clipping, or in other units than the space has."
    else:
        advice = "That is usual while a Gaussian policy trains, since the environment clips what it is sent."
    return outside.finding(evidence, advice)


CHECK = Check("out-of-bounds", judge, needs=(INSPECTED, OUTSIDE))
