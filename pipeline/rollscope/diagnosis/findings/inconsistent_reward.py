"""One prompt and response got different rewards within an iteration."""

from dataclasses import dataclass
from typing import TypedDict

from rollscope.diagnosis.examined import Examined
from rollscope.diagnosis.model import Check, Facts, Finding, Need, Outcome, Query
from rollscope.diagnosis.words import from_to
from rollscope.errors import counted

# It is a problem if this many of the repeated rollouts, and this share of them, have rewards that are far apart.
_FEWEST = 3
_LEAST_SHARE = 0.01
_REPEATS = """
SELECT _trial, count(*) AS repeated, count(*) FILTER (_differs) AS differing,
    count(*) FILTER (_differs AND highest - lowest >= _spread / 2) AS far_apart,
    min(iteration) FILTER (_differs) AS since,
    arg_min(
        {'lowest': lowest, 'highest': highest, 'episodes': [lowest_episode_id, highest_episode_id]},
        (lowest - highest, lowest_episode_id), 2
    ) FILTER (_differs) AS widest
FROM _repeated_rollouts('_examined_episodes') JOIN _examined_sources ON source_id = lowest_episode_id // 1000000000
GROUP BY _trial"""


class Gap(TypedDict):
    lowest: float
    highest: float
    episodes: list[int]


@dataclass(frozen=True)
class Repeats:
    """Counts of the rollouts that occur more than once in an iteration, each with all its copies as one."""

    repeated: int
    differing: int
    far_apart: int
    since: int | None
    widest: list[Gap]


def _repeats(examined: Examined) -> dict[int, Repeats]:
    return examined.each(Repeats, _REPEATS) if examined.has("texts") else {}


REPEATS = Need("scored rollout that occurs twice in an iteration", _repeats)


def judge(facts: Facts) -> Outcome:
    repeats = facts[REPEATS]
    if not repeats.differing:
        return None
    widest = repeats.widest[0]
    return Finding(
        "problem" if repeats.far_apart >= max(_FEWEST, _LEAST_SHARE * repeats.repeated) else "note",
        repeats.since,
        f"The same prompt and response got different rewards within an iteration, in {repeats.differing:,} of "
        f"{counted(repeats.repeated, 'case')} of identical rollouts. "
        f"The widest gap is {from_to(widest['lowest'], widest['highest'])}.",
        "Compare the first two episodes, and their reward parts. Look for a judge that samples, a test that times "
        "out, rewards that are matched to the wrong rows, or something that is scored but not in the dump.",
        Query.of_macro("inconsistent_rewards()"),
        [episode for gap in repeats.widest for episode in gap["episodes"]],
    )


CHECK = Check("inconsistent-reward", judge, needs=(REPEATS,))
