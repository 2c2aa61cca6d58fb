"""A tool starts failing."""

from rollscope.diagnosis.examined import Examined
from rollscope.diagnosis.model import Check, Facts, Finding, Need, Outcome, Query
from rollscope.diagnosis.rates import FEWEST_ITERATIONS, TOO_FEW_ITERATIONS, Rates, Rise, rates_of, rise_of
from rollscope.errors import listing

_CALLS = """
SELECT _trial, tool AS subject, split, iteration, group_id, episode_id, errors AS events, judged AS chances
FROM _judged_uses()
JOIN (SELECT _trial, split, iteration, group_id, episode_id FROM _examined_episodes) USING (episode_id)
WHERE tool IS NOT NULL"""
# A tool that fails most of the time from the start is noted, if it does so in this many groups.
_FEWEST_GROUPS = 10
_ADVICE = (
    "Read what the tool answered in these rollouts, to tell a fault of the tool from bad arguments. "
    "While it fails, the policy learns to do without it."
)


def _error_rates(examined: Examined) -> dict[int, list[Rates]]:
    return rates_of(examined, _CALLS) if examined.has("tool_uses") else {}


ERROR_RATES = Need("tool call whose outcome is known", _error_rates)


def judge(facts: Facts) -> Outcome:
    tools = facts[ERROR_RATES]
    if risen := [(tool, rise) for tool in tools if (rise := rise_of(tool))]:
        return _of_rises(sorted(risen, key=lambda each: (not each[1].is_serious, each[1].since)))
    failing = [tool for tool in tools if tool.share().rate > 0.5 and sum(tool.groups_hit) >= _FEWEST_GROUPS]
    if failing:
        tool = max(failing, key=Rates.share)
        evidence = f"The tool '{tool.subject}' failed in {tool.share().of('calls')}."
        return Finding("note", None, evidence, _ADVICE, _query([tool]), tool.episodes())
    return TOO_FEW_ITERATIONS if max(map(len, tools)) < FEWEST_ITERATIONS else None


def _of_rises(risen: list[tuple[Rates, Rise]]) -> Finding:
    (tool, rise), *others = risen
    evidence = f"The error rate of the tool '{tool.subject}' rose {rise.in_words('calls')}."
    if others:
        evidence += f" It also rose for {listing([repr(other.subject) for other, _ in others], 3)}."
    return Finding(
        "problem" if rise.is_serious else "note",
        rise.since,
        evidence,
        _ADVICE,
        _query([each for each, _ in risen]),
        rise.episodes,
        tool.series.values.tolist(),
        "error rate",
        tool.iterations,
    )


def _query(tools: list[Rates]) -> Query:
    """`tools` itself keeps training and validation apart."""
    words = ["tools"]
    # --tool would take any other name for a list or an option.
    if all(
        tool.subject.replace("-", "_").replace(".", "_").isidentifier() and tool.subject[0] != "-" for tool in tools
    ):
        words += ["--tool", ",".join(tool.subject for tool in tools)]
    if len(tools[0]) > 1:
        words += ["--by", "iteration"] if tools[0].window == 1 else ["--window", str(tools[0].window)]
    return Query(tuple(words))


CHECK = Check("tool-errors", judge, needs=(ERROR_RATES,))
