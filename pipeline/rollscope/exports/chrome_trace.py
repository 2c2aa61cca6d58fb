"""Tasks and micro-batches of all ranks as one Chrome trace, which Perfetto opens."""

from collections.abc import Iterator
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
    for pid, (lane, own) in enumerate(groupby(found, lambda bar: (bar.run, bar.process)), 1):
        yield {"ph": "M", "name": "process_name", "pid": pid, "args": {"name": " ".join(lane)}}
        yield {"ph": "M", "name": "process_sort_index", "pid": pid, "args": {"sort_index": pid}}
        # The ends of the open spans on each track. A viewer drops a span that overlaps another without nesting in it.
        tracks: list[list[int]] = []
        for bar in own:
            for ends in tracks:
                while ends and ends[-1] <= bar.start_ns:
                    ends.pop()
            tid = next((index for index, ends in enumerate(tracks) if not ends or bar.end_ns <= ends[-1]), len(tracks))
            if tid == len(tracks):
                tracks.append([])
                yield {"ph": "M", "name": "thread_name", "pid": pid, "tid": tid + 1, "args": {"name": "tasks"}}
            tracks[tid].append(bar.end_ns)
            yield {
                "ph": "X",
                "name": bar.kind if bar.kind != "task" else bar.task,
                "cat": bar.role,
                "pid": pid,
                "tid": tid + 1,
                "ts": Decimal(bar.start_ns - base).scaleb(-3),
                "dur": Decimal(bar.end_ns - bar.start_ns).scaleb(-3),
                "args": {"task": bar.task, "iteration": bar.iteration},
            }
