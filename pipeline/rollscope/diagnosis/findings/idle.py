"""Demonstrations that stand still for much of their length."""

from rollscope.diagnosis.flaws import INSPECTED, need_of
from rollscope.diagnosis.model import Check, Facts, Outcome
from rollscope.diagnosis.words import percent

IDLE = need_of(
    "idle",
    lacked="episode of 10 steps or more whose observations are floats or raw images",
    checked_if="moves IS NOT NULL",
    worst_first="-still_share",
    figures="still_share := sum(steps) / sum(length)",
)


def judge(facts: Facts) -> Outcome:
    idle = facts[IDLE]
    if not idle.episodes:
        return None
    evidence = (
        f"In {idle.share} the observation hardly moves for about {percent(idle.own['still_share'])} of the steps."
    )
    return idle.finding(evidence, "Unless the task is to hold still, a policy that imitates this learns to wait.")


CHECK = Check("idle", judge, needs=(INSPECTED, IDLE))
