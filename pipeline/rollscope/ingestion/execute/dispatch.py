"""Packs jobs into tasks, and runs those in this process, in worker processes or on Ray."""

import os
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from rollscope.errors import RollscopeError, StoreError
from rollscope.executors.local import run_locally
from rollscope.executors.ray_cluster import run_on_ray
from rollscope.ingestion.execute.task import run_task
from rollscope.ingestion.jobs import Job, Task, TaskResult
from rollscope.ingestion.report import Progress
from rollscope.options import MB, IngestOptions, Resources
from rollscope.store.locks import lease_path
from rollscope.store.storage import storage_of
from rollscope.store.writer import StoreWriter

_PACK_BYTES = 32 * MB
_PACK_SOURCES = 512
_SMALL_SOURCE = 8 * MB
# Opening a source costs about as much as reading this many bytes of it.
_SOURCE_COST = 256 * 1024
# Unless there is this much work beside the largest task, starting worker processes costs more than they save.
_WORTH_PROCESSES = 48 * MB
# What a worker may use if there is no --memory-limit, what it needs at least, and what the driver needs beside them.
_WORKER_MEMORY = 560 * MB
_LEAST_WORKER_MEMORY = 400 * MB
_DRIVER_MEMORY = 128 * MB

# The results of the tasks that have just finished. A second in which none does gives an empty list.
Finished = Generator[list[TaskResult], None, None]


@dataclass(frozen=True)
class Dispatcher:
    writer: StoreWriter
    options: IngestOptions
    progress: Progress
    wanted: frozenset[str] | None

    def run(self, jobs: Sequence[Job]) -> Finished:
        self.progress.start(len(jobs))
        packs = list(_packs(jobs))
        if self.options.executor == "ray":
            return self._on_ray(packs)
        workers = _worker_count(packs, self.options.resources)
        return self._in_workers(packs, workers) if workers > 1 else self._here(packs)

    def _here(self, packs: list[list[Job]]) -> Finished:
        for pack in packs:
            task = Task(pack, self.writer.destination, self.options.resources, self.wanted)
            result = run_task(task, on_rows=lambda rows: self.progress.advance(0, rows))
            self.progress.advance(len(result.outcomes), 0)
            yield [result]

    def _in_workers(self, packs: list[list[Job]], workers: int) -> Finished:
        whole = self.options.resources
        memory = _WORKER_MEMORY if whole.memory_bytes is None else (whole.memory_bytes - _DRIVER_MEMORY) // workers
        share = Resources(threads=max(1, whole.cores // workers), memory_limit=str(memory))
        destination = replace(self.writer.destination, synced_later=True)
        tasks = [Task(pack, destination, share, self.wanted) for pack in packs]
        with closing(run_locally(run_task, tasks, workers)) as finished:
            for results in finished:
                for result in results:
                    self._count(result)
                    destination.sync_now(result.files)
                yield results

    def _on_ray(self, packs: list[list[Job]]) -> Finished:
        share = Resources(threads=1, memory_limit=self.options.memory_limit or str(_WORKER_MEMORY))
        jobs = {job.source_id: job for pack in packs for job in pack}
        # Only this very store has this writer's lease, whereas a node may have a folder of its own at the same path.
        root, shared = self.writer.root, {}
        if isinstance(root, Path):
            shared[str(lease_path(root, self.writer.destination.token))] = f"the store at {root}"
        for tokenizer in {job.options.reader_options.get("tokenizer") for job in jobs.values()}:
            if tokenizer and os.path.exists(tokenizer):
                shared[tokenizer] = f"the tokenizer at {tokenizer}"
        tasks = [Task(pack, self.writer.destination, share, self.wanted) for pack in packs]
        body = run_task if isinstance(root, Path) else _run_if_bucket_is_seen
        with closing(run_on_ray(body, tasks, self.options.threads, shared)) as finished:
            for results in finished:
                for result in results:
                    self._count(result)
                    for outcome in result.outcomes:
                        _require_same_view(jobs[outcome.source_id], outcome.files_stamp, result.host)
                yield results

    def _count(self, result: TaskResult) -> None:
        rows = sum(outcome.record.rows for outcome in result.outcomes if outcome.record)
        self.progress.advance(len(result.outcomes), rows)


def _run_if_bucket_is_seen(task: Task) -> TaskResult:
    """A node with another endpoint in its environment would upload its files to another server."""
    from rollscope.store.bucket.lease import lease_name  # Late, since a folder needs no client.

    root = task.destination.root
    if storage_of(root).version(lease_name(task.destination.token)) is None:
        raise StoreError(
            f"The Ray worker on {os.uname().nodename} cannot see the store at {root}. "
            "Give every node the same endpoint and credentials, or use --executor local."
        )
    return run_task(task)


def _worker_count(packs: list[list[Job]], resources: Resources) -> int:
    costs = [sum(job.unread_bytes + _SOURCE_COST for job in pack) for pack in packs]
    if sum(costs) - max(costs, default=0) < _WORTH_PROCESSES:
        return 1
    workers = min(resources.cores, len(packs))
    if resources.memory_bytes is not None:
        workers = min(workers, resources.memory_bytes // _LEAST_WORKER_MEMORY)
    return max(1, workers)


def _require_same_view(job: Job, seen_by_worker: str | None, host: str) -> None:
    """A source may change at any time. But if it has not changed here, the worker was looking at something else."""
    if seen_by_worker == job.stamp.fingerprint:
        return
    seen_here = job.current_stamp()
    if seen_here is None:
        return
    if seen_by_worker is None or seen_here == job.stamp:
        problem = "cannot see it" if seen_by_worker is None else "sees another size or modification time there"
        raise RollscopeError(
            f"{job.paths[0]}: the Ray worker on {host} {problem}. "
            "Put the inputs on a file system that every node mounts at the same path, or use --executor local."
        )


def _packs(jobs: Sequence[Job]) -> Iterator[list[Job]]:
    """Small sources of one run go together, so that 50,000 files do not become 150,000."""
    for _, of_run in groupby(jobs, lambda job: job.run):
        pack: list[Job] = []
        size = 0
        for job in of_run:
            if job.stamp.bytes > _SMALL_SOURCE:
                yield [job]
                continue
            pack.append(job)
            size += job.stamp.bytes
            if size >= _PACK_BYTES or len(pack) >= _PACK_SOURCES:
                yield pack
                pack, size = [], 0
        if pack:
            yield pack
