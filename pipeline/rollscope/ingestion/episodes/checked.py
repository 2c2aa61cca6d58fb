"""A reader's batches, each checked against its table."""

import errno
import sqlite3
import zlib
from collections import Counter
from collections.abc import Generator, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rollscope.errors import did_you_mean
from rollscope.ingestion.episodes.validate import validate
from rollscope.ingestion.jobs import Part
from rollscope.notices import Notice
from rollscope.readers.base import PARENT, Batch
from rollscope.readers.reading import Reading
from rollscope.schema.arrow import ARROW_TYPES
from rollscope.schema.tables import READER_TABLES, SPECS
from rollscope.sources.cursor import Cursor

# What libraries raise on a corrupt file.
_CORRUPT = (OSError, EOFError, UnicodeError, zlib.error, sqlite3.DatabaseError, pa.ArrowException)
# A spill file has no room, which is no fault of the source.
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# Ingest fills these in.
_NOT_FROM_READERS = ("run", "source", "source_id", "episode_id", "series_id")
_PLACE = "_place"


def checked_batches(part: Part, reading: Reading, since: Cursor | None = None) -> Generator[Batch | Cursor, None, None]:
    """The batches that have rows, with exact types, and the reader's cursor. Its notices go to `reading`."""
    checker = _Checker(reading, rows_before=since.position - 1 if since else 0)
    try:
        for item in unchecked_batches(part, reading, since):
            if isinstance(item, Cursor):
                yield item
            elif (batch := checker.checked(item)).data.num_rows:
                yield batch
    except _CORRUPT as error:
        if getattr(error, "errno", None) in _NO_ROOM:
            raise
        cause = getattr(error, "strerror", None) or " ".join(str(error).split())
        raise reading.error(f"the file cannot be read ({cause}). Check that it is whole, and readable.") from error


def unchecked_batches(part: Part, reading: Reading, since: Cursor | None = None) -> Iterator[Batch | Cursor]:
    """What the reader yields. Its notices go to `reading`."""
    for item in part.read(reading, since):
        if isinstance(item, Notice):
            reading.raise_notice(Notice(item.code, item.message, item.severity))
        else:
            yield item


class _Checker:
    def __init__(self, reading: Reading, rows_before: int) -> None:
        self._reading = reading
        self._rows_before = rows_before
        self._rows: Counter[str] = Counter()
        self._steps_schema: pa.Schema | None = None

    def checked(self, batch: Batch) -> Batch:
        self._require_declared(batch.table)
        if batch.attached and batch.table != "episodes":
            raise self._reading.error(f"its reader attaches rows to {batch.table}. Only episodes can have any.")
        rows_before = self._rows_before + self._rows[batch.table]
        self._rows[batch.table] += batch.data.num_rows
        if batch.table == "steps":
            return Batch("steps", self._steps(validate("steps", batch.data, self._reading, rows_before)))
        if batch.table == "episodes":
            return self._episodes(batch, rows_before)
        link = "episode_key" if SPECS[batch.table].parent == "episode" else None
        if link and link not in batch.data.column_names:
            raise self._reading.error(f"its reader gives rows of {batch.table} without an 'episode_key'.")
        data = self._typed(batch.table, batch.data, link)
        if batch.table in ("scalars", "trainer_metrics") and data.num_rows:
            self._require_placed(batch.table, data)
        return Batch(batch.table, data)

    def _require_placed(self, table: str, data: pa.Table) -> None:
        names = data.column_names
        if not {"iteration", "name", "value"} <= set(names) or data["iteration"].null_count or data["name"].null_count:
            raise self._reading.error(f"its reader gives rows of {table} that lack an iteration, a name or a value.")

    def _require_declared(self, table: str) -> None:
        if table not in READER_TABLES:
            raise self._reading.error(
                f"its reader gives rows of a table '{table}'. {did_you_mean(table, READER_TABLES)}"
            )

    def _steps(self, data: pa.Table) -> pa.Table:
        if data.num_rows:
            self._steps_schema = self._steps_schema or data.schema
            if not data.schema.equals(self._steps_schema):
                raise self._reading.error("its reader gives batches of steps with different columns or types.")
        return data

    def _episodes(self, batch: Batch, rows_before: int) -> Batch:
        """Rows that are attached to a bad row go with it."""
        count = batch.data.num_rows
        if not batch.attached:
            return Batch("episodes", validate("episodes", batch.data, self._reading, rows_before))
        data = batch.data.append_column(_PLACE, pa.array(np.arange(count)))
        data = validate("episodes", data, self._reading, rows_before)
        attached = {}
        for table, rows in batch.attached.items():
            attached[table] = self._attached(table, rows, count)
            if data.num_rows < count:
                attached[table] = _of_kept_episodes(attached[table], data[_PLACE])
        return Batch("episodes", data.drop_columns(_PLACE), attached)

    def _attached(self, table: str, rows: pa.Table, episodes: int) -> pa.Table:
        self._require_declared(table)
        if table == "steps" or SPECS[table].parent != "episode":
            raise self._reading.error(f"its reader attaches rows of {table}, which must come in batches of their own.")
        if PARENT in rows.column_names:
            in_range = pc.and_(pc.greater_equal(rows[PARENT], 0), pc.less(rows[PARENT], episodes))
            fits = pc.all(in_range, skip_nulls=False, min_count=0).as_py()
        else:
            fits = rows.num_rows == episodes
        if not fits:
            raise self._reading.error(f"its reader attaches rows of {table} that do not match its episodes.")
        return self._typed(table, rows, PARENT)

    def _typed(self, table: str, data: pa.Table, link: str | None) -> pa.Table:
        """`link` is the column that names each row's episode, which is not one of the table's own."""
        declared = {name: kind for name, kind in SPECS[table].columns.items() if name not in _NOT_FROM_READERS}
        columns = {}
        for name, column in zip(data.column_names, data.columns, strict=True):
            if name != link and name not in declared:
                raise self._reading.error(f"its reader gives {table} a column '{name}'. {did_you_mean(name, declared)}")
            kind = column.type if name == link else ARROW_TYPES[declared[name]]
            columns[name] = column if column.type == kind else column.cast(kind)
        return pa.table(columns)


def _of_kept_episodes(rows: pa.Table, kept: pa.ChunkedArray) -> pa.Table:
    if PARENT not in rows.column_names:
        return rows.take(kept)
    parents = pc.index_in(rows[PARENT].cast(pa.int64()), kept)
    return rows.drop_columns(PARENT).append_column(PARENT, parents).filter(pc.is_valid(parents))
