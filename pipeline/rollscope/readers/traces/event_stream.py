"""The events of a Chrome trace file, a few thousand at a time, whatever its line breaks and its damage.

A run of events is cut off where the next one seems to begin, and decoded as an array. It only decodes if the cut was
right, so a wrong guess costs time and never a wrong event. Where it fails the runs shrink, down to single events.
"""

import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, Generic, TypeVar

import msgspec

from rollscope.errors import counted
from rollscope.options import MB
from rollscope.readers.reading import Reading
from rollscope.readers.text.stream import open_text

E = TypeVar("E")

RUN_BYTES = 1 << 20
# For one event, and for what stands before or after the events.
MAX_PART_BYTES = 32 * MB

EVENTS_KEY = rb'"traceEvents"\s*:\s*\['
_OPENING = re.compile(rb"\A\s*\[|" + EVENTS_KEY)
_NEXT_EVENT = re.compile(rb'\}\s*,\s*(\{)\s*"(?:ph|name|cat|pid|tid|ts|dur|args|id|bp)"')
_SPACE = re.compile(rb"\s*")
_SMALLEST_RUN = 1 << 10
_INVALID = (ValueError, RecursionError)
_LENIENT = json.JSONDecoder(strict=False, parse_float=str, parse_constant=lambda _: None)


class EventStream(Generic[E]):
    def __init__(self, reading: Reading, event: type[E], file: Path) -> None:
        self._reading, self._file = reading, file
        self._decode = msgspec.json.Decoder(list[event], strict=False).decode  # type: ignore[valid-type]
        self._data, self._at, self._dropped = b"", 0, 0
        self._exhausted = False
        self._head = self._tail = b""
        self._broken = self._repaired = 0
        self._first_fault: int | None = None
        self._is_cut = False

    def __iter__(self) -> Iterator[list[E]]:
        """Each list is emptied when the next is asked for."""
        events = 0
        with open_text(self._file, self._reading.options.encoding) as self._stream:
            self._open()
            for run in self._runs():
                events += len(run)
                yield run
                # Freed now, the events are still in the processor's cache, and the next run reuses their memory.
                run.clear()
        self._report(events)

    def field(self, key: str) -> Any:
        """A value from beside the events, once they have been read. What is around it may be broken."""
        with suppress(*_INVALID, AttributeError):
            return json.loads(self._head + self._tail).get(key)
        text = (self._head + self._tail).decode(errors="replace")
        if match := re.search(rf'"{key}"\s*:\s*', text):
            with suppress(*_INVALID):
                value, end = _LENIENT.raw_decode(text, match.end())
                # A number at the very end may have lost digits.
                return value if end < len(text) else None
        return None

    def _open(self) -> None:
        size = 1 << 16
        while self._fill(size) and not _OPENING.search(self._data) and size < MAX_PART_BYTES:
            size *= 2
        if not (opening := _OPENING.search(self._data)):
            problem = "no events begin in it" if self._data else "the trace is empty"
            raise self._reading.error(
                f"{problem}. If it is still being written, ingest it later; else export it again."
            )
        self._at = opening.end()
        self._head = self._data[: self._at]

    def _runs(self) -> Iterator[list[E]]:
        size, after_comma = RUN_BYTES, False
        while True:
            self._fill(size + (1 << 16))
            while size >= _SMALLEST_RUN and not (run := self._run(size)):
                size //= 4
            if size >= _SMALLEST_RUN:
                yield run
                size, after_comma = min(size * 2, RUN_BYTES), True
                continue
            size = _SMALLEST_RUN
            mark = self._next_mark()
            if not mark:
                self._is_cut = True
                return
            if mark == b"]" and self._closes():
                if after_comma:
                    self._reading.damaged("TODO", "a comma follows the last event, so events may be missing")
                return
            if mark == b"{" and (run := self._single()):
                yield run
                after_comma = self._next_mark() == b","
                self._at += after_comma
            elif not self._skip():
                return

    def _run(self, size: int) -> list[E]:
        if cut := _NEXT_EVENT.search(self._data, self._at + size, self._at + 2 * size + (1 << 16)):
            with suppress(*_INVALID, msgspec.DecodeError):
                run = self._decode(b"".join((b"[", memoryview(self._data)[self._at : cut.start() + 1], b"]")))
                self._at = cut.start(1)
                return run
        return []

    def _single(self) -> list[E]:
        """The event at the position, if it is one."""
        size = 1 << 12
        while True:
            more = self._fill(size)
            # Latin-1 keeps positions in bytes.
            text = self._data[self._at : self._at + size].decode("latin-1")
            try:
                length = _LENIENT.raw_decode(text)[1]
                break
            except json.JSONDecodeError as error:
                ran_out = error.msg.startswith("Unterminated") or error.pos >= len(text) - 16
                if not (ran_out and more and size < MAX_PART_BYTES):
                    return []
                size *= 2
            except _INVALID:
                return []
        array = b"[" + self._data[self._at : self._at + length] + b"]"
        try:
            run = self._decode(array)
        except (*_INVALID, msgspec.DecodeError):
            try:
                run = self._decode(msgspec.json.encode(_LENIENT.decode(array.decode(errors="replace"))))
            except (*_INVALID, msgspec.DecodeError):
                return []
            self._repaired += 1
            self._note_fault(self._dropped + self._at)
        self._at += length
        return run

    def _skip(self) -> bool:
        """Move past something broken. False if no event follows it."""
        place = self._dropped + self._at
        while not (found := _NEXT_EVENT.search(self._data, self._at)) and not self._exhausted:
            self._at = max(self._at, len(self._data) - RUN_BYTES)
            self._fill(len(self._data) - self._at + RUN_BYTES)
        if not found:
            self._tail = self._data[self._at :]
            self._is_cut = True
            return False
        self._at = found.start(1)
        self._broken += 1
        self._note_fault(place)
        return True

    def _closes(self) -> bool:
        """Whether the bracket at the position ends the events, and a whole file."""
        size = 1 << 12
        while True:
            more = self._fill(size)
            tail = self._data[self._at : self._at + size]
            try:
                text = tail.decode("latin-1")
                _LENIENT.decode(("[" if self._head.strip() == b"[" else '{"":[') + text)
                if not more:
                    self._tail = tail
                    return True
            except json.JSONDecodeError as error:
                if not error.msg.startswith("Unterminated") and error.pos < len(tail) - 16:
                    return False
            except _INVALID:
                return False
            if not more or size >= MAX_PART_BYTES:
                return False
            size *= 2

    def _next_mark(self) -> bytes:
        """Move to the next byte that is not white space, and return it."""
        while True:
            self._fill(1)
            self._at = _SPACE.match(self._data, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._data) or self._exhausted:
                return self._data[self._at : self._at + 1]

    def _fill(self, size: int) -> bool:
        """Have more than `size` bytes after the position. False if the file ends before that."""
        missing = size + 1 - (len(self._data) - self._at)
        if missing > 0 and not self._exhausted:
            blocks: list[bytes | memoryview] = [memoryview(self._data)[self._at :]]
            while missing > 0 and not self._exhausted:
                blocks.append(self._read(self._stream, max(missing, 1 << 16)))
                missing -= len(blocks[-1])
                self._exhausted = not blocks[-1]
            self._dropped += self._at
            self._data, self._at = b"".join(blocks), 0
        return missing <= 0

    def _read(self, stream: BinaryIO, size: int) -> bytes:
        try:
            # Where a gzip stream is cut short, `read` would lose what it had already unpacked.
            return stream.read1(size) if isinstance(stream, io.BufferedIOBase) else stream.read(size)
        except EOFError:
            self._is_cut = True
            return b""

    def _note_fault(self, place: int) -> None:
        if self._first_fault is None:
            self._first_fault = place

    def _report(self, events: int) -> None:
        reading = self._reading
        if not events and (self._is_cut or self._broken):
            raise reading.error(
                "no event in it is whole. If it is still being written, ingest it later; else export it again."
            )
        faults = [f"{counted(self._broken, 'broken event')} left out"] if self._broken else []
        faults += [f"{counted(self._repaired, 'event')} with invalid text repaired"] if self._repaired else []
        if faults:
            reading.damaged("TODO", f"the JSON is invalid, first at byte {self._first_fault:,}: {' and '.join(faults)}")
        if self._is_cut:
            reading.damaged(
                "TODO",
                f"the trace is cut short or broken at its end, after {counted(events, 'whole event')}, "
                "so its times may be too low",
            )
