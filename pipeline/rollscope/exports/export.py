"""Writes a selection in the requested format, whole or not at all."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import pyarrow as pa

from rollscope.errors import UsageError
from rollscope.exports.chat import write_chat
from rollscope.exports.chosen import Chosen, choose
from rollscope.exports.chrome_trace import write_trace
from rollscope.exports.minari_dataset import write_minari
from rollscope.exports.request import Exported, Request
from rollscope.exports.steps import ChosenSteps
from rollscope.exports.table_files import WRITERS, write_per_episode
from rollscope.exports.texts import TEXTS, text_batches
from rollscope.notices import Notice
from rollscope.plaintext import sql_name
from rollscope.query.duckdb_errors import translated_errors
from rollscope.query.notices import data_notices, tables_behind
from rollscope.query.result import messages_of
from rollscope.query.selection import Selection
from rollscope.query.session import Session
from rollscope.readers.arrow_files import BATCH_BYTES
from rollscope.store.durable import replacing, replacing_folder

_DECLARED = ("observation_space", "action_space", "env_spec", "eval_env_spec")


def export(session: Session, selection: Selection, request: Request) -> Exported:
    path, kind = request.output, request.kind
    if kind == "trace":
        spans = write_trace(session, selection, path)
        return _exported(request, "timeline", spans, data_notices(session, selection, tables_behind("timeline")))
    chosen = choose(session, selection, request.top, request.ties)
    notices = [*data_notices(session, selection, ["episodes", "steps", "texts"]), *chosen.notices]
    if kind == "chat":
        count, remarks = write_chat(session, chosen, path)
        return _exported(request, "episodes", count, [*notices, *remarks])
    with translated_errors():
        steps = _steps_to_write(session, chosen, request)
        if steps is None:
            count, rows = _episode_rows(session, chosen)
            with replacing(path) as draft:
                WRITERS[kind](rows, draft)
            return _exported(request, "episodes", count, notices)
        if kind == "minari":
            notices += _write_minari(session, chosen, steps, path)
        else:
            _write_steps(steps, request)
    return _exported(request, "steps", steps.episodes, [*notices, *steps.notices])


def _steps_to_write(session: Session, chosen: Chosen, request: Request) -> ChosenSteps | None:
    """None if episodes are to be written: they were asked for, or there are no steps and none were asked for."""
    if request.table == "episodes":
        return None
    steps = ChosenSteps(session, chosen)
    if steps.files:
        return steps
    if request.table == "steps" or request.is_folder:
        raise UsageError("The selected episodes have no steps in the store. Export them with --table episodes.")
    return None


def _write_minari(session: Session, chosen: Chosen, steps: ChosenSteps, folder: Path) -> list[Notice]:
    """A space or spec is kept where all the sources of the steps give the same."""
    sources = f"SELECT DISTINCT run, source {chosen.query}"
    described = session.fetch(
        f"SELECT DISTINCT {', '.join(_DECLARED)} FROM ({sources}) LEFT JOIN spaces USING (run, source)"
    )
    declared, changes = {}, []
    for name in _DECLARED:
        text, *others = set(described.column(name))
        if others:
            changes.append(f"the sources do not all have the same {name}, so none of theirs was kept")
        elif text:
            declared[name] = text
    with replacing_folder(folder) as draft:
        changes += write_minari(steps.tables(), draft, name=folder.name, declared=declared)
    return [Notice("changed-for-minari", message) for message in changes]


def _write_steps(steps: ChosenSteps, request: Request) -> None:
    if request.is_folder:
        with replacing_folder(request.output) as draft:
            write_per_episode(steps.tables(), draft, request.kind)
    else:
        with replacing(request.output) as draft:
            WRITERS[request.kind](steps.under_one_schema(), draft)


def _exported(request: Request, table: str, count: int, notices: list[Notice]) -> Exported:
    return Exported(request.output, request.kind, table, count, messages_of(notices), tuple(notices))


def _episode_rows(session: Session, chosen: Chosen) -> tuple[int, pa.RecordBatchReader]:
    """The number of episodes, and their rows: with their texts, and without the columns that are empty."""
    value_counts = session.fetch(f"SELECT count(COLUMNS(*)) {chosen.query}").records()[0]
    columns = [f"e.{sql_name(name)}" for name, count in value_counts.items() if count]
    if not session.manifest.files_of("texts"):
        query = f"SELECT {', '.join(columns)} FROM ({chosen.query}) AS e ORDER BY episode_id"
        return value_counts["episode_id"], session.stream(query).to_arrow()
    session.fetch(
        f"CREATE OR REPLACE TEMP TABLE _exported AS SELECT {', '.join(columns)} FROM ({chosen.query}) AS e "
        "ORDER BY episode_id"
    )
    texts = [f"t.{name}" for name in ("prompt", "response", "extras") if not value_counts.get(name)]
    tables = _with_texts(session, ", ".join(["e.*", *texts]))
    first = next(tables)
    batches = (batch for table in chain([first], tables) for batch in table.to_batches())
    return value_counts["episode_id"], pa.RecordBatchReader.from_batches(first.schema, batches)


def _with_texts(session: Session, columns: str) -> Iterator[pa.Table]:
    texts = f"SELECT episode_id, prompt, _response_text(t) AS response, extras FROM {TEXTS} AS t"
    for first, last in text_batches(session, "_exported", BATCH_BYTES):
        episodes = f"FROM _exported WHERE episode_id BETWEEN {first:d} AND {last:d}"
        query = (
            f"SELECT {columns} FROM ({episodes}) AS e LEFT JOIN ({texts}) AS t USING (episode_id) ORDER BY episode_id"
        )
        yield session.stream(query).to_arrow().read_all()
