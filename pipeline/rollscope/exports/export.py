"""Writes a selection in the requested format, whole or not at all."""

import pyarrow as pa

from rollscope.errors import UsageError
from rollscope.exports.chosen import Chosen, choose
from rollscope.exports.chrome_trace import write_trace
from rollscope.exports.minari_dataset import write_minari
from rollscope.exports.request import Exported, Request
from rollscope.exports.steps import ChosenSteps
from rollscope.exports.table_files import WRITERS, write_per_episode
from rollscope.plaintext import sql_name
from rollscope.query.duckdb_errors import translated_errors
from rollscope.query.selection import Selection
from rollscope.query.session import Session
from rollscope.store.durable import replacing, replacing_folder


def export(session: Session, selection: Selection, request: Request) -> Exported:
    path, kind = request.output, request.kind
    if kind == "trace":
        return Exported(path, kind, "timeline", write_trace(session, selection, path), session.warnings)
    chosen = choose(session, selection, request.top, request.ties)
    notes = [*session.warnings, *chosen.warnings]
    with translated_errors():
        steps = None if request.table == "episodes" else ChosenSteps(session, chosen)
        if steps is None or not (steps.files or request.table or request.is_folder):
            count, rows = _episode_rows(session, chosen)
            with replacing(path) as draft:
                WRITERS[kind](rows, draft)
            return Exported(path, kind, "episodes", count, tuple(notes))
        if not steps.files:
            raise UsageError("The selected episodes have no steps in the store. Export them with --table episodes.")
        with (replacing_folder if request.is_folder else replacing)(path) as draft:
            if kind == "minari":
                notes += write_minari(steps.tables(), draft, name=path.name)
            elif request.is_folder:
                write_per_episode(steps.tables(), draft, kind)
            else:
                WRITERS[kind](steps.uniform(), draft)
    return Exported(path, kind, "steps", steps.episodes, (*notes, *steps.warnings))


def _episode_rows(session: Session, chosen: Chosen) -> tuple[int, pa.RecordBatchReader]:
    """With their texts, and without the columns that are empty."""
    known = session.fetch(f"SELECT count(COLUMNS(*)) {chosen.query}").records()[0]
    columns = [f"e.{sql_name(name)}" for name, count in known.items() if count]
    if session.manifest.files_of("texts"):
        columns += [f"t.{name}" for name in ("prompt", "response", "extras") if not known.get(name)]
    rows = f"FROM ({chosen.query}) AS e LEFT JOIN texts AS t USING (episode_id) ORDER BY episode_id"
    query = f"SELECT {', '.join(columns)} {rows}"
    return known["episode_id"], session.stream(query).to_arrow()
