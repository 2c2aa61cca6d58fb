"""Between DuckDB's type names and Arrow's types."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rollscope.plaintext import sql_name
from rollscope.schema.tables import TABLES

ARROW_TYPES = {
    "BIGINT": pa.int64(),
    "BOOLEAN": pa.bool_(),
    "DOUBLE": pa.float64(),
    "INTEGER": pa.int32(),
    "TIMESTAMP": pa.timestamp("us"),
    "UBIGINT": pa.uint64(),
    "VARCHAR": pa.string(),
    "BIGINT[]": pa.list_(pa.int64()),
    "BOOLEAN[]": pa.list_(pa.bool_()),
    "DOUBLE[]": pa.list_(pa.float64()),
    "VARCHAR[]": pa.list_(pa.string()),
}


def arrow_schema(table: str) -> pa.Schema:
    return pa.schema([(name, ARROW_TYPES[kind]) for name, kind in TABLES[table].items()])


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind))


def is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def has_dictionary(kind: pa.DataType) -> bool:
    if isinstance(kind, pa.BaseExtensionType):
        return has_dictionary(kind.storage_type)
    inner = (kind.field(index).type for index in range(kind.num_fields))
    return pa.types.is_dictionary(kind) or any(map(has_dictionary, inner))


def sql_type(kind: pa.DataType) -> str:
    """A DuckDB type that holds every value of an Arrow type."""
    types = pa.types
    if types.is_dictionary(kind):
        return sql_type(kind.value_type)
    if is_list(kind):
        return f"{sql_type(kind.value_type)}[]"
    if types.is_map(kind):
        return f"MAP({sql_type(kind.key_type)}, {sql_type(kind.item_type)})"
    if types.is_struct(kind):
        return f"STRUCT({', '.join(f'{sql_name(field.name)} {sql_type(field.type)}' for field in kind)})"
    if types.is_timestamp(kind):
        return "TIMESTAMP_NS" if kind.unit == "ns" and not kind.tz else "TIMESTAMP"
    if types.is_decimal(kind):
        return f"DECIMAL({kind.precision}, {kind.scale})" if kind.precision <= 38 else "DOUBLE"
    for test, name in (
        (types.is_boolean, "BOOLEAN"),
        (types.is_uint64, "UBIGINT"),
        (types.is_integer, "BIGINT"),
        (types.is_duration, "BIGINT"),
        (types.is_floating, "DOUBLE"),
        (types.is_date, "DATE"),
        (types.is_binary, "BLOB"),
        (types.is_large_binary, "BLOB"),
        (types.is_fixed_size_binary, "BLOB"),
    ):
        if test(kind):
            return name
    return "VARCHAR"


def constant(value: Any, rows: int, kind: pa.DataType | None = None) -> pa.Array:
    return pa.repeat(pa.scalar(value, kind), rows)


def decoded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column without dictionary encoding, and any kind of text as plain strings."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    return column.cast(pa.string()) if is_text(column.type) else column


def take_sorted(column: pa.ChunkedArray, rows: NDArray[np.int64]) -> pa.ChunkedArray:
    """The values at ascending rows, decoded. Arrow's own take would first copy all chunks into one."""
    if column.num_chunks == 1:
        return decoded(column.take(pa.array(rows)))
    parts, start = [], 0
    for chunk in column.chunks:
        first, last = rows.searchsorted((start, start + len(chunk)))
        parts.append(chunk.take(rows[first:last] - start))
        start += len(chunk)
    return decoded(pa.chunked_array(parts, column.type))


def episode_slices(steps: pa.Table) -> Iterator[pa.Table]:
    """A table of steps, cut where the episode changes."""
    starts = np.flatnonzero(np.diff(steps["episode_id"].to_numpy(), prepend=-1))
    return (steps.slice(start, end - start) for start, end in pairwise([*starts, steps.num_rows]))


def tightened(data: pa.Table) -> pa.Table:
    """The table with columns, and the items of lists, declared non-null where they are. Parquet writes those faster."""
    schema = pa.schema(
        _tight_field(field.name, column) for field, column in zip(data.schema, data.columns, strict=True)
    )
    return data.cast(schema)


def loosened(schema: pa.Schema) -> pa.Schema:
    """The schema with all that `tightened` may have declared undone."""
    return pa.schema(pa.field(field.name, _loose_type(field.type)) for field in schema)


def _tight_field(name: str, column: pa.ChunkedArray) -> pa.Field:
    kind = column.type
    if is_list(kind) and not column.null_count and not pa.types.is_struct(kind.value_type):
        items = pa.chunked_array([chunk.values for chunk in column.chunks], kind.value_type)
        kind = _list_like(kind, _tight_field("item", items))
    return pa.field(name, kind, nullable=bool(column.null_count) or pa.types.is_null(kind))


def _loose_type(kind: pa.DataType) -> pa.DataType:
    return _list_like(kind, pa.field("item", _loose_type(kind.value_type))) if is_list(kind) else kind


def _list_like(kind: pa.DataType, item: pa.Field) -> pa.DataType:
    if pa.types.is_fixed_size_list(kind):
        return pa.list_(item, kind.list_size)
    return pa.large_list(item) if pa.types.is_large_list(kind) else pa.list_(item)


def with_columns(data: pa.Table, columns: dict[str, Any]) -> pa.Table:
    """`data` with each column replaced where it exists, else appended."""
    return pa.table(dict(zip(data.column_names, data.columns, strict=True)) | columns)


def without_columns(data: pa.Table, names: Iterable[str]) -> pa.Table:
    unwanted = set(names)
    return data.select([name for name in data.column_names if name not in unwanted])
