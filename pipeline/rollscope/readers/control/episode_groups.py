"""Packs episodes that are stored as an HDF5 group each into tables, with no Arrow call per episode."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from rollscope.readers.base import Batch, Batches
from rollscope.readers.columns import chosen_roles
from rollscope.readers.control.arrays import Array, Key, nested, to_column
from rollscope.readers.control.hdf5 import Group
from rollscope.readers.control.roles import other_name
from rollscope.readers.control.step_arrays import ROW_OVERHEAD
from rollscope.readers.reading import Reading
from rollscope.readers.spool import Spool, TypedSpool

_ROLES = ("seed", "success", "env", "policy", "split", "iteration", "agent_id")
# An attribute is repeated on every step, which is too dear for a simulator's scene file.
_LARGEST_ATTRIBUTE = 4096


@dataclass(frozen=True, slots=True)
class Stretch:
    """Consecutive steps of one episode. An episode without steps has one, with an empty range and no arrays."""

    steps: range
    arrays: dict[Key, Array]
    # Values that hold for the whole episode: Python scalars or arrays.
    constants: Mapping[Key, Any]

    def layout(self) -> object:
        arrays = [(key, values.dtype, values.shape[1:]) for key, values in self.arrays.items()]
        constants = [(key, type(value), getattr(value, "shape", ())) for key, value in self.constants.items()]
        return bool(self.steps), arrays, constants

    def size(self) -> int:
        size = len(self.steps) * (ROW_OVERHEAD + sum(getattr(value, "nbytes", 8) for value in self.constants.values()))
        for values in self.arrays.values():
            size += sum(map(len, values.flat)) if values.dtype == object else values.nbytes
        return size


def attributes(group: Group, skipped: Collection[str], reading: Reading) -> dict[Key, Any]:
    """An episode's attributes, as constants."""
    return constants(
        {name: group.attribute(name) for name in wanted(group.attribute_names(), skipped, reading)}, reading
    )


def wanted(names: Iterable[str], skipped: Collection[str], reading: Reading) -> list[str]:
    """The attributes worth reading. The parts of a nested one's name are divided by slashes."""
    overruled = chosen_roles(reading.options.columns)
    return [
        name
        for name in names
        if name not in skipped
        and (name not in overruled if name in _ROLES else reading.keeps(name.partition("/")[0], payload="/" in name))
    ]


def constants(values: Mapping[str, Any], reading: Reading) -> dict[Key, Any]:
    found = {}
    for name, value in values.items():
        # Minari 0.4 writes an unknown seed as this word.
        if value is None or (name == "seed" and str(value) == "None"):
            continue
        is_array = isinstance(value, np.ndarray)
        size = value.nbytes if is_array else len(value) if isinstance(value, str) else 1
        if size > _LARGEST_ATTRIBUTE:
            reading.warn("TODO", f"the attribute '{name}' is above {_LARGEST_ATTRIBUTE:,} bytes, and was left out")
        elif not is_array or (size and reading.keeps(name.partition("/")[0], payload=True)):
            column, *fields = name.split("/")
            found[(column if name in _ROLES else other_name(column), *fields)] = value
    return found


def packed(stretches: Iterable[Stretch], budget: int) -> Iterator[pa.Table]:
    for _, alike in groupby(stretches, Stretch.layout):
        held, size = [], 0
        for stretch in alike:
            held.append(stretch)
            size += stretch.size()
            if size >= budget // 2:
                yield _table(held)
                held, size = [], 0
        if held:
            yield _table(held)


def uniform(tables: Iterable[pa.Table], reading: Reading) -> Batches:
    """The tables under one schema. Only the last episode settles it, since any may bring a new key or a wider type."""
    with Spool(reading.scratch, reading.options.resources.buffer_bytes) as spool:
        for table in tables:
            spool.add(table)
        for table in TypedSpool.unified(spool).read():
            yield Batch("steps", table)


def constant_columns(episodes: list[Mapping[Key, Any]], lengths: Array) -> dict[str, pa.Array]:
    """Each episode's constants, repeated for its steps."""
    owners = pa.array(np.repeat(np.arange(len(episodes), dtype=np.int32), lengths))
    leaves = {}
    for key, first in episodes[0].items():
        values = [episode[key] for episode in episodes]
        if isinstance(first, np.ndarray):
            leaves[key] = to_column(np.stack(values)).take(owners)
        elif isinstance(first, str) and len(key) == 1:
            leaves[key] = pa.array(values).dictionary_encode().take(owners)
        else:
            leaves[key] = pa.array(values, pa.uint64() if _is_unsigned(key, values) else None).take(owners)
    return nested(leaves)


def _is_unsigned(key: Key, values: list[Any]) -> bool:
    return type(values[0]) is int and min(values) >= 0 and (key == ("seed",) or max(values) >= 1 << 63)


def _table(stretches: list[Stretch]) -> pa.Table:
    first = stretches[0]
    lengths = np.array([len(each.steps) or 1 for each in stretches])
    columns = constant_columns([each.constants for each in stretches], lengths)
    steps = np.arange(lengths.sum()) + np.repeat([each.steps.stop for each in stretches] - lengths.cumsum(), lengths)
    columns["step"] = pa.array(steps) if first.steps else pa.nulls(len(steps), pa.int64())
    arrays = {key: to_column(np.concatenate([each.arrays[key] for each in stretches])) for key in first.arrays}
    return pa.table(columns | nested(arrays))
