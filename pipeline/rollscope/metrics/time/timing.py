"""Time per role and task, and stragglers, with what the user must know to read them."""

from dataclasses import replace

from rollscope.errors import UsageError, counted, did_you_mean, listing
from rollscope.query.result import Result
from rollscope.query.selection import Selection
from rollscope.query.session import Session
from rollscope.store.manifest import Run

_ACTIVITY = ("role", "task", "micro_batch_type")
_KEYS = (*_ACTIVITY, "run", "iteration", "rank", "host", "pid", "source", "framework", "algorithm", "backend")


def time(session: Session, selection: Selection) -> Result:
    """By role and task unless the selection has keys. The longest comes first, and unattributed time last."""
    selection = selection if selection.by else replace(selection, by=("role", "task"))
    selection = replace(selection, by=tuple(key for key in selection.by if key.lower() not in ("basis", "attributed")))
    if other := [key for key in selection.by if key.lower() not in _KEYS]:
        raise UsageError(f"Time cannot go --by '{other[0]}'. {did_you_mean(other[0], _KEYS)}")
    by_pass = "micro_batch_type" in selection.words()
    result = session.call("task_time", selection, "pass_timings()" if by_pass else "timings")
    names = list(result.columns)
    scope = [index for index, name in enumerate(names[: len(selection.by)]) if name not in _ACTIVITY]
    wall, basis, attributed = map(names.index, ("wall_s", "basis", "attributed"))
    rows = sorted(
        result.rows,
        key=lambda row: (
            [(row[i] is None, row[i]) for i in scope],
            row[basis] == "log",
            not row[attributed],
            -(row[wall] or 0),
        ),
    )
    result = replace(result, rows=rows).warn(*coverage_notes(session, selection, result))
    return result.warn(*_stray_ranges(session, selection)) if by_pass else result


def stragglers(session: Session, selection: Selection) -> Result:
    keys = [key for key in ("run", "task") if key not in map(str.lower, selection.by)]
    result = session.call("stragglers", replace(selection, by=(*keys, *selection.by)), "tasks")
    if not result.rows:
        return result.warn(
            *_unknown_names(session, selection), "No task was traced on two or more ranks in one iteration."
        )
    return result


def coverage_notes(session: Session, selection: Selection, result: Result) -> list[str]:
    """For a result with the columns basis and iteration_basis."""
    notes = _unknown_names(session, selection)
    if not result.rows:
        return [*notes, "Nothing selected is timed. Ingest profiler traces or a trainer log."]
    bases = {basis for listed in result.column("iteration_basis") if listed for basis in listed.split(", ")}
    if "count" in bases:
        notes.append(
            "The traces do not say which iterations they cover, so those are counted from 1. "
            "If others were profiled, pass --profiled-iterations."
        )
    runs = {"runs": [run.run for run in _runs(session, selection)]}
    if bases & {"count", "given"}:
        notes += _count_notes(session, runs["runs"])
    if bases - {"log"} and session.manifest.files_of("trainer_metrics"):
        notes += _hidden_timers(session, runs["runs"])
    if "log" in bases:
        query = (
            "SELECT DISTINCT run FROM trainer_metrics WHERE run IN $runs AND name LIKE 'timing%' "
            "GROUP BY run, iteration HAVING count(DISTINCT source) > 1 ORDER BY run"
        )
        if repeated := session.fetch(query, runs).column("run"):
            notes.append(
                f"Several logs time the same iterations of {listing(repeated)}, and the one written last counts. "
                "If they are of different runs, ingest them separately."
            )
    return notes


def _count_notes(session: Session, runs: list[str]) -> list[str]:
    notes = []
    for run, fewest, most, unmapped in session.fetch(
        "FROM _iteration_counts WHERE run IN $runs ORDER BY run", {"runs": runs}
    ):
        listed = session.manifest.runs[run].profiled_iterations
        if fewest != most:
            notes.append(f"The ranks of '{run}' have from {fewest} to {most} iterations, so they may not line up.")
        if unmapped:
            notes.append(f"'{run}' has more iterations than --profiled-iterations lists. The rest have none.")
        elif listed and len(listed) > most:
            notes.append(f"--profiled-iterations lists {len(listed)} iterations, and '{run}' has {most}.")
    return notes


def _hidden_timers(session: Session, runs: list[str]) -> list[str]:
    return [
        f"The traces of '{run}' lack {listing(tasks)}, {share:.0%} of the logged time of their iterations. Those "
        "iterations count from the traces alone; to see them from the log, query the log by itself."
        for run, tasks, share in session.fetch(
            "FROM _untraced_timers WHERE run IN $runs AND share > 0.2 ORDER BY run", {"runs": runs}
        )
    ]


def _runs(session: Session, selection: Selection) -> list[Run]:
    return [session.manifest.runs[name] for name in selection.runs or session.manifest.runs]


def _unknown_names(session: Session, selection: Selection) -> list[str]:
    """For each run whose traces have no task: the names that they do have, the longest in total first."""
    notes = []
    for run in _runs(session, selection):
        if not session.manifest.files_of("captures", run.run):
            continue
        known = {"run": run.run, "names": [task["name"] for task in run.tasks]}
        matched = "SELECT 1 FROM {} WHERE run = $run AND list_contains($names::VARCHAR[], name) LIMIT 1"
        if any(session.fetch(matched.format(view), known).rows for view in ("captures", "spans")):
            continue
        query = "SELECT name FROM spans WHERE run = $run GROUP BY name ORDER BY sum(end_ns - start_ns) DESC, name"
        names = [repr(name[:60]) for name in session.fetch(query, {"run": run.run}).column("name")]
        has = (
            f"Its longest are {listing(names)}"
            if names
            else "It has no ranges at all; mark the stages with mstx, NVTX or record_function"
        )
        notes.append(
            f"No range of run '{run.run}' is a configured task. {has}. To add names, run `rollscope config --write "
            f'my.json`, list them as a task\'s "aliases", and pass --config my.json to `rollscope config --run RUN`.'
        )
    return notes


def _stray_ranges(session: Session, selection: Selection) -> list[str]:
    runs = [run.run for run in _runs(session, selection) if run.backend == "Megatron"]
    if not runs:
        return []
    ((count,),) = session.fetch("SELECT sum(ranges) FROM stray_backward_ranges WHERE run IN $runs", {"runs": runs})
    return (
        [f"Ignored {counted(count, 'backward range')} without a forward pass. See stray_backward_ranges."]
        if count
        else []
    )
