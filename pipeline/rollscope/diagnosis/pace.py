"""How long a trial's steps took along training, from the best record of that which it left."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from rollscope.diagnosis.curves import BINS, FEWEST_POINTS, Curve, Integers, curves_of, slices_by_trial
from rollscope.diagnosis.examined import Examined
from rollscope.diagnosis.model import Query
from rollscope.plaintext import sql_text
from rollscope.statistics.series import Floats

Basis = Literal["timer", "tasks", "clock", "throughput"]
_CLOCKED_SIGNALS = ("reward", "loss", "validation_reward")
_MOST_READINGS = 100
# A clock in whole seconds cannot time a shorter stretch to within a quarter.
_SHORTEST_IN_WHOLE_SECONDS = 4
# RLlib's iterations last a set time, or have a varying number of steps, so its clock says more than its timer.
_UNEVEN_TIMER = "time_this_iter_s"
# SB3 and CleanRL divide all steps by all the time so far.
_CUMULATIVE_RATES = ("time/fps", "charts/SPS")
_RATE = re.compile(
    r"(^|/)(fps(/policy)?|sps|total_fps|throughput|(steps|samples|frames|tokens)_per_s(ec(ond)?)?)$", re.IGNORECASE
)
_RATE_OF_TOKENS = re.compile(r"token|perf/throughput", re.IGNORECASE)
_OF_VALIDATION = re.compile(r"eval|valid|test", re.IGNORECASE)


@dataclass(frozen=True)
class Pace:
    """Each point stands for a stretch of iterations."""

    basis: Basis
    # The logged name or signal that it comes from.
    name: str
    query: Query
    # Where each stretch begins, and the seconds of its usual step. A throughput gives those of whatever it counts.
    iterations: Integers
    seconds: Floats
    # How many steps each point stands for.
    steps: Integers
    # With the basis "tasks": the seconds of each, which add up to `seconds`.
    tasks: dict[str, Floats] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.seconds)

    @property
    def is_per_token(self) -> bool:
        return self.basis == "throughput" and bool(_RATE_OF_TOKENS.search(self.name))


def paces_of(examined: Examined) -> dict[int, Pace]:
    """The first kind of record that is long enough counts. Later kinds are read only while some trial lacks one."""
    paces: dict[int, Pace] = {}
    for candidates in _records(examined):
        for trial, pace in candidates.items():
            if trial not in paces or len(paces[trial]) < min(FEWEST_POINTS, len(pace)):
                paces[trial] = pace
        if sum(len(pace) >= FEWEST_POINTS for pace in paces.values()) == len(examined.trials):
            break
    return paces


def logged_names(examined: Examined) -> list[str]:
    query = "SELECT DISTINCT name FROM _trial_names SEMI JOIN _examined USING (run, trial) ORDER BY name"
    return examined.session.fetch_once(query).column("name")


def _records(examined: Examined) -> Iterator[dict[int, Pace]]:
    timers = {trial: _of_timer(curve) for trial, curve in curves_of(examined, "step_s").items()}
    yield {trial: pace for trial, pace in timers.items() if not pace.name.endswith(_UNEVEN_TIMER)}
    names = logged_names(examined)
    if _has_only_task_timers(examined) or examined.has("captures"):
        yield _of_tasks(examined)
    if examined.session.fetch("FROM _stored('trials') WHERE wall_s IS NOT NULL LIMIT 1").rows:
        for signal in _CLOCKED_SIGNALS:
            yield _of_clocks(examined, signal)
    yield timers
    for name in names:
        if _RATE.search(name) and not _OF_VALIDATION.search(name):
            yield {trial: _of_rate(curve) for trial, curve in curves_of(examined, name).items()}


def _of_timer(curve: Curve) -> Pace:
    ran = curve.medians > 0
    name = curve.name or curve.metric
    return Pace("timer", name, curve.query, curve.iterations[ran], curve.medians[ran], curve.points[ran])


def _has_only_task_timers(examined: Examined) -> bool:
    """Whether some trial timed its tasks, and not its steps."""
    query = (
        "FROM _trial_names SEMI JOIN _examined USING (run, trial) "
        "ANTI JOIN (FROM _signal_choices WHERE signal = 'step_s') USING (run, trial) WHERE name LIKE 'timing%' LIMIT 1"
    )
    return bool(examined.session.fetch(query).rows)


def _of_tasks(examined: Examined) -> dict[int, Pace]:
    columns = examined.session.arrays("FROM _task_seconds() ORDER BY _trial, iteration")
    paces = {}
    for trial, rows in slices_by_trial(columns):
        iterations, places = np.unique(columns["iteration"][rows], return_inverse=True)
        width = math.ceil(len(iterations) / BINS)
        steps = np.bincount(np.arange(len(iterations)) // width)
        tasks: dict[str, Floats] = {}
        for task in np.unique(columns["task"][rows]):
            own_seconds = np.where(columns["task"][rows] == task, columns["wall_s"][rows], 0)
            tasks[task] = np.bincount(places // width, own_seconds) / steps
        seconds = np.sum(list(tasks.values()), axis=0)
        query = Query(("time", "--by", "iteration"), "attributed")
        paces[trial] = Pace("tasks", "tasks", query, iterations[::width], seconds, steps, tasks)
    return paces


def _of_clocks(examined: Examined, signal: str) -> dict[int, Pace]:
    readings = f"FROM _clock_readings({sql_text(signal)}, {_MOST_READINGS}, '_examined') ORDER BY _trial, iteration"
    columns = examined.session.arrays(readings)
    paces = {}
    for number, rows in slices_by_trial(columns):
        run, trial = examined.trials[number]
        shown = f"FROM pace({sql_text(signal)})"
        if len(examined.trials) > 1 or examined.selection.where or examined.selection.runs:
            shown += f" WHERE run = {sql_text(run)} AND trial = {sql_text(trial or run)}"
        query = Query(("sql", shown), selects=False)
        paces[number] = _of_readings(signal, query, columns["iteration"][rows], columns["elapsed_s"][rows])
    return paces


def _of_readings(name: str, query: Query, iterations: Integers, elapsed_s: Floats) -> Pace:
    """Readings are left out where the clock is too coarse for them, or has not moved on."""
    stride = 1
    durations = np.diff(elapsed_s)
    if durations.sum() > 0 and np.array_equal(durations, durations.round()):
        stride = math.ceil(_SHORTEST_IN_WHOLE_SECONDS / durations.mean())
    iterations, elapsed_s = iterations[::stride], elapsed_s[::stride]
    moved_on = np.diff(np.maximum.accumulate(elapsed_s), prepend=-np.inf) > 0
    iterations, elapsed_s = iterations[moved_on], elapsed_s[moved_on]
    steps = np.diff(iterations)
    return Pace("clock", name, query, iterations[:-1], np.diff(elapsed_s) / steps, steps)


def _of_rate(curve: Curve) -> Pace:
    ran = curve.medians > 0
    iterations, rates = curve.iterations[ran], curve.medians[ran]
    if curve.metric in _CUMULATIVE_RATES:
        # Such a rate is rounded, so it is read as a clock at few points only.
        stride = max(1, len(rates) // (2 * FEWEST_POINTS))
        return _of_readings(curve.metric, curve.query, iterations[::stride], (iterations / rates)[::stride])
    return Pace("throughput", curve.metric, curve.query, iterations, 1 / rates, curve.points[ran])
