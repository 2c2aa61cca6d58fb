"""Ingest, from paths or from rows made in memory."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rollscope.errors import InputError, listing
from rollscope.executors.ray_session import ray_session
from rollscope.ingestion.discover import roots_of
from rollscope.ingestion.driver import Driver
from rollscope.ingestion.jobs import Job
from rollscope.ingestion.linking import Linker
from rollscope.ingestion.plan import Plan, Planner, check_options
from rollscope.ingestion.report import MOST_SHOWN, Ingested, Progress
from rollscope.options import IngestOptions, StrPath
from rollscope.store.runs import Naming
from rollscope.store.writer import open_writer


@dataclass(frozen=True)
class Target:
    """The store to write to."""

    root: Path
    throwaway: bool = False
    # For a throwaway store that serves one query on episodes: the words that the query mentions.
    wanted: frozenset[str] | None = None


def ingest_paths(paths: Sequence[StrPath], target: Target, options: IngestOptions, progress: Progress) -> Ingested:
    """Bring the store up to date with the paths. Good sources land even if others are refused."""
    check_options(options)
    naming, roots = Naming.from_options(options), roots_of(paths, options.run)
    runs = [root.run for root in roots]
    with _driving(runs, target, options, naming, progress) as driver:
        planner = Planner(driver.writer, roots, options)
        plan = planner.plan()
        linker = Linker(driver, plan, planner.settings)
        rest = driver.read_and_commit(driver.numbered(plan.jobs), linker.must_wait)
        driver.commit(linker.link(rest), runs)
        return _report(driver, plan, runs)


def ingest_jobs(jobs: Sequence[Job], target: Target, options: IngestOptions, progress: Progress) -> Ingested:
    """Make the jobs' runs hold these sources, in place of earlier ones from the same reader, in one commit."""
    runs = [job.run for job in jobs]
    with _driving(runs, target, options, Naming.from_options(options), progress) as driver:
        plan = Plan()
        for run in dict.fromkeys(runs):
            _plan_replacement([job for job in jobs if job.run == run], driver.writer.sources(run).to_pylist(), plan)
        everything = driver.read(driver.numbered(plan.jobs))
        if not driver.refused:
            driver.commit(everything, runs)
        return _report(driver, plan, runs)


@contextmanager
def _driving(
    runs: Sequence[str], target: Target, options: IngestOptions, naming: Naming, progress: Progress
) -> Iterator[Driver]:
    with (
        ray_session(options.ray_address) if options.executor == "ray" else nullcontext(),
        open_writer(target.root, runs, durable=not target.throwaway, on_wait=progress.waiting) as writer,
    ):
        naming.check(writer.manifest)
        yield Driver(writer, options, naming, progress, target.wanted)


def _plan_replacement(jobs: list[Job], stored: list[dict[str, Any]], plan: Plan) -> None:
    if any(each["reader"] != jobs[0].reader for each in stored):
        raise InputError(
            f"The store already has a run '{jobs[0].run}' with other data. Choose another name with --run."
        )
    if [(job.source, job.stamp.fingerprint) for job in jobs] == [
        (each["source"], each["fingerprint"]) for each in stored
    ]:
        plan.unchanged += jobs
        return
    ids = {each["source"]: each["source_id"] for each in stored}
    plan.jobs += [replace(job, source_id=ids.get(job.source, -1), replaces=tuple(ids.values())) for job in jobs]


def _twins(records: list[dict[str, Any]]) -> list[str]:
    """Loggers often write both steps and a summary of them. Equal totals from unlike files give that away."""
    alike: dict[tuple[str, int, str], dict[tuple[str, bool], str]] = {}
    for record in records:
        if record["episodes"] and record["reward_sum"]:
            totals = record["run"], record["episodes"], f"{record['reward_sum']:.6g}"
            alike.setdefault(totals, {})[record["reader"], record["rows"] == record["episodes"]] = record["source"]
    return [
        f"{listing(sources.values())} have the same number of episodes and total reward. If they hold the same "
        "episodes, those count twice: name only one of them, or choose with --reader."
        for sources in alike.values()
        if len(sources) > 1
    ][:3]


def _report(driver: Driver, plan: Plan, runs: Sequence[str]) -> Ingested:
    records = [driver.records[number] for number in sorted(driver.records)]
    refusals = (*plan.refused, *(driver.refused[number] for number in sorted(driver.refused)))
    known = {job.source_id for job in (*plan.jobs, *plan.unchanged)}
    replaced = len(known & driver.records.keys())
    by_warning: dict[str, list[str]] = {}
    for record in records:
        for warning in record["warnings"]:
            by_warning.setdefault(warning, []).append(record["source"])
    notes = [f"{listing(sources, 3)}: {warning}" for warning, sources in by_warning.items()]
    if len(notes) > MOST_SHOWN:
        notes[MOST_SHOWN:] = [f"And {len(notes) - MOST_SHOWN:,} more: see the warnings column of the sources view."]
    return Ingested(
        runs=tuple(run for run in dict.fromkeys(runs) if run in driver.writer.manifest.runs),
        added=len(records) - replaced,
        replaced=replaced,
        unchanged=sum(job.source_id not in driver.records for job in plan.unchanged),
        refused=len(refusals),
        skipped_files=plan.skipped_files,
        episodes=sum(record["episodes"] for record in records),
        rows=sum(record["rows"] for record in records),
        warnings=(*plan.warnings, *notes, *_twins(records), *driver.writer.warnings),
        refusals=refusals,
        absent=tuple(plan.absent),
    )
