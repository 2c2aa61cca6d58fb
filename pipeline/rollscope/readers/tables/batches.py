"""Turns any table of steps or episodes into batches. The Parquet, CSV and JSON Lines readers all end here."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from rollscope.readers import column_hints
from rollscope.readers.base import ROW, Batch
from rollscope.readers.columns import (
    PAYLOAD,
    ColumnMap,
    candidates,
    chosen_roles,
    column_flag,
    hinted,
    map_columns,
    roles_of,
    spare_name,
)
from rollscope.readers.reading import Reading
from rollscope.readers.tables.episode_rows import EpisodesInDoubt, RunningTotals, note_repeats
from rollscope.readers.tables.rollout_rows import TextColumns, TrainingSteps, with_groups_and_lengths
from rollscope.readers.tables.splits import ImpliedSplits
from rollscope.readers.tables.steps_in_doubt import StepsInDoubt
from rollscope.readers.tables.total_rows import TotalRows
from rollscope.schema.arrow import constant, is_text
from rollscope.sources.cursor import Cursor

# Reads the named columns. A cursor among the tables divides the final ones from the open ones.
Load = Callable[[list[str]], Iterable[pa.Table | Cursor]]
# A column's name, followed by the names of fields if a field within that column is meant.
FieldPath = tuple[str, ...]


def field_paths(schema: pa.Schema) -> dict[str, FieldPath]:
    """Each column, and each field of a struct column as `column.field`."""
    paths: dict[str, FieldPath] = {name: (name,) for name in schema.names if name != ROW}
    for column in schema:
        if pa.types.is_struct(column.type):
            inner = field_paths(pa.schema(list(column.type)))
            paths = {f"{column.name}.{name}": (column.name, *path) for name, path in inner.items()} | paths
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
    texts = None if fixed else TextColumns.found(schema)
    training = TrainingSteps.suspected(offered, chosen) if texts and not _is_in_folders(reading) else None
    is_of_training = training is not None and _counts_training(training, load, reading)
    if training and is_of_training:
        chosen |= training.roles
    mapping = _map_roles(offered, chosen, schema, reading)
    if mapping.table == "steps" or not (is_of_training or reading.wanted is None):
        texts = None
    if not fixed:
        mapping = _with_counting_columns(mapping, schema, chosen)
    reading.column_names, reading.is_plain_table = dict(mapping.roles), True
    paths = _paths_to_read(schema, mapping, reading)
    running_totals = RunningTotals.suspected(mapping, offered, chosen, reading)
    doubt = None if fixed else _doubt(schema, mapping, reading)
    totals = None if fixed else TotalRows(schema, mapping, reading)
    splits = None if fixed else ImpliedSplits.found(schema, mapping, reading)

    needed = [path[0] for path in paths.values()] + (texts.names if texts else [])
    for watcher in (doubt, totals, splits):
        needed += watcher.columns if watcher else []
    # With no column to read, one is still needed to count the rows.
    for table in load(list(dict.fromkeys(needed)) or schema.names[:1]):
        if isinstance(table, Cursor):
            # Later rows may yet show that the step is one of training.
            if _can_go_on(doubt, totals) and (is_of_training or not training):
                yield table
            continue
        if totals:
            table = totals.without(table)
        if doubt:
            doubt.add(table)
        columns = {name: reduce(_field, fields, table[column]) for name, (column, *fields) in paths.items()}
        if splits:
            columns["split"] = splits.of(table)
        data = pa.table(columns | _folder_columns(columns, table.num_rows, mapping, reading))
        if running_totals:
            running_totals.add(pa.table(columns))
        if mapping.table == "episodes":
            note_repeats(data, [field.name for field in data.schema if not _is_payload(field.type)], reading)
        attached = {}
        if texts and len(table):
            read = texts.read(table, are_stored=reading.wanted is None)
            attached = {"texts": pa.table(read.stored)} if read.stored else {}
            data = with_groups_and_lengths(data, read) if is_of_training else data
        yield Batch(mapping.table, data, attached)
    if running_totals:
        running_totals.check()
    if doubt:
        doubt.check()


def _counts_training(training: TrainingSteps, load: Load, reading: Reading) -> bool:
    """Only such a table of those that are suspected has a cursor to go on from."""
    if reading.goes_on or training.are_shown_by(each for each in load(training.columns) if isinstance(each, pa.Table)):
        return True
    flags = " ".join(column_flag(role, name) for role, name in training.roles.items())
    message = f"its rows are read as the steps of episodes, which have no texts; if each is a rollout, pass {flags}"
    reading.warn("responses-as-steps", message)
    return False


def _is_in_folders(reading: Reading) -> bool:
    return any(candidates(role, reading.labels) for role in ("episode_key", "step"))


def _doubt(schema: pa.Schema, mapping: ColumnMap, reading: Reading) -> StepsInDoubt | EpisodesInDoubt | None:
    """None if the user, the folders or the rows before the cursor have settled what a row is."""
    is_chosen = any(reading.options.columns.get(role) for role in ("reward", "total_reward"))
    if is_chosen or _is_in_folders(reading) or reading.goes_on:
        return None
    return StepsInDoubt.suspected(schema, mapping, reading) or EpisodesInDoubt.suspected(schema, mapping, reading)


def _can_go_on(doubt: StepsInDoubt | EpisodesInDoubt | None, totals: TotalRows | None) -> bool:
    """Whether rows that are appended later can be read without those so far."""
    if totals and totals.needs_whole_file:
        return False
    if doubt is None:
        return True
    doubt.check()
    return doubt.is_settled


def _with_counting_columns(mapping: ColumnMap, schema: pa.Schema, chosen: Mapping[str, str]) -> ColumnMap:
    """Each process and each algorithm numbers its own episodes, so a column such as `pid` tells steps apart."""
    if mapping.table != "steps" or "episode_key" not in mapping.roles:
        return mapping
    free = [
        column.name for column in schema if column.name not in mapping.roles.values() and not _is_payload(column.type)
    ]
    roles = dict(mapping.roles)
    for role, hint in column_hints.NUMBERED_APART.items():
        names = hinted(hint, free)
        if names and role not in roles and role not in chosen_roles(chosen):
            roles[role] = names[0]
    added = [name for role, name in roles.items() if role not in mapping.roles]
    return replace(mapping, roles=roles, also_kept=tuple(added))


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
    return replace(mapping, roles=roles)


def _paths_to_read(schema: pa.Schema, mapping: ColumnMap, reading: Reading) -> dict[str, FieldPath]:
    """The columns of a batch, and where each is in the table: first those with a role, then the others."""
    available = field_paths(schema)
    paths = {
        role: available[name]
        for role, name in mapping.roles.items()
        if role not in PAYLOAD or reading.keeps(role, payload=True)
    }
    renamed = [name for name in mapping.roles.values() if name not in mapping.also_kept]
    reserved = [*roles_of(mapping.table), "episode_id", "run"]
    for column in schema:
        if column.name == ROW:
            paths[ROW] = (ROW,)
        elif column.name not in renamed and _is_kept(column, mapping.table, reading):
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
