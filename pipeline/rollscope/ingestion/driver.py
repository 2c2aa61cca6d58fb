"""Runs jobs as tasks, and commits their files as they finish."""

import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from typing import Any

from rollscope.executors.local import run_locally
from rollscope.ingestion.jobs import Job, Task, TaskResult
from rollscope.ingestion.report import Progress
from rollscope.ingestion.task import run_task
from rollscope.options import MB, IngestOptions
from rollscope.store.files import without_sources
from rollscope.store.manifest import DataFile
from rollscope.store.runs import Naming
from rollscope.store.writer import Change, StoreWriter

_PACK_BYTES = 32 * MB
_PACK_SOURCES = 512
_SMALL_SOURCE = 8 * MB
# Opening a source costs about as much as reading this many bytes of it.
_SOURCE_COST = 256 * 1024
# Below this much work, starting worker processes costs more than they save.
_WORTH_PROCESSES = 96 * MB
_COMMIT_SECONDS = 2.0


@dataclass
class Landed:
    """Files that are written but not yet committed."""

    jobs: list[Job] = field(default_factory=list)
    files: list[DataFile] = field(default_factory=list)

    def extend(self, other: "Landed") -> None:
        self.jobs += other.jobs
        self.files += other.files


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

    def numbered(self, jobs: Sequence[Job]) -> list[Job]:
        """The jobs, the new ones with source ids in their order, which no scheduling can change."""
        count = sum(job.source_id < 0 for job in jobs)
        ids = iter(self.writer.claim_source_ids(count) if count else ())
        return [job if job.source_id >= 0 else replace(job, source_id=next(ids)) for job in jobs]

    def read(self, jobs: Sequence[Job]) -> Iterator[Landed]:
        by_id = {job.source_id: job for job in jobs}
        self.progress.start(len(jobs))
        with closing(self._results(jobs)) as results:
            for result in results:
                landed = Landed(files=result.files)
                for outcome in result.outcomes:
                    if outcome.record:
                        self.records[outcome.source_id] = outcome.record
                        landed.jobs.append(by_id[outcome.source_id])
                    else:
                        self.refused[outcome.source_id] = outcome.refusal or ""
                yield landed

    def read_and_commit(self, jobs: Sequence[Job]) -> Landed:
        """Commit every few seconds. Returns, uncommitted, the files that may hold fragments of episodes."""
        ready, held, last_commit = Landed(), Landed(), time.monotonic()
        for landed in self.read(jobs):
            has_fragments = any(self.records[job.source_id]["family"] for job in landed.jobs)
            (held if has_fragments else ready).extend(landed)
            if ready.jobs and time.monotonic() - last_commit > _COMMIT_SECONDS:
                self.commit(ready)
                ready, last_commit = Landed(), time.monotonic()
        held.extend(ready)
        return held

    def commit(self, landed: Landed, runs: Iterable[str] = ()) -> None:
        """Add the files, and in the same commit take out the rows that they replace."""
        add, drop = list(landed.files), []
        for run, jobs in groupby(sorted(landed.jobs, key=lambda job: job.run), lambda job: job.run):
            if replaced := sorted({number for job in jobs for number in job.replaces}):
                before = {file.path: file for file in self.writer.manifest.files if file.run == run}
                after = {
                    file.path: file for file in without_sources(self.writer.destination, before.values(), replaced)
                }
                add += [file for path, file in after.items() if path not in before]
                drop += [file for path, file in before.items() if path not in after]
        self.writer.commit(Change(add, drop, set(runs), self.naming))

    def _results(self, jobs: Sequence[Job]) -> Generator[TaskResult, None, None]:
        packs = list(_packs(jobs))
        resources = self.options.resources
        costs = [sum(job.stamp.bytes + _SOURCE_COST for job in pack) for pack in packs]
        workers = min(resources.cores, len(packs)) if sum(costs) - max(costs, default=0) >= _WORTH_PROCESSES // 2 else 1
        options = self.options
        if workers > 1:
            # Each process needs a few hundred megabytes, and the driver stays alive beside them.
            limit = resources.memory_bytes
            workers = workers if limit is None else max(1, min(workers, limit // (400 * MB)))
            share = 560 * MB if limit is None else max(256 * MB, (limit - 128 * MB) // workers)
            options = replace(options, threads=max(1, resources.cores // workers), memory_limit=str(share))
        tasks = [Task(pack, self.writer.destination, options, self.wanted) for pack in packs]
        if workers <= 1:
            for result in map(partial(run_task, on_rows=partial(self.progress.advance, 0)), tasks):
                self.progress.advance(len(result.outcomes), 0)
                yield result
            return
        for result in run_locally(run_task, tasks, workers):
            rows = sum(outcome.record["rows"] for outcome in result.outcomes if outcome.record)
            self.progress.advance(len(result.outcomes), rows)
            yield result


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
