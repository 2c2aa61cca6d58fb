"""A profiler's SQLite file, read without leaving a trace beside it. Any of its tables may be missing."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.readers.traces.recording import MAX_NS, Ints, Recording

MAGIC = b"SQLite format 3\0"
_ROWS = 1 << 15


class Database:
    def __init__(self, connection: sqlite3.Connection) -> None:
        # SQLite's own complaint about invalid text would quote it.
        connection.text_factory = lambda text: text.decode(errors="replace")
        self.connection = connection
        self.tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}

    def columns(self, table: str) -> set[str]:
        return {name for (name,) in self.connection.execute("SELECT name FROM pragma_table_info(?)", (table,))}

    def values(self, table: str, expression: str, where: str = "true") -> list[Any]:
        """The distinct values that are not NULL, or none if the table is missing."""
        if table not in self.tables:
            return []
        rows = self.connection.execute(f"SELECT DISTINCT {expression} FROM {table} WHERE {where}")
        return [value for (value,) in rows if value is not None]

    def blocks(self, query: str) -> Iterator[list[tuple[Any, ...]]]:
        """A query's result by column, a bounded number of rows at a time."""
        cursor = self.connection.execute(query)
        while rows := cursor.fetchmany(_ROWS):
            yield list(zip(*rows, strict=True))

    def observe(self, record: Recording, table: str, pid: str, start: str, end: str) -> None:
        """Widen each process's extent by a table's rows."""
        if table in self.tables:
            start, end = f"CAST({start} AS INTEGER)", f"CAST({end} AS INTEGER)"
            query = (
                f"SELECT {number(pid)}, min({start}), max({end}) FROM {table} "
                f"WHERE {end} >= {start} AND {start} != 0 AND {end} < {MAX_NS} GROUP BY 1"
            )
            for block in self.blocks(query):
                record.observe(*map(integers, block))


def number(expression: str) -> str:
    """SQL for an id, which is UNKNOWN where it is NULL."""
    return f"coalesce(CAST({expression} AS INTEGER), -1)"


def times(start: str, end: str) -> str:
    """SQL for an interval as `Recording` takes it. Some tables hold times as text, and a cast makes 0 of any word."""
    first = f"CASE WHEN {start} = CAST({start} AS INTEGER) THEN CAST({start} AS INTEGER) ELSE {MAX_NS} END"
    return f"{first}, coalesce(CAST({end} AS INTEGER), -{MAX_NS})"


def integers(column: tuple[Any, ...]) -> Ints:
    return np.array(column, np.int64)


def tables_of(probe: Probe) -> set[str] | None:
    """The tables of a SQLite file. None if it is something else, or corrupt."""
    if probe.magic == MAGIC:
        with suppress(sqlite3.DatabaseError, UnicodeError), closing(_connect(probe.path)) as connection:
            return Database(connection).tables
    return None


@contextmanager
def opened(file: Path, reading: Reading) -> Iterator[Database]:
    log = file.with_name(f"{file.name}-wal")
    if log.exists() and log.stat().st_size:
        reading.damaged("TODO", f"rows still in {log.name} were not read. Close the program that has the database open")
    with closing(_connect(file)) as connection:
        yield Database(connection)


def _connect(file: Path) -> sqlite3.Connection:
    # Read-only alone would still make -wal and -shm files. Ingest may finish a reader on another thread.
    uri = f"{Path(os.path.abspath(file)).as_uri()}?mode=ro&immutable=1"
    return sqlite3.connect(uri, uri=True, check_same_thread=False)
