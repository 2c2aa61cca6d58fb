"""The SQL that puts the shape of each frame, or other large array, in the place of its values."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.parquet as pq
from duckdb.sqltypes import DuckDBPyType

from rollscope.plaintext import sql_name, sql_text
from rollscope.query.session import Session
from rollscope.schema.arrow import is_list
from rollscope.schema.footers import column_chunks
from rollscope.store.files import open_file
from rollscope.store.manifest import DataFile

# A column's name, followed by the names of fields if a field of a struct is meant.
FieldPath = tuple[str, ...]
# None where it can only be told by reading each cell.
Shape = tuple[int, ...] | None

_LEAST_VALUES = 1024


def columns_with_shapes(session: Session, query: str, files: Sequence[DataFile]) -> str:
    """What to select from a query for steps that are in these files."""
    large: dict[FieldPath, Shape] = {}
    for file in files:
        with open_file(session.root, file) as parquet:
            for path, shape in _large_arrays(parquet):
                large[path] = shape if large.get(path, shape) == shape else None
    session.need(query)
    steps = session.connection.sql(query)
    columns = zip(steps.columns, steps.types, strict=True)
    return ", ".join(f"{_cell((name,), kind, large)} AS {sql_name(name)}" for name, kind in columns)


def _large_arrays(parquet: pq.ParquetFile) -> Iterator[tuple[FieldPath, Shape]]:
    """From the metadata alone. Bytes always count as large, since it does not tell their size."""
    values: Counter[FieldPath] = Counter()
    leaves = parquet.reader.column_paths
    for chunk in column_chunks(parquet.metadata, range(len(leaves))):
        values[tuple(leaves[chunk.leaf])] += chunk.values
    rows = parquet.metadata.num_rows
    for path, kind in _fields((), list(parquet.schema_arrow)):
        count = sum(count for leaf, count in values.items() if leaf[: len(path)] == path)
        if pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_fixed_size_binary(kind):
            yield path, None
        elif is_list(kind) and count >= _LEAST_VALUES * rows:
            shape = _fixed_shape(kind)
            # With an empty cell among them, there are fewer values.
            yield path, shape if shape and count == math.prod(shape) * rows else None


def _fields(parent: FieldPath, fields: list[pa.Field]) -> Iterator[tuple[FieldPath, pa.DataType]]:
    for field in fields:
        kind = field.type.storage_type if isinstance(field.type, pa.BaseExtensionType) else field.type
        if pa.types.is_struct(kind):
            yield from _fields((*parent, field.name), list(kind))
        else:
            yield (*parent, field.name), kind


def _fixed_shape(kind: pa.DataType) -> Shape:
    sizes = []
    while pa.types.is_fixed_size_list(kind):
        sizes.append(kind.list_size)
        kind = kind.value_type
    return None if is_list(kind) else tuple(sizes)


def _members(kind: DuckDBPyType) -> list[tuple[str, DuckDBPyType]]:
    return [(name, inner) for name, inner in kind.children if isinstance(inner, DuckDBPyType)]


def _cell(path: FieldPath, kind: DuckDBPyType, large: dict[FieldPath, Shape]) -> str:
    cell = sql_name(path[0]) + "".join(f"[{sql_text(name)}]" for name in path[1:])
    if not any(each[: len(path)] == path for each in large):
        return cell
    if kind.id == "struct":
        fields = (f"{sql_text(name)}: {_cell((*path, name), inner, large)}" for name, inner in _members(kind))
        return f"{{{', '.join(fields)}}}"
    if kind.id == "blob":
        return f"format('<{{:,}} bytes>', octet_length({cell}))"
    if shape := large.get(path):
        return sql_text(f"<{'x'.join(map(str, shape))} values>")
    sizes = []
    item = cell
    while kind.id in ("list", "array"):
        sizes.append(f"len({item})")
        item, kind = f"{item}[1]", _members(kind)[0][1]
    return f"if({cell} IS NULL, NULL, '<' || concat_ws('x', {', '.join(sizes)}) || ' values>')" if sizes else cell
