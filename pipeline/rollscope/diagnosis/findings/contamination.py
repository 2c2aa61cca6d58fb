"""Validation prompts also occur in training."""

from dataclasses import dataclass

from rollscope.diagnosis.examined import Examined
from rollscope.diagnosis.model import CannotTell, Check, Facts, Finding, Need, Outcome, Query
from rollscope.diagnosis.words import number, percent
from rollscope.errors import counted

# A smaller share of the validation prompts cannot move a score by more than its noise, and is only noted.
_SERIOUS_SHARE = 0.02
_VALIDATED = "SELECT DISTINCT _trial FROM _examined_episodes WHERE is_validation(split)"
_OVERLAPS = f"""
WITH _episodes AS NOT MATERIALIZED (FROM _examined_episodes WHERE _trial IN ({_VALIDATED})),
_prompts AS (
    SELECT *, validation_responses > 0 AND NOT _is_frame AS _counts, _counts AND training_responses > 0 AS _is_shared
    FROM _prompt_uses('_episodes')
)
SELECT _trial, count(*) FILTER (_counts) AS prompts, count(*) FILTER (_is_shared) AS shared,
    min(first_trained) FILTER (_is_shared) AS since,
    favg(validation_reward) FILTER (_is_shared) AS shared_reward,
    favg(validation_reward) FILTER (_counts AND NOT _is_shared) AS other_reward,
    flatten(arg_min([validation_episode_id, training_episode_id], validation_episode_id, 2)
        FILTER (_is_shared)) AS pairs
FROM _prompts
JOIN _examined_sources ON source_id = coalesce(training_episode_id, validation_episode_id) // 1000000000
GROUP BY _trial
HAVING sum(training_responses) > 0 AND sum(validation_responses) > 0"""


@dataclass(frozen=True)
class Overlap:
    # The distinct validation prompts that name a task, and those of them that were trained on.
    prompts: int
    shared: int
    since: int | None
    # The means over prompts of their validation reward.
    shared_reward: float | None
    other_reward: float | None
    # A validation episode, a training episode with its prompt, and so on.
    pairs: list[int]


def _overlaps(examined: Examined) -> dict[int, Overlap]:
    if not examined.has("texts") or not examined.session.fetch(_VALIDATED).rows:
        return {}
    return examined.each(Overlap, _OVERLAPS)


OVERLAP = Need("text of both training and validation prompts", _overlaps)


def judge(facts: Facts) -> Outcome:
    overlap = facts[OVERLAP]
    if not overlap.prompts:
        return CannotTell("the prompts do not tell one task from another")
    if not overlap.shared:
        return None
    share = overlap.shared / overlap.prompts
    evidence = (
        f"Training used {overlap.shared:,} of {counted(overlap.prompts, 'validation prompt')} ({percent(share)})."
    )
    if overlap.shared_reward is not None and overlap.other_reward is not None:
        evidence += (
            f" Validation reward is {number(overlap.shared_reward)} on those, "
            f"and {number(overlap.other_reward)} on the others."
        )
    return Finding(
        "problem" if share >= _SERIOUS_SHARE else "note",
        overlap.since,
        evidence,
        "Judge the run by the other validation prompts, and take the shared ones out of the training set.",
        Query.of_macro("shared_prompts()"),
        overlap.pairs,
    )


CHECK = Check("contamination", judge, needs=(OVERLAP,))
