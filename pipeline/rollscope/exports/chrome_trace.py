"""Tasks and micro-batches of all ranks as one Chrome trace, which Perfetto opens."""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import groupby
from pathlib import Path
from typing import Any

import msgspec

from rollscope.errors import UsageError
from rollscope.metrics.time.timeline import Bar, bars
from rollscope.query.selection import Selection
from rollscope.query.session import Session
from rollscope.store.durable import replacing

_encode = msgspec.json.Encoder(decimal_format="number").encode


def write_trace(session: Session, selection: Selection, path: Path) -> int:
    """Returns the number of spans. Times count from the first, since a viewer's floats cannot hold the epoch's."""
    found = bars(session, selection)
    if not found:
        raise UsageError(
            "No task is selected, so there is nothing to draw. `rollscope time` says what the traces hold. "
            "For episodes as JSON, name the file .jsonl."
        )
    base = min(bar.start_ns for bar in found)
    with replacing(path) as draft, draft.open("wb") as file:
        file.write(b'{"displayTimeUnit": "ms", "baseTimeNanoseconds": %d, "traceEvents": [\n' % base)
        file.write(b",\n".join(map(_encode, _events(found, base))))
        file.write(b"\n]}\n")
    return len(found)


def _events(found: list[Bar], base: int) -> Iterator[dict[str, Any]]:
    by_process = groupby(found, key=lambda bar: (bar.run, bar.process))
    for pid, ((run, process), process_bars) in enumerate(by_process, start=1):
        yield {"ph": "M", "name": "process_name", "pid": pid, "args": {"name": f"{run} {process}"}}
        yield {"ph": "M", "name": "process_sort_index", "pid": pid, "args": {"sort_index": pid}}
        yield from _process_events(process_bars, pid, base)


def _process_events(process_bars: Iterable[Bar], pid: int, base: int) -> Iterator[dict[str, Any]]:
    """A viewer drops a span that overlaps another without nesting in it, so such a span gets a track of its own."""
    # For each track, the ends of its open spans, outermost first.
    tracks: list[list[int]] = []
    for bar in process_bars:
        for open_ends in tracks:
            while open_ends and open_ends[-1] <= bar.start_ns:
                open_ends.pop()
        track = _first_track_that_fits(tracks, bar)
        tid = track + 1
        if track == len(tracks):
            tracks.append([])
            yield {"ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": {"name": "tasks"}}
        tracks[track].append(bar.end_ns)
        yield {
            "ph": "X",
            "name": bar.task if bar.kind == "task" else bar.kind,
            "cat": bar.role,
            "pid": pid,
            "tid": tid,
            "ts": _microseconds(bar.start_ns - base),
            "dur": _microseconds(bar.end_ns - bar.start_ns),
            "args": {"task": bar.task, "iteration": bar.iteration},
        }


def _first_track_that_fits(tracks: list[list[int]], bar: Bar) -> int:
    """One that is idle, or whose innermost open span holds the bar. Failing that, the index of a new one."""
    for index, open_ends in enumerate(tracks):
        if not open_ends or bar.end_ns <= open_ends[-1]:
            return index
    return len(tracks)


def _microseconds(nanoseconds: int) -> Decimal:
    return Decimal(nanoseconds).scaleb(-3)
