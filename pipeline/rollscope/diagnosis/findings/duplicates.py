"""Episodes with the same observations and actions."""

from rollscope.diagnosis.flaws import INSPECTED, need_of
from rollscope.diagnosis.model import Check, Facts, Outcome
from rollscope.errors import counted

COPIES = need_of(
    "duplicates",
    lacked="episode with both observations and actions",
    checked_if="digest IS NOT NULL",
    worst_first="-steps",
    figures="originals := count(DISTINCT copy_of), are_replays := bool_and(is_replay)",
)


def judge(facts: Facts) -> Outcome:
    copies = facts[COPIES]
    if not copies.episodes:
        return None
    originals = counted(copies.own["originals"], "earlier episode")
    evidence = f"{copies.share} {copies.word('repeats', 'repeat')} every observation and action of {originals}."
    if copies.own["are_replays"]:
        evidence += " They have few starts, as when a deterministic policy is evaluated."
    elif not copies.problems:
        evidence += " They are short or have few possible states, so that can be chance."
    advice = "A copy counts twice in training and in every mean. The first of each set is not flagged, and stays."
    return copies.finding(evidence, advice)


CHECK = Check("duplicates", judge, needs=(INSPECTED, COPIES))
