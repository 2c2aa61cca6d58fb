"""A Chrome trace's events as columns, with exact times."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from typing import TypeVar

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rollscope.readers.traces.recording import MAX_NS, UNKNOWN, Ints, Recording

_NUMBER = re.compile(rb"-?[0-9]{1,20}(\.[0-9]{0,30})?([eE][-+]?[0-9]{1,2})?")
_WHOLE_NUMBER = re.compile(r"-?[0-9]{1,18}")
# Below this many microseconds (11 days), a double is close enough to round to the nanosecond that was written.
_MAX_DURATION = 1e12
# The lengths of a time with three decimals, from 0.123 to one of 16 digits, whose nanoseconds still fit in a uint64.
_FIXED_POINT_LENGTHS = range(5, 21)
_LONGEST_DECIMAL = 24


class Event(msgspec.Struct, gc=False):
    ph: str = ""
    cat: str | None = None
    name: str = ""
    pid: int | str | None = None
    tid: int | str | None = None
    # Kept as written: at today's epoch times, a double steps by 250 ns.
    ts: msgspec.Raw = msgspec.Raw(b"null")
    dur: float | None = None


E = TypeVar("E", bound=Event)


@dataclass(frozen=True)
class Intervals:
    """Complete events, with their lanes and times. A time that cannot be read is MAX_NS."""

    events: Sequence[Event]
    lanes: Ints
    starts: Ints
    ends: Ints

    @classmethod
    def of(cls, events: Sequence[Event]) -> "Intervals":
        starts = nanoseconds([event.ts for event in events])
        durations = np.fromiter([event.dur for event in events], np.float64, len(events))
        # A range that was never closed has no duration, or a negative one. It gets an end before its start.
        durations = np.where(durations >= 0, durations, -1)
        lengths = np.rint(durations.clip(max=_MAX_DURATION) * 1000).astype(np.int64)
        ends = np.where(durations >= _MAX_DURATION, MAX_NS, starts + lengths)
        return cls(events, identifiers([event.pid for event in events]), starts, ends)

    @classmethod
    def observed(cls, events: Sequence[Event], record: Recording) -> "Intervals":
        """As `of`, for work on the host, by which the recording's extents are widened."""
        work = cls.of(events)
        record.observe(work.lanes, work.starts, work.ends)
        return work

    def add_spans(self, record: Recording, kind_of: Callable[[str], str | None]) -> None:
        """Record as spans the events whose name has a kind."""
        all_names = [event.name for event in self.events]
        kind_by_name = {}
        for name in set(all_names):
            if kind := kind_of(name):
                kind_by_name[name] = kind
        if not kind_by_name:
            return
        rows = [row for row, name in enumerate(all_names) if name in kind_by_name]
        names = [all_names[row] for row in rows]
        kinds = [kind_by_name[name] for name in names]
        tids = identifiers([self.events[row].tid for row in rows])
        kept = np.array(rows)
        record.add_spans(self.lanes[kept], tids, kinds, names, self.starts[kept], self.ends[kept])


@contextmanager
def by_category(events: Sequence[E]) -> Iterator[tuple[dict[str | None, list[E]], list[E]]]:
    """The complete events (those with a duration) by category, and the metadata events, which describe lanes.

    The groups are emptied afterwards, so that they do not keep the events alive while the next ones are decoded.
    """
    complete: dict[str | None, list[E]] = defaultdict(list)
    metadata = []
    for event in events:
        if event.ph == "X":
            complete[event.cat].append(event)
        elif event.ph == "M":
            metadata.append(event)
    yield complete, metadata
    for group in complete.values():
        group.clear()


def identifiers(values: list[int | str | None]) -> Ints:
    """Process or thread ids. Writers also put digits in quotes there, and labels."""
    if values and values.count(values[0]) == len(values):
        return np.full(len(values), identifier(values[0]), np.int64)
    numbers = {value: identifier(value) for value in set(values)}
    return np.array([numbers[value] for value in values], np.int64)


def identifier(value: object) -> int:
    return int(str(value)) if _WHOLE_NUMBER.fullmatch(str(value)) else UNKNOWN


def nanoseconds(microseconds: Sequence[msgspec.Raw]) -> Ints:
    """JSON numbers, or strings of them, times 1000. Of the three ways to read them, each takes more and is slower."""
    array = msgspec.json.encode(microseconds)
    listed = array[len(b"[") : -len(b"]")].replace(b'"', b"")
    times = _of_one_length(listed, len(microseconds))
    if times is None:
        times = _of_plain_decimals(listed, len(microseconds))
    if times is None:
        times = np.array([_one_time(bytes(each).strip(b'"')) for each in microseconds], np.int64)
    return times


def _of_one_length(listed: bytes, count: int) -> Ints | None:
    """Reads times such as `1234.567,1240.001` as a matrix of digits, a row for each.

    Profilers write every time with three decimals, and as many digits as the next. None for anything else.
    """
    text = listed + b","
    length = text.find(b",")
    if length not in _FIXED_POINT_LENGTHS or len(text) != (length + 1) * count:
        return None
    matrix = np.frombuffer(text, np.uint8).reshape(count, length + 1)
    point, comma = length - len(".567"), length
    if (matrix[:, point] != ord(".")).any() or (matrix[:, comma] != ord(",")).any():
        return None
    digits = matrix - np.uint8(ord("0"))
    digits[:, point] = 0
    digits[:, comma] = 0
    if digits.max() > 9:
        return None
    whole_weights = [1000 * 10**power for power in reversed(range(point))]
    # The nanoseconds that a digit in each column stands for. The point and the comma have none.
    weights = np.array([*whole_weights, 0, 100, 10, 1, 0], np.uint64)
    times: Ints = (digits @ weights).clip(max=MAX_NS).astype(np.int64)
    return times


def _of_plain_decimals(listed: bytes, count: int) -> Ints | None:
    """Reads times such as `99,100.5` with Arrow. None if one has a sign, an exponent or more than three decimals."""
    other_characters = listed.translate(None, delete=b"0123456789.,")
    if other_characters:
        return None
    parts = pc.split_pattern(pa.array([listed], pa.binary()), ",").values
    if len(parts) != count or pc.max(pc.binary_length(parts)).as_py() > _LONGEST_DECIMAL:
        return None
    try:
        decimals = parts.cast(pa.decimal128(38, 3))
    except pa.ArrowInvalid:
        return None
    # Arrow holds such a decimal as its thousandths, in a 128-bit integer whose low half comes first.
    _, data = decimals.buffers()
    low, high = np.frombuffer(data, np.int64, 2 * count).reshape(count, 2).T
    return np.where((high == 0) & (low >= 0) & (low < MAX_NS), low, MAX_NS)


def _one_time(text: bytes) -> int:
    if not _NUMBER.fullmatch(text):
        return MAX_NS
    time = round(Decimal(text.decode()) * 1000)
    return time if abs(time) < MAX_NS else MAX_NS
