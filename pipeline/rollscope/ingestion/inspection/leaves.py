"""The observations and actions of some steps as plain arrays, whatever their nesting."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rollscope.ingestion.episodes.step_columns import Indices
from rollscope.schema.arrow import is_text

Array = NDArray[Any]

# A table may spread a vector over columns, as obs_0 or action[1]. But action_prob and action_mask are no actions.
_ELEMENT = r"([_ ]?\d+|\[\d+\]|[./].+)"
_ACTION = re.compile(rf"action|(actions?|act){_ELEMENT}", re.IGNORECASE)
_OBSERVATION = re.compile(rf"observation|(observations?|obs){_ELEMENT}", re.IGNORECASE)
_STATE = re.compile(rf"(states?|state_features?){_ELEMENT}?", re.IGNORECASE)
_NEXT = "next_"


# Where each step's values begin, and where the last one's end. A number says that every step has that many, from 0 on.
Offsets = Indices | int


@dataclass(frozen=True)
class Leaf:
    """One array of a column, such as observation.camera, with the values of all steps in a row."""

    name: str
    values: Array
    # A step whose cell is empty has no values.
    offsets: Offsets
    # Text and encoded images are not numbers, and their values are their bytes.
    is_numeric: bool = True

    @property
    def is_float(self) -> bool:
        return self.values.dtype.kind == "f"

    @cached_property
    def width(self) -> int:
        """How many numbers each step has, or 0 if that varies."""
        if isinstance(self.offsets, int):
            return self.offsets
        sizes = np.diff(self.offsets)
        return int(sizes[0]) if self.is_numeric and (sizes == sizes[0]).all() else 0

    @property
    def matrix(self) -> Array:
        """A row for each step. It needs a width."""
        return self.values.reshape(-1, self.width)

    def places(self, rows: Indices) -> Indices:
        """Where the values of these steps begin."""
        return rows * self.offsets if isinstance(self.offsets, int) else self.offsets[rows]


@dataclass(frozen=True)
class Payload:
    observations: list[Leaf]
    actions: list[Leaf]
    # Only those that can hold a NaN, since all but an episode's last repeat an observation.
    next_observations: list[Leaf]

    @classmethod
    def of(cls, steps: pa.Table) -> Self:
        names = sorted(steps.column_names)
        seen = _OBSERVATION if any(map(_OBSERVATION.fullmatch, names)) else _STATE
        following = [
            name
            for name in names
            if name.startswith(_NEXT) and seen.fullmatch(name.removeprefix(_NEXT)) and _has_floats(steps[name].type)
        ]
        return cls(
            _leaves_of(steps, list(filter(seen.fullmatch, names))),
            _leaves_of(steps, list(filter(_ACTION.fullmatch, names))),
            _leaves_of(steps, following),
        )


def has_payload(steps: pa.Table) -> bool:
    """Whether some column of observations or actions has a value."""
    return any(steps[name].null_count < steps.num_rows for name in filter(_is_payload, steps.column_names))


@lru_cache(maxsize=1024)
def _is_payload(name: str) -> bool:
    return any(role.fullmatch(name) for role in (_OBSERVATION, _STATE, _ACTION))


def _has_floats(kind: pa.DataType) -> bool:
    members = (kind.field(index).type for index in range(kind.num_fields))
    return bool(pa.types.is_floating(kind)) or any(map(_has_floats, members))


def _leaves_of(steps: pa.Table, names: list[str]) -> list[Leaf]:
    leaves: list[Leaf] = []
    for name in names:
        column = steps[name]
        array = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        leaves += _leaves(name, array, 1, is_in_list=False)
    return [leaf for leaf in leaves if len(leaf.values)]


def _leaves(name: str, array: pa.Array, offsets: Offsets, *, is_in_list: bool) -> Iterator[Leaf]:
    kind = array.type
    is_number = pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind)
    # A gap in a vector of floats is how some writers of JSON spell NaN. Any other gap is a value that was not logged.
    if array.null_count and not (is_in_list and pa.types.is_floating(kind)):
        present_before = np.append(0, np.cumsum(array.is_valid().to_numpy(zero_copy_only=False)))
        array, offsets = array.drop_null(), _through(present_before, offsets)

    if not len(array):
        return
    if is_number:
        yield Leaf(name, array.to_numpy(zero_copy_only=False), offsets)
    elif isinstance(array, pa.ExtensionArray):
        yield from _leaves(name, array.storage, offsets, is_in_list=is_in_list)
    elif pa.types.is_dictionary(kind):
        yield from _leaves(name, array.dictionary_decode(), offsets, is_in_list=is_in_list)
    elif pa.types.is_struct(kind):
        for field, member in zip(kind, array.flatten(), strict=True):
            yield from _leaves(f"{name}.{field.name}", member, offsets, is_in_list=False)
    elif pa.types.is_fixed_size_list(kind):
        items = array.values.slice(array.offset * kind.list_size, len(array) * kind.list_size)
        yield from _leaves(name, items, offsets * kind.list_size, is_in_list=True)
    elif isinstance(array, pa.ListArray | pa.LargeListArray):
        starts = array.offsets.to_numpy()
        items = array.values.slice(starts[0], starts[-1] - starts[0])
        yield from _leaves(name, items, _through_lists(starts, offsets), is_in_list=True)
    elif is_text(kind) or pa.types.is_binary(kind) or pa.types.is_large_binary(kind):
        yield _bytes_of(name, array.cast(pa.large_binary()), offsets)
    elif pa.types.is_decimal(kind):
        yield from _leaves(name, array.cast(pa.float64()), offsets, is_in_list=is_in_list)


def _through(starts: Indices, offsets: Offsets) -> Indices:
    """The offsets one level down, given where each item of this level starts there."""
    return starts[::offsets] if isinstance(offsets, int) else starts[offsets]


def _through_lists(starts: Indices, offsets: Offsets) -> Offsets:
    """The same for lists, counted from the first one's start. Most are all of one size, which needs no array."""
    size = int(starts[1] - starts[0])
    if size and (np.diff(starts) == size).all():
        return offsets * size
    return _through(starts.astype(np.int64) - int(starts[0]), offsets)


def _bytes_of(name: str, array: pa.LargeBinaryArray, offsets: Offsets) -> Leaf:
    _, starts, content = array.buffers()
    places = _through(np.frombuffer(starts, np.int64)[array.offset :][: len(array) + 1], offsets)
    values = np.frombuffer(content, np.uint8)[places[0] : places[-1]]
    return Leaf(name, values, places - places[0], is_numeric=False)
