"""The events of a Chrome trace file, a few thousand at a time, whatever its line breaks and its damage.

A run of events is cut off where the next one seems to begin, and decoded as an array. It only decodes if the cut was
right, so a wrong guess costs time and never a wrong event. Where it fails the runs shrink, down to single events.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Generic, TypeVar

import msgspec

from rollscope.errors import counted
from rollscope.options import MB
from rollscope.readers.reading import Reading
from rollscope.readers.text.stream import open_text
from rollscope.readers.traces.byte_window import ByteWindow
from rollscope.readers.traces.recording import BROKEN_EVENTS
from rollscope.sources.location import Location

E = TypeVar("E")

RUN_BYTES = 1 << 20
# For one event, and for what stands before or after the events.
MAX_PART_BYTES = 32 * MB
_SMALLEST_RUN = 1 << 10
# How far past a run's size the start of an event is looked for.
_LOOK_AHEAD = 1 << 16
# The first guess at the size of one event, or of what follows the events. It doubles until it is enough.
_FIRST_GUESS = 1 << 12
# No number, word or escape in a trace is longer.
_LONGEST_TOKEN = 16

EVENTS_KEY = rb'"traceEvents"\s*:\s*\['
# A trace is a bare array of events, or an object that has one.
_OPENING = re.compile(rb"\A\s*\[|" + EVENTS_KEY)
# The end of an object and the start of another, whose first key is one of an event's.
_NEXT_EVENT = re.compile(rb'\}\s*,\s*(?P<brace>\{)\s*"(?:ph|name|cat|pid|tid|ts|dur|args|id|bp)"')
_INVALID = (ValueError, RecursionError, msgspec.DecodeError)
# Takes control characters and NaN, and keeps each digit of a fraction.
_LENIENT = json.JSONDecoder(strict=False, parse_float=str, parse_constant=lambda _: None)

_CUT_TRACE = "cut-trace"
_REMEDY = "If it is still being written, ingest it later; else export it again."


class EventStream(Generic[E]):
    def __init__(self, reading: Reading, event: type[E], file: Location) -> None:
        self._reading = reading
        self._file = file
        self._decode = msgspec.json.Decoder(list[event], strict=False).decode  # type: ignore[valid-type]
        # The text before the first event, and after the last.
        self._head = b""
        self._tail = b""
        self._broken_events = 0
        self._repaired_events = 0
        self._first_fault: int | None = None
        self._is_closed = False

    def __iter__(self) -> Iterator[list[E]]:
        """Each list is emptied when the next is asked for."""
        reading = self._reading
        size = reading.main.size if self._file == reading.path else None
        events = 0
        with open_text(self._file, reading.options.encoding, size=size) as stream:
            self._window = ByteWindow(stream)
            self._read_head()
            for run in self._runs():
                events += len(run)
                yield run
                # Freed now, the events are still in the processor's cache, and the next run reuses their memory.
                run.clear()
        self._report(events)

    def field(self, key: str) -> Any:
        """A value from beside the events, once they have been read. What is around it may be broken."""
        without_events = self._head + self._tail
        with suppress(*_INVALID):
            document = json.loads(without_events)
            return document.get(key) if isinstance(document, dict) else None
        text = without_events.decode(errors="replace")
        if match := re.search(rf'"{key}"\s*:\s*', text):
            with suppress(*_INVALID):
                value, end = _LENIENT.raw_decode(text, match.end())
                # A number at the very end may have lost digits.
                return value if end < len(text) else None
        return None

    def _read_head(self) -> None:
        window = self._window
        size = _LOOK_AHEAD
        while window.fill(size) and not _OPENING.search(window.data) and size < MAX_PART_BYTES:
            size *= 2
        opening = _OPENING.search(window.data)
        if not opening:
            problem = "no events begin in it" if window.data else "the trace is empty"
            raise self._reading.error(f"{problem}. {_REMEDY}")
        window.at = opening.end()
        self._head = window.data[: window.at]

    def _runs(self) -> Iterator[list[E]]:
        window = self._window
        size = RUN_BYTES
        after_comma = False
        while True:
            run, size = self._longest_run(size)
            if run:
                yield run
                size = min(size * 2, RUN_BYTES)
                after_comma = True
                continue

            # The end of the events is near, or something broken.
            next_byte = window.skip_space()
            if not next_byte:
                return
            if next_byte == b"]" and self._read_tail():
                self._is_closed = True
                if after_comma:
                    self._reading.damaged(_CUT_TRACE, "a comma follows the last event, so events may be missing")
                return
            run = self._single_event() if next_byte == b"{" else []
            if run:
                yield run
                after_comma = window.skip_space() == b","
                if after_comma:
                    window.at += 1
            elif not self._skip_to_next_event():
                return

    def _longest_run(self, size: int) -> tuple[list[E], int]:
        """The events in the next `size` bytes or, if those do not decode, in fewer. Also the size that served."""
        self._window.fill(size + _LOOK_AHEAD)
        while size >= _SMALLEST_RUN:
            if run := self._run(size):
                return run, size
            size //= 4
        return [], _SMALLEST_RUN

    def _run(self, size: int) -> list[E]:
        """The events up to the first that seems to begin after `size` bytes. Empty if they do not decode."""
        window = self._window
        earliest_end = window.at + size
        boundary = _NEXT_EVENT.search(window.data, earliest_end, earliest_end + size + _LOOK_AHEAD)
        if not boundary:
            return []
        events_text = memoryview(window.data)[window.at : boundary.start() + len(b"}")]
        try:
            run = self._decode(b"".join((b"[", events_text, b"]")))
        except _INVALID:
            return []
        window.at = boundary.start("brace")
        return run

    def _single_event(self) -> list[E]:
        """The event at the position, as a run of one. Empty if it is broken."""
        length = self._length_of_value()
        if length is None:
            return []
        array = b"[" + self._window.ahead(length) + b"]"
        try:
            run = self._decode(array)
        except _INVALID:
            try:
                repaired = msgspec.json.encode(_LENIENT.decode(array.decode(errors="replace")))
                run = self._decode(repaired)
            except _INVALID:
                return []
            self._repaired_events += 1
            self._note_fault(self._window.offset)
        self._window.at += length
        return run

    def _length_of_value(self) -> int | None:
        """The bytes that the JSON value at the position takes. None if it is broken, cut short or too long."""
        for text, _ in self._ever_longer_texts():
            try:
                _, length = _LENIENT.raw_decode(text)
            except _INVALID as error:
                if not _may_need_more_text(error):
                    return None
            else:
                return length
        return None

    def _read_tail(self) -> bool:
        """Keep the rest of the file as the tail, if the bracket at the position ends the events and it is all valid."""
        is_bare_array = self._head.strip() == b"["
        short_head = "[" if is_bare_array else '{"traceEvents": ['
        for text, reaches_end in self._ever_longer_texts():
            try:
                _LENIENT.decode(short_head + text)
            except _INVALID as error:
                if not _may_need_more_text(error):
                    return False
            else:
                if reaches_end:
                    self._tail = self._window.ahead(len(text))
                    return True
        return False

    def _ever_longer_texts(self) -> Iterator[tuple[str, bool]]:
        """The text from the position on, twice as long each time, and whether it reaches the end of the file."""
        size = _FIRST_GUESS
        reaches_end = False
        while size <= MAX_PART_BYTES and not reaches_end:
            reaches_end = not self._window.fill(size)
            # In Latin-1, a position in the text is one in the bytes.
            yield self._window.ahead(size).decode("latin-1"), reaches_end
            size *= 2

    def _skip_to_next_event(self) -> bool:
        """Move past something broken. False if no event follows it, and then what is left is the tail."""
        window = self._window
        fault = window.offset
        boundary = _NEXT_EVENT.search(window.data, window.at)
        while not boundary and not window.is_exhausted:
            # The last of what was searched is kept, since it may hold the start of a boundary, or the tail.
            window.at = max(window.at, len(window.data) - RUN_BYTES)
            window.fill(window.available + RUN_BYTES)
            boundary = _NEXT_EVENT.search(window.data, window.at)
        if not boundary:
            self._tail = window.ahead(window.available)
            return False
        window.at = boundary.start("brace")
        self._broken_events += 1
        self._note_fault(fault)
        return True

    def _note_fault(self, offset: int) -> None:
        if self._first_fault is None:
            self._first_fault = offset

    def _report(self, events: int) -> None:
        reading = self._reading
        is_cut = self._window.is_cut or not self._is_closed
        if not events and (is_cut or self._broken_events):
            raise reading.error(f"no event in it is whole. {_REMEDY}")
        if self._window.is_cut and self._first_fault is not None:
            # Damage can make a compressed stream seem cut short, and its checksum is then never reached.
            raise reading.error("its compressed data is corrupt or cut short, and its JSON is invalid. Copy it again.")
        faults = []
        if self._broken_events:
            faults.append(f"{counted(self._broken_events, 'broken event')} left out")
        if self._repaired_events:
            faults.append(f"{counted(self._repaired_events, 'event')} with invalid text repaired")
        if faults:
            problem = f"the JSON is invalid, first at byte {self._first_fault:,}: {' and '.join(faults)}"
            reading.damaged(BROKEN_EVENTS, problem)
        if is_cut:
            reading.damaged(
                _CUT_TRACE,
                f"the trace is cut short or broken at its end, after {counted(events, 'whole event')}, "
                "so its times may be too low",
            )


def _may_need_more_text(error: Exception) -> bool:
    """Whether decoding may have failed only because the text stopped."""
    if not isinstance(error, json.JSONDecodeError):
        return False
    return error.msg.startswith("Unterminated") or error.pos >= len(error.doc) - _LONGEST_TOKEN
