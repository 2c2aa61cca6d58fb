"""Holds tables for a second pass: in memory up to a budget, then in a file."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

import pyarrow as pa

from rollscope.readers.unify import as_type, common_schema


class Spool:
    def __init__(self, folder: Path, budget: int) -> None:
        self._folder, self._budget = folder, budget
        self._file: IO[bytes] | None = None
        # A table, or its offset and size in the file.
        self._entries: list[pa.Table | tuple[int, int]] = []
        self.schemas: list[pa.Schema] = []
        self.rows = 0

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
        self._file.seek(entry[0])
        buffer = pa.allocate_buffer(entry[1])
        self._file.readinto(buffer)  # type: ignore[attr-defined]
        return pa.ipc.open_stream(buffer).read_all()

    def add(self, table: pa.Table) -> None:
        self.rows += table.num_rows
        if not self.schemas or table.schema != self.schemas[-1]:
            self.schemas.append(table.schema)
        self._budget -= table.nbytes
        if self._budget >= 0:
            self._entries.append(table)
            return
        if self._file is None:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115 (closed by __exit__)
        start = self._file.seek(0, 2)
        with pa.ipc.new_stream(self._file, table.schema) as writer:
            writer.write_table(table)
        self._entries.append((start, self._file.tell() - start))


@dataclass(frozen=True)
class TypedSpool:
    """A spool read back under one schema."""

    spool: Spool
    schema: pa.Schema
    convert: Callable[[pa.ChunkedArray, pa.DataType], pa.ChunkedArray]

    @classmethod
    def unified(cls, spool: Spool) -> "TypedSpool":
        return cls(spool, common_schema(spool.schemas), as_type)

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
