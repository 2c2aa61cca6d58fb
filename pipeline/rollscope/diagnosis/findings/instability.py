"""KL, the gradient norm or the value loss grows by orders of magnitude or keeps spiking, or entropy explodes."""

from dataclasses import dataclass

import numpy as np

from rollscope.diagnosis.curves import (
    ENTROPY,
    FEWEST_POINTS,
    GRAD_NORM,
    KL,
    REWARD,
    TOO_SHORT,
    VALUE_LOSS,
    Curve,
    any_of,
)
from rollscope.diagnosis.model import Check, Examples, Facts, Finding, Outcome
from rollscope.diagnosis.movements import CERTAIN, change_since, lasting_fall, rises_since, shift_to_end
from rollscope.diagnosis.surges import growth_of, spikes_of
from rollscope.diagnosis.words import from_to, number
from rollscope.statistics.series import running_mean

WATCHED = any_of("KL, gradient norm, value loss or entropy", KL, GRAD_NORM, VALUE_LOSS, ENTROPY)
# Growth by the first factor is a problem. The second is enough where the reward falls too.
_HUGE, _LARGE = 50, 10
# In nats. A smaller KL is harmless however fast it grew, and a smaller entropy is far from that of random text.
_LARGE_KL, _LARGE_ENTROPY = 0.5, 2.0
# Below this, KL is little more than rounding.
_TINY_KL = 0.02
# The second is asked of a rise that does not last.
_ENTROPY_FACTOR, _PASSING_ENTROPY_FACTOR = 2.5, 5


@dataclass(frozen=True)
class Sign:
    curve: Curve
    since: int
    sentence: str
    is_problem: bool


def judge(facts: Facts) -> Outcome:
    curves = [curve for curve in facts[WATCHED] if len(curve) >= FEWEST_POINTS]
    if not curves:
        return TOO_SHORT
    reward = facts.get(REWARD)
    if reward is not None and len(reward) < FEWEST_POINTS:
        reward = None
    signs = []
    for curve in curves:
        if curve.metric == "entropy":
            sign = _explosion(curve, reward) or _passing_explosion(curve, reward)
        else:
            sign = _growth(curve, reward) or _spikes(curve, reward)
        if sign:
            signs.append(sign)
    if not signs:
        return None

    signs.sort(key=lambda sign: (not sign.is_problem, sign.since))
    first = signs[0]
    return Finding(
        "problem" if first.is_problem else "note",
        first.since,
        " ".join(sign.sentence for sign in signs),
        "Go back to a checkpoint from before it began. Try a lower learning rate, tighter clipping of the gradient "
        "or fewer updates for each batch.",
        first.curve.query,
        Examples("total_reward", from_iteration=first.since),
        first.curve.means.tolist(),
        first.curve.metric,
    )


def _growth(curve: Curve, reward: Curve | None) -> Sign | None:
    # KL from the initial policy starts at 0, and a divergence grows with the square of the distance.
    growth = growth_of(curve, steady_power=2 if curve.metric == "kl" else 0)
    if growth is None or growth.factor < _LARGE or (curve.metric == "kl" and growth.after < _TINY_KL):
        return None
    factor = growth.factor
    has_harmed = reward is not None and lasting_fall(reward) is not None
    is_learning = reward is not None and not has_harmed and rises_since(reward, growth.since)
    if reward is not None and is_learning and curve.metric == "value_loss":
        # It is a squared error of returns, and grows with them.
        change = change_since(reward, growth.since)
        factor /= max(1.0, abs(change.after) / max(abs(change.before), abs(change.size) / 100)) ** 2
    if factor < _HUGE and not has_harmed:
        return None
    is_small = curve.metric == "kl" and growth.after < _LARGE_KL
    is_problem = has_harmed or (growth.has_lasted and not (is_small and is_learning))
    ending = "." if growth.has_lasted else ", and came down again."
    return Sign(curve, growth.since, f"{curve.title} grew {from_to(growth.before, growth.after)}{ending}", is_problem)


def _spikes(curve: Curve, reward: Curve | None) -> Sign | None:
    spikes = spikes_of(curve)
    if spikes is None or (curve.metric == "kl" and spikes.highest < _LARGE_KL):
        return None
    count = f"{spikes.count} times" if curve.points.max() == 1 else f"at least {spikes.count} times"
    sentence = (
        f"{curve.title} spiked {count}, from a usual {number(spikes.usual)} or less up to {number(spikes.highest)}."
    )
    is_learning = reward is not None and rises_since(reward, spikes.since) and not lasting_fall(reward)
    # Some jobs spike from their first step on, and learn all the same.
    is_new = curve.place(spikes.since) > len(curve) / 5
    return Sign(curve, spikes.since, sentence, is_new or not is_learning)


def _explosion(entropy: Curve, reward: Curve | None) -> Sign | None:
    series = entropy.series
    end = series.level(series.last)
    if end < max(_LARGE_ENTROPY, 1.5 * series.level(series.first)) or series.steady.min() < 0:
        return None
    shift = shift_to_end(entropy, series.lowest)
    if shift.change.z < CERTAIN or end < _ENTROPY_FACTOR * shift.change.before:
        return None
    is_learning = reward is not None and rises_since(reward, shift.since) and not lasting_fall(reward)
    return Sign(entropy, shift.since, f"Entropy rose {from_to(shift.change.before, end)}.", not is_learning)


def _passing_explosion(entropy: Curve, reward: Curve | None) -> Sign | None:
    """It may last as little as a twentieth of the run."""
    series = entropy.series
    width = max(3, len(series) // 20)
    top = int(np.argmax(running_mean(series.steady, width)))
    if top < series.window or series.steady.min() < 0:
        return None
    low = int(np.argmin(series.levels[: top - series.window + 1]))
    rise = series.change(slice(low, low + series.window), slice(top, top + width))
    least = max(_LARGE_ENTROPY, _PASSING_ENTROPY_FACTOR * rise.before, _ENTROPY_FACTOR * series.level(series.first))
    end = series.level(series.last)
    if rise.z < CERTAIN or rise.after < least or end > rise.after / 2:
        return None
    since = entropy.iteration(series.ramp(low, top + width).start)
    sentence = f"Entropy rose {from_to(rise.before, rise.after)}, and came down to {number(end)}."
    return Sign(entropy, since, sentence, reward is not None and lasting_fall(reward) is not None)


CHECK = Check("instability", judge, needs=(WATCHED,), uses=(REWARD,))
