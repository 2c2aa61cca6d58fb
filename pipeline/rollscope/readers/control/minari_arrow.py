"""Minari's Arrow and Parquet storages: a folder per episode, whose last row only carries the final observation."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rollscope.errors import InputError
from rollscope.plaintext import natural_key
from rollscope.readers import arrow_files
from rollscope.readers.control.arrays import Key, holds_numbers_or_flags, shaped
from rollscope.readers.control.dataset_files import checked_schema, errors_naming, json_object, read_metadata
from rollscope.readers.control.episode_groups import constant_columns, constants
from rollscope.readers.control.minari_blocks import is_blank, read_in_order
from rollscope.readers.control.minari_metadata import (
    BEFORE_AND_AFTER,
    DERIVED,
    METADATA_FILE,
    REQUIRED,
    ROLES,
    Metadata,
    note_no_final_observation,
)
from rollscope.readers.control.roles import column_paths, role_paths
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.sources.location import Location

PART = re.compile(r"part-[0-9]+\.(arrow|parquet)")
_EPISODE_FOLDER = re.compile(r"[0-9]{1,18}")
# From the least int64 to the greatest uint64.
_STORABLE_INTEGERS = range(-(2**63), 2**64)


def is_storage(probe: Probe) -> bool:
    """Whether a folder holds numbered episodes, going by its metadata or else by the first of them."""
    numbers = sorted(filter(_EPISODE_FOLDER.fullmatch, probe.entries))
    if not numbers:
        return False
    if METADATA_FILE in probe.entries and (probe.path / METADATA_FILE).is_file():
        fields = json_object((probe.path / METADATA_FILE).read_bytes())
        if fields.get("data_format") in ("arrow", "parquet") and "total_episodes" in fields:
            return True
    return _is_episode(probe.path / numbers[0], probe)


def is_episode_in_parts(probe: Probe) -> bool:
    """Whether a folder is one episode in several files. Taken one by one, each of them would give the episode."""
    parts = [name for name in probe.entries if PART.fullmatch(name)]
    return len(parts) > 1 and _is_episode(probe.path, probe)


def _is_episode(folder: Location, probe: Probe) -> bool:
    first_parts = (folder / "part-0.arrow", folder / "part-0.parquet")
    return any(path.is_file() and is_part(Probe(path, probe.options)) for path in first_parts)


def is_part(probe: Probe) -> bool:
    path = probe.path
    is_named_so = PART.fullmatch(path.name) and _EPISODE_FOLDER.fullmatch(path.parent.name)
    if not (is_named_so and path.with_name(METADATA_FILE).is_file()):
        return False
    return probe.schema is not None and set(REQUIRED) <= set(probe.schema.names)


def episode_folders(storage: Location) -> list[Location]:
    folders = [path for path in storage.iterdir() if _EPISODE_FOLDER.fullmatch(path.name)]
    return sorted(folders, key=lambda path: int(path.name))


def part_files(folder: Location) -> list[Location]:
    parts = [path for path in folder.iterdir() if PART.fullmatch(path.name)]
    return sorted(parts, key=lambda path: natural_key(path.name))


def tables(folders: list[Location], metadata: Metadata, reading: Reading) -> Iterator[pa.Table]:
    shared = metadata.constants(reading)
    spaces = {"observation": metadata.space("observation"), "action": metadata.space("action")}
    small_tables = (table for folder in folders for table in _episode(folder, shared, spaces, reading))
    for _, alike in groupby(small_tables, lambda table: table.schema):
        for table in arrow_files.rebatch(alike):
            yield table.combine_chunks()


@dataclass(frozen=True)
class _Columns:
    """How one episode's rows become steps."""

    constants: Mapping[Key, Any]
    # For each column, the names that lead to it in the file, such as ["infos", "success"].
    paths: Mapping[str, list[str]]
    spaces: Mapping[str, Any]

    def to_read(self) -> list[str]:
        return list(dict.fromkeys([*REQUIRED, *(path[0] for path in self.paths.values())]))

    def steps(self, before: pa.Table, after: pa.Table | None, first_step: int) -> pa.Table:
        """A step for each row of `before`. `after` has the row that follows each, if there is one."""
        columns = constant_columns([self.constants], np.array([len(before)]))
        columns["step"] = pa.array(np.arange(first_step, first_step + len(before)))
        for name, path in self.paths.items():
            if name in BEFORE_AND_AFTER:
                name_before, name_after = BEFORE_AND_AFTER[name]
                rows_by_column = {name_before: before, name_after: after}
            elif path[0] == "infos":
                rows_by_column = {name: after}
            else:
                rows_by_column = {name: before}
            for column, rows in rows_by_column.items():
                if rows is not None:
                    columns[column] = _column(rows, path, self.spaces.get(name, {}))
        return pa.table(columns)

    def without_steps(self) -> pa.Table:
        columns = constant_columns([self.constants], np.array([1]))
        return pa.table(columns | {"step": pa.nulls(1, pa.int64())})


def _episode(
    folder: Location, shared: Mapping[Key, Any], spaces: Mapping[str, Any], reading: Reading
) -> Iterator[pa.Table]:
    parts = part_files(folder)
    if not parts:
        raise InputError(f"{folder}: the episode has no part-0 file. Download or write the dataset again.")
    paths = _paths(parts[0], reading)
    own_metadata = _flattened(read_metadata(folder / METADATA_FILE))
    own_constants = constants(own_metadata, reading, skipped=DERIVED)
    columns = _Columns({**shared, **own_constants, ("episode_key",): int(folder.name)}, paths, spaces)

    # A step needs the row after it too, so each table's last row waits for the next table.
    last_row, steps = None, 0
    for part in parts:
        with errors_naming(part):
            for table in read_in_order(part, columns.to_read(), reading):
                rows = table if last_row is None else pa.concat_tables([last_row, table])
                before, last_row = rows.slice(0, len(rows) - 1), rows.slice(len(rows) - 1)
                if len(before):
                    yield columns.steps(before, rows.slice(1), steps)
                    steps += len(before)
    if last_row is not None and _is_step(last_row, steps, own_metadata.get("total_steps"), folder):
        if "observation" in paths:
            note_no_final_observation(reading)
        yield columns.steps(last_row, None, steps)
    elif not steps:
        yield columns.without_steps()


def _paths(part: Location, reading: Reading) -> dict[str, list[str]]:
    schema = checked_schema(part, reading)
    if missing := [name for name in REQUIRED if name not in schema.names]:
        raise InputError(f"{part}: it has no '{missing[0]}', which every Minari episode has. Write it again.")
    roles = role_paths(ROLES, schema.names, lambda path: _has(schema, path), reading)
    return {
        name: path.split("/")
        for name, path in column_paths(roles, schema.names, reading).items()
        if name in roles or reading.keeps(path, payload=pa.types.is_nested(schema.field(path).type))
    }


def _is_step(last_row: pa.Table, rows_before: int, claimed_steps: object, folder: Location) -> bool:
    """Whether the last row is a step. Minari pads only where an episode has more observations than rewards."""
    if claimed_steps is None:
        return not is_blank(last_row)
    if claimed_steps == rows_before + 1:
        return True
    if claimed_steps == rows_before and is_blank(last_row):
        return False
    raise InputError(
        f"{folder}: its {METADATA_FILE} counts {claimed_steps} steps, which does not fit its {rows_before + 1:,} rows. "
        "Download or write the dataset again."
    )


def _has(schema: pa.Schema, path: str) -> bool:
    kind = pa.struct(schema)
    for name in path.split("/"):
        if not pa.types.is_struct(kind) or kind.get_field_index(name) < 0:
            return False
        kind = kind.field(name).type
    return True


def _flattened(fields: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """An episode's metadata under the names that the HDF5 storage gives it."""
    flat: dict[str, Any] = {}
    for name, value in fields.items():
        if isinstance(value, dict):
            flat |= _flattened(value, f"{prefix}{name}/")
        elif isinstance(value, list):
            flat[prefix + name] = _array_or_text(value)
        elif isinstance(value, int) and value not in _STORABLE_INTEGERS:
            flat[prefix + name] = str(value)
        else:
            flat[prefix + name] = value
    return flat


def _array_or_text(values: list[Any]) -> Any:
    try:
        array = np.array(values)
    except ValueError:
        return str(values)
    return array if holds_numbers_or_flags(array.dtype) else str(values)


def _column(rows: pa.Table, path: list[str], space: dict[str, Any]) -> pa.Array:
    top, *below = path
    field, values = rows.schema.field(top), rows[top]
    for name in below:
        field, values = field.type.field(name), pc.struct_field(values, name)
    return _unflattened(values.combine_chunks(), field, space)


def _unflattened(values: pa.Array, field: pa.Field, space: Any) -> pa.Array:
    """Minari flattens each array, and keeps its shape in the space or, for an info, in the field."""
    if not isinstance(space, dict):
        space = {}
    if pa.types.is_struct(values.type) and values.type.num_fields:
        subspaces = _subspaces(space)
        children = [
            _unflattened(child, child_field, subspaces.get(child_field.name))
            for child_field, child in zip(values.type, values.flatten(), strict=True)
        ]
        return pa.StructArray.from_arrays(children, [child_field.name for child_field in values.type])
    if not pa.types.is_fixed_size_list(values.type) or values.null_count:
        return values
    shape = _shape(field, space)
    if not _is_shape_of(shape, values.type.list_size):
        shape = [values.type.list_size]
    return shaped(values.flatten(), shape)


def _subspaces(space: dict[str, Any]) -> dict[str, Any]:
    """Those of a Dict space by name, and those of a Tuple space by number."""
    subspaces = space.get("subspaces")
    if isinstance(subspaces, list):
        return {str(number): subspace for number, subspace in enumerate(subspaces)}
    return subspaces if isinstance(subspaces, dict) else {}


def _shape(field: pa.Field, space: dict[str, Any]) -> Any:
    if field.metadata and b"shape" in field.metadata:
        return [int(size) for size in re.findall(rb"[0-9]{1,18}", field.metadata[b"shape"])]
    if space.get("type") == "MultiDiscrete":
        return list(np.shape(_array_or_text(space.get("nvec", []))))
    return space.get("n") if space.get("type") == "MultiBinary" else space.get("shape")


def _is_shape_of(shape: object, values: int) -> bool:
    if not isinstance(shape, list):
        return False
    return all(type(size) is int and size > 0 for size in shape) and math.prod(shape) == values
