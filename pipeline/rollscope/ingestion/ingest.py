"""Ingest, from paths or from rows made in memory."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace

from rollscope.errors import InputError
from rollscope.executors.ray_session import ray_session
from rollscope.ingestion.execute.driver import Driver, UncommittedFiles
from rollscope.ingestion.execute.linking import Linker
from rollscope.ingestion.jobs import UNNUMBERED, Job
from rollscope.ingestion.plan.checks import check_options
from rollscope.ingestion.plan.planner import Plan, Planner
from rollscope.ingestion.plan.remembered import OptionsByPath
from rollscope.ingestion.records import SourceRecord
from rollscope.ingestion.refusals import KnownRefusals
from rollscope.ingestion.report import Ingested, Progress
from rollscope.ingestion.summary import if_repeated, summarize
from rollscope.ingestion.unchanged import Seen
from rollscope.options import IngestOptions, StoreRoot, StrPath
from rollscope.readers import registry
from rollscope.sources.location import Location
from rollscope.sources.looks import noting
from rollscope.sources.roots import Root, roots_of
from rollscope.store.races import until_not_overtaken
from rollscope.store.runs import Naming, RunUpdate
from rollscope.store.writer import open_writer


@dataclass(frozen=True)
class Target:
    """The store to write to."""

    root: StoreRoot
    throwaway: bool = False
    # For a throwaway store that serves one query on episodes: the words that the query mentions.
    wanted: frozenset[str] | None = None


def ingest_paths(
    paths: Sequence[StrPath | Location],
    target: Target,
    options: IngestOptions,
    progress: Progress,
    refusals: KnownRefusals | None = None,
) -> Ingested:
    """Bring the store up to date with the paths. Good sources land even if others are refused."""
    seen = None if target.throwaway else Seen.of(paths, target.root, options)
    if seen and (report := seen.report()):
        return report
    check_options(options)
    roots = roots_of(paths, options.run)

    def ingest(driver: Driver) -> Ingested:
        return _PathIngest(driver, roots, seen).run(refusals or KnownRefusals())

    return _drive(ingest, [root.run for root in roots], target, options, progress)


def ingest_jobs(jobs: Sequence[Job], target: Target, options: IngestOptions, progress: Progress) -> Ingested:
    """Make the jobs' runs hold these sources, in place of earlier ones from the same reader, in one commit."""
    runs = [job.run for job in jobs]

    def ingest(driver: Driver) -> Ingested:
        plan = Plan()
        for run in dict.fromkeys(runs):
            stored = SourceRecord.for_planning(driver.writer.sources(run))
            _plan_replacement([job for job in jobs if job.run == run], stored, plan)
        everything = driver.read(driver.numbered(plan.jobs))
        if not driver.refused:
            driver.commit(everything, runs)
        return summarize(driver, plan, runs, [problem for _, problem in driver.refused.values()])

    return _drive(ingest, runs, target, options, progress)


class _PathIngest:
    """Plans, reads and commits. Each commit also brings up to date what the runs remember."""

    def __init__(self, driver: Driver, roots: Sequence[Root], seen: Seen | None) -> None:
        self._driver = driver
        self._roots = roots
        self._options = OptionsByPath(driver.options, roots, driver.writer.manifest.runs)
        self._seen = seen
        with noting(seen.looks if seen else None):
            self._plan = Planner(driver.writer, roots, driver.options, self._options).plan()
        # The paths on which the given options have been seen to work. A mistyped option is not remembered.
        self._proven = {self._plan.root_of(job) for job in self._plan.unchanged}
        self._with_new_rows: set[str] = set()

    def run(self, refusals: KnownRefusals) -> Ingested:
        driver, plan = self._driver, self._plan
        linker = Linker(driver, plan)
        to_read = []
        # A new source that is known to be refused gets a stand-in for its id, since in a bucket a claim is a write.
        for stand_in, job in enumerate(plan.jobs, UNNUMBERED - len(plan.jobs)):
            if problem := refusals.problem_of(job):
                driver.refused[stand_in if job.source_id == UNNUMBERED else job.source_id] = job, problem
            else:
                to_read.append(job)
        jobs = driver.numbered(to_read)
        uncommitted = driver.read_and_commit(jobs, linker.must_wait, self._commit)
        refusals.keep(driver.refused.values())
        rest = linker.link(uncommitted)
        for _, (job, problem) in sorted(driver.refused.items()):
            plan.remarks.refuse(plan.root_of(job), problem, job.source)
        runs = [root.run for root in self._roots]
        self._commit(rest, runs, is_last=True)
        report = summarize(driver, plan, runs, plan.remarks.refusal_messages)
        # A refused source is tried again, and a plug-in can look at anything.
        if self._seen and not (report.refusals or registry.plugins().readers or registry.plugins().failures):
            self._seen.keep(driver.writer.manifest, if_repeated(report, driver, plan))
        return report

    def _commit(self, uncommitted: UncommittedFiles, runs: Sequence[str] = (), *, is_last: bool = False) -> None:
        self._proven.update(self._plan.root_of(job) for job in uncommitted.jobs)
        touched = {job.run for job in uncommitted.jobs}
        self._with_new_rows |= touched
        updates = {run: self._update(run) for run in {*touched, *runs}}
        self._driver.commit(uncommitted, runs, updates, is_last=is_last)

    def _update(self, run: str) -> RunUpdate:
        roots = [root for root in self._roots if root.run == run]
        stored = self._driver.writer.manifest.runs.get(run)
        earlier = stored.notices if stored else []
        return RunUpdate(
            options=self._options.to_keep(run, [root for root in roots if root in self._proven]),
            notices=self._plan.remarks.to_keep(earlier, roots, has_landed=run in self._with_new_rows),
        )


def _drive(
    ingest: Callable[[Driver], Ingested],
    runs: Sequence[str],
    target: Target,
    options: IngestOptions,
    progress: Progress,
) -> Ingested:
    """`ingest` plans, reads and commits. In a bucket, it is called again if another writer changes one of the runs."""
    naming = Naming.from_options(options)

    def attempt() -> Ingested:
        with open_writer(target.root, runs, durable=not target.throwaway, on_wait=progress.waiting) as writer:
            naming.check(writer.manifest)
            return ingest(Driver(writer, options, naming, progress, target.wanted))

    with ray_session(options.ray_address) if options.executor == "ray" else nullcontext():
        return until_not_overtaken(attempt, on_often=lambda: progress.overtaken(sorted(set(runs))))


def _plan_replacement(jobs: list[Job], stored: list[SourceRecord], plan: Plan) -> None:
    if any(record.reader != jobs[0].reader for record in stored):
        raise InputError(
            f"The store already has a run '{jobs[0].run}' with other data. Choose another name with --run."
        )
    wanted = [(job.source, job.stamp.fingerprint) for job in jobs]
    if wanted == [(record.source, record.fingerprint) for record in stored]:
        plan.unchanged += jobs
        return
    ids = {record.source: record.source_id for record in stored}
    for job in jobs:
        plan.jobs.append(replace(job, source_id=ids.get(job.source, UNNUMBERED), replaces=tuple(ids.values())))
