"""Steps take longer, and stay so, by more than their work has grown."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rollscope.diagnosis.curves import FEWEST_POINTS, LOSS, VALUE_LOSS, Curve
from rollscope.diagnosis.examined import Examined
from rollscope.diagnosis.model import CannotTell, Check, Facts, Finding, Need, Outcome
from rollscope.diagnosis.pace import Pace, paces_of
from rollscope.diagnosis.slowing import SMALLEST_FACTOR, Slowing, may_have_slowed, slowing_of, usual
from rollscope.diagnosis.timers import Timer, timers_of
from rollscope.diagnosis.words import from_to, number
from rollscope.diagnosis.workload import Workload, workloads_of

# How many times as long makes a problem. A clock or a throughput also counts all that happens between steps.
_SERIOUS = {"timer": 1.4, "tasks": 1.4, "clock": 1.75, "throughput": 1.75}
# Nobody would stop a run whose slow part is shorter, and any other program on the machine can cause that.
_BRIEF_S = 60
# A replay buffer may be filling for this share of a run. Where no loss is logged, nothing says when that ended.
_LONGEST_WARM_UP = 0.3


@dataclass(frozen=True)
class Details:
    workload: Workload
    timers: Sequence[Timer]


def judge(facts: Facts) -> Outcome:
    pace = facts[PACE]
    losses = [loss for loss in (facts.get(LOSS), facts.get(VALUE_LOSS)) if loss and loss.means.any()]
    first = _first_of_learning(pace, losses)
    if len(pace) - first < FEWEST_POINTS - 1:
        return CannotTell(f"there are fewer than {FEWEST_POINTS} timed stretches of training")
    details = facts.get(DETAILS)
    if details is None:
        return None
    workload = details.workload
    slowing = slowing_of(pace, workload, first)
    if slowing is None:
        return None

    without_asides = _share_without_asides(slowing, details.timers)
    beyond_length, beyond_square = slowing.beyond_length * without_asides, slowing.beyond_square * without_asides
    serious = _SERIOUS[pace.basis]
    is_brief = pace.basis != "throughput" and (pace.seconds * pace.steps)[slowing.start :].sum() < _BRIEF_S
    if beyond_length < serious and (is_brief or beyond_square < SMALLEST_FACTOR):
        return None

    may_be_warm_up = not losses and not workload.is_of_responses and slowing.after.start < _LONGEST_WARM_UP * len(pace)
    may_pass = slowing.was_as_slow_before or slowing.is_unsteady
    is_in_doubt = is_brief or may_be_warm_up or may_pass or not workload.is_known
    timer = _most_slowed(slowing, details)
    evidence = f"{_rise(pace, slowing)}{_length(workload, slowing)}."
    if timer:
        seconds = from_to(usual(timer.seconds, slowing.before), usual(timer.seconds, slowing.after))
        evidence += f" The largest rise is in {timer.title}, {seconds} s."
    if slowing.was_as_slow_before:
        evidence += " It has been as slow before, and recovered."
    return Finding(
        "problem" if beyond_square >= serious and not is_in_doubt else "note",
        int(pace.iterations[slowing.start]),
        evidence,
        "See what changed then: other jobs on the machines, memory that fills up, or a slow service or disk. "
        "Profile a slow step, and see whether a restart brings the speed back.",
        timer.query if timer else pace.query,
        trend=pace.seconds.tolist(),
        trend_of="seconds per token" if pace.is_per_token else "seconds per step",
        trend_at=pace.iterations.tolist(),
    )


def _first_of_learning(pace: Pace, losses: Sequence[Curve]) -> int:
    """Steps are quick until every loss is there, as while a replay buffer fills. The very first may be compiling."""
    begins = [loss.iteration(int(np.flatnonzero(loss.means)[0])) for loss in losses]
    return max(1, int(np.searchsorted(pace.iterations, max(begins, default=0))))


def _share_without_asides(slowing: Slowing, timers: Sequence[Timer]) -> float:
    """What is left of a slow step, without the time that validation and checkpoints have gained."""
    asides = [timer.seconds for timer in timers if timer.is_aside]
    # What only some steps have is not in a usual step to begin with.
    gained = sum(
        float(np.quantile(each[slowing.after], 0.25) - np.quantile(each[slowing.before], 0.25)) for each in asides
    )
    return max(0.0, 1 - max(0.0, gained) / slowing.after_s)


def _most_slowed(slowing: Slowing, details: Details) -> Timer | None:
    """The timer that gained most beyond the growth of the work. Of timers inside each other, it is the innermost."""
    growth = math.exp(details.workload.growth(slowing.before, slowing.after, power=1))
    gains = [
        (usual(timer.seconds, slowing.after) - growth * usual(timer.seconds, slowing.before), timer)
        for timer in details.timers
        if not timer.is_aside
    ]
    most = max((gain for gain, _ in gains), default=0)
    if most < (slowing.after_s - growth * slowing.before_s) / 4:
        return None
    alike = [timer for gain, timer in gains if gain >= 0.9 * most]
    return min(alike, key=lambda timer: usual(timer.seconds, slowing.after), default=None)


def _rise(pace: Pace, slowing: Slowing) -> str:
    before, after = slowing.before_s, slowing.after_s
    if pace.basis == "throughput":
        return f"The logged {pace.name} fell {from_to(1 / before, 1 / after)}"
    subject = {"timer": "A step's time", "tasks": "The time of a step's tasks", "clock": "The wall time per step"}
    return f"{subject[pace.basis]} rose {from_to(before, after)} s"


def _length(workload: Workload, slowing: Slowing) -> str:
    if workload.length is None:
        return "" if workload.is_known else ", but the log does not say whether episodes or responses grew longer"
    before, after = (math.exp(usual(workload.length, stretch)) for stretch in (slowing.before, slowing.after))
    subject = "responses" if workload.is_of_responses else "episodes"
    if number(before) == number(after):
        return f", while the length of {subject} stayed at {number(after)}"
    return f", while the length of {subject} went {from_to(before, after)}"


def _details(examined: Examined) -> dict[int, Details]:
    """Only of the trials whose steps became slower at some time."""
    paces = {trial: pace for trial, pace in examined.get(PACE).items() if may_have_slowed(pace)}
    workloads, timers = workloads_of(examined, paces), timers_of(examined, paces)
    return {trial: Details(workloads[trial], timers[trial]) for trial in paces}


PACE = Need("step time, throughput or wall time along training", paces_of)
DETAILS = Need("workload", _details)
CHECK = Check("slowdown", judge, needs=(PACE,), uses=(DETAILS, LOSS, VALUE_LOSS))
