"""One line for all gates of a job: the outcome, and its first reason."""

from collections.abc import Sequence
from dataclasses import dataclass

from rollscope.verdicts import reasons
from rollscope.verdicts.banners import Banner
from rollscope.verdicts.verdict import Outcome, overall

_HOW_TO_JUDGE = "For a gate, pass --baseline, --min, --max, --max-age, --rules or --fail-on."


@dataclass(frozen=True)
class Headline:
    # None if there is no gate.
    outcome: Outcome | None
    text: str
    details: tuple[str, ...] = ()


def headline_of(gates: Sequence[Banner]) -> Headline:
    if not gates:
        return Headline(None, "Nothing was judged.", (_HOW_TO_JUDGE,))
    outcome = overall(gate.outcome for gate in gates)
    if outcome == "passed":
        return Headline(outcome, f"PASSED: {'; '.join(dict.fromkeys(map(reasons.success, gates)))}")
    doubts = [doubt for gate in gates if gate.outcome != "passed" for doubt in reasons.doubts(gate)]
    doubts = list(dict.fromkeys(doubts))  # A refused source is the doubt of every gate.
    if outcome == "undecided":
        return Headline(outcome, f"UNDECIDED: {_first_of(doubts)}")
    failures = [failure for gate in gates if gate.outcome == "failed" for failure in reasons.failures(gate)]
    details = (f"Also in doubt: {_first_of(doubts)}.",) if doubts else ()
    return Headline(outcome, f"FAILED: {_first_of(failures)}", details)


def _first_of(found: list[str]) -> str:
    first, *others = found
    return f"{first}, and {len(others):,} more" if others else first
