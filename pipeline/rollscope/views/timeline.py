"""A run's timeline: one view for each profiled iteration, since they can be hours apart."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from rollscope.errors import counted
from rollscope.metrics.time.timeline import timeline_sample
from rollscope.notices import Notice
from rollscope.query.selection import Selection
from rollscope.query.session import Session
from rollscope.views.blocks import Chart, shortened

# Of the whole page, for its size; and of one view, for the time that a browser takes to draw it.
MAX_BARS = 72_000
MAX_BARS_IN_VIEW = 12_000
MAX_ITERATIONS = 8
_CAPTION = (
    "Each task has its own colour, with its forward and backward micro-batches inside. Each iteration starts at its "
    "first task, and hosts' clocks are taken as they are. Drag to zoom, and double-click to return."
)
_REMEDY = "`rollscope export -o trace.json --format trace` has everything."


def timeline(session: Session, selection: Selection, bars: int, notices: list[Notice]) -> Iterator[Chart]:
    sample = timeline_sample(session, selection, MAX_ITERATIONS, bars, MAX_BARS_IN_VIEW).records()
    if not sample:
        return
    views = []
    # The most ranks of one iteration that are left without their tasks, and without their micro-batches.
    most_cut = {"tasks": 0, "micro-batches": 0}
    for iteration, group in groupby(sample, lambda bar: bar["iteration"]):
        rows = list(group)
        name = "Unknown iteration" if iteration is None else f"Iteration {iteration}"
        views.append({"name": name} | _view([bar for bar in rows if bar["kind"]]))
        # A row without a kind stands for all the tasks, or all the micro-batches, of a rank that did not fit.
        cut = Counter("micro-batches" if bar["is_pass"] else "tasks" for bar in rows if not bar["kind"])
        most_cut = {what: max(most, cut[what]) for what, most in most_cut.items()}
    traced = sample[0]["traced"]
    if traced > len(views):
        message = f"The timeline has {len(views)} of {traced:,} profiled iterations, evenly spread."
        notices.append(Notice("page-limit", f"{message} {_REMEDY}", "info"))
    for what, most in most_cut.items():
        if most:
            message = (
                f"The timeline leaves out the {what} of the last {counted(most, 'rank')}, at most, of an iteration."
            )
            notices.append(Notice("page-limit", f"{message} {_REMEDY}", "info"))
    yield Chart("Timeline", _CAPTION, "timeline", {"views": views}, wide=True)


def _view(bars: list[dict[str, Any]]) -> dict[str, Any]:
    """In columns, with each name once."""
    lanes = {process: lane for lane, process in enumerate(dict.fromkeys(bar["process"] for bar in bars))}
    alike: dict[tuple[str, str, str], list[dict[str, Any]]] = {}
    for bar in bars:
        alike.setdefault((bar["kind"], bar["role"], bar["task"]), []).append(bar)
    series = [
        {
            "kind": kind,
            "role": shortened(role),
            "task": shortened(task),
            "lanes": [lanes[bar["process"]] for bar in each],
            "offset_ns": [bar["offset_ns"] for bar in each],
            "duration_ns": [bar["duration_ns"] for bar in each],
        }
        for (kind, role, task), each in alike.items()
    ]
    return {"lanes": [shortened(process) for process in lanes], "series": series}
