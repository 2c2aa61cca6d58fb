"""Has jobs read, and commits their files as they finish."""

import time
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace

from rollscope.ingestion.jobs import UNNUMBERED, Job, TaskResult
from rollscope.ingestion.reconciling import reconciled
from rollscope.ingestion.records import SourceRecord
from rollscope.ingestion.report import Progress
from rollscope.ingestion.trials.evidence import RunFiles
from rollscope.ingestion.trials.folding import with_folded_series
from rollscope.options import IngestOptions
from rollscope.schema.tables import TRIAL_TABLES
from rollscope.store.files import without_sources
from rollscope.store.manifest import DataFile, RunNotice
from rollscope.store.merging import merge_crowds
from rollscope.store.packer import Packer
from rollscope.store.runs import Naming, RunUpdate
from rollscope.store.writer import Change, StoreWriter

_COMMIT_SECONDS = 2.0
# A commit costs more as the store and the run grow. The next one waits this many times as long as the last one took.
_COMMIT_SPACING = 10


@dataclass
class UncommittedFiles:
    """Files that are written but not yet committed, and the jobs whose rows they hold."""

    jobs: list[Job] = field(default_factory=list)
    files: list[DataFile] = field(default_factory=list)

    @classmethod
    def joined(cls, several: Iterable["UncommittedFiles"]) -> "UncommittedFiles":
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
    # By source id: the sources table's row, or the job and why it was refused.
    records: dict[int, SourceRecord] = field(default_factory=dict)
    refused: dict[int, tuple[Job, str]] = field(default_factory=dict)
    committed: list[Job] = field(default_factory=list)

    def numbered(self, jobs: Sequence[Job]) -> list[Job]:
        """The jobs, the new ones with source ids in their order, which no scheduling can change."""
        count = sum(job.source_id == UNNUMBERED for job in jobs)
        ids = iter(self.writer.committer.claim_source_ids(count) if count else ())
        return [replace(job, source_id=next(ids)) if job.source_id == UNNUMBERED else job for job in jobs]

    def read(self, jobs: Sequence[Job]) -> UncommittedFiles:
        """Read the jobs, and commit nothing."""
        with closing(self._finished_tasks(jobs)) as finished:
            return UncommittedFiles.joined(task for tasks in finished for task in tasks)

    def read_and_commit(
        self,
        jobs: Sequence[Job],
        must_wait: Callable[[UncommittedFiles], set[int]],
        commit: Callable[[UncommittedFiles], None],
    ) -> UncommittedFiles:
        """Call `commit` every few seconds, but not on tasks with a source that `must_wait` names. Returns the rest."""
        if not self.writer.is_durable:
            return self.read(jobs)  # Nothing resumes a throwaway store.
        held: list[UncommittedFiles] = []
        recent: list[UncommittedFiles] = []
        due = time.monotonic() + _COMMIT_SECONDS
        refused_before = len(self.refused)
        with closing(self._finished_tasks(jobs)) as finished:
            for tasks in finished:
                recent += tasks
                start = time.monotonic()
                more_to_come = len(self.records) + len(self.refused) - refused_before < len(jobs)
                if not (recent and more_to_come and start >= due):
                    continue
                waiting = must_wait(UncommittedFiles.joined([*held, *recent]))
                ready = []
                for task in recent:
                    if any(job.source_id in waiting for job in task.jobs):
                        held.append(task)
                    else:
                        ready.append(task)
                if ready:
                    commit(UncommittedFiles.joined(ready))
                recent = []
                now = time.monotonic()
                due = now + max(_COMMIT_SECONDS, _COMMIT_SPACING * (now - start))
        return UncommittedFiles.joined([*held, *recent])

    def commit(
        self,
        uncommitted: UncommittedFiles,
        runs: Iterable[str] = (),
        updates: Mapping[str, RunUpdate] | None = None,
        *,
        is_last: bool = False,
    ) -> None:
        """Add the files, and in the same commit take out the rows that they replace.

        Only the last commit of an ingest reconciles, since a run that is half read is bound to disagree with its logs.
        """
        add, drop, updates = list(uncommitted.files), [], dict(updates or {})
        for run in sorted({job.run for job in uncommitted.jobs}):
            # Before the commit, so that a failure here cannot be taken for a failure to add rows that were added.
            merge_crowds(self.writer, run, self.options.resources)
            before = [file for file in self.writer.manifest.files if file.run == run]
            jobs = [job for job in uncommitted.jobs if job.run == run]
            # Rows from memory are added without the run's lock, and are no files that could belong to a trial.
            remakes_trials = run in updates and any(job.on_disk for job in jobs)
            after = self._without_replaced(
                [file for file in before if not (remakes_trials and file.table in TRIAL_TABLES)], jobs
            )
            if remakes_trials:
                if any(job.beginning for job in jobs):
                    after = with_folded_series(after, self.writer, run, self.options.resources)
                new = [file for file in uncommitted.files if file.run == run]
                trial_files, notices = self._trial_files(run, [*after, *new])
                after += trial_files
                others = [notice for notice in updates[run].notices if notice.tables is None]
                updates[run] = replace(updates[run], notices=others + notices)
            paths_before, paths_after = {file.path for file in before}, {file.path for file in after}
            add += [file for file in after if file.path not in paths_before]
            drop += [file for file in before if file.path not in paths_after]
        change = Change(add, drop, set(runs), self.naming, updates)
        # A throwaway store is reconciled by its one query, as far as that needs it.
        if is_last and self.writer.is_durable:
            change = reconciled(change, self.writer, self.options.resources)
        self.writer.commit(change)
        self.committed += uncommitted.jobs

    def _trial_files(self, run: str, files: Sequence[DataFile]) -> tuple[list[DataFile], list[RunNotice]]:
        """The tables that say how the run's sources make up its trials, once it has these files."""
        run_files = RunFiles(self.writer.root, files)
        if not run_files.may_have_trials():
            return [], []
        from rollscope.ingestion.trials.tables import trial_tables  # Late, since many runs need none of it.

        trials = trial_tables(run, run_files)
        packer = Packer(self.writer.destination, run, self.options.resources)
        for table, data in trials.tables.items():
            packer.add(table, data)
        return packer.finish(), trials.notices

    def _without_replaced(self, files: list[DataFile], jobs: list[Job]) -> list[DataFile]:
        """A source that was read on loses its open rows and its row of `sources`. One read whole loses all."""
        replaced = {number for job in jobs for number in job.replaces}
        if not replaced:
            return files
        read_on = {job.source_id for job in jobs if job.beginning}
        always_replaced = [file for file in files if file.is_open or file.table == "sources"]
        final = [file for file in files if not (file.is_open or file.table == "sources")]
        destination = self.writer.destination
        return [
            *without_sources(destination, always_replaced, sorted(replaced)),
            *without_sources(destination, final, sorted(replaced - read_on)),
        ]

    def _finished_tasks(self, jobs: Sequence[Job]) -> Generator[list[UncommittedFiles], None, None]:
        if not jobs:
            return
        # Late, so that an ingest which finds nothing new does not load the stages that read.
        from rollscope.ingestion.execute.dispatch import Dispatcher

        by_id = {job.source_id: job for job in jobs}
        dispatcher = Dispatcher(self.writer, self.options, self.progress, self.wanted)
        with closing(dispatcher.run(jobs)) as finished:
            for results in finished:
                yield [self._taken_in(result, by_id) for result in results]

    def _taken_in(self, result: TaskResult, by_id: dict[int, Job]) -> UncommittedFiles:
        uncommitted = UncommittedFiles(files=result.files)
        for outcome in result.outcomes:
            job = by_id[outcome.source_id]
            if outcome.record is None:
                self.refused[job.source_id] = job, outcome.refusal or ""
                continue
            self.records[job.source_id] = outcome.record
            was_read_whole = job.beginning is not None and not outcome.is_continued
            uncommitted.jobs.append(replace(job, beginning=None) if was_read_whole else job)
        return uncommitted
