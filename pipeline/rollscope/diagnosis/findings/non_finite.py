"""The loss, the gradient norm, KL or the reward turns NaN or infinite."""

from dataclasses import dataclass

import numpy as np

from rollscope.diagnosis.curves import ENTROPY, GRAD_NORM, KL, LOSS, TRAINING_REWARD, VALUE_LOSS, Curve, any_of
from rollscope.diagnosis.examined import Examined
from rollscope.diagnosis.model import MOST_EPISODES, Check, Facts, Finding, Need, Outcome, Query
from rollscope.errors import counted

_IS_BROKEN = "NOT isfinite(total_reward)"
_CURVES = any_of("curve", LOSS, GRAD_NORM, KL, VALUE_LOSS, ENTROPY, TRAINING_REWARD)
# Mixed precision skips a step now and then. It takes this many, and this share of the values, to be told.
_FEWEST_SCATTERED = 3
_SHARE_FOR_A_NOTE, _SHARE_FOR_A_PROBLEM = 0.05, 0.25


@dataclass(frozen=True)
class Rewards:
    episodes: int
    broken: int
    since: int | None
    examples: list[int] | None


@dataclass(frozen=True)
class Values:
    curves: list[Curve]
    rewards: Rewards | None


@dataclass(frozen=True)
class Break:
    since: int | None
    sentence: str
    is_problem: bool
    query: Query


def _values(examined: Examined) -> dict[int, Values]:
    curves = examined.get(_CURVES)
    rewards = {}
    if examined.has("episodes"):
        rewards = examined.each(
            Rewards,
            f"SELECT _trial, count(total_reward) AS episodes, count(*) FILTER ({_IS_BROKEN}) AS broken, "
            f"min(iteration) FILTER ({_IS_BROKEN}) AS since, "
            f"min(episode_id, {MOST_EPISODES}) FILTER ({_IS_BROKEN}) AS examples "
            "FROM _examined_episodes GROUP BY _trial HAVING episodes > 0",
        )
    return {trial: Values(curves.get(trial, []), rewards.get(trial)) for trial in {*curves, *rewards}}


VALUES = Need("loss, gradient norm, KL or reward", _values)


def judge(facts: Facts) -> Outcome:
    curves, rewards = facts[VALUES].curves, facts[VALUES].rewards
    # Where episodes supply a curve, they are counted themselves.
    breaks = [found for curve in curves if curve.name and (found := _break_in(curve))]
    if rewards and rewards.broken:
        sentence = f"The reward is NaN or infinite in {rewards.broken:,} of {counted(rewards.episodes, 'episode')}."
        breaks.append(Break(rewards.since, sentence, True, Query(("episodes",), _IS_BROKEN)))
    if not breaks:
        return None

    breaks.sort(key=lambda each: (not each.is_problem, each.since is None, each.since))
    first = breaks[0]
    return Finding(
        "problem" if first.is_problem else "note",
        first.since,
        " ".join(each.sentence for each in breaks[:3]),
        "Distrust every checkpoint from then on. Look for a division by a spread of 0, the logarithm of 0, "
        "or an overflow in half precision.",
        first.query,
        (rewards and rewards.examples) or (),
    )


def _break_in(curve: Curve) -> Break | None:
    """Values before the first finite one are no fault: no episode has ended yet, or learning has not begun."""
    gaps = curve.gaps
    if len(curve) == 0:
        is_never_left_out = curve.metric in ("loss", "grad_norm") and gaps.bad.sum() >= _FEWEST_SCATTERED
        sentence = f"{curve.title} has no finite value at all."
        return Break(int(gaps.iterations[0]), sentence, True, curve.query) if is_never_left_out else None

    is_late = gaps.iterations > curve.iteration(0)
    if not is_late.any():
        return None
    # A curve that has had gaps from its start is logged only now and then.
    first_gap = int(gaps.iterations[is_late][0])
    is_sparse = curve.place(first_gap) < max(2, len(curve) // 20)
    at_end = gaps.iterations > curve.iteration(len(curve) - 1)
    bad_at_end, bad_before = int(gaps.bad[at_end].sum()), int(gaps.bad[is_late & ~at_end].sum())
    usual_gap = bad_before / curve.points.sum()

    since_first = int(gaps.bad[is_late].sum())
    finite_since = int(curve.points[curve.iterations >= first_gap].sum() + gaps.finite[is_late][0])
    share = since_first / (since_first + finite_since)
    is_scattered = not is_sparse and bad_before >= _FEWEST_SCATTERED and share >= _SHARE_FOR_A_NOTE
    is_lone_skip = bad_at_end == 1 and curve.metric in ("grad_norm", "reward")
    if bad_at_end > 5 * usual_gap + 5 * np.sqrt(usual_gap) and not is_lone_skip and not is_scattered:
        sentence = f"{curve.title} is NaN or infinite in its last {counted(bad_at_end, 'value')}."
        return Break(int(gaps.iterations[at_end][0]), sentence, True, curve.query)
    if is_scattered:
        sentence = (
            f"{curve.title} is NaN or infinite in {since_first:,} of its last {since_first + finite_since:,} values."
        )
        return Break(first_gap, sentence, share >= _SHARE_FOR_A_PROBLEM, curve.query)
    return None


CHECK = Check("non-finite", judge, needs=(VALUES,))
