"""A growing share of responses loop."""

from dataclasses import dataclass

from rollscope.diagnosis.examined import Examined
from rollscope.diagnosis.model import Check, Facts, Finding, Need, Outcome, Query
from rollscope.diagnosis.rates import FEWEST_ITERATIONS, TOO_FEW_ITERATIONS, Rates, rates_of, rise_of
from rollscope.notices import Notice

# About so many responses are read in all, and at least so many of each trial.
SAMPLE = 20_000
_LEAST_SAMPLE = 2000
# A share that does not grow is noted if it is this high, in this many groups.
_HIGH_SHARE = 0.1
_FEWEST_GROUPS = 5
_ADVICE = (
    "Loops waste tokens, and often come with falling entropy. See whether they earn less than their siblings, "
    "and how truncated responses are scored. In SQL, looping_responses() lists them with what they repeat."
)


@dataclass(frozen=True)
class Loops:
    rates: Rates
    # None if every response was read.
    sample: int | None


def _loops(examined: Examined) -> dict[int, Loops]:
    if not examined.has("texts"):
        return {}
    sizes = examined.session.fetch(
        "SELECT _trial, count(*) FROM _examined_episodes WHERE group_id IS NOT NULL GROUP BY _trial, split"
    )
    sample = max(_LEAST_SAMPLE, SAMPLE // max(1, len(set(sizes.column("_trial")))))
    sampled = {trial for trial, size in sizes if size > sample}
    if sampled:
        message = (
            f"repetition read a fixed sample of at most about {sample:,} responses of each trial and split. "
            "In SQL, looping_responses() reads them all."
        )
        examined.notices.append(Notice("loops-sampled", message, "info"))
    counts = (
        "SELECT _trial, '' AS subject, split, iteration, group_id, episode_id, "
        "(repeated IS NOT NULL)::INTEGER AS events, 1 AS chances "
        f"FROM _response_loops({sample}, '_examined_episodes') "
        "JOIN _examined_sources ON source_id = episode_id // 1000000000"
    )
    return {
        trial: Loops(rates, sample if trial in sampled else None)
        for trial, (rates,) in rates_of(examined, counts).items()
    }


LOOPS = Need("text of responses", _loops)


def judge(facts: Facts) -> Outcome:
    loops = facts[LOOPS]
    rates = loops.rates
    noun = f"{'sampled ' if loops.sample else ''}{'validation ' if rates.is_validation else ''}responses"
    if rise := rise_of(rates):
        return Finding(
            "problem" if rise.is_serious else "note",
            rise.since,
            f"The share that repeat one text over and over rose {rise.in_words(noun)}.",
            _ADVICE,
            _query(loops),
            rise.episodes,
            rates.series.values.tolist(),
            "looping share",
            rates.iterations,
        )
    if rates.share().rate >= _HIGH_SHARE and sum(rates.groups_hit) >= _FEWEST_GROUPS:
        evidence = f"{rates.share().of(noun)} repeat one text over and over."
        return Finding("note", None, evidence, _ADVICE, _query(loops), rates.episodes())
    return TOO_FEW_ITERATIONS if len(rates) < FEWEST_ITERATIONS else None


def _query(loops: Loops) -> Query:
    arguments = []
    if loops.rates.window > 1:
        arguments.append(f"size := {loops.rates.window}")
    if loops.sample:
        arguments.append(f"sample := {loops.sample}")
    return Query.of_macro(f"looping_share({', '.join(arguments)})")


CHECK = Check("repetition", judge, needs=(LOOPS,))
