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
    if name not in part.column_names:
        return {}
    if not pa.types.is_struct((column := part[name]).type):
        return {name: column}
    return {each.name: values for each, values in zip(column.type, column.flatten(), strict=True)}


def leaves_of(column: pa.ChunkedArray, path: str) -> Leaves:
    """A column as arrays with a row per step. A struct with the fields 0, 1 and so on is a tuple."""
    shape = [len(column)]
    while is_list(column.type) and not column.null_count:
        lengths = pc.min_max(pc.list_value_length(column)).as_py()
        if lengths["min"] != lengths["max"] or not lengths["max"]:
            raise UnfitError(f"'{path}' has lists that are empty or of unequal length")
        shape.append(lengths["max"])
        column = pc.list_flatten(column)
    kind = (column := decoded(column)).type
    if column.null_count:
        raise UnfitError(f"'{path}' has missing values")
    if pa.types.is_struct(kind) and len(shape) == 1:
        names = [each.name for each in kind]
        if any("/" in name or name in ("", ".") for name in names):
            raise UnfitError(f"'{path}' has a field whose name is empty or has a slash")
        if names == [str(n) for n in range(len(names))]:
            names = [f"_index_{name}" for name in names]
        children = (leaves_of(child, f"{path}/{name}") for name, child in zip(names, column.flatten(), strict=True))
        return {key: values for child in children for key, values in child.items()}
    is_number = pa.types.is_boolean(kind) or pa.types.is_integer(kind) or pa.types.is_floating(kind)
    if not (is_number or is_text(kind) or pa.types.is_binary(kind) or pa.types.is_large_binary(kind)):
        raise UnfitError(f"'{path}' has values of the type {kind}")
    if is_text(kind) and pc.any(pc.match_substring(column, "\0")).as_py():
        raise UnfitError(f"'{path}' has text with a NUL character")
    return {path: column.to_numpy().reshape(shape)}


def are_equal(first: Array, second: Array) -> bool:
    return np.array_equal(first, second, equal_nan=first.dtype.kind == second.dtype.kind == "f")
