"""Puts together what an ingest tells its caller when it is done."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import pyarrow.compute as pc

from rollscope.errors import listing
from rollscope.ingestion.execute.driver import Driver
from rollscope.ingestion.plan.planner import Plan
from rollscope.ingestion.records import SourceRecord
from rollscope.ingestion.remarks import COUNTED_TWICE, SHARED_FILES
from rollscope.ingestion.report import MOST_SHOWN, Ingested
from rollscope.notices import FIGURES_DISAGREE, Notice, Severity
from rollscope.store.manifest import Run

_MOST_OF_ONE_CODE = 3
_DUMP_READERS = ("verl", "trl", "areal", "verifiers")
# The planner raises these only about sources that it has read.
_OF_READING = ("remembered-options", "pooled-paths", "label-dropped", COUNTED_TWICE, SHARED_FILES)


def summarize(driver: Driver, plan: Plan, runs: Sequence[str], refusals: Sequence[str]) -> Ingested:
    records = [record for _, record in sorted(driver.records.items())]
    stored_before = {job.source_id for job in (*plan.jobs, *plan.unchanged)}
    replaced = len(stored_before & driver.records.keys())
    beginnings = [job.beginning.record for job in driver.committed if job.beginning and job.source_id in driver.records]
    stored = [driver.writer.manifest.runs[run] for run in dict.fromkeys(runs) if run in driver.writer.manifest.runs]
    agreements = [run.agreement for run in stored if run.agreement]
    notices = (*plan.remarks.notices, *_of_sources(records), *_of_runs(stored, records), *driver.writer.notices)
    return Ingested(
        runs=tuple(run.run for run in stored),
        added=len(records) - replaced,
        replaced=replaced,
        unchanged=sum(job.source_id not in driver.records for job in plan.unchanged),
        refused=len(refusals),
        skipped_files=plan.skipped_files,
        episodes=sum(record.episodes for record in records),
        rows=sum(record.rows for record in records),
        warnings=tuple(notice.message for notice in notices),
        refusals=tuple(refusals),
        absent=tuple(plan.absent),
        continued=len(beginnings),
        rows_kept=sum(record.rows for record in beginnings),
        notices=notices,
        refused_dumps=sum(job.reader in _DUMP_READERS for job, _ in driver.refused.values()),
        figures_agree=sum(agreement.agree for agreement in agreements),
        figures_disagree=sum(agreement.disagree for agreement in agreements),
    )


def if_repeated(report: Ingested, driver: Driver, plan: Plan) -> Ingested:
    """The report of the same ingest, run again with nothing changed. The one that is given refused nothing."""
    paths = (paths for run in report.runs for paths in driver.writer.sources(run)["paths"].chunks)
    files = sum(pc.sum(pc.greater(pc.list_value_length(each), 0), min_count=0).as_py() for each in paths)
    of_paths = [notice for notice in plan.remarks.notices if notice.code not in _OF_READING]
    notices = (*of_paths, *_of_runs([driver.writer.manifest.runs[run] for run in report.runs], []))
    return replace(
        report,
        added=0,
        replaced=0,
        unchanged=files - len(report.absent),
        episodes=0,
        rows=0,
        continued=0,
        rows_kept=0,
        warnings=tuple(notice.message for notice in notices),
        notices=notices,
    )


def _of_sources(records: Sequence[SourceRecord]) -> list[Notice]:
    """Each notice once, with the names of its sources in front."""
    sources: dict[Notice, list[str]] = defaultdict(list)
    for record in records:
        for notice in record.notices:
            sources[notice].append(record.source)
    notices = [
        replace(notice, message=f"{listing(names, 3)}: {notice.message}", sources=tuple(names))
        for notice, names in sources.items()
    ]
    shown, hidden = notices[:MOST_SHOWN], notices[MOST_SHOWN:]
    if hidden:
        severity: Severity = "warning" if any(notice.severity == "warning" for notice in hidden) else "info"
        shown.append(Notice("more-notices", f"And {len(hidden):,} more: see the view notices.", severity))
    return shown


def _of_runs(runs: Sequence[Run], records: Sequence[SourceRecord]) -> list[Notice]:
    """Each commit works these out from all of a run's sources. Those of a source that has just been read are news."""
    just_read = {(record.run, record.source) for record in records}
    by_code: dict[str, list[Notice]] = defaultdict(list)
    for run in runs:
        for notice in run.notices:
            is_news = notice.path is None and any((run.run, source) in just_read for source in notice.sources)
            if is_news or notice.code == FIGURES_DISAGREE:
                by_code[notice.code].append(notice.plain)
    shown = []
    for code, alike in by_code.items():
        shown += alike[:_MOST_OF_ONE_CODE]
        if rest := alike[_MOST_OF_ONE_CODE:]:
            sources = tuple(source for notice in rest for source in notice.sources)
            message = f"The same holds for {listing(sources, 6)}. See: FROM notices WHERE code = '{code}'"
            shown.append(Notice(code, message, rest[0].severity, sources))
    return shown
