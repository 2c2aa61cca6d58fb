"""Before a commit, finds the files that continue each other's episodes, and makes one source of them."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from rollscope.ingestion.episodes.validate import FRAGMENT_COLUMNS
from rollscope.ingestion.execute.driver import Driver, UncommittedFiles
from rollscope.ingestion.jobs import Job
from rollscope.ingestion.plan.changes import settings_of
from rollscope.ingestion.plan.planner import Plan
from rollscope.plaintext import natural_key
from rollscope.readers.unify import as_type, common_schema
from rollscope.store.files import open_file, source_ids, without_sources
from rollscope.store.manifest import DataFile

# A run, and the family of files in it.
_Family = tuple[str, str]


class Linker:
    """Files with fragments of episodes are committed early only while none that was read continues another.

    The store then holds what an ingest of those files alone would give. A family with a file still to commit is judged
    again as a whole, by this ingest or by the one that follows a kill.
    """

    def __init__(self, driver: Driver, plan: Plan) -> None:
        self._driver = driver
        self._plan = plan
        self._seen_linked: set[_Family] = set()

    def must_wait(self, uncommitted: UncommittedFiles) -> set[int]:
        """The sources that cannot be committed before all are read."""
        # The files that take the place of one linked source must do so together.
        waiting = {job.source_id for job in uncommitted.jobs if set(job.replaces) - {job.source_id}}
        for family, jobs in self._families(uncommitted).items():
            if family in self._seen_linked or self._members(jobs, uncommitted):
                self._seen_linked.add(family)
                waiting.update(job.source_id for job in jobs)
        return waiting

    def link(self, uncommitted: UncommittedFiles) -> UncommittedFiles:
        """The same, with each set of linked files read again as one source."""
        driver = self._driver
        linked_sets = [self._members(jobs, uncommitted) for jobs in self._families(uncommitted).values()]
        merged = [_merged(members) for members in linked_sets if members]
        if not merged:
            return uncommitted

        absorbed = {number for job in merged for number in job.replaces} & {job.source_id for job in uncommitted.jobs}
        for number in absorbed:
            del driver.records[number]
        rest = UncommittedFiles(
            [job for job in uncommitted.jobs if job.source_id not in absorbed],
            without_sources(driver.writer.destination, uncommitted.files, sorted(absorbed)),
        )
        linked = driver.read(merged)
        for job in linked.jobs:
            for number in set(job.replaces) - {job.source_id}:
                driver.records.pop(number, None)  # It was committed early, and is now part of another source.
        return UncommittedFiles.joined([rest, linked])

    def _families(self, uncommitted: UncommittedFiles) -> dict[_Family, list[Job]]:
        """Each family of several sources, of which some are uncommitted."""
        families: dict[_Family, list[Job]] = defaultdict(list)
        for job in uncommitted.jobs:
            if name := self._family_of(job):
                families[job.run, name].append(job)
        if not families:
            return {}
        for job in (*self._driver.committed, *self._plan.unchanged):
            name = self._family_of(job)
            if name and (job.run, name) in families:
                families[job.run, name].append(job)
        return {family: jobs for family, jobs in families.items() if len(jobs) > 1}

    def _family_of(self, job: Job) -> str | None:
        record = self._driver.records.get(job.source_id)
        return record.family if record else self._plan.families.get(job.source_id)

    def _members(self, jobs: list[Job], uncommitted: UncommittedFiles) -> list[Job]:
        """Those of a family's sources that share an episode with another."""
        ids = {job.source_id for job in jobs}
        just_read = ids.intersection(job.source_id for job in uncommitted.jobs)
        read_on = {job.source_id for job in jobs if job.beginning} & just_read
        stored = self._driver.writer.manifest.files_of("episodes", jobs[0].run)
        tables = [
            *self._fragments(uncommitted.files, just_read),
            *self._fragments(stored, ids - just_read),
            *self._fragments([file for file in stored if not file.is_open], read_on),
        ]
        return _linked(sorted(jobs, key=lambda job: natural_key(job.paths[0])), tables)

    def _fragments(self, files: Sequence[DataFile], sources: set[int]) -> Iterator[pa.Table]:
        wanted = sorted(sources)
        for file in files:
            held = file.source_ids
            holds_any = bisect_left(wanted, held.start) < bisect_left(wanted, held.stop)
            if file.table == "episodes" and holds_any:
                with open_file(self._driver.writer.root, file) as parquet:
                    present = parquet.schema_arrow.names
                    table = parquet.read([name for name in ("episode_id", *FRAGMENT_COLUMNS) if name in present])
                yield table.filter(pc.is_in(source_ids(table, "episodes"), pa.array(wanted, pa.int64())))


def _merged(members: list[Job]) -> Job:
    first = members[0]
    parts = sorted((part for job in members for part in job.parts), key=lambda part: natural_key(part.path))
    settings = settings_of(first.shaping, [part.labels for part in parts])
    replaced = tuple(number for job in members for number in (job.source_id, *job.replaces))
    job = replace(first, parts=tuple(parts), settings=settings, replaces=replaced, beginning=None)
    return replace(job, stamp=job.current_stamp() or job.stamp)  # If a file has gone, the task says so.


def _linked(jobs: list[Job], tables: list[pa.Table]) -> list[Job]:
    first_steps = [table["first_step"] for table in tables if "first_step" in table.column_names]
    starts = {value for column in first_steps for value in pc.unique(column).to_pylist()}
    if len(starts - {None}) == 1:
        return []  # Every fragment starts at the same step, so none continues another.

    import polars as pl

    from rollscope.ingestion.episodes.stitch import linked_files

    schema = common_schema(table.schema for table in tables)
    typed = [
        pa.table({name: as_type(table[name], schema.field(name).type) for name in table.column_names})
        for table in tables
    ]
    fragments = pa.concat_tables(typed, promote_options="default")
    file_numbers = pc.index_in(source_ids(fragments, "episodes"), pa.array([job.source_id for job in jobs]))
    in_order = pl.DataFrame(fragments.append_column("file", file_numbers)).sort("file", "episode_id")
    return [jobs[number] for number in linked_files(in_order)]
