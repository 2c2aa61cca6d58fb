"""Reads one file or dataset through validation and the roll-up."""

import errno
import sqlite3
import zlib
from collections import Counter
from collections.abc import Generator
from contextlib import closing
from itertools import groupby

import numpy as np
import pyarrow as pa

from rollscope.executors.prefetch import prefetched
from rollscope.ingestion.episodes_of_steps import Splitter
from rollscope.ingestion.jobs import Job, Part, Task
from rollscope.ingestion.labels import number_problem
from rollscope.ingestion.rollup import RollUp
from rollscope.ingestion.rows import SourceRows
from rollscope.ingestion.validate import validate
from rollscope.options import MB
from rollscope.readers.base import Batch
from rollscope.readers.reading import Reading
from rollscope.sources.location import Location

# What libraries raise on a corrupt file.
_CORRUPT = (OSError, EOFError, UnicodeError, zlib.error, sqlite3.DatabaseError, pa.ArrowException)
# A spill file has no room, which is no fault of the source.
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def read_source(job: Job, task: Task, rows: SourceRows, *, sort: bool) -> Reading:
    """Pass the source's rows to `rows`. Raises OutOfOrderError if `sort` was needed."""
    reading = reading_for(job.parts[0], task)
    reading.name = job.source
    batches = validated_batches(job.parts[0], reading)
    # Reading, splitting and rolling up then each have a thread, and the packer writes on others.
    is_threaded = job.stamp.bytes > 4 * MB and task.options.resources.cores > 1
    batches = prefetched(batches) if is_threaded else batches
    with closing(batches):
        for table, group in groupby(batches, lambda batch: batch.table):
            if table == "steps":
                rollup = RollUp(reading, rows.counts["episodes"])
                pieces = Splitter(reading, sort=sort).pieces(batch.data for batch in group)
                with closing(prefetched(pieces) if is_threaded else pieces) as stream:
                    for piece in stream:
                        rows.add_steps(rollup.roll(piece))
                rollup.close()
            elif table == "episodes":
                for batch in group:
                    rows.add_episodes(batch.data, batch.attached.get("texts"))
            else:
                for batch in group:
                    rows.add_other(table, batch.data)
    return reading


def reading_for(part: Part, task: Task) -> Reading:
    reading = Reading.of(
        Location(str(part.path)), task.options, task.destination.scratch, labels=part.labels, wanted=task.wanted
    )
    if problem := number_problem(part.labels):
        raise reading.error(f"in the labels from its path, {problem}")
    return reading


def validated_batches(part: Part, reading: Reading) -> Generator[Batch, None, None]:
    seen: Counter[str] = Counter()
    try:
        for batch in part.read(reading):
            if not isinstance(batch, Batch):
                continue
            checked = _validated(batch, reading, seen[batch.table]) if batch.table in ("steps", "episodes") else batch
            seen[batch.table] += batch.data.num_rows
            if checked.data.num_rows:
                yield checked
    except _CORRUPT as error:
        if getattr(error, "errno", None) in _NO_ROOM:
            raise
        cause = getattr(error, "strerror", None) or " ".join(str(error).split())
        raise reading.error(f"the file cannot be read ({cause}). Check that it is whole, and readable.") from error


def _validated(batch: Batch, reading: Reading, rows_before: int) -> Batch:
    if not batch.attached:
        return Batch(batch.table, validate(batch.table, batch.data, reading, rows_before))
    data = batch.data.append_column("_position", pa.array(np.arange(batch.data.num_rows)))
    data = validate(batch.table, data, reading, rows_before)
    texts = (
        batch.attached["texts"]
        if data.num_rows == batch.attached["texts"].num_rows
        else batch.attached["texts"].take(data["_position"])
    )
    return Batch(batch.table, data.drop_columns("_position"), {"texts": texts})
