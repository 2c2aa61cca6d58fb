"""One part of the reward rises while another falls."""

from dataclasses import dataclass

from rollscope.diagnosis.curves import FEWEST_POINTS, TOO_SHORT
from rollscope.diagnosis.model import Check, Examples, Facts, Finding, Outcome
from rollscope.diagnosis.movements import CERTAIN, LIKELY, Shift, change_since, decline_of
from rollscope.diagnosis.parts import PARTS, Part
from rollscope.diagnosis.words import from_to
from rollscope.statistics.series import Series, running_mean

# The part that rises gains at least this share of its whole range after the other has begun to fall.
_LEAST_GAIN = 0.25


@dataclass(frozen=True)
class Conflict:
    rising: Part
    falling: Part
    decline: Shift

    @property
    def is_problem(self) -> bool:
        """Paying a penalty, or giving up style, to solve the task is what training is meant to do."""
        return self.falling.is_task or not (self.falling.is_restraint or self.rising.is_task)


def judge(facts: Facts) -> Outcome:
    parts = [part for part in facts[PARTS] if len(part.curve) >= FEWEST_POINTS]
    if len(parts) < 2:
        return TOO_SHORT
    conflicts = _conflicts(parts)
    if not conflicts:
        return None

    conflict = min(conflicts, key=lambda each: (not each.is_problem, each.decline.change.z))
    rising, falling, decline = conflict.rising, conflict.falling, conflict.decline
    gain = change_since(rising.earnings, decline.since)
    return Finding(
        "problem" if conflict.is_problem else "note",
        decline.since,
        f"The part {_moved(rising, gain.before, gain.after)}, "
        f"while {_moved(falling, decline.change.before, decline.change.after)}.",
        f"Read late rollouts with a high reward, to see whether they earn {rising.name} at the cost of {falling.name}. "
        "If so, weigh the parts anew, or pay the one only where the other is earned.",
        falling.curve.query,
        Examples("-total_reward", from_iteration=decline.settled),
        falling.curve.means.tolist(),
        falling.curve.metric,
        falling.curve.iterations.tolist(),
    )


def _conflicts(parts: list[Part]) -> list[Conflict]:
    conflicts = []
    for falling in parts:
        decline = _decline(falling)
        if decline is None:
            continue
        rivals = [part for part in parts if part is not falling and not part.is_unweighted]
        gains = {part.name: _gain(part, decline.since) for part in rivals}
        rising = max(rivals, key=lambda part: gains[part.name], default=None)
        if rising and gains[rising.name] >= CERTAIN:
            conflicts.append(Conflict(rising, falling, decline))
    return conflicts


def _decline(part: Part) -> Shift | None:
    curve = part.earnings
    if not part.is_task:
        # A count that is only measured, such as that of turns, is no better high than low.
        return None if part.is_unweighted else decline_of(curve)
    if decline := decline_of(curve):
        return decline
    # Training is meant to raise this part. So less certainty is asked of it, if it has lost half of itself.
    series = curve.series
    quarter = len(series) // 4
    change = series.change(slice(0, quarter), slice(len(series) - quarter, len(series)))
    if series.trend.z > -LIKELY or not 0 <= change.after <= change.before / 2:
        return None
    ramp = Series(running_mean(series.values, series.window)).ramp()
    return Shift(change, curve.iteration(ramp.start), curve.iteration(len(series) - quarter))


def _gain(part: Part, since: int) -> float:
    """In standard errors. It is 0 for a part that had saturated before."""
    series = part.earnings.series
    change = change_since(part.earnings, since)
    whole_range = series.level(series.highest) - series.level(series.lowest)
    return change.z if change.size >= _LEAST_GAIN * whole_range else 0.0


def _moved(part: Part, before: float, after: float) -> str:
    """From the part's earnings, in the figures that were logged."""
    if part.is_lower_better:
        before, after = -before, -after
    name = f"{part.name}, which counts against the reward," if part.is_lower_better else part.name
    return f"{name} {'rose' if after > before else 'fell'} {from_to(before, after)}"


CHECK = Check("reward-conflict", judge, needs=(PARTS,))
