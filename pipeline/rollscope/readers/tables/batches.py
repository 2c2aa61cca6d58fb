"""Turns any table of steps or episodes into batches. The Parquet, CSV and JSON Lines readers all end here."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from rollscope.readers.base import ROW, Batch
from rollscope.readers.columns import PAYLOAD, ColumnMap, candidates, map_columns, roles_of, spare_name
from rollscope.readers.reading import Reading
from rollscope.readers.tables.episode_rows import RunningTotals, note_repeats, without_totals
from rollscope.schema.arrow import constant, is_text
from rollscope.sources.cursor import Cursor

# Reads the named columns. A cursor among the tables divides the final ones from the open ones.
Load = Callable[[list[str]], Iterable[pa.Table | Cursor]]
# A column's name, followed by the name of a field if a field of that column is meant.
FieldPath = tuple[str, ...]


def field_paths(schema: pa.Schema) -> dict[str, FieldPath]:
    """Each column, and each field of a struct column as `column.field`."""
    paths: dict[str, FieldPath] = {name: (name,) for name in schema.names if name != ROW}
    for column in schema:
        if pa.types.is_struct(column.type):
            paths = {f"{column.name}.{field.name}": (column.name, field.name) for field in column.type} | paths
    return paths


def table_batches(
    schema: pa.Schema, load: Load, reading: Reading, fixed: Mapping[str, str] | None = None
) -> Iterator[Batch | Cursor]:
    """Batches from a table whose columns `load` reads. `fixed` gives the roles that a format is known to have."""
    if len(set(schema.names)) < len(schema):
        twice = sorted({name for name in schema.names if schema.names.count(name) > 1})
        raise reading.error(f"two columns are named '{twice[0]}'. Rename one.")
    chosen = {**(fixed or {}), **reading.options.columns}
    offered = [name for name in field_paths(schema) if name in chosen.values() or _may_have_role(name, schema)]
    mapping = _map_roles(offered, chosen, schema, reading)
    reading.column_names, reading.is_plain_table = dict(mapping.roles), True
    paths = _paths_to_read(schema, mapping, reading)
    running_totals = RunningTotals.suspected(mapping, offered, chosen, reading)

    # With no column to read, one is still needed to count the rows.
    needed = list(dict.fromkeys(path[0] for path in paths.values())) or schema.names[:1]
    for table in load(needed):
        if isinstance(table, Cursor):
            yield table
            continue
        columns = {name: reduce(_field, fields, table[column]) for name, (column, *fields) in paths.items()}
        data = pa.table(columns | _folder_columns(columns, table.num_rows, mapping, reading))
        if running_totals:
            running_totals.add(pa.table(columns))
        if mapping.table == "episodes":
            data = without_totals(data, reading)
            note_repeats(data, [field.name for field in data.schema if not _is_payload(field.type)], reading)
        yield Batch(mapping.table, data)
    if running_totals:
        running_totals.check()


def _may_have_role(name: str, schema: pa.Schema) -> bool:
    if name not in schema.names:
        # A struct's fields have no role by themselves, except for the success flag that Gymnasium puts in `info`.
        return bool(candidates("success", [name]))
    # With fractions in it, `t` is a time and not a step.
    return not (name.lower() == "t" and pa.types.is_floating(schema.field(name).type))


def _map_roles(offered: list[str], chosen: Mapping[str, str], schema: pa.Schema, reading: Reading) -> ColumnMap:
    mapping = map_columns(offered, chosen, reading.path)
    roles = dict(mapping.roles)
    # Vectorised loggers often call the index of an environment `env_id`.
    is_numbered = roles.get("env") in schema.names and pa.types.is_integer(schema.field(roles["env"]).type)
    if is_numbered and "env" not in chosen and "env_index" not in roles:
        roles["env_index"] = roles.pop("env")
    return ColumnMap(mapping.table, roles)


def _paths_to_read(schema: pa.Schema, mapping: ColumnMap, reading: Reading) -> dict[str, FieldPath]:
    """The columns of a batch, and where each is in the table: first those with a role, then the others."""
    available = field_paths(schema)
    paths = {
        role: available[name]
        for role, name in mapping.roles.items()
        if role not in PAYLOAD or reading.keeps(role, payload=True)
    }
    reserved = [*roles_of(mapping.table), "episode_id", "run"]
    for column in schema:
        if column.name == ROW:
            paths[ROW] = (ROW,)
        elif column.name not in mapping.roles.values() and _is_kept(column, mapping.table, reading):
            paths[spare_name(column.name or "unnamed", [*paths, *reserved])] = (column.name,)
    return paths


def _field(column: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
    return pc.struct_field(column, column.type.get_field_index(name))


def _is_kept(column: pa.Field, table: str, reading: Reading) -> bool:
    is_payload = _is_payload(column.type)
    # An episode table is small, and any of its columns may be what tells two rows apart.
    return (table == "episodes" and not is_payload) or reading.keeps(column.name, payload=is_payload)


def _is_payload(kind: pa.DataType) -> bool:
    return not (pa.types.is_primitive(kind) or pa.types.is_dictionary(kind) or is_text(kind))


def _folder_columns(present: Iterable[str], rows: int, mapping: ColumnMap, reading: Reading) -> dict[str, pa.Array]:
    """A hive writer moves a partition's column into the folder's name, as in `episode_id=7/`. This gets it back."""
    columns: dict[str, pa.Array] = {}
    for role in ("episode_key", "step", "terminated", "truncated", "done", "success"):
        labels = candidates(role, reading.labels)
        if labels and role in roles_of(mapping.table) and role not in present:
            columns[role] = constant(reading.labels[labels[0]], rows, pa.string())
    return columns
