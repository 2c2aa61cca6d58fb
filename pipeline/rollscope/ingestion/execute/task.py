"""The body of a task, which is the same on every executor: read sources, write files, commit nothing."""

import os
from collections.abc import Callable

import pyarrow as pa

from rollscope.errors import OUT_OF_MEMORY, InputError, is_lack_of_memory
from rollscope.ingestion.execute.job import read_job
from rollscope.ingestion.execute.output import TaskOutput
from rollscope.ingestion.execute.small_source import SmallSource, may_be_small, read_small
from rollscope.ingestion.execute.together import read_together
from rollscope.ingestion.jobs import Job, Outcome, Task, TaskResult
from rollscope.ingestion.records import as_table
from rollscope.options import MB
from rollscope.sources.location import expect

_MOST_TOGETHER = 128
_MOST_BYTES_TOGETHER = 4 * MB
_SPARE_TRIES = 8


def run_task(task: Task, on_rows: Callable[[int], None] | None = None) -> TaskResult:
    """A refused source leaves no row in any file. Running a task twice only writes its files twice."""
    if task.resources.threads:
        pa.set_cpu_count(task.resources.threads)
    expect((path for job in task.jobs for path in job.paths), whole=True)
    output = TaskOutput(task, on_rows)
    try:
        outcomes = _Outcomes(task, output).of_all_jobs()
        files = output.finish(as_table([outcome.record for outcome in outcomes if outcome.record]))
    except BaseException:
        output.discard()
        raise
    return TaskResult(outcomes, files, os.uname().nodename)


class _Outcomes:
    """Reads a task's jobs in their order. Small sources of one shape that follow each other are handled together."""

    def __init__(self, task: Task, output: TaskOutput) -> None:
        self._task = task
        self._output = output
        self._outcomes: list[Outcome] = []
        self._held: list[SmallSource] = []
        self._held_bytes = 0
        # A source that cannot go with others is read twice, so trying stops once that has outweighed the gain.
        self._tries_left = _SPARE_TRIES if len(task.jobs) > 1 else 0

    def of_all_jobs(self) -> list[Outcome]:
        for job in self._task.jobs:
            if source := self._read_small(job):
                self._hold(source)
            else:
                self._finish_held()
                self._outcomes.append(_outcome(job, self._task, self._output))
        self._finish_held()
        return self._outcomes

    def _read_small(self, job: Job) -> SmallSource | None:
        if self._tries_left <= 0 or not may_be_small(job):
            return None
        try:
            source = read_small(job, self._task)
        except Exception:  # Reading it alone raises this again, or finds that the file has changed meanwhile.
            source = None
        if source is None:
            self._tries_left -= 1
        return source

    def _hold(self, source: SmallSource) -> None:
        is_full = len(self._held) >= _MOST_TOGETHER or self._held_bytes >= _MOST_BYTES_TOGETHER
        if self._held and (is_full or source.shape != self._held[0].shape):
            self._finish_held()
        self._held.append(source)
        self._held_bytes += source.data.get_total_buffer_size()

    def _finish_held(self) -> None:
        held, self._held, self._held_bytes = self._held, [], 0
        if not held:
            return
        if outcomes := read_together(held, self._task, self._output):
            self._outcomes += outcomes
            self._tries_left += len(held)
        else:
            self._outcomes += [_outcome(source.job, self._task, self._output) for source in held]
            self._tries_left -= len(held)


def _outcome(job: Job, task: Task, output: TaskOutput) -> Outcome:
    try:
        outcome = read_job(job, task, output)
    except InputError as error:
        output.take_back()
        stamp = job.current_stamp()
        refusal = str(error)
        # A reader takes whatever its library raises for a fault of the file. Damage can also ask for any amount.
        if is_lack_of_memory(error):
            refusal = f"{job.paths[0]}: it could not be read. {OUT_OF_MEMORY} If enough is free, the file is corrupt."
        return Outcome(job.source_id, stamp.fingerprint if stamp else None, refusal=refusal)
    output.accept()
    return outcome
