"""Minari's Arrow and Parquet storages: a folder per episode, whose last row only carries the final observation."""

import math
import re
from collections.abc import Iterator, Mapping
from functools import reduce
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rollscope.errors import InputError
from rollscope.plaintext import natural_key
from rollscope.readers import arrow_files
from rollscope.readers.control.arrays import Key, shaped
from rollscope.readers.control.dataset_files import checked_schema, json_object, naming, read_metadata
from rollscope.readers.control.episode_groups import constant_columns, constants, wanted
from rollscope.readers.control.minari_blocks import is_blank, read_in_order
from rollscope.readers.control.minari_metadata import (
    BEFORE_AND_AFTER,
    DERIVED,
    FILE,
    NO_FINAL_OBSERVATION,
    REQUIRED,
    ROLES,
    Metadata,
)
from rollscope.readers.control.roles import column_paths, role_paths
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading

PART = re.compile(r"part-[0-9]+\.(arrow|parquet)")
_NUMBER = re.compile(r"[0-9]{1,18}")


def is_storage(probe: Probe) -> bool:
    if not (numbers := sorted(filter(_NUMBER.fullmatch, probe.entries))):
        return False
    if FILE in probe.entries and (probe.path / FILE).is_file():
        fields = json_object((probe.path / FILE).read_bytes())
        if fields.get("data_format") in ("arrow", "parquet") and "total_episodes" in fields:
            return True
    return any(is_part(Probe(path, probe.options)) for path in (probe.path / numbers[0]).glob("part-0.*"))


def is_part(probe: Probe) -> bool:
    path = probe.path
    if not (PART.fullmatch(path.name) and _NUMBER.fullmatch(path.parent.name) and path.with_name(FILE).is_file()):
        return False
    return probe.schema is not None and set(REQUIRED) <= set(probe.schema.names)


def episode_folders(storage: Path) -> list[Path]:
    return sorted((path for path in storage.iterdir() if _NUMBER.fullmatch(path.name)), key=lambda path: int(path.name))


def tables(folders: list[Path], metadata: Metadata, reading: Reading) -> Iterator[pa.Table]:
    shared = metadata.constants(reading)
    spaces = {"observation": metadata.space("observation"), "action": metadata.space("action")}
    small = (table for folder in folders for table in _episode(folder, shared, spaces, reading))
    for _, alike in groupby(small, lambda table: table.schema):
        yield from (table.combine_chunks() for table in arrow_files.rebatch(alike))


def _episode(folder: Path, shared: Mapping[Key, Any], spaces: dict[str, Any], reading: Reading) -> Iterator[pa.Table]:
    parts = sorted((path for path in folder.iterdir() if PART.fullmatch(path.name)), key=natural_key)
    if not parts:
        raise InputError(f"{folder}: the episode has no part-0 file. Download or write the dataset again.")
    schema = checked_schema(parts[0], reading)
    if missing := [name for name in REQUIRED if name not in schema.names]:
        raise InputError(f"{parts[0]}: it has no '{missing[0]}', which every Minari episode has. Write it again.")
    roles = role_paths(ROLES, schema.names, lambda path: _has(schema, path), reading)
    paths = {
        name: path.split("/")
        for name, path in column_paths(roles, schema.names, reading).items()
        if name in roles or reading.keeps(path, payload=pa.types.is_nested(schema.field(path).type))
    }
    own = _flattened(read_metadata(folder / FILE))
    known = {**shared, **constants({name: own[name] for name in wanted(own, DERIVED, reading)}, reading)}
    known["episode_key",] = int(folder.name)

    def steps(before: pa.Table, after: pa.Table | None, start: int) -> pa.Table:
        columns = constant_columns([known], np.array([len(before)]))
        columns["step"] = pa.array(np.arange(start, start + len(before)))
        for name, path in paths.items():
            is_info = path[0] == "infos"
            first, second = BEFORE_AND_AFTER.get(name, (None, name) if is_info else (name, None))
            for column, rows in ((first, before), (second, after)):
                if column and rows is not None:
                    columns[column] = _column(rows, path, spaces.get(name, {}))
        return pa.table(columns)

    needed = list(dict.fromkeys([*REQUIRED, *(path[0] for path in paths.values())]))
    last, count = None, 0
    for part in parts:
        with naming(part):
            for table in read_in_order(part, needed, reading):
                table = table if last is None else pa.concat_tables([last, table])
                last = table.slice(len(table) - 1)
                if len(table) > 1:
                    yield steps(table.slice(0, len(table) - 1), table.slice(1), count)
                    count += len(table) - 1
    if last is not None and _is_step(last, count, own.get("total_steps"), folder):
        reading.warn("TODO", NO_FINAL_OBSERVATION, "observation" in paths)
        yield steps(last, None, count)
    elif not count:
        yield pa.table(constant_columns([known], np.array([1])) | {"step": pa.nulls(1, pa.int64())})


def _is_step(last: pa.Table, rows_before: int, claimed: object, folder: Path) -> bool:
    """Whether the last row is a step. Minari pads only where an episode has more observations than rewards."""
    blank = is_blank(last)
    if claimed == rows_before + 1 or (claimed is None and not blank):
        return True
    if blank and claimed in (None, rows_before):
        return False
    raise InputError(
        f"{folder}: its {FILE} counts {claimed} steps, which does not fit its {rows_before + 1:,} rows. "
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
        else:
            flat[prefix + name] = str(value) if isinstance(value, int) and not -(1 << 63) <= value < 1 << 64 else value
    return flat


def _array_or_text(values: list[Any]) -> Any:
    try:
        array = np.array(values)
    except ValueError:
        return str(values)
    return array if array.dtype.kind in "biuf" else str(values)


def _column(rows: pa.Table, path: list[str], space: dict[str, Any]) -> pa.Array:
    field = reduce(lambda field, name: field.type.field(name), path[1:], rows.schema.field(path[0]))
    return _unflattened(reduce(pc.struct_field, path[1:], rows[path[0]]).combine_chunks(), field, space)


def _unflattened(values: pa.Array, field: pa.Field, space: Any) -> pa.Array:
    """Minari flattens each array, and keeps its shape in the space or, for an info, in the field."""
    space = space if isinstance(space, dict) else {}
    if pa.types.is_struct(values.type) and values.type.num_fields:
        below = space.get("subspaces")
        below = {str(n): each for n, each in enumerate(below)} if isinstance(below, list) else below
        fields = [
            _unflattened(child, each, below.get(each.name) if isinstance(below, dict) else None)
            for each, child in zip(values.type, values.flatten(), strict=True)
        ]
        return pa.StructArray.from_arrays(fields, [each.name for each in values.type])
    if not pa.types.is_fixed_size_list(values.type) or values.null_count:
        return values
    shape = _shape(field, space)
    fits = isinstance(shape, list) and all(type(size) is int and size > 0 for size in shape)
    size = values.type.list_size
    return shaped(values.flatten(), shape if fits and math.prod(shape) == size else [size])


def _shape(field: pa.Field, space: dict[str, Any]) -> Any:
    if (text := (field.metadata or {}).get(b"shape")) is not None:
        return [int(size) for size in re.findall(rb"[0-9]{1,18}", text)]
    if space.get("type") == "MultiDiscrete":
        return list(np.shape(_array_or_text(space.get("nvec", []))))
    return space.get("n") if space.get("type") == "MultiBinary" else space.get("shape")
