"""The body of a task, which is the same on every executor: read sources, write files, commit nothing."""

import os
from collections.abc import Callable

import pyarrow as pa

from rollscope.errors import OUT_OF_MEMORY, InputError, is_lack_of_memory
from rollscope.ingestion.execute.job import read_job
from rollscope.ingestion.execute.output import TaskOutput
from rollscope.ingestion.jobs import Job, Outcome, Task, TaskResult
from rollscope.ingestion.records import as_table
from rollscope.sources.location import expect


def run_task(task: Task, on_rows: Callable[[int], None] | None = None) -> TaskResult:
    """A refused source leaves no row in any file. Running a task twice only writes its files twice."""
    if task.resources.threads:
        pa.set_cpu_count(task.resources.threads)
    expect((path for job in task.jobs for path in job.paths), whole=True)
    output = TaskOutput(task, on_rows)
    try:
        outcomes = [_outcome(job, task, output) for job in task.jobs]
        files = output.finish(as_table([outcome.record for outcome in outcomes if outcome.record]))
    except BaseException:
        output.discard()
        raise
    return TaskResult(outcomes, files, os.uname().nodename)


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
