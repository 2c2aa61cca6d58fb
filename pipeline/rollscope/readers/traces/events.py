"""A Chrome trace's events as columns, with exact times."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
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
        # No duration, or a negative one, is how a range that was never closed is written.
        lengths = np.rint(np.where(durations >= 0, durations, -1).clip(max=_MAX_DURATION) * 1000).astype(np.int64)
        ends = np.where(durations >= _MAX_DURATION, MAX_NS, starts + lengths)
        return cls(events, identifiers([event.pid for event in events]), starts, ends)

    def observe(self, recording: Recording) -> None:
        recording.observe(self.lanes, self.starts, self.ends)

    def keep(self, recording: Recording, kind_of: Callable[[str], str | None]) -> None:
        """Record as spans the events whose name has a kind."""
        names = [event.name for event in self.events]
        kinds = {name: kind for name in set(names) if (kind := kind_of(name))}
        if kinds:
            rows = [row for row, name in enumerate(names) if name in kinds]
            tids = identifiers([self.events[row].tid for row in rows])
            names, at = [names[row] for row in rows], np.array(rows)
            recording.add_spans(
                self.lanes[at], tids, [kinds[name] for name in names], names, self.starts[at], self.ends[at]
            )


def complete_by_category(events: Sequence[E], metadata: list[E]) -> Iterator[tuple[str | None, list[E]]]:
    """Events with a duration, a category at a time. Those that describe lanes are added to `metadata`."""
    groups: dict[str | None, list[E]] = defaultdict(list)
    for event in events:
        if event.ph == "X":
            groups[event.cat].append(event)
        elif event.ph == "M":
            metadata.append(event)
    for category, group in groups.items():
        yield category, group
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
    """JSON numbers, or strings of them, times 1000."""
    text = msgspec.json.encode(microseconds)[1:-1].replace(b'"', b"")
    if (times := _of_one_width(text + b",", len(microseconds))) is not None:
        return times
    if not text.translate(None, b"0123456789.,"):
        parts = pc.split_pattern(pa.array([text], pa.binary()), ",").values
        if len(parts) == len(microseconds) and pc.max(pc.binary_length(parts)).as_py() <= 24:
            with suppress(pa.ArrowInvalid):
                decimals = parts.cast(pa.decimal128(38, 3))
                low, high = np.frombuffer(decimals.buffers()[1], np.int64, 2 * len(parts)).reshape(-1, 2).T
                return np.where((high == 0) & (low >= 0) & (low < MAX_NS), low, MAX_NS)
    return np.array([_one_time(bytes(each).strip(b'"')) for each in microseconds], np.int64)


def _of_one_width(text: bytes, count: int) -> Ints | None:
    """Profilers write every time with three decimals and as many digits as the next, which makes a matrix of them."""
    width = text.find(b",") + 1
    if not 6 <= width <= 21 or len(text) != width * count:
        return None
    matrix = np.frombuffer(text, np.uint8).reshape(count, width)
    if (matrix[:, -5] != ord(".")).any() or (matrix[:, -1] != ord(",")).any():
        return None
    digits = matrix - np.uint8(ord("0"))
    digits[:, -5] = digits[:, -1] = 0
    if digits.max() > 9:
        return None
    weights = np.array([*(10**power for power in range(width - 3, 2, -1)), 0, 100, 10, 1, 0], np.uint64)
    times: Ints = (digits @ weights).clip(max=MAX_NS).astype(np.int64)
    return times


def _one_time(text: bytes) -> int:
    time = round(Decimal(text.decode()) * 1000) if _NUMBER.fullmatch(text) else MAX_NS
    return time if abs(time) < MAX_NS else MAX_NS
