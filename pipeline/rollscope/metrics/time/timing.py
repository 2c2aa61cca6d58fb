"""Time per role and task, and stragglers."""

from dataclasses import replace
from typing import Any

from rollscope.errors import UsageError, did_you_mean
from rollscope.metrics.declaration import Metric
from rollscope.metrics.time.coverage import coverage_notices, stray_range_notices, unknown_name_notices
from rollscope.notices import Notice
from rollscope.query.result import Record, Result, unknown_last
from rollscope.query.selection import Selection
from rollscope.query.session import Session

# The keys that say what was being done. The others say where and when.
_ACTIVITY = ("role", "task", "micro_batch_type")
_PLACES = ("run", "trial", "iteration", "rank", "host", "pid", "source")
_KEYS = (*_ACTIVITY, *_PLACES, "framework", "algorithm", "backend")
_ALWAYS_APART = ("basis", "attributed")


def _time(session: Session, selection: Selection) -> Result:
    selection = replace(selection, by=tuple(key for key in selection.by if key.lower() not in _ALWAYS_APART))
    for key in selection.by:
        if key.lower() not in _KEYS and not session.trial_keys.find(key, selection.runs):
            known = dict.fromkeys([*_KEYS, *session.trial_keys.names(selection.runs)])
            raise UsageError(f"Time cannot go --by '{key}'. {did_you_mean(key, known)}")
    session.keep("_logged", "_fitted_timers", "_tasks")
    by_pass = "micro_batch_type" in selection.words()
    if by_pass:
        session.keep("_passes")
    result = session.call("task_time", selection, "pass_timings()" if by_pass else "timings")
    notices = coverage_notices(session, selection, result)
    if by_pass:
        notices += stray_range_notices(session, selection)
    return _longest_first(result, result.keys[: len(selection.by)]).warn(*notices)


def _longest_first(result: Result, keys: tuple[str, ...]) -> Result:
    """Within each place and time: traces before logs, the longest task first, and unattributed time last."""

    def order(row: Record) -> tuple[Any, ...]:
        place = unknown_last(row[key] for key in keys if key not in _ACTIVITY)
        return place, row["basis"] == "log", not row["attributed"], -(row["wall_s"] or 0)

    return replace(result, rows=[tuple(row.values()) for row in sorted(result.records(), key=order)])


def _stragglers(session: Session, selection: Selection) -> Result:
    lacking = [key for key in ("run", "task") if not selection.is_by(key)]
    result = session.call("stragglers", replace(selection, by=(*lacking, *selection.by)), "tasks")
    if result.rows:
        return result
    nothing = Notice("no-ranks-to-compare", "No task was traced on two or more ranks in one iteration.")
    return result.warn(*unknown_name_notices(session, selection), nothing)


TIME = Metric(
    name="time",
    help=(
        "Say where the time went, from traces and trainer logs.\n\n"
        "The groups are role and task, unless --by names others, such as iteration, rank or micro_batch_type. "
        "Where they are known, it adds the seconds per token, and the slowest request's share of generation."
    ),
    macro="task_time",
    view="timings",
    query=_time,
    default_by=("role", "task"),
    side_tables=frozenset({"episodes"}),
    separates_splits=False,
)

STRAGGLERS = Metric(
    name="stragglers",
    help=(
        "Name the slowest rank of each task, and how long the others waited.\n\n"
        "The groups are run and task, and any that --by adds."
    ),
    macro="stragglers",
    view="tasks",
    query=_stragglers,
    default_by=("run", "task"),
    separates_splits=False,
)
