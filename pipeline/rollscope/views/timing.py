"""Where a run's time went."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from rollscope.errors import UsageError, counted
from rollscope.metrics.evaluation.curves import window_for
from rollscope.metrics.groups import WASTE
from rollscope.metrics.time.timing import STRAGGLERS, TIME
from rollscope.notices import Notice
from rollscope.query.result import Result
from rollscope.query.selection import Selection
from rollscope.query.session import Session
from rollscope.views.blocks import Answer, Chart, Section, Table, identifier, percent, plotted, shortened, table
from rollscope.views.context import Ask, Context
from rollscope.views.extent import time_of
from rollscope.views.returns import POINTS
from rollscope.views.timeline import MAX_BARS, timeline

_BASES = {"trace": "traces", "log": "the trainer's log"}
_MAX_ROWS = 40


def time_panel(context: Context, ask: Ask, bars: int = MAX_BARS) -> Answer:
    timed = time_of(context).selection
    if ask.run not in timed.runs:
        raise UsageError(f"The run '{ask.run}' has no selected traces or timers.")
    episodes = Selection((ask.run,), context.selection.where)
    section = _section(context.session, replace(timed, runs=(ask.run,)), episodes, bars, context.settings.tolerance)
    return Answer([section])


def _section(session: Session, timed: Selection, episodes: Selection, bars: int, tolerance: float | None) -> Section:
    """Both selections are of one run: `timed` of its time, and `episodes` of its episodes."""
    (run,) = timed.runs
    known = session.manifest.runs[run]
    config = [known.framework, known.algorithm, known.backend if known.backend != "unknown" else None]
    section = Section(f"Time: {shortened(run)}", shortened(" · ".join(filter(None, config))))
    has_episodes = bool(session.manifest.files_of("episodes", run))
    by_task = TIME.compute(session, timed)
    section.notices += by_task.notices
    if not by_task.rows:
        return section
    section.blocks += timeline(session, timed, bars, section.notices)
    by_iteration = TIME.compute(session, replace(timed, by=("iteration", "role")))
    for basis in _BASES:
        section.blocks += _per_iteration(by_iteration, basis, section.notices)
    for basis in _BASES:
        section.blocks += _per_task(by_task, basis)
    if "trace" in by_task.column("basis"):
        section.blocks += _stragglers(STRAGGLERS.compute(session, timed))
    if has_episodes:
        waste = WASTE.compute(session, episodes, tolerance=tolerance)
        if waste.rows:
            section.notices += waste.notices
            section.blocks.append(_waste(waste))
    return section


def _windows(iterations: set[int]) -> tuple[int, list[list[int]]]:
    """The size of a window, and the iterations in each."""
    first = min(iterations)
    size = window_for(first, max(iterations), len(iterations), POINTS)
    windows: dict[int, list[int]] = {}
    for iteration in sorted(iterations):
        windows.setdefault((iteration - first) // size, []).append(iteration)
    return size, list(windows.values())


def _per_iteration(result: Result, basis: str, notices: list[Notice]) -> Iterator[Chart]:
    seconds: dict[str, dict[int, float]] = {}
    for row in result.records():
        if row["basis"] != basis:
            continue
        if row["iteration"] is None:
            message = "Time of an unknown iteration is in the tables, but not in the charts by iteration."
            notices.append(Notice("no-iterations", message))
        elif row["wall_s"] is not None:
            seconds.setdefault(row["role"], {})[row["iteration"]] = row["wall_s"]
    if not seconds:
        return
    size, windows = _windows({iteration for each in seconds.values() for iteration in each})

    def mean(role: str, window: list[int]) -> float | None:
        known = [seconds[role][each] for each in window if each in seconds[role]]
        return plotted(math.fsum(known) / len(window)) if known else None

    roles = sorted(seconds, key=lambda role: (role == "unattributed", role))
    data = {
        "series": [{"role": shortened(role), "y": [mean(role, window) for window in windows]} for role in roles],
        "x": [window[0] for window in windows],
        # Profiled iterations are few and far between, so they stand side by side.
        "packed": basis == "trace",
    }
    caption = "Wall seconds. Roles that overlap can add up to more than the iteration."
    if size > 1:
        caption += f" Each bar is the mean of the timed ones among {counted(size, 'iteration')}."
    if basis == "log" and "trace" in result.column("basis"):
        caption += " Profiled iterations count from their traces only."
    yield Chart(f"Time per role and iteration, from {_BASES[basis]}", caption, "stack", data)


def _per_task(result: Result, basis: str) -> Iterator[Table]:
    rows = [row for row in result.records() if row["basis"] == basis]
    if rows:
        headings = {"role": "Role", "task": "Task", "wall_s": "Wall s", "share": "Share", "rank_s": "Rank s"}
        headings |= {"busy_s": "Device busy s", "communication_s": "Communication s", "idle_s": "Device idle s"}
        caption = "Traces and logs are never added. Unattributed is the time in no task."
        yield _table(f"Time per task, from {_BASES[basis]}", caption, rows, headings)


def _stragglers(result: Result) -> Iterator[Table]:
    rows = [
        row | {"rank": identifier(row["rank"]), "times": f"{row['times_slowest']:,} of {row['iterations']:,}"}
        for row in sorted(result.records(), key=lambda row: -(row["waited_s"] or 0))
    ]
    if rows:
        headings = {"task": "Task", "rank": "Rank", "host": "Host", "times": "Slowest in", "ratio": "Over median"}
        caption = (
            "The rank that was slowest in most iterations, and how long all others waited for the slowest. "
            "The most time lost comes first."
        )
        yield _table("Stragglers", caption, rows, headings | {"waited_s": "Waited s"})


def _waste(result: Result) -> Table:
    headings = {"role": "Role", "wall_s": "Wall s", "wasted_s": "Wasted s", "wasted_share": "Share", "basis": "From"}
    caption = "An estimate: each iteration's time, from its trace or else its log, is apportioned by response length."
    return _table("Time spent on zero-advantage groups", caption, result.records(), headings)


def _table(title: str, caption: str, rows: list[dict[str, Any]], headings: dict[str, str]) -> Table:
    columns = {
        heading: [percent(row[name]) if name.endswith("share") else row[name] for row in rows[:_MAX_ROWS]]
        for name, heading in headings.items()
        if any(row[name] is not None for row in rows)
    }
    if len(rows) > _MAX_ROWS:
        caption += f" The first {_MAX_ROWS} of {len(rows):,} rows."
    return table(title, caption, columns, wide=len(columns) > 6)
