"""What a query returns: named, typed columns, and the warnings that qualify them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    import duckdb
    import polars as pl
    import pyarrow as pa

Row = tuple[Any, ...]


@dataclass(frozen=True)
class Result:
    """A small table, held as Python values so that printing it needs neither Arrow nor Polars."""

    # Names and DuckDB types.
    columns: dict[str, str]
    rows: Sequence[Row]
    warnings: tuple[str, ...] = ()

    @classmethod
    def of(cls, columns: dict[str, str], records: Iterable[Mapping[str, Any]], warnings: Iterable[str] = ()) -> Self:
        return cls(columns, [tuple(record.get(name) for name in columns) for record in records], tuple(warnings))

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def records(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self]

    def column(self, name: str) -> list[Any]:
        index = list(self.columns).index(name)
        return [row[index] for row in self]

    def warn(self, *warnings: str) -> Self:
        return replace(self, warnings=tuple(dict.fromkeys((*self.warnings, *warnings))))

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

    def __iter__(self) -> Iterator[Row]:
        assert self.relation is not None
        return iter(self.relation.iter_rows())

    def to_arrow(self) -> "pa.RecordBatchReader":
        assert self.relation is not None
        return self.relation.to_arrow_reader(1 << 16)
