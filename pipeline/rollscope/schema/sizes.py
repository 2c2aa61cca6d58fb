"""How much memory it takes to work on Arrow data, which is what batches are sized by."""

import pyarrow as pa
import pyarrow.compute as pc

from rollscope.schema.arrow import is_list

# Parquet, sorting and DuckDB give every value of a list at least this many bytes, even if it is a pixel or a flag.
_LEAST_VALUE_BYTES = 4


def working_bytes(table: pa.Table) -> int:
    """Its size or, if it has long lists of small values, the size that those swell to while they are handled."""
    values = sum(_value_count(column) for column in table.columns if column.type.num_fields or _is_extension(column))
    return int(max(table.nbytes, _LEAST_VALUE_BYTES * values))


def _is_extension(column: pa.ChunkedArray) -> bool:
    return isinstance(column.type, pa.BaseExtensionType)


def _value_count(column: pa.ChunkedArray) -> int:
    if _is_extension(column):
        return _value_count(pa.chunked_array([chunk.storage for chunk in column.chunks], column.type.storage_type))
    if is_list(column.type):
        return _value_count(pc.list_flatten(column))
    if pa.types.is_struct(column.type):
        return sum(_value_count(field) for field in column.flatten())
    return len(column)
