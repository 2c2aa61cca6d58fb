"""The body of a task, which is the same on every executor: read sources, write files, commit nothing."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pyarrow as pa

from rollscope.errors import InputError
from rollscope.ingestion.discover import printable
from rollscope.ingestion.episodes_of_steps import OutOfOrderError
from rollscope.ingestion.jobs import Job, Outcome, Stamp, Task, TaskResult
from rollscope.ingestion.rows import Emit, SourceRows
from rollscope.ingestion.sample import sample_of
from rollscope.ingestion.source import read_source
from rollscope.ingestion.tally import TallyingPacker
from rollscope.readers.reading import Reading
from rollscope.schema.arrow import arrow_schema
from rollscope.store.packer import Packer


def run_task(task: Task, on_rows: Callable[[int], None] | None = None) -> TaskResult:
    """A refused source leaves no row in any file. Running a task twice only writes its files twice."""
    resources = task.options.resources
    if resources.threads:
        pa.set_cpu_count(resources.threads)
    packer = TallyingPacker(Packer(task.destination, task.jobs[0].run, resources))
    held: list[tuple[str, pa.Table, bool]] = []

    def emit(table: str, data: pa.Table, unfinished: bool) -> None:
        if on_rows and table != "texts":
            on_rows(data.num_rows)
        # A small source waits in memory until it is known to be good. A large one has its files to itself.
        if len(task.jobs) > 1:
            held.append((table, data, unfinished))
        else:
            packer.add(table, data, unfinished=unfinished)

    undo = held.clear if len(task.jobs) > 1 else packer.discard
    try:
        outcomes = []
        for job in task.jobs:
            try:
                record = _read_steady(job, task, emit, undo)
                outcomes.append(Outcome(job.source_id, record["fingerprint"], record=record))
            except InputError as error:
                undo()
                stamp = job.current_stamp()
                outcomes.append(Outcome(job.source_id, stamp.fingerprint if stamp else None, refusal=str(error)))
            for table, data, unfinished in held:
                packer.add(table, data, unfinished=unfinished)
            held.clear()
        records = [outcome.record for outcome in outcomes if outcome.record]
        packer.add("sources", pa.Table.from_pylist(records, arrow_schema("sources")))
        return TaskResult(outcomes, packer.finish(), os.uname().nodename)
    except BaseException:
        packer.discard()
        raise


def _read_steady(job: Job, task: Task, emit: Emit, undo: Callable[[], None]) -> dict[str, Any]:
    """Read a source, and once more if it changed meanwhile, since its rows may then mix two versions."""
    sizes = []
    for _ in range(2):
        undo()
        job = replace(job, stamp=_stamp(job))
        try:
            record = _read(job, task, emit, undo)
        except Exception:  # A file that changes between two passes can trip a reader in any way.
            if _stamp(job) == job.stamp:
                raise
            record = None
        if record and (after := _stamp(job)) == job.stamp:
            return record
        sizes += [job.stamp.bytes, after.bytes] if record else [0, 0]
    # A log that only grows is being appended to. Waiting for it to rest could take for ever.
    if record and sizes[0] < sizes[1] <= sizes[2] < sizes[3]:
        record["warnings"].append("it grew while it was read; the next ingest reads it again")
        return record
    raise InputError(f"{job.paths[0]}: it changed while it was read, twice. Ingest it when its writer has finished.")


def _stamp(job: Job) -> Stamp:
    try:
        return Stamp.of(job.paths) if job.on_disk else job.stamp
    except OSError as error:
        raise InputError(
            f"{error.filename}: {error.strerror}. It went away during the ingest; run it again."
        ) from error


def _read(job: Job, task: Task, emit: Emit, undo: Callable[[], None]) -> dict[str, Any]:
    def fresh_rows() -> SourceRows:
        undo()
        return SourceRows(job, emit, keep_steps=task.wanted is None)

    if len(job.parts) > 1:
        from rollscope.ingestion.linked_source import read_linked  # Imports Polars.

        readings = read_linked(job, task, rows := fresh_rows())
        return _record(job, rows, readings)
    try:
        reading = read_source(job, task, rows := fresh_rows(), sort=False)
    except OutOfOrderError:
        reading = None
    # Outside the handler, whose traceback would keep the first attempt's batches alive.
    reading = reading or read_source(job, task, rows := fresh_rows(), sort=True)
    return _record(job, rows, [reading])


def _record(job: Job, rows: SourceRows, readings: list[Reading]) -> dict[str, Any]:
    several = len(readings) > 1
    counts = rows.counts
    return {
        "run": job.run,
        "source": job.source,
        "found_as": job.found_as,
        "source_id": job.source_id,
        "reader": job.reader,
        "paths": [printable(str(path)) for path in job.paths],
        "fingerprint": job.stamp.fingerprint,
        "sample": sample_of(job.paths[0], job.stamp.bytes) if len(job.paths) == 1 else None,
        "settings": job.settings,
        "labels": job.label_names,
        "bytes": job.stamp.bytes if job.on_disk else None,
        "modified": job.stamp.modified if job.stamp.modified_ns else None,
        "rows": counts["steps"] or counts.total(),
        "episodes": counts["episodes"],
        "skipped_rows": sum(reading.skipped_rows for reading in readings),
        "is_partial": any(reading.is_partial for reading in readings),
        "reward_sum": rows.reward_sum,
        "warnings": [
            f"{each.path.name}: {note.message}" if several else note.message
            for each in readings
            for note in each.notices
        ],
        "family": f"{job.family}:{rows.has_step_numbers:d}" if job.family and (rows.has_fragments or several) else None,
        "framework": readings[0].framework,
        "names": sorted(rows.names),
        "splits": sorted(rows.splits),
        "length_units": sorted(rows.length_units),
        "has_outcomes": True,
    }
