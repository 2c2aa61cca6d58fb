"""Lists of what a store holds: runs, episodes, one episode's steps, and configs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rollscope.errors import UsageError, counted, did_you_mean
from rollscope.plaintext import sql_name
from rollscope.query.result import Result
from rollscope.query.selection import Selection
from rollscope.query.session import Session
from rollscope.schema.tables import GROUP_KEYS


@dataclass(frozen=True)
class Shown:
    episode: Result
    steps: Result
    # For an LLM response: the responses of its group, itself among them.
    group: Result


def runs(session: Session) -> Result:
    return session.fetch("FROM run_overview")


def episodes(session: Session, selection: Selection, sort: Sequence[str] = (), limit: int | None = None) -> Result:
    """`sort` has columns, each with a leading minus for descending order. Unknown and NaN values come last."""
    columns = {name.lower(): name for name in session.columns("episodes")}
    order = []
    for key in sort:
        if (name := columns.get(key.removeprefix("-").lower())) is None:
            raise UsageError(
                f"--sort: there is no column '{key.removeprefix('-')}'. {did_you_mean(key, columns.values())}"
            )
        order += ["isnan(total_reward)"] * (name == "total_reward")
        order.append(f"{sql_name(name)} {'DESC' if key.startswith('-') else 'ASC'} NULLS LAST")
    rows, parameters = session.selected(selection, joined=True)
    query = f"{rows} ORDER BY {', '.join([*order, 'episode_id'])}"
    if limit is None:
        return session.stream(query, parameters)
    result = session.stream(f"{query} LIMIT $limit", parameters | {"limit": limit})
    ((total,),) = session.fetch(f"SELECT count(*) {rows}", parameters)
    return (
        result.warn(f"Showing {limit:,} of {counted(total, 'episode')}. Change that with --limit.")
        if total > limit
        else result
    )


def show(session: Session, episode_id: int, limit: int | None = None) -> Shown:
    found = session.fetch(f"FROM {_with_texts(session)} WHERE episode_id = $id", {"id": episode_id})
    if not found.rows:
        raise UsageError(f"There is no episode with the id {episode_id}. `rollscope episodes` lists the ids.")
    parameters = {"run": found.column("run")[0], "id": episode_id, "limit": limit}
    steps = session.stream("FROM transitions($run, episode_id := $id) ORDER BY step LIMIT $limit", parameters)
    (record,) = found.records()
    if limit and (record["length"] or 0) > limit and next(iter(steps), None):
        steps = steps.warn(f"Showing {limit:,} of {counted(record['length'], 'step')}. Change that with --limit.")
    return Shown(found, steps, _group(session, record) if record["group_id"] is not None else Result({}, []))


def _with_texts(session: Session) -> str:
    if not session.manifest.files_of("texts"):
        return "episodes"
    return "episodes LEFT JOIN (FROM texts WHERE episode_id = $id) USING (episode_id)"


def _group(session: Session, episode: dict[str, Any]) -> Result:
    keys = {key: episode[key] for key in GROUP_KEYS}
    same = " AND ".join(f"{key} IS NOT DISTINCT FROM ${key}" for key in keys)
    ids = session.fetch(f"SELECT episode_id FROM episodes WHERE {same}", keys).column("episode_id")
    # The range lets DuckDB skip all other texts.
    return session.fetch(
        "SELECT episode_id, e.total_reward, advantage, success, length, length_unit, t.response FROM episodes AS e "
        "LEFT JOIN advantages USING (episode_id) "
        "LEFT JOIN (FROM texts WHERE episode_id BETWEEN $first AND $last) AS t USING (episode_id) "
        "WHERE episode_id IN $ids ORDER BY e.total_reward DESC, episode_id",
        {"ids": ids, "first": min(ids), "last": max(ids)},
    )


def config(session: Session, keys: Sequence[tuple[str, str]]) -> Result:
    """The rows of the configs with these keys."""
    return session.fetch(
        "SELECT * EXCLUDE (task_position, micro_batch_position) FROM mstx_config "
        "WHERE list_contains($keys::VARCHAR[][], [lower(framework), lower(algorithm)]) "
        "ORDER BY framework, algorithm, task_position, micro_batch_position",
        {"keys": [list(key) for key in keys]},
    )
