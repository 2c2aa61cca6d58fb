"""A small table that has been read whole, and waits to be checked together with others of its shape."""

from dataclasses import dataclass

import pyarrow as pa

from rollscope.ingestion.episodes.checked import unchecked_batches
from rollscope.ingestion.execute.source import reading_of
from rollscope.ingestion.jobs import Job, Task
from rollscope.readers.base import Batch
from rollscope.readers.reading import Reading
from rollscope.sources.cursor import Cursor

_READERS = ("csv", "jsonl", "arrow", "sb3-monitor")
_LARGEST_FILE = 1 << 17
_LARGEST_TABLE = 1 << 20


@dataclass(frozen=True)
class SmallSource:
    job: Job
    reading: Reading
    # `steps` or `episodes`, and its rows as the reader gave them.
    table: str
    data: pa.Table
    cursor: Cursor | None

    @property
    def shape(self) -> tuple[object, ...]:
        """Sources can be handled together if this is equal."""
        job = self.job
        return job.reader, job.options, list(job.parts[0].labels), self.table, self.data.schema


def may_be_small(job: Job) -> bool:
    """A file that grows is read alone, which sets its open rows apart."""
    is_new_file = job.on_disk and len(job.parts) == 1 and not job.has_grown and job.beginning is None
    return is_new_file and job.reader in _READERS and job.stamp.bytes <= _LARGEST_FILE


def read_small(job: Job, task: Task) -> SmallSource | None:
    """None unless the reader gives one small batch of steps or episodes, and at most a cursor after it."""
    reading = reading_of(job.parts[0], job, task, job.stamp.bytes)
    items = unchecked_batches(job.parts[0], reading)
    batch = next(items, None)
    if not isinstance(batch, Batch) or batch.table not in ("steps", "episodes") or batch.attached:
        return None
    cursor = next(items, None)
    if isinstance(cursor, Batch) or next(items, None) is not None or reading.open_line is not None:
        return None
    if not batch.data.num_rows or batch.data.get_total_buffer_size() > _LARGEST_TABLE:
        return None
    return SmallSource(job, reading, batch.table, batch.data, cursor)
