"""NaN or infinity in observations or actions."""

from rollscope.diagnosis.flaws import INSPECTED, need_of
from rollscope.diagnosis.model import Check, Facts, Outcome
from rollscope.errors import counted, listing

BAD_VALUES = need_of(
    "bad-values",
    lacked="numeric observation or action",
    checked_if="layout IS NOT NULL",
    worst_first="-steps",
    figures="arrays := list_sort(list_distinct(flatten(list(DISTINCT arrays)))), since := min(iteration)",
)


def judge(facts: Facts) -> Outcome:
    bad = facts[BAD_VALUES]
    if not bad.episodes:
        return None
    evidence = (
        f"{bad.share} {bad.word('has', 'have')} NaN or infinity in {listing(bad.own['arrays'], 3)}, "
        f"on {counted(bad.steps, 'step')} in all."
    )
    if not bad.problems:
        evidence += " It is always the first step or always the last, as padding is."
    return bad.finding(evidence, "One such value can turn every weight of a network into NaN.", bad.own["since"])


CHECK = Check("bad-values", judge, needs=(INSPECTED, BAD_VALUES))
