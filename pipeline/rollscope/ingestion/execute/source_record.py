"""Makes the row of the sources table for a job that has been read."""

from collections.abc import Sequence
from dataclasses import replace

from rollscope.errors import InputError
from rollscope.ingestion.episodes.autoreset import autoreset_notice
from rollscope.ingestion.episodes.rollup import one_step_notice
from rollscope.ingestion.execute.continuation import Totals
from rollscope.ingestion.jobs import Job
from rollscope.ingestion.plan.sample import sample_of
from rollscope.ingestion.records import SourceRecord
from rollscope.notices import Notice
from rollscope.readers.reading import Reading
from rollscope.schema.tables import SPECS
from rollscope.sources.location import printable
from rollscope.sources.stamp import digest_of, prefix_digests


def record_of(job: Job, totals: Totals, readings: Sequence[Reading]) -> SourceRecord:
    is_linked = len(job.parts) > 1
    may_be_linked = job.family and (totals.has_fragments or is_linked)
    decision, evidence = job.parts[0].decided or (None, None)
    grounds = [each for each in (job.basis, decision) if each]
    record = SourceRecord(
        run=job.run,
        source=job.source,
        source_id=job.source_id,
        reader=job.reader,
        paths=[printable(path) for path in job.paths],
        found_as=job.found_as,
        fingerprint=digest_of([job.stamp.fingerprint, *grounds]) if grounds else job.stamp.fingerprint,
        files_stamp=job.stamp.fingerprint,
        basis=job.basis,
        sidecars=[printable(path) for path in job.sidecars],
        decision=decision,
        evidence=evidence,
        sample=sample_of(job.paths[0], job.stamp.bytes) if len(job.paths) == 1 else None,
        settings=job.settings,
        labels=job.label_names,
        label_values=[job.parts[0].labels.get(name) for name in job.label_names],
        bytes=job.stamp.bytes if job.on_disk else None,
        modified=job.stamp.modified if job.stamp.modified_ns else None,
        rows=row_count(totals),
        episodes=totals.count("episodes"),
        skipped_rows=sum(reading.skipped_rows for reading in readings),
        is_partial=any(reading.is_partial for reading in readings),
        reward_sum=totals.reward_sum,
        family=_linking_family(job, totals) if may_be_linked else None,
        framework=readings[0].framework,
        has_outcomes=True,
        tables=sorted(totals.rows),
        names=sorted(totals.names),
        splits=sorted(totals.splits),
        length_units=sorted(totals.length_units),
    )
    return record.with_notices([notice for reading in readings for notice in _notices(reading, is_linked)])


def _notices(reading: Reading, is_linked: bool) -> list[Notice]:
    """Those that were raised, and those that only the tallies of the whole source show."""
    conclusions = [notice for notice in (autoreset_notice(reading), one_step_notice(reading)) if notice]
    notices = [*conclusions, *reading.notices]
    if is_linked:
        return [replace(notice, message=f"{reading.path.name}: {notice.message}") for notice in notices]
    return notices


def row_count(totals: Totals) -> int:
    """Its steps or, if it has none, its rows in the tables that hold data of the source as a whole."""
    tables = [table for table in totals.rows if SPECS[table].parent == "source" and table not in ("logs", "stated")]
    return totals.count("steps") or sum(totals.count(table) for table in tables)


def _linking_family(job: Job, totals: Totals) -> str:
    """Files with step numbers are never linked with files without. Stored families have this form, so it stays."""
    return f"{job.family}:{1 if totals.has_step_numbers else 0}"


def digest_of_file(job: Job) -> str:
    try:
        return prefix_digests(job.paths[0], job.stamp.bytes)[0]
    except OSError as error:
        raise InputError(f"{job.paths[0]}: the file cannot be read ({error.strerror}).") from error
