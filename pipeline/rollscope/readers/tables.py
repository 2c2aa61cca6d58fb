"""Turns any table of steps or episodes into batches. The Parquet, CSV and JSON Lines readers all end here."""

from collections.abc import Callable, Iterable, Mapping
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from rollscope.readers.base import ROW, Batch, Batches
from rollscope.readers.columns import PAYLOAD, ColumnMap, candidates, map_columns, roles_of, spare_name
from rollscope.readers.reading import Reading
from rollscope.schema.arrow import constant, is_text

Load = Callable[[list[str]], Iterable[pa.Table]]
_TOTALS = ("total", "totals", "grand total", "sum", "mean", "average")


def field_paths(schema: pa.Schema) -> dict[str, tuple[str, ...]]:
    """Each column, and each field of a struct column as `column.field`."""
    paths: dict[str, tuple[str, ...]] = {name: (name,) for name in schema.names if name != ROW}
    for column in schema:
        if pa.types.is_struct(column.type):
            paths = {f"{column.name}.{field.name}": (column.name, field.name) for field in column.type} | paths
    return paths


def table_batches(schema: pa.Schema, load: Load, reading: Reading, fixed: Mapping[str, str] | None = None) -> Batches:
    """Batches from a table whose columns `load` reads. `fixed` gives the roles that a format is known to have."""
    if len(set(schema.names)) < len(schema):
        twice = sorted({name for name in schema.names if schema.names.count(name) > 1})
        raise reading.error(f"two columns are named '{twice[0]}'. Rename one.")
    paths = field_paths(schema)
    # A struct's fields have no role by themselves, except for the success flag that Gymnasium puts in `info`.
    chosen = {**(fixed or {}), **reading.options.columns}
    offered = [
        name for name in paths if name in schema.names or name in chosen.values() or candidates("success", [name])
    ]
    # With fractions in it, `t` is a time.
    offered = [
        name for name in offered if name in chosen.values() or name.lower() != "t" or not _is_float(schema, name)
    ]
    mapping = map_columns(offered, chosen, reading.path)
    roles = dict(mapping.roles)
    # Vectorised loggers often call the index of an environment `env_id`.
    if "env" in roles and "env" not in chosen and "env_index" not in roles and _is_integer(schema, roles["env"]):
        roles["env_index"] = roles.pop("env")
    reading.column_names, reading.is_plain_table = dict(roles), True

    names = {
        role: paths[name] for role, name in roles.items() if role not in PAYLOAD or reading.keeps(role, payload=True)
    }
    for column in schema:
        if column.name == ROW:
            names[ROW] = (ROW,)
        elif column.name not in roles.values() and _is_kept(column, mapping.table, reading):
            names[spare_name(column.name or "unnamed", [*names, *roles_of(mapping.table), "episode_id", "run"])] = (
                column.name,
            )
    counter = candidates("step", offered) if mapping.table == "episodes" and "episode_key" in roles else []
    checked = [] if chosen.keys() & {"total_reward", "iteration"} else counter
    needed = [*(path[0] for path in names.values()), *checked] or schema.names[:1]

    for table in load(list(dict.fromkeys(needed))):
        if checked:
            _refuse_running_totals(table, mapping, checked[0], reading)
        data = pa.table({name: reduce(_field, path[1:], table[path[0]]) for name, path in names.items()})
        data = _with_folder_columns(data, table.num_rows, mapping, reading)
        if mapping.table == "episodes":
            data = _without_totals(data, reading)
            _note_repeats(data, reading)
        yield Batch(mapping.table, data)


def _field(column: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
    return pc.struct_field(column, column.type.get_field_index(name))


def _is_integer(schema: pa.Schema, name: str) -> bool:
    return name in schema.names and pa.types.is_integer(schema.field(name).type)


def _is_kept(column: pa.Field, table: str, reading: Reading) -> bool:
    is_payload = _is_payload(column.type)
    # An episode table is small, and any of its columns may be what tells two rows apart.
    return (table == "episodes" and not is_payload) or reading.keeps(column.name, payload=is_payload)


def _is_float(schema: pa.Schema, name: str) -> bool:
    return name in schema.names and pa.types.is_floating(schema.field(name).type)


def _without_totals(data: pa.Table, reading: Reading) -> pa.Table:
    """A spreadsheet's closing row of totals is no episode."""
    if "episode_key" not in data.column_names or not is_text(data["episode_key"].type):
        return data
    is_total = pc.is_in(pc.utf8_lower(data["episode_key"].cast(pa.string())), pa.array(_TOTALS))
    reading.warn("TODO", "left out {n} rows that hold a total or an average", pc.sum(is_total).as_py() or 0)
    return data.filter(pc.invert(is_total))


def _note_repeats(data: pa.Table, reading: Reading) -> None:
    plain = [f.name for f in data.schema if f.name != ROW and not _is_payload(f.type) and not pa.types.is_null(f.type)]
    if "episode_key" not in plain or len(pc.unique(data["episode_key"])) == len(data):
        return
    keyed = data.select(plain).filter(pc.is_valid(data["episode_key"])).unify_dictionaries()
    repeats = len(keyed) - len(keyed.group_by(plain, use_threads=False).aggregate([]))
    reading.warn("TODO", "{n} rows repeat another row, id and all, and count as episodes of their own", repeats)


def _is_payload(kind: pa.DataType) -> bool:
    return not (pa.types.is_primitive(kind) or pa.types.is_dictionary(kind) or is_text(kind))


def _with_folder_columns(data: pa.Table, rows: int, mapping: ColumnMap, reading: Reading) -> pa.Table:
    """A hive writer moves a partition's column into the folder's name, as in `episode_id=7/`. This puts it back."""
    columns = dict(zip(data.column_names, data.columns, strict=True))
    for role in ("episode_key", "step", "terminated", "truncated", "done", "success"):
        if role in roles_of(mapping.table) and role not in columns and (found := candidates(role, reading.labels)):
            columns[role] = constant(reading.labels[found[0]], rows, pa.string())
    return pa.table(columns)


def _refuse_running_totals(table: pa.Table, mapping: ColumnMap, counter: str, reading: Reading) -> None:
    roles = ("episode_key", "env", "policy", "seed", "split", "iteration", "source_run", "env_index")
    keys = [mapping.roles[role] for role in roles if mapping.roles.get(role) in table.column_names]
    if table.group_by(keys, use_threads=False).aggregate([]).num_rows < table.num_rows:
        total = mapping.roles["total_reward"]
        raise reading.error(
            f"an episode has several rows, so '{total}' may be a running total. If each row is a step's reward, pass "
            f"--column reward={total}; if each is a whole episode, pass --column total_reward={total} "
            f"(and perhaps --column iteration={counter})."
        )
