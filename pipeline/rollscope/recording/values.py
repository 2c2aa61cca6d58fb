"""Observations, actions and other values of a running environment, as Arrow columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from rollscope.errors import UsageError
from rollscope.readers.control.arrays import to_column
from rollscope.readers.unify import column_of


def copied(value: Any) -> Any:
    """Environments reuse their buffers, so a value is copied when it is recorded. A tuple becomes a mapping."""
    if value is None or isinstance(value, str | bytes | bool | int | float | np.generic):
        return value
    if isinstance(value, Mapping):
        return {str(key): copied(each) for key, each in value.items()} or None
    if isinstance(value, tuple):
        return copied(dict(enumerate(value)))
    array = np.array(value)
    if array.dtype.kind not in "biufUS":
        raise UsageError(
            f"A {type(value).__name__} cannot be recorded. Pass numbers, text, arrays, or dicts and tuples of them."
        )
    return array if array.ndim else array[()]


def column(values: Sequence[Any]) -> pa.Array:
    """Arrays of one shape become fixed-size lists of their own type, as they do from any reader."""
    given = [value for value in values if value is not None]
    absent = np.array([value is None for value in values])
    if given and all(isinstance(value, dict) for value in given):
        keys = list(dict.fromkeys(key for value in given for key in value))
        fields = [column([value and value.get(key) for value in values]) for key in keys]
        return pa.StructArray.from_arrays(fields, keys, mask=pa.array(absent))
    if (
        given
        and all(isinstance(value, np.ndarray) and value.shape == given[0].shape for value in given)
        and not absent.any()
    ):
        return to_column(np.stack(given))
    return column_of([value.tolist() if isinstance(value, np.ndarray) else value for value in values])


def table(rows: Sequence[Mapping[str, Any]]) -> pa.Table:
    names = dict.fromkeys(name for row in rows for name in row)
    return pa.table({name: column([row.get(name) for row in rows]) for name in names})


def size(value: Any) -> int:
    """About how much memory a recorded value takes."""
    if isinstance(value, dict):
        return 200 + sum(map(size, value.values()))
    return 100 + value.nbytes if isinstance(value, np.ndarray) else 32
