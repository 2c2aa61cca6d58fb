"""Arrow columns as the arrays of a Minari episode's group."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rollscope.schema.arrow import decoded, is_list, is_text

Array = NDArray[Any]
# Arrays by their path in an episode's group.
Leaves = dict[str, Array]


class UnfitError(Exception):
    """A column is no regular array."""


def fields_of(part: pa.Table, name: str) -> dict[str, pa.ChunkedArray]:
    """The fields of a struct column. Any other column is its own one field, and an absent one has none."""
    if name not in part.column_names:
        return {}
    column = part[name]
    if not pa.types.is_struct(column.type):
        return {name: column}
    return {field.name: values for field, values in zip(column.type, column.flatten(), strict=True)}


def leaves_of(column: pa.ChunkedArray, path: str) -> Leaves:
    """A column as arrays with a row per step. A struct with the fields 0, 1 and so on is a tuple."""
    shape = [len(column)]
    while is_list(column.type) and not column.null_count:
        lengths = pc.min_max(pc.list_value_length(column)).as_py()
        if lengths["min"] != lengths["max"] or not lengths["max"]:
            raise UnfitError(f"'{path}' has lists that are empty or of unequal length")
        shape.append(lengths["max"])
        column = pc.list_flatten(column)
    column = decoded(column)
    kind = column.type
    if column.null_count:
        raise UnfitError(f"'{path}' has missing values")
    if pa.types.is_struct(kind) and len(shape) == 1:
        return _leaves_of_struct(column, path)
    is_number = pa.types.is_boolean(kind) or pa.types.is_integer(kind) or pa.types.is_floating(kind)
    if not (is_number or is_text(kind) or pa.types.is_binary(kind) or pa.types.is_large_binary(kind)):
        raise UnfitError(f"'{path}' has values of the type {kind}")
    if is_text(kind) and pc.any(pc.match_substring(column, "\0")).as_py():
        raise UnfitError(f"'{path}' has text with a NUL character")
    return {path: column.to_numpy().reshape(shape)}


def _leaves_of_struct(column: pa.ChunkedArray, path: str) -> Leaves:
    names = [field.name for field in column.type]
    if any("/" in name or name in ("", ".") for name in names):
        raise UnfitError(f"'{path}' has a field whose name is empty or has a slash")
    if names == [str(index) for index in range(len(names))]:
        names = tuple_names(len(names))
    leaves: Leaves = {}
    for name, child in zip(names, column.flatten(), strict=True):
        leaves |= leaves_of(child, f"{path}/{name}")
    return leaves


def tuple_names(length: int) -> list[str]:
    """What Minari calls the members of a tuple."""
    return [f"_index_{index}" for index in range(length)]


def are_equal(first: Array, second: Array) -> bool:
    are_floats = first.dtype.kind == second.dtype.kind == "f"
    return np.array_equal(first, second, equal_nan=are_floats)
