"""Holds tables for a second pass: in memory up to a budget, then in a file."""

import base64
import io
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

import pyarrow as pa

from rollscope.readers.unify import as_type, common_schema
from rollscope.sources.cursor import CannotContinueError, Cursor


class Spool:
    def __init__(self, folder: Path, budget: int) -> None:
        self._folder, self._budget = folder, budget
        self._file: IO[bytes] | None = None
        # A table, or its offset and size in the file.
        self._entries: list[pa.Table | tuple[int, int]] = []
        self.schemas: list[pa.Schema] = []
        self.rows = 0
        # How many of the tables come before the first open one.
        self.final_tables = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._file:
            self._file.close()

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[pa.Table]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: int) -> pa.Table:
        entry = self._entries[index]
        if not isinstance(entry, tuple):
            return entry
        assert self._file
        offset, size = entry
        self._file.seek(offset)
        buffer = pa.allocate_buffer(size)
        self._file.readinto(buffer)  # type: ignore[attr-defined]
        return pa.ipc.open_stream(buffer).read_all()

    def add(self, table: pa.Table, *, is_open: bool = False) -> None:
        """An open table holds the rows of an unfinished last line. It comes after all others."""
        if not is_open:
            self.final_tables += 1
        self.rows += table.num_rows
        self.schemas.append(table.schema)
        self._budget -= table.nbytes
        if self._budget >= 0:
            self._entries.append(table)
            return
        if self._file is None:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115 (closed by __exit__)
        start = self._file.seek(0, io.SEEK_END)
        with pa.ipc.new_stream(self._file, table.schema) as writer:
            writer.write_table(table)
        self._entries.append((start, self._file.tell() - start))


@dataclass(frozen=True)
class TypedSpool:
    """A spool read back under one schema."""

    spool: Spool
    schema: pa.Schema
    convert: Callable[[pa.ChunkedArray, pa.DataType], pa.ChunkedArray]
    # Where reading goes on after the spool's final tables.
    cursor: Cursor | None = None

    @classmethod
    def unified(cls, spool: Spool, cursor: Cursor | None = None, since: Cursor | None = None) -> "TypedSpool":
        """Under the types that fit all its tables, and the rows before `since`. The cursor's state gains them.

        Raises:
            CannotContinueError: The rows before `since` were given other types, or fewer columns.
        """
        earlier = schema_at(since)
        schema = common_schema([earlier, *spool.schemas])
        if since and schema != earlier:
            raise CannotContinueError("new rows add a column, or change its type")
        # An open row may yet turn out to be a bad one, so no row is final whose types depend on it.
        if not cursor or not schema.names or schema != common_schema([earlier, *spool.schemas[: spool.final_tables]]):
            return cls(spool, schema, as_type)
        state = {**cursor.state, "schema": base64.b64encode(schema.serialize()).decode()}
        return cls(spool, schema, as_type, Cursor(cursor.position, state))

    @property
    def rows(self) -> int:
        return self.spool.rows

    def read(self, names: list[str] | None = None, indices: range | None = None) -> Iterator[pa.Table]:
        fields = [self.schema.field(name) for name in names or self.schema.names]
        for table in self.spool if indices is None else map(self.spool.__getitem__, indices):
            present = set(table.column_names)
            yield pa.table(
                {
                    field.name: self.convert(table[field.name], field.type)
                    if field.name in present
                    else pa.nulls(table.num_rows, field.type)
                    for field in fields
                }
            )

    def read_with_cursor(self, names: list[str]) -> Iterator[pa.Table | Cursor]:
        """The final tables, the cursor if there is one, and the open tables: a `load` for `table_batches`."""
        yield from self.read(names, range(self.spool.final_tables))
        if self.cursor:
            yield self.cursor
        yield from self.read(names, range(self.spool.final_tables, len(self.spool)))


def schema_at(cursor: Cursor | None) -> pa.Schema:
    """The types of the rows before a cursor that `TypedSpool.unified` made."""
    if cursor is None:
        return pa.schema([])
    return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(cursor.state["schema"])))
