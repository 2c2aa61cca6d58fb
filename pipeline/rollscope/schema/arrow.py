"""Between DuckDB's type names and Arrow's types."""

from collections.abc import Iterable
from typing import Any

import pyarrow as pa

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
    "VARCHAR[]": pa.list_(pa.string()),
}


def arrow_schema(table: str) -> pa.Schema:
    return pa.schema([(name, ARROW_TYPES[kind]) for name, kind in TABLES[table].items()])


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind))


def is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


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


def with_columns(data: pa.Table, columns: dict[str, Any]) -> pa.Table:
    """`data` with each column replaced where it exists, else appended."""
    return pa.table(dict(zip(data.column_names, data.columns, strict=True)) | columns)


def without_columns(data: pa.Table, names: Iterable[str]) -> pa.Table:
    unwanted = set(names)
    return data.select([name for name in data.column_names if name not in unwanted])
