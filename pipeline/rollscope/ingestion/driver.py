"""Runs jobs as tasks, and commits their files as they finish."""

import os
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from typing import Any

from rollscope.errors import RollscopeError
from rollscope.executors.local import run_locally
from rollscope.executors.ray_cluster import run_on_ray
from rollscope.ingestion.jobs import Job, Task, TaskResult
from rollscope.ingestion.report import Progress
from rollscope.ingestion.task import run_task
from rollscope.options import MB, IngestOptions
from rollscope.store.durable import sync
from rollscope.store.files import without_sources
from rollscope.store.manifest import DataFile
from rollscope.store.merging import merge_crowds
from rollscope.store.runs import Naming
from rollscope.store.writer import Change, StoreWriter

_PACK_BYTES = 32 * MB
_PACK_SOURCES = 512
_SMALL_SOURCE = 8 * MB
# Opening a source costs about as much as reading this many bytes of it.
_SOURCE_COST = 256 * 1024
# Below this much work, starting worker processes costs more than they save.
_WORTH_PROCESSES = 96 * MB
_WORKER_MEMORY = 560 * MB
_COMMIT_SECONDS = 2.0
# A commit costs more as the store and the run grow. The next one waits this many times as long as the last one took.
_COMMIT_SPACING = 10


@dataclass
class Landed:
    """Files that are written but not yet committed."""

    jobs: list[Job] = field(default_factory=list)
    files: list[DataFile] = field(default_factory=list)

    @classmethod
    def of(cls, several: Iterable["Landed"]) -> "Landed":
        whole = cls()
        for each in several:
            whole.jobs += each.jobs
            whole.files += each.files
        return whole


@dataclass
class Driver:
    writer: StoreWriter
    options: IngestOptions
    naming: Naming
    progress: Progress = field(default_factory=Progress)
    wanted: frozenset[str] | None = None
    # By source id: the sources table's row, or why the source was refused.
    records: dict[int, dict[str, Any]] = field(default_factory=dict)
    refused: dict[int, str] = field(default_factory=dict)
    committed: list[Job] = field(default_factory=list)

    def numbered(self, jobs: Sequence[Job]) -> list[Job]:
        """The jobs, the new ones with source ids in their order, which no scheduling can change."""
        count = sum(job.source_id < 0 for job in jobs)
        ids = iter(self.writer.claim_source_ids(count) if count else ())
        return [job if job.source_id >= 0 else replace(job, source_id=next(ids)) for job in jobs]

    def read(self, jobs: Sequence[Job]) -> Landed:
        """Read the jobs, and commit nothing."""
        with closing(self._landings(jobs)) as landings:
            return Landed.of(pack for packs in landings for pack in packs)

    def read_and_commit(self, jobs: Sequence[Job], must_wait: Callable[[Landed], set[int]]) -> Landed:
        """Commit every few seconds, but for the packs with a source that `must_wait` names. Returns what is left."""
        if not self.writer.destination.durable:
            return self.read(jobs)  # Nothing resumes a throwaway store.
        held: list[Landed] = []
        recent: list[Landed] = []
        due = time.monotonic() + _COMMIT_SECONDS
        with closing(self._landings(jobs)) as landings:
            for packs in landings:
                recent += packs
                more_to_come = len(self.records) + len(self.refused) < len(jobs)
                if recent and more_to_come and (start := time.monotonic()) >= due:
                    waiting = must_wait(Landed.of([*held, *recent]))
                    ready: list[Landed] = []
                    for pack in recent:
                        (held if any(job.source_id in waiting for job in pack.jobs) else ready).append(pack)
                    if ready:
                        self.commit(Landed.of(ready))
                    now = time.monotonic()
                    recent, due = [], now + max(_COMMIT_SECONDS, _COMMIT_SPACING * (now - start))
        return Landed.of([*held, *recent])

    def commit(self, landed: Landed, runs: Iterable[str] = ()) -> None:
        """Add the files, and in the same commit take out the rows that they replace."""
        add, drop = list(landed.files), []
        for run, jobs in groupby(sorted(landed.jobs, key=lambda job: job.run), lambda job: job.run):
            # Before the commit, so that a failure here cannot be taken for a failure to add rows that were added.
            merge_crowds(self.writer, run, self.options.resources)
            if replaced := sorted({number for job in jobs for number in job.replaces}):
                before = {file.path: file for file in self.writer.manifest.files if file.run == run}
                after = {
                    file.path: file for file in without_sources(self.writer.destination, before.values(), replaced)
                }
                add += [file for path, file in after.items() if path not in before]
                drop += [file for path, file in before.items() if path not in after]
        self.writer.commit(Change(add, drop, set(runs), self.naming))
        self.committed += landed.jobs

    def _landings(self, jobs: Sequence[Job]) -> Generator[list[Landed], None, None]:
        by_id = {job.source_id: job for job in jobs}
        self.progress.start(len(jobs))
        run = self._on_ray if self.options.executor == "ray" else self._locally
        with closing(run(list(_packs(jobs)))) as finished:
            for results in finished:
                yield [self._land(result, by_id) for result in results]

    def _land(self, result: TaskResult, by_id: dict[int, Job]) -> Landed:
        landed = Landed(files=result.files)
        for outcome in result.outcomes:
            job = by_id[outcome.source_id]
            if self.options.executor == "ray":
                _require_same_view(job, outcome.fingerprint, result.host)
            if outcome.record:
                self.records[job.source_id] = outcome.record
                landed.jobs.append(job)
            else:
                self.refused[job.source_id] = outcome.refusal or ""
        return landed

    def _locally(self, packs: list[list[Job]]) -> Generator[list[TaskResult], None, None]:
        resources = self.options.resources
        costs = [sum(job.stamp.bytes + _SOURCE_COST for job in pack) for pack in packs]
        workers = min(resources.cores, len(packs)) if sum(costs) - max(costs, default=0) >= _WORTH_PROCESSES // 2 else 1
        options = self.options
        if workers > 1:
            # Each process needs a few hundred megabytes, and the driver stays alive beside them.
            limit = resources.memory_bytes
            workers = workers if limit is None else max(1, min(workers, limit // (400 * MB)))
            share = _WORKER_MEMORY if limit is None else max(256 * MB, (limit - 128 * MB) // workers)
            options = replace(options, threads=max(1, resources.cores // workers), memory_limit=str(share))
        destination = replace(self.writer.destination, synced_later=workers > 1)
        tasks = [Task(pack, destination, options, self.wanted) for pack in packs]
        if workers > 1:
            with closing(self._counted(run_locally(run_task, tasks, workers))) as finished:
                for results in finished:
                    for file in (file for result in results for file in result.files if destination.durable):
                        sync(destination.root / file.path)
                    yield results
            return
        for result in map(partial(run_task, on_rows=partial(self.progress.advance, 0)), tasks):
            self.progress.advance(len(result.outcomes), 0)
            yield [result]

    def _on_ray(self, packs: list[list[Job]]) -> Generator[list[TaskResult], None, None]:
        options = replace(self.options, threads=1, memory_limit=self.options.memory_limit or str(_WORKER_MEMORY))
        # Only this very store has this writer's lease, whereas a node may have a folder of its own at the same path.
        shared = {str(self.writer.lease): f"the store at {self.writer.root}"}
        tokenizer = options.reader_options.get("tokenizer")
        if tokenizer and os.path.exists(tokenizer):
            shared[tokenizer] = f"the tokenizer at {tokenizer}"
        tasks = [Task(pack, self.writer.destination, options, self.wanted) for pack in packs]
        return self._counted(run_on_ray(run_task, tasks, self.options.threads, shared))

    def _counted(self, finished: Generator[list[TaskResult], None, None]) -> Generator[list[TaskResult], None, None]:
        with closing(finished):
            for results in finished:
                outcomes = [outcome for result in results for outcome in result.outcomes]
                self.progress.advance(len(outcomes), sum(each.record["rows"] for each in outcomes if each.record))
                yield results


def _require_same_view(job: Job, seen: str | None, host: str) -> None:
    """A source may change at any time. But if it has not changed here, the worker was looking at something else."""
    if seen == job.stamp.fingerprint or (here := job.current_stamp()) is None:
        return
    if seen is None or here == job.stamp:
        problem = "cannot see it" if seen is None else "sees another size or modification time there"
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
