"""NumPy arrays as Arrow columns: further axes become fixed-size lists, and nested names become structs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Array = NDArray[Any]
# A column's name, followed by the names of the struct fields that lead to one array.
Key = tuple[str, ...]


def to_column(values: Array) -> pa.Array:
    """One value for each entry of the first axis."""
    return shaped(_flat_column(values.reshape(-1)), values.shape[1:])


def shaped(flat: pa.Array, shape: Sequence[int]) -> pa.Array:
    """Flat values as nested lists of that shape."""
    for size in reversed(shape):
        flat = pa.FixedSizeListArray.from_arrays(flat, size)
    return flat


def nested(leaves: Mapping[Key, pa.Array]) -> dict[str, pa.Array]:
    """A column for each first name. The keys ("obs", "x") and ("obs", "y") give one struct column, `obs`."""
    branches: dict[str, dict[Key, pa.Array]] = {}
    for key, values in leaves.items():
        name, rest = key[0], key[1:]
        branches.setdefault(name, {})[rest] = values
    columns = {}
    for name, below in branches.items():
        is_leaf = () in below
        columns[name] = below[()] if is_leaf else _struct(nested(below))
    return columns


def _struct(fields: dict[str, pa.Array]) -> pa.Array:
    # Minari stores a tuple under the names _index_0, _index_1 and so on in HDF5, and under 0, 1 in Arrow.
    if all(f"_index_{n}" in fields for n in range(len(fields))):
        fields = {str(n): fields[f"_index_{n}"] for n in range(len(fields))}
    return pa.StructArray.from_arrays(list(fields.values()), list(fields))


def holds_numbers_or_flags(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "biuf"


def holds_objects_or_text(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "OS"


def _flat_column(values: Array) -> pa.Array:
    if values.dtype.names:
        return _struct({name: to_column(values[name]) for name in values.dtype.names})
    if not holds_objects_or_text(values.dtype):
        return pa.array(values)
    items = values.tolist()
    if items and isinstance(items[0], np.ndarray):
        if items[0].dtype == np.uint8:
            return pa.array([item.tobytes() for item in items], pa.binary())
        return pa.array(items)
    # HDF5 hands text over as bytes. They stay bytes if they are not UTF-8.
    column = pa.array(items)
    try:
        return column.cast(pa.string())
    except pa.ArrowInvalid:
        return column
