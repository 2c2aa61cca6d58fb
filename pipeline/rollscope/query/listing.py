"""Lists of what a store holds: runs, episodes, one episode's steps, configs, and the rows of any SQL."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from rollscope.errors import UsageError, counted
from rollscope.notices import Notice
from rollscope.plaintext import sql_text
from rollscope.query.arranging import first_rows, order_terms, sorted_by
from rollscope.query.notices import tables_behind, with_data_notices
from rollscope.query.result import Record, Result, Stream
from rollscope.query.selection import Selection
from rollscope.query.session import Session
from rollscope.schema.tables import GROUP_KEYS
from rollscope.store.manifest import DataFile

TEXTS = ("prompt", "response", "extras")
# The columns of `episodes` that only a conversation fills.
OF_CONVERSATIONS = ("turns", "tool_calls", "tool_errors", "stop_reason")
# The code of the notice that --limit cut a list short.
ROWS_NOT_SHOWN = "rows-not-shown"
# Steps of this size may have frames.
_WIDE_STEP_BYTES = 1024


@dataclass(frozen=True)
class Shown:
    episode: Result
    # These carry the notices.
    steps: Result
    # For an LLM response: the responses of its group, itself among them.
    group: Result


def sql(session: Session, query: str, parameters: Mapping[str, Any] | None = None) -> Result:
    tables = tables_behind(query)
    wide_tables = set(tables) - {"steps"}
    # The view `steps` has no observations.
    if "transitions" in query.lower():
        wide_tables.add("steps")
    files = [file for file in session.manifest.files if file.table in wide_tables]
    return with_data_notices(_sized_for(files, session.stream(query, parameters)), session, Selection(), tables)


def runs(session: Session) -> Result:
    return with_data_notices(session.fetch("FROM run_overview"), session, Selection(), ["sources"])


def episodes(session: Session, selection: Selection, sort: Sequence[str] = (), limit: int | None = None) -> Result:
    """`sort` has columns, each with a leading minus for descending order. Unknown and NaN values come last."""
    rows, parameters = session.selected(selection, joined=True)
    unused = _unused_columns(session, selection.runs)
    columns = f"* EXCLUDE ({', '.join(unused)})" if unused else "*"
    query = f"SELECT {columns} {rows} ORDER BY {_order(session, sort)}"
    if limit is None:
        result = session.stream(query, parameters)
    else:
        result = session.stream(f"{query} LIMIT $limit", parameters | {"limit": limit})
        ((total,),) = session.fetch(f"SELECT count(*) {rows}", parameters)
        if total > limit:
            result = result.warn(_not_all_shown(limit, total, "episode"))
    result = with_data_notices(result, session, selection, ["episodes"])
    return _telling_of_empty_responses(result, session, *session.selected(selection))


def show(
    session: Session, episode_id: int, limit: int | None = None, sort: Sequence[str] = (), *, shapes: bool = False
) -> Shown:
    """`sort` orders the group of a response, or else the steps. With `shapes`, a frame is given by its shape."""
    found = session.fetch("FROM episodes WHERE episode_id = $id", {"id": episode_id})
    if not found.rows:
        raise UsageError(f"There is no episode with the id {episode_id}. `rollscope episodes` lists the ids.")
    if not session.manifest.files_of("texts", found.column("run")[0]):
        found = found.without(name for name in OF_CONVERSATIONS if found.records()[0].get(name) is None)
    if session.manifest.files_of("texts"):
        found = _with_texts(session, found)
    (episode,) = found.records()

    steps = _steps(session, episode, limit, sort if episode["group_id"] is None else (), shapes=shapes)
    is_longer = limit is not None and (episode["length"] or 0) > limit
    # An LLM response has a length, but no steps.
    if limit and is_longer and session.fetch(f"SELECT 1 {_steps_query(episode)} LIMIT 1").rows:
        steps = steps.warn(_not_all_shown(limit, episode["length"], "step"))
    steps = with_data_notices(steps, session, Selection(runs=(episode["run"],)), ["episodes", "steps", "texts"])
    group = Result({}, []) if episode["group_id"] is None else sorted_by(_group(session, episode), sort)
    ids = ", ".join(map(str, group.column("episode_id") if group.rows else [episode_id]))
    steps = _telling_of_empty_responses(steps, session, f"FROM _stored('episodes') WHERE episode_id IN ({ids})", {})
    return Shown(found, steps, group)


def config(session: Session, keys: Sequence[tuple[str, str]]) -> Result:
    """The rows of the configs with these keys."""
    return session.fetch(
        "SELECT * EXCLUDE (task_position, micro_batch_position) FROM mstx_config "
        "WHERE list_contains($keys::VARCHAR[][], [lower(framework), lower(algorithm)]) "
        "ORDER BY framework, algorithm, task_position, micro_batch_position",
        {"keys": [list(key) for key in keys]},
    )


def _unused_columns(session: Session, runs: Sequence[str]) -> list[str]:
    """Those of OF_CONVERSATIONS that runs without texts leave empty. A source may have its own of such a name."""
    if any(session.manifest.files_of("texts", each.run) for each in session.manifest.selected_runs(runs)):
        return []
    rows, parameters = session.selected(Selection(runs=tuple(runs)))
    (counts,) = session.fetch(f"SELECT {', '.join(f'count({name})' for name in OF_CONVERSATIONS)} {rows}", parameters)
    return [name for name, count in zip(OF_CONVERSATIONS, counts, strict=True) if not count]


def _telling_of_empty_responses(result: Result, session: Session, rows: str, parameters: dict[str, Any]) -> Result:
    """The result, with a notice if these rows of episodes have responses and all are empty."""
    # Ingest warns of a whole source that is so.
    is_told = any(notice.code == "empty-responses" for notice in result.notices)
    if is_told or session.manifest.columns("episodes").get("response_chars") not in ("BIGINT", "DOUBLE"):
        return result
    ((count, longest),) = session.fetch(f"SELECT count(response_chars), max(response_chars) {rows}", parameters)
    if longest != 0:
        return result
    message = "The response is empty." if count == 1 else f"All {count:,} responses are empty."
    return result.warn(Notice("only-empty-responses", message, "info"))


def limited(result: Result, limit: int | None, noun: str) -> Result:
    """The first rows of a result that is no stream, and a notice if it has more. A limit of 0 or None keeps all."""
    if not limit or len(result.rows) <= limit:
        return result
    return first_rows(result, limit).warn(_not_all_shown(limit, len(result.rows), noun))


def _order(session: Session, sort: Sequence[str]) -> str:
    columns = dict.fromkeys(session.columns("episodes"), "VARCHAR") | session.manifest.columns("episodes")
    return ", ".join([*order_terms(sort, columns), "episode_id"])


def _not_all_shown(limit: int, total: int, noun: str) -> Notice:
    return Notice(ROWS_NOT_SHOWN, f"Showing {limit:,} of {counted(total, noun)}. Change that with --limit.", "info")


def _with_texts(session: Session, episode: Result) -> Result:
    """One episode with its texts. A source's own column called `prompt`, say, keeps its value if it has one."""
    (record,) = episode.records()
    texts = session.fetch(f"SELECT {', '.join(TEXTS)} FROM texts WHERE episode_id = $id", {"id": record["episode_id"]})
    columns = dict(episode.columns)
    for name, kind in texts.columns.items():
        if record.get(name) is None:
            columns[name] = kind
            record[name] = next(iter(texts.column(name)), None)
    return Result.of(columns, [record])


def _steps_query(episode: Record) -> str:
    """It has no parameters, since DuckDB would then work out all rows before it gave the first."""
    return f"FROM transitions({sql_text(episode['run'])}, episode_id := {episode['episode_id']:d})"


def _steps(session: Session, episode: Record, limit: int | None, sort: Sequence[str], *, shapes: bool) -> Result:
    rows = _steps_query(episode)
    wide_files = [
        file
        for file in session.manifest.files_of("steps", episode["run"])
        if file.first_id <= episode["episode_id"] <= file.last_id
        and (file.row_bytes >= _WIDE_STEP_BYTES or not file.memory_bytes)
    ]
    # A file has an episode's steps in order. Ordering wide ones again would read all their frames.
    if not wide_files:
        steps = session.stream(f"{rows} ORDER BY step")
    elif shapes:
        from rollscope.query.shapes import columns_with_shapes  # Imports pyarrow.

        steps = session.stream(f"SELECT {columns_with_shapes(session, rows, wide_files)} {rows}")
    else:
        steps = _sized_for(wide_files, session.stream(rows))
    steps = sorted_by(steps, sort)
    return steps if limit is None else first_rows(steps, limit)


def _sized_for(files: Sequence[DataFile], result: Result) -> Result:
    """A stream is then read in batches that suit the widest rows of these files."""
    if not isinstance(result, Stream):
        return result
    return replace(result, row_bytes=max((file.row_bytes for file in files), default=0))


def _group(session: Session, episode: Record) -> Result:
    keys = {key: episode[key] for key in GROUP_KEYS}
    same = " AND ".join(f"{key} IS NOT DISTINCT FROM ${key}" for key in keys)
    same += " AND _trial_number(episode_id) IS NOT DISTINCT FROM _trial_number($id)"
    parameters = keys | {"id": episode["episode_id"]}
    ids = session.fetch(f"SELECT episode_id FROM episodes WHERE {same}", parameters).column("episode_id")
    # Every column names its table, since episodes can have any other: TRL's have their own `advantage`.
    # The range of ids lets DuckDB skip all other texts.
    return session.fetch(
        "SELECT e.episode_id, e.total_reward, a.advantage, e.success, e.length, e.length_unit, t.response "
        "FROM episodes AS e LEFT JOIN advantages AS a USING (episode_id) "
        "LEFT JOIN (FROM texts WHERE episode_id BETWEEN $first AND $last) AS t USING (episode_id) "
        "WHERE e.episode_id IN $ids ORDER BY e.total_reward DESC, e.episode_id",
        {"ids": ids, "first": min(ids), "last": max(ids)},
    )
