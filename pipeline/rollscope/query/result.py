"""What a query returns: named, typed columns, and the notices that qualify them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from rollscope.notices import Notice

if TYPE_CHECKING:
    import duckdb
    import polars as pl
    import pyarrow as pa

Row = tuple[Any, ...]
Record = dict[str, Any]
_MOST_ROWS_PER_BATCH = 65_536
_BYTES_PER_BATCH = 8 << 20
# As Python's lists, a frame takes some thirty times its size.
_MOST_ROWS_PER_FETCH = 1024
_BYTES_PER_FETCH = 1 << 20


@dataclass(frozen=True)
class Result:
    """A small table, held as Python values so that printing it needs neither Arrow nor Polars."""

    # Names and DuckDB types.
    columns: dict[str, str]
    rows: Sequence[Row]
    notices: tuple[Notice, ...] = ()
    # The leading columns, which tell the groups apart.
    keys: tuple[str, ...] = ()
    # What the figures are of, where the columns do not say, and what they come to in words.
    subject: str | None = None
    conclusion: str | None = None

    @classmethod
    def of(cls, columns: dict[str, str], records: Iterable[Mapping[str, Any]], notices: Iterable[Notice] = ()) -> Self:
        return cls(columns, [tuple(record.get(name) for name in columns) for record in records], tuple(notices))

    @classmethod
    def keyed(cls, keys: dict[str, str], figures: dict[str, str], rows: Sequence[Row]) -> Self:
        """From rows that start with the keys. A key that has the name of a figure, as --by test has, gets `by_`."""
        renamed = {f"by_{name}" if name in figures else name: kind for name, kind in keys.items()}
        return cls(renamed | figures, rows, keys=tuple(renamed))

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    @property
    def warnings(self) -> tuple[str, ...]:
        return messages_of(self.notices)

    @property
    def key_columns(self) -> dict[str, str]:
        return {name: self.columns[name] for name in self.keys}

    def key_of(self, record: Record) -> Row:
        return tuple(record[name] for name in self.keys)

    def streamed(self) -> Iterator[Row]:
        """The rows, of which only a few are in memory at a time. No other query may run until the last is read."""
        return iter(self)

    def records(self) -> list[Record]:
        return [dict(zip(self.columns, row, strict=True)) for row in self]

    def column(self, name: str) -> list[Any]:
        index = list(self.columns).index(name)
        return [row[index] for row in self]

    def without(self, names: Iterable[str]) -> "Result":
        dropped = set(names)
        kept = [index for index, name in enumerate(self.columns) if name not in dropped]
        columns = {name: kind for name, kind in self.columns.items() if name not in dropped}
        rows = [tuple(row[index] for index in kept) for row in self]
        keys = tuple(key for key in self.keys if key not in dropped)
        return Result(columns, rows, self.notices, keys, self.subject, self.conclusion)

    def warn(self, *notices: Notice) -> Self:
        """The result with these notices after its own, each once."""
        return replace(self, notices=tuple(dict.fromkeys((*self.notices, *notices))))

    def to_arrow(self) -> "pa.RecordBatchReader":
        import pyarrow as pa

        from rollscope.schema.arrow import ARROW_TYPES

        columns = {name: pa.array(self.column(name), ARROW_TYPES.get(kind)) for name, kind in self.columns.items()}
        return pa.table(columns).to_reader()

    def to_polars(self) -> "pl.DataFrame":
        import polars as pl

        return pl.DataFrame(self.to_arrow().read_all())


@dataclass(frozen=True)
class Stream(Result):
    """A table of any size, which stays in DuckDB until it is read."""

    relation: "duckdb.DuckDBPyRelation | None" = None
    # Those that the relation was made with.
    connection: "duckdb.DuckDBPyConnection | None" = None
    parameters: Mapping[str, Any] | None = None
    # About how large a row may be, if that is known.
    row_bytes: int = 0

    def __iter__(self) -> Iterator[Row]:
        assert self.relation is not None
        return iter(self.relation.iter_rows(self._rows_in(_BYTES_PER_FETCH, _MOST_ROWS_PER_FETCH)))

    def streamed(self) -> Iterator[Row]:
        """A relation would first gather all its rows, whatever the memory limit."""
        assert self.relation is not None
        assert self.connection is not None
        cursor = self.connection.execute(self.relation.sql_query(), self.parameters)
        while rows := cursor.fetchmany(self._rows_in(_BYTES_PER_FETCH, _MOST_ROWS_PER_FETCH)):
            yield from rows

    def to_arrow(self) -> "pa.RecordBatchReader":
        assert self.relation is not None
        return self.relation.to_arrow_reader(self._rows_in(_BYTES_PER_BATCH, _MOST_ROWS_PER_BATCH))

    def _rows_in(self, size: int, most: int) -> int:
        return max(1, min(size // max(1, self.row_bytes), most))


def messages_of(notices: Iterable[Notice]) -> tuple[str, ...]:
    """What a list of `warnings` holds: the message of every notice, whatever its severity."""
    return tuple(dict.fromkeys(notice.message for notice in notices))


def unknown_last(values: Iterable[Any]) -> list[tuple[bool, Any]]:
    """A key by which to sort rows that may hold None."""
    return [(value is None, value) for value in values]
