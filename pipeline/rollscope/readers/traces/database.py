"""A profiler's SQLite file, read without leaving a trace beside it. Any of its tables may be missing."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

import numpy as np

from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.readers.traces.recording import MAX_NS, UNKNOWN, Ints, Recording
from rollscope.sources.location import Location

MAGIC = b"SQLite format 3\0"
_ROWS_PER_BLOCK = 1 << 15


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

    def blocks(self, query: str, *parameters: object) -> Iterator[list[tuple[Any, ...]]]:
        """A query's result by column, a bounded number of rows at a time."""
        cursor = self.connection.execute(query, parameters)
        while rows := cursor.fetchmany(_ROWS_PER_BLOCK):
            yield list(zip(*rows, strict=True))

    def observe(self, record: Recording, table: str, pid: str, start: str, end: str) -> None:
        """Widen each process's extent by a table's rows. The other arguments are SQL for its columns."""
        if table not in self.tables:
            return
        start, end = f"CAST({start} AS INTEGER)", f"CAST({end} AS INTEGER)"
        query = (
            f"SELECT {sql_id(pid)}, min({start}), max({end}) FROM {table} "
            f"WHERE {end} >= {start} AND {start} != 0 AND {end} < {MAX_NS} GROUP BY 1"
        )
        for block in self.blocks(query):
            pids, starts, ends = map(integers, block)
            record.observe(pids, starts, ends)

    def add_device_work(self, record: Recording, query: str) -> None:
        """The query gives a process, a device, whether the work is communication, and an interval."""
        for block in self.blocks(query):
            pids, devices, is_communication, starts, ends = map(integers, block)
            record.add_device(pids, devices, is_communication.astype(bool), starts, ends)


def sql_id(expression: str) -> str:
    """SQL for an id, which is UNKNOWN where it is NULL."""
    return f"coalesce(CAST({expression} AS INTEGER), {UNKNOWN})"


def sql_interval(start: str, end: str) -> str:
    """SQL for two columns, an interval as `Recording` takes it."""
    # Some tables hold times as text, and a cast makes 0 of any word. Such a start is marked as unreadable instead.
    checked_start = f"CASE WHEN {start} = CAST({start} AS INTEGER) THEN CAST({start} AS INTEGER) ELSE {MAX_NS} END"
    # An end before the start marks a range that was never closed.
    checked_end = f"coalesce(CAST({end} AS INTEGER), -{MAX_NS})"
    return f"{checked_start}, {checked_end}"


def integers(column: Sequence[int]) -> Ints:
    return np.array(column, np.int64)


def tables_of(probe: Probe) -> set[str] | None:
    """The tables of a SQLite file. None if it is something else, or corrupt."""
    if probe.magic == MAGIC:
        with suppress(sqlite3.DatabaseError, UnicodeError), _connected(probe.path) as database:
            return database.tables
    return None


def write_ahead_log(file: Location) -> Location:
    return file.with_name(f"{file.name}-wal")


@contextmanager
def opened(file: Location, reading: Reading) -> Iterator[Database]:
    log = write_ahead_log(file)
    if log.info().size:
        problem = f"rows still in {log.name} were not read. Close the program that has the database open"
        reading.damaged("unread-wal", problem)
    with _connected(file) as database:
        yield database


@contextmanager
def _connected(file: Location) -> Iterator[Database]:
    with file.on_disk() as local:
        # Read-only alone would still make -wal and -shm files. Ingest may finish a reader on another thread.
        uri = f"{local.as_uri()}?mode=ro&immutable=1"
        with closing(sqlite3.connect(uri, uri=True, check_same_thread=False)) as connection:
            yield Database(connection)
