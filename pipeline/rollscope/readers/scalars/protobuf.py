"""Decodes many protobuf messages at once with NumPy. It has no schema: the caller asks for fields by number.

A message is a row of fields. Each starts with a key, which holds its number and its wire type, and the wire type tells
where it ends. One round reads the next field of every message, so the work in Python grows with the fields of the
longest message, and not with the number of messages.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

# The wire types.
_VARINT, _FIXED_64, _DELIMITED, _FIXED_32 = 0, 1, 2, 5
_WIRE_TYPE_BITS = 3
_FIXED_SIZES = {_FIXED_64: 8, _FIXED_32: 4}
# A varint has seven bits in each byte. The eighth says that another byte follows.
_HAS_MORE = 0x80
_LOW_BITS = 0x7F

_NO_INTS: Ints = np.empty(0, np.int64)


def numbers_at(data: Bytes | bytes, positions: Ints, dtype: str) -> NDArray[Any]:
    """The numbers of that NumPy type that start at these bytes, which need not be aligned."""
    return at_every_byte(data, dtype)[positions]


def at_every_byte(data: Bytes | bytes, dtype: str) -> NDArray[Any]:
    """A view of `data` whose item i is the number that starts at byte i."""
    count = max(len(data) - np.dtype(dtype).itemsize + 1, 0)
    return np.ndarray((count,), dtype, buffer=data, strides=(1,))


@dataclass(frozen=True)
class Spans:
    """Stretches of `data` that hold messages or texts. They are in order and do not overlap."""

    data: Bytes
    starts: Ints
    ends: Ints
    # For each, the index of the message that it is a field of.
    parents: Ints

    @classmethod
    def of(cls, data: bytes, starts: Ints, ends: Ints) -> "Spans":
        return cls(np.frombuffer(data, np.uint8), starts, ends, np.arange(len(starts)))

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, chosen: Flags | Ints) -> "Spans":
        return Spans(self.data, self.starts[chosen], self.ends[chosen], self.parents[chosen])

    @property
    def sizes(self) -> Ints:
        return self.ends - self.starts

    def binary(self) -> pa.Array:
        """Their bytes. They are every other item of an array that also has the gaps between them."""
        if not len(self):
            return pa.array([], pa.binary())
        offsets = np.empty(2 * len(self), np.int32)
        offsets[0::2], offsets[1::2] = self.starts, self.ends
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(self.data)]
        with_gaps = pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)
        return with_gaps.take(np.arange(0, len(offsets), 2))

    def texts(self) -> list[str]:
        return [each.decode(errors="replace") for each in self.binary().to_pylist()]

    def coded_texts(self) -> tuple[list[str], NDArray[np.int32]]:
        """The distinct texts in the order of their first use, and for each span the index of its own."""
        coded = self.binary().dictionary_encode()
        return [each.decode(errors="replace") for each in coded.dictionary.to_pylist()], coded.indices.to_numpy()


class _Found(NamedTuple):
    """Fields of one key, at most one from each message. A varint has its value as `starts`."""

    messages: Ints
    starts: Ints
    ends: Ints


class Messages:
    """The fields of some messages. A message that is malformed keeps the fields before the fault."""

    def __init__(self, spans: Spans) -> None:
        self.spans = spans
        self.parents = spans.parents
        self._found: dict[int, list[_Found]] = defaultdict(list)
        messages, positions, limits = np.arange(len(spans)), spans.starts, spans.ends
        while len(messages):
            has_more = positions < limits
            if not has_more.all():
                messages, positions, limits = messages[has_more], positions[has_more], limits[has_more]
            if len(messages):
                positions = self._read_next_fields(messages, positions, limits)

    def __len__(self) -> int:
        return len(self.spans)

    def has(self, number: int) -> Flags:
        """For each message, whether it has this field."""
        flags = np.zeros(len(self), np.bool_)
        for wire_type in (_VARINT, _FIXED_64, _DELIMITED, _FIXED_32):
            for found in self._fields(number, wire_type):
                flags[found.messages] = True
        return flags

    def integers(self, number: int) -> Ints:
        """For each message its integer, enum or boolean. As always in protobuf, one that is absent is 0."""
        values = np.zeros(len(self), np.int64)
        for found in self._fields(number, _VARINT):
            values[found.messages] = found.starts
        return values

    def doubles(self, number: int) -> NDArray[np.float64]:
        return self._fixed(number, _FIXED_64, "<f8")

    def floats(self, number: int) -> NDArray[np.float64]:
        return self._fixed(number, _FIXED_32, "<f4")

    def single(self, number: int) -> Spans:
        """For each message its text or nested message, which is empty if it has none."""
        starts, ends = self.spans.starts.copy(), self.spans.starts.copy()
        for found in self._fields(number, _DELIMITED):
            starts[found.messages], ends[found.messages] = found.starts, found.ends
        return Spans(self.spans.data, starts, ends, np.arange(len(self)))

    def repeated(self, number: int) -> Spans:
        """Every text or nested message of this number, however many each message has."""
        rounds = self._fields(number, _DELIMITED) or [_Found(_NO_INTS, _NO_INTS, _NO_INTS)]
        if len(rounds) == 1:
            return Spans(self.spans.data, rounds[0].starts, rounds[0].ends, rounds[0].messages)
        messages, starts, ends = (np.concatenate(column) for column in zip(*rounds, strict=True))
        return Spans(self.spans.data, starts, ends, messages)[np.argsort(starts, kind="stable")]

    def child(self, number: int) -> "Messages":
        """`single`, decoded."""
        return Messages(self.single(number))

    def children(self, number: int) -> "Messages":
        """`repeated`, decoded."""
        return Messages(self.repeated(number))

    def where(self, chosen: Flags | Ints) -> "Messages":
        return Messages(self.spans[chosen])

    def _fields(self, number: int, wire_type: int) -> list[_Found]:
        return self._found.get(number << _WIRE_TYPE_BITS | wire_type, [])

    def _fixed(self, number: int, wire_type: int, dtype: str) -> NDArray[np.float64]:
        values = np.zeros(len(self))
        for found in self._fields(number, wire_type):
            with np.errstate(invalid="ignore"):  # Widening a signalling NaN would warn.
                values[found.messages] = numbers_at(self.spans.data, found.starts, dtype)
        return values

    def _read_next_fields(self, messages: Ints, positions: Ints, limits: Ints) -> Ints:
        """Notes the field at each position, and returns where the ones after them start."""
        keys, positions = _varints(self.spans.data, positions)
        if (keys == keys[0]).all():
            return self._read_fields(int(keys[0]), messages, positions, limits)
        for key in np.unique(keys).tolist():
            chosen = np.flatnonzero(keys == key)
            positions[chosen] = self._read_fields(key, messages[chosen], positions[chosen], limits[chosen])
        return positions

    def _read_fields(self, key: int, messages: Ints, positions: Ints, limits: Ints) -> Ints:
        wire_type = key % (1 << _WIRE_TYPE_BITS)
        if wire_type == _VARINT:
            starts, ends = _varints(self.spans.data, positions)
        elif wire_type == _DELIMITED:
            sizes, starts = _varints(self.spans.data, positions)
            ends = starts + sizes
        elif wire_type in _FIXED_SIZES:
            starts, ends = positions, positions + _FIXED_SIZES[wire_type]
        else:
            return limits
        earliest_ends = starts if wire_type == _DELIMITED else positions
        fits = (earliest_ends <= ends) & (ends <= limits)
        if fits.all():
            self._found[key].append(_Found(messages, starts, ends))
            return ends
        self._found[key].append(_Found(messages[fits], starts[fits], ends[fits]))
        return np.where(fits, ends, limits)


def _varints(data: Bytes, positions: Ints) -> tuple[Ints, Ints]:
    """The integers that start at these positions, and where each ends."""
    byte = data.take(positions, mode="clip")
    values = (byte & _LOW_BITS).astype(np.int64)
    ends = positions + 1
    goes_on = byte >= _HAS_MORE
    for shift in range(7, 64, 7):
        if not goes_on.any():
            break
        byte = np.where(goes_on, data.take(ends, mode="clip"), 0)
        values |= (byte & _LOW_BITS).astype(np.int64) << shift
        ends += goes_on
        goes_on = byte >= _HAS_MORE
    return values, ends
