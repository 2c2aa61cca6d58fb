"""The logged timers of the parts of a step."""

import re
from dataclasses import dataclass

import numpy as np

from rollscope.diagnosis.curves import BINS, slices_by_trial
from rollscope.diagnosis.examined import Examined
from rollscope.diagnosis.model import Query
from rollscope.diagnosis.pace import Pace
from rollscope.plaintext import sql_text
from rollscope.statistics.series import Floats

_ASIDE = re.compile(r"testing|eval|validat|save|checkpoint|_profile")


@dataclass(frozen=True)
class Timer:
    # Such as "generate_sequences (timing_s/gen)".
    title: str
    query: Query
    # At the points of a pace.
    seconds: Floats
    # It times validation, a checkpoint or the profiler. Steps without those count as 0.
    is_aside: bool = False


def timers_of(examined: Examined, paces: dict[int, Pace]) -> dict[int, list[Timer]]:
    timers = {
        trial: [
            Timer(task, Query(("time", "--by", "iteration"), f"task = {sql_text(task)}"), seconds)
            for task, seconds in pace.tasks.items()
        ]
        for trial, pace in paces.items()
    }
    logged = [trial for trial, pace in paces.items() if pace.basis in ("timer", "clock")]
    if not logged:
        return timers

    query = f"FROM _timer_bins($trials, {BINS}) ORDER BY _trial, name, iteration"
    columns = examined.session.arrays(query, {"trials": logged})
    for trial, rows in slices_by_trial(columns):
        pace = paces[trial]
        for name in np.unique(columns["name"][rows]):
            own = columns["name"][rows] == name
            task, iterations, seconds, points = (
                columns[column][rows][own] for column in ("task", "iteration", "seconds", "points")
            )
            is_aside = bool(_ASIDE.search(task[0] or name))
            if is_aside:
                places = np.maximum(0, np.searchsorted(pace.iterations, iterations, side="right") - 1)
                along = np.bincount(places, seconds * points, minlength=len(pace)) / pace.steps
            else:
                along = np.interp(pace.iterations, iterations, seconds)
            title = f"{task[0]} ({name})" if task[0] and not name.endswith(task[0]) else name
            timers[trial].append(Timer(title, Query(("curve", name)), along, is_aside))
    return timers
