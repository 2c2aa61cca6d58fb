"""Narrows a selection to the latest iterations, which each training job has its own of."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from rollscope.plaintext import sql_name, sql_text
from rollscope.query.selection import Selection
from rollscope.query.session import Session
from rollscope.query.variety import setting_columns_of_episodes, varying_columns


def within(
    session: Session,
    selection: Selection,
    first: int | None,
    last: int | None,
    keys: Sequence[str],
    view: str = "episodes",
) -> Selection:
    """The selection from one iteration to another. A negative one counts back in each job and group of `keys`."""
    if min(first or 0, last or 0) >= 0:
        return selection.narrowed(_between(first, last, []))
    return selection.narrowed(_in_each_job(session, selection, keys, view, partial(_between, first, last), "false"))


def last_tenth(session: Session, selection: Selection, apart: Sequence[str] = ()) -> Selection:
    """The episodes at the end of each job, split and group of `apart`. One without any iteration stays whole."""

    def from_its_last_tenth(iterations: list[int]) -> str:
        first, last = iterations[0], iterations[-1]
        return f"iteration >= {last - (last - first) // 10}"

    keys = list(dict.fromkeys(["run", "split", *apart]))
    return selection.narrowed(_in_each_job(session, selection, keys, "episodes", from_its_last_tenth, "true"))


def _in_each_job(
    session: Session,
    selection: Selection,
    keys: Sequence[str],
    view: str,
    condition_for: Callable[[list[int]], str],
    without_iterations: str,
) -> str:
    """SQL that holds each row to the condition for its job's sorted iterations. A job is a trial, or a seed in it."""
    parts = [sql_name(key) for key in keys]
    if sweeps := session.trial_keys.runs_with_several.intersection(selection.runs or session.manifest.runs):
        # In any other run, a column `trial` is the source's own, and names no training job.
        parts.append(f"if(run IN ({', '.join(map(sql_text, sorted(sweeps)))}), trial, NULL)")
        keys = [*keys, "trial"]
    group = f"hash({', '.join(parts)})"
    job_keys = _job_keys(session) if view == "episodes" else {}
    job = f"hash({', '.join(job_keys.values())})"

    rows, parameters = session.selected(replace(selection, by=(*keys, *job_keys)), view)
    if job_keys:
        placed = f"SELECT {group} AS _group, {job} AS _job, iteration {rows}"
        query = f"WITH _placed AS ({placed}) FROM _iterations_of_jobs('_placed')"
    else:
        iterations = "list_sort(list(DISTINCT iteration) FILTER (iteration IS NOT NULL))"
        query = f"SELECT {group}, NULL, {iterations} {rows} GROUP BY 1 HAVING count(iteration) > 0 ORDER BY 1"
    conditions = {}
    for group_hash, job_hash, its_iterations in session.fetch(query, parameters):
        owner = f"{group} = {group_hash}" if job_hash is None else f"{group} = {group_hash} AND {job} = {job_hash}"
        conditions[owner] = condition_for(its_iterations)

    distinct = set(conditions.values())
    if not distinct:
        return without_iterations
    if len(distinct) == 1 and without_iterations == "false":
        return distinct.pop()
    cases = " ".join(f"WHEN {owner} THEN {condition}" for owner, condition in conditions.items())
    return f"CASE {cases} ELSE {without_iterations} END"


def _job_keys(session: Session) -> dict[str, str]:
    """The columns that may tell jobs apart within a trial, and the SQL of each."""
    keys = {name: sql_name(name) for name in setting_columns_of_episodes(session)}
    if "seed" in varying_columns(session):
        # The env of a response is its dataset, and one job trains on a mix of those.
        keys |= {"seed": "seed", "env": "if(group_id IS NULL, env, NULL)"}
    return keys


def _between(first: int | None, last: int | None, iterations: list[int]) -> str:
    """Counting back past the first iteration leaves the start open, or makes an end that nothing comes before."""
    if first is not None and first < 0:
        first = iterations[first] if -first <= len(iterations) else None
    if last is not None and last < 0:
        last = iterations[last] if -last <= len(iterations) else -1
    bounds = []
    if first is not None:
        bounds.append(f"iteration >= {first}")
    if last is not None:
        bounds.append(f"iteration <= {last}")
    return " AND ".join(bounds) or "iteration IS NOT NULL"
