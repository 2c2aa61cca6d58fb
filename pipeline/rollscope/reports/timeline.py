"""A run's timeline: one view for each profiled iteration, since they can be hours apart."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from rollscope.errors import counted
from rollscope.metrics.time.timeline_sample import timeline_sample
from rollscope.query.selection import Selection
from rollscope.query.session import Session
from rollscope.reports.blocks import Chart, shortened

# Of the whole page, for its size; and of one view, for the time that a browser takes to draw it.
MAX_BARS = 72_000
MAX_BARS_IN_VIEW = 12_000
MAX_ITERATIONS = 8
_CAPTION = (
    "Tasks are coloured by role, with their forward and backward micro-batches inside. Each iteration starts at its "
    "first task, and hosts' clocks are taken as they are. Drag to zoom, and double-click to return."
)
_REMEDY = "`rollscope export --format trace` has everything."


def timeline(session: Session, selection: Selection, bars: int, warnings: list[str]) -> Iterator[Chart]:
    sample = timeline_sample(session, selection, MAX_ITERATIONS, bars, MAX_BARS_IN_VIEW).records()
    if not sample:
        return
    views, cuts = [], []
    for iteration, group in groupby(sample, lambda bar: bar["iteration"]):
        rows = list(group)
        name = "Unknown iteration" if iteration is None else f"Iteration {iteration}"
        views.append({"name": name} | _view([bar for bar in rows if bar["kind"]]))
        cuts += [{(bar["is_pass"], bar["process"]) for bar in rows if not bar["kind"]}]
    if (traced := sample[0]["traced"]) > len(views):
        warnings.append(f"The timeline has {len(views)} of {traced:,} profiled iterations, evenly spread. {_REMEDY}")
    for is_pass, what in ((False, "tasks"), (True, "micro-batches")):
        if most := max(sum(kind == is_pass for kind, _ in cut) for cut in cuts):
            warnings.append(
                f"The timeline leaves out the {what} of the last {counted(most, 'rank')}, at most, of an iteration. "
                + _REMEDY
            )
    yield Chart("Timeline", _CAPTION, "timeline", {"views": views}, wide=True)


def _view(bars: list[dict[str, Any]]) -> dict[str, Any]:
    """In columns, with each name once."""
    lanes = {process: lane for lane, process in enumerate(dict.fromkeys(bar["process"] for bar in bars))}
    alike: dict[tuple[str, str, str], list[dict[str, Any]]] = {}
    for bar in bars:
        alike.setdefault((bar["kind"], bar["role"], bar["task"]), []).append(bar)
    series = [
        {"kind": kind, "role": shortened(role), "task": shortened(task)}
        | {"lanes": [lanes[bar["process"]] for bar in each]}
        | {name: [bar[name] for bar in each] for name in ("offset_ns", "duration_ns")}
        for (kind, role, task), each in alike.items()
    ]
    return {"lanes": [shortened(process) for process in lanes], "series": series}
