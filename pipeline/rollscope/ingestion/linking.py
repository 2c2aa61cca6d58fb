"""Before a commit, finds the files that continue each other's episodes, and makes one source of them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from rollscope.ingestion.driver import Driver, Landed
from rollscope.ingestion.jobs import Job, Part, Stamp
from rollscope.ingestion.plan import Plan
from rollscope.ingestion.rollup import FRAGMENT_COLUMNS
from rollscope.plaintext import natural_key
from rollscope.readers.unify import as_type, common_schema
from rollscope.store.files import open_file, source_ids, without_sources
from rollscope.store.manifest import DataFile


def link_sources(driver: Driver, plan: Plan, landed: Landed, settings: Callable[[Sequence[Part]], str]) -> Landed:
    """`landed`, with each set of linked files read again as one source."""
    fresh = {job.source_id for job in landed.jobs}
    families: dict[tuple[str, str], list[Job]] = defaultdict(list)
    for job in (*landed.jobs, *plan.unchanged):
        family = driver.records[job.source_id]["family"] if job.source_id in fresh else plan.families.get(job.source_id)
        if family:
            families[job.run, family].append(job)

    merged, absorbed = [], set()
    for (run, _), jobs in families.items():
        if len(jobs) < 2 or fresh.isdisjoint(job.source_id for job in jobs):
            continue
        jobs.sort(key=lambda job: natural_key(str(job.paths[0])))
        ids = {job.source_id for job in jobs}
        held = [(landed.files, ids & fresh), (driver.writer.manifest.files_of("episodes", run), ids - fresh)]
        if members := _linked(jobs, [table for files, wanted in held for table in _fragments(driver, files, wanted)]):
            parts = sorted(
                (part for job in members for part in job.parts), key=lambda part: natural_key(str(part.path))
            )
            stamp = Stamp.of(part.path for part in parts)
            numbers = tuple(number for job in members for number in (job.source_id, *job.replaces))
            merged.append(
                replace(members[0], parts=tuple(parts), stamp=stamp, settings=settings(parts), replaces=numbers)
            )
            absorbed |= fresh.intersection(job.source_id for job in members)
    if not merged:
        return landed

    for number in absorbed:
        del driver.records[number]
    files = without_sources(driver.writer.destination, landed.files, sorted(absorbed))
    result = Landed([job for job in landed.jobs if job.source_id not in absorbed], files)
    for each in driver.read(merged):
        result.extend(each)
    return result


def _fragments(driver: Driver, files: Sequence[DataFile], wanted: set[int]) -> Iterator[pa.Table]:
    columns = ("episode_id", *FRAGMENT_COLUMNS)
    for file in files:
        if file.table == "episodes" and any(number in file.source_ids for number in wanted):
            with open_file(driver.writer.root, file) as parquet:
                table = parquet.read([name for name in columns if name in parquet.schema_arrow.names])
            yield table.filter(pc.is_in(source_ids(table, "episodes"), pa.array(wanted, pa.int64())))


def _linked(jobs: list[Job], tables: list[pa.Table]) -> list[Job]:
    firsts = [table["first_step"] for table in tables if "first_step" in table.column_names]
    starts = {value for column in firsts for value in pc.unique(column).to_pylist()}
    if len(starts - {None}) == 1:
        return []  # Every fragment starts at the same step, so none continues another.

    import polars as pl

    from rollscope.ingestion.stitch import linked_files

    schema = common_schema(table.schema for table in tables)
    typed = [pa.table({n: as_type(t[n], schema.field(n).type) for n in t.column_names}) for t in tables]
    table = pa.concat_tables(typed, promote_options="default")
    position = pc.index_in(source_ids(table, "episodes"), pa.array([job.source_id for job in jobs]))
    return [
        jobs[file]
        for file in linked_files(pl.DataFrame(table.append_column("file", position)).sort("file", "episode_id"))
    ]
