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
_SCALAR_BYTES = 8
_LARGEST_INT64 = 2**63 - 1


@dataclass(frozen=True, slots=True)
class Stretch:
    """Consecutive steps of one episode. An episode without steps has one, with an empty range and no arrays."""

    steps: range
    arrays: dict[Key, Array]
    # Values that hold for the whole episode: Python scalars or arrays.
    constants: Mapping[Key, Any]

    def layout(self) -> object:
        """Equal for stretches that fit into one table."""
        arrays = [(key, values.dtype, values.shape[1:]) for key, values in self.arrays.items()]
        constants = [(key, type(value), getattr(value, "shape", ())) for key, value in self.constants.items()]
        return bool(self.steps), arrays, constants

    def size(self) -> int:
        """About how many bytes its rows take."""
        constant_bytes = sum(getattr(value, "nbytes", _SCALAR_BYTES) for value in self.constants.values())
        size = len(self.steps) * (ROW_OVERHEAD + constant_bytes)
        for values in self.arrays.values():
            size += sum(map(len, values.flat)) if values.dtype == object else values.nbytes
        return size


def attribute_constants(group: Group, skipped: Collection[str], reading: Reading) -> dict[Key, Any]:
    """An episode's attributes, as constants."""
    names = [name for name in group.attribute_names() if name not in skipped and _is_wanted(name, reading)]
    return _keyed({name: group.attribute(name) for name in names}, reading)


def constants(values: Mapping[str, Any], reading: Reading, skipped: Collection[str] = ()) -> dict[Key, Any]:
    """Values that hold for a whole episode, as constants. The parts of a nested one's name are divided by slashes."""
    wanted = {name: value for name, value in values.items() if name not in skipped and _is_wanted(name, reading)}
    return _keyed(wanted, reading)


def _is_wanted(name: str, reading: Reading) -> bool:
    if name in _ROLES:
        # With --column, the role goes to an array instead.
        return name not in chosen_roles(reading.options.columns)
    column, *fields = name.split("/")
    return reading.keeps(column, payload=bool(fields))


def _keyed(values: Mapping[str, Any], reading: Reading) -> dict[Key, Any]:
    """The values that can be stored, under their columns' keys."""
    found = {}
    for name, value in values.items():
        # Minari 0.4 writes an unknown seed as this word.
        if value is None or (name == "seed" and str(value) == "None"):
            continue
        if _is_too_large(value):
            message = f"the attribute '{name}' is above {_LARGEST_ATTRIBUTE:,} bytes, and was left out"
            reading.inform("column-left-out", message)
            continue
        column, *fields = name.split("/")
        if isinstance(value, np.ndarray) and (value.size == 0 or not reading.keeps(column, payload=True)):
            continue
        if name not in _ROLES:
            column = other_name(column)
        found[(column, *fields)] = value
    return found


def _is_too_large(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.nbytes > _LARGEST_ATTRIBUTE
    return isinstance(value, str) and len(value) > _LARGEST_ATTRIBUTE


def packed(stretches: Iterable[Stretch], budget: int) -> Iterator[pa.Table]:
    """Consecutive stretches of one layout, joined into tables of about `budget` bytes at most."""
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


def uniform_batches(tables: Iterable[pa.Table], reading: Reading) -> Batches:
    """The tables under one schema. Only the last episode settles it, since any may bring a new key or a wider type."""
    with Spool(reading.scratch, reading.options.resources.buffer_bytes) as spool:
        for table in tables:
            spool.add(table)
        for table in TypedSpool.unified(spool).read():
            yield Batch("steps", table)


def constant_columns(episodes: list[Mapping[Key, Any]], lengths: Array) -> dict[str, pa.Array]:
    """Each episode's constants, repeated for its steps."""
    episode_of_row = pa.array(np.repeat(np.arange(len(episodes), dtype=np.int32), lengths))
    leaves = {}
    for key in episodes[0]:
        per_episode = _constant_column(key, [episode[key] for episode in episodes])
        leaves[key] = per_episode.take(episode_of_row)
    return nested(leaves)


def _constant_column(key: Key, values: list[Any]) -> pa.Array:
    first = values[0]
    if isinstance(first, np.ndarray):
        return to_column(np.stack(values))
    is_struct_field = len(key) > 1
    if isinstance(first, str) and not is_struct_field:
        return pa.array(values).dictionary_encode()
    # Minari draws seeds from the whole unsigned range, so a small one must get the same type as a large one.
    if type(first) is int and min(values) >= 0 and (key == ("seed",) or max(values) > _LARGEST_INT64):
        return pa.array(values, pa.uint64())
    return pa.array(values)


def _table(stretches: list[Stretch]) -> pa.Table:
    first = stretches[0]
    # An episode without steps takes one row.
    lengths = np.array([max(1, len(stretch.steps)) for stretch in stretches])
    columns = constant_columns([stretch.constants for stretch in stretches], lengths)
    if first.steps:
        first_steps = np.array([stretch.steps.start for stretch in stretches])
        first_rows = lengths.cumsum() - lengths
        columns["step"] = pa.array(np.arange(lengths.sum()) + np.repeat(first_steps - first_rows, lengths))
    else:
        columns["step"] = pa.nulls(len(stretches), pa.int64())
    arrays = {key: to_column(np.concatenate([each.arrays[key] for each in stretches])) for key in first.arrays}
    return pa.table(columns | nested(arrays))
