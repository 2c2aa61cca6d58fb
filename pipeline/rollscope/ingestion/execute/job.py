"""Reads one job: on from its cursor if it can, else whole, and again if the source changes meanwhile."""

from contextlib import suppress
from dataclasses import replace

import pyarrow as pa

from rollscope.errors import InputError
from rollscope.ingestion.episodes.pieces import OutOfOrderError
from rollscope.ingestion.execute.continuation import Continuation, FinalEpisodes
from rollscope.ingestion.execute.output import TaskOutput
from rollscope.ingestion.execute.rows import SourceRows
from rollscope.ingestion.execute.source import Pass, Start
from rollscope.ingestion.execute.source_record import digest_of_file, record_of, row_count
from rollscope.ingestion.jobs import Job, Outcome, StoredBeginning, Task
from rollscope.ingestion.records import SourceRecord
from rollscope.notices import Notice
from rollscope.sources.cursor import CannotContinueError
from rollscope.sources.stamp import Stamp, prefix_digests

# Whatever goes wrong while reading on, a whole read either does better or gives the message that a user should see.
_REASONS_TO_READ_WHOLE = (CannotContinueError, OutOfOrderError, InputError, OSError, pa.ArrowException)
_GREW = Notice("grew-while-read", "it grew while it was read; the next ingest reads it again", "info")


def read_job(job: Job, task: Task, output: TaskOutput) -> Outcome:
    """Raises InputError if the source is refused."""
    if job.beginning:
        job = replace(job, stamp=_stamp(job))
        with suppress(*_REASONS_TO_READ_WHOLE):
            return Outcome(job.source_id, job.stamp.fingerprint, _read_on(job, task, output), is_continued=True)
    record = _read_steady(replace(job, beginning=None), task, output)
    return Outcome(job.source_id, record.files_stamp, record)


def _read_on(job: Job, task: Task, output: TaskOutput) -> SourceRecord:
    assert job.beginning and job.beginning.record.continuation
    path, old_size, new_size = job.paths[0], job.beginning.record.bytes or 0, job.stamp.bytes
    if new_size < old_size:
        raise CannotContinueError("the file has become shorter")
    earlier = Continuation.from_json(job.beginning.record.continuation)
    old_digest, new_digest = prefix_digests(path, old_size, new_size)
    if old_digest != earlier.digest:
        raise CannotContinueError("the file has been rewritten")

    start = Start(earlier, FinalEpisodes(task.destination.root, job.beginning))
    is_sorted = earlier.steps is not None and earlier.steps.is_sorted
    discarded = SourceRows(job, lambda rows: None, keep_steps=False, can_be_replaced=False, stored=earlier.final_totals)
    replay = Pass(job, task, discarded, old_size, start)
    replay.run(sort=is_sorted)
    _require_stored_rows(replay.rows, job.beginning)

    done = Pass(job, task, output.start(job, earlier), new_size, start)
    done.run(sort=is_sorted)
    earlier.carry_over(replay.reading, done.reading)
    if _stamp(job) != job.stamp and digest_of_file(job) != new_digest:
        raise CannotContinueError("the file was rewritten while it was read")
    return _record_of_pass(job, done, output, new_digest)


def _require_stored_rows(replayed: SourceRows, beginning: StoredBeginning) -> None:
    """Reading the old bytes from the cursor must give the very rows that are about to be replaced."""
    totals, record = replayed.final + replayed.open, beginning.record
    if (row_count(totals), totals.count("episodes")) != (record.rows, record.episodes):
        raise CannotContinueError("reading from the cursor gives other rows than the store has")


def _read_steady(job: Job, task: Task, output: TaskOutput) -> SourceRecord:
    """Read a source, and once more if it changed meanwhile, since its rows may then mix two versions."""
    first = replace(job, stamp=_stamp(job))
    record = _attempt(first, task, output)
    second = replace(job, stamp=_stamp(job), has_grown=True)
    if record and second.stamp == first.stamp:
        return record

    record = _attempt(second, task, output)
    last_stamp = _stamp(job)
    if record and last_stamp == second.stamp:
        return record
    # A log that only grows is being appended to. Waiting for it to rest could take for ever.
    if record and first.stamp.bytes < second.stamp.bytes < last_stamp.bytes:
        return record.with_notices([*record.notices, _GREW])
    raise InputError(f"{job.paths[0]}: it changed while it was read, twice. Ingest it when its writer has finished.")


def _attempt(job: Job, task: Task, output: TaskOutput) -> SourceRecord | None:
    """None if the reader tripped over a source that has changed, which it can do in any way."""
    try:
        return _read_whole(job, task, output)
    except Exception:
        if _stamp(job) == job.stamp:
            raise
        return None


def _read_whole(job: Job, task: Task, output: TaskOutput) -> SourceRecord:
    if len(job.parts) > 1:
        from rollscope.ingestion.execute.linked_source import read_linked  # Imports Polars.

        rows = output.start(job)
        readings = read_linked(job, task, rows)
        return record_of(job, rows.final + rows.open, readings)
    # A file that is known to grow may do so now, and the digest must be of the very bytes that are read.
    digest = digest_of_file(job) if job.has_grown and job.paths[0].is_file() else None
    done = _whole_pass(job, task, output, sort=False) or _whole_pass(job, task, output, sort=True)
    assert done
    return _record_of_pass(job, done, output, digest)


def _whole_pass(job: Job, task: Task, output: TaskOutput, *, sort: bool) -> Pass | None:
    """None if the steps must be sorted. Returning lets go of the batches that a traceback would keep alive."""
    attempt = Pass(job, task, output.start(job), job.stamp.bytes)
    try:
        attempt.run(sort=sort)
    except OutOfOrderError:
        return None
    return attempt


def _record_of_pass(job: Job, done: Pass, output: TaskOutput, digest: str | None) -> SourceRecord:
    has_open_rows = any(done.rows.open.rows.values())
    can_replace_open_rows = done.rows.can_be_replaced or not has_open_rows
    continuation = None
    if done.cursor and done.reading.main.is_file and output.is_durable and can_replace_open_rows:
        digest = digest or digest_of_file(job)
        try:
            continuation = Continuation.of(
                done.cursor, done.steps_state, done.rows.series.final_attempts, done.rows.final, done.reading, digest
            ).to_json()
        except TypeError as error:
            raise done.reading.error(f"the state of its reader's Cursor is not JSON ({error}).") from error
    record = record_of(job, done.rows.final + done.rows.open, [done.reading])
    record.continuation = continuation
    return record


def _stamp(job: Job) -> Stamp:
    try:
        return Stamp.of(job.paths) if job.on_disk else job.stamp
    except OSError as error:
        raise InputError(
            f"{error.filename}: {error.strerror}. It went away during the ingest; run it again."
        ) from error
