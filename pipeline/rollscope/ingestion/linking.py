"""Before a commit, finds the files that continue each other's episodes, and makes one source of them."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from rollscope.ingestion.driver import Driver, Landed
from rollscope.ingestion.jobs import Job, Part
from rollscope.ingestion.plan import Plan
from rollscope.ingestion.rollup import FRAGMENT_COLUMNS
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

    def __init__(self, driver: Driver, plan: Plan, settings: Callable[[Sequence[Part]], str]) -> None:
        self._driver, self._plan, self._settings = driver, plan, settings
        self._seen_linked: set[_Family] = set()

    def must_wait(self, landed: Landed) -> set[int]:
        """The sources that cannot be committed before all are read."""
        # The files that take the place of one linked source must do so together.
        waiting = {job.source_id for job in landed.jobs if set(job.replaces) - {job.source_id}}
        for family, jobs in self._families(landed).items():
            if family in self._seen_linked or self._members(jobs, landed):
                self._seen_linked.add(family)
                waiting.update(job.source_id for job in jobs)
        return waiting

    def link(self, landed: Landed) -> Landed:
        """`landed`, with each set of linked files read again as one source."""
        driver = self._driver
        merged = [
            self._merged(members)
            for jobs in self._families(landed).values()
            if (members := self._members(jobs, landed))
        ]
        if not merged:
            return landed

        absorbed = {number for job in merged for number in job.replaces} & {job.source_id for job in landed.jobs}
        for number in absorbed:
            del driver.records[number]
        files = without_sources(driver.writer.destination, landed.files, sorted(absorbed))
        linked = driver.read(merged)
        for number in {number for job in linked.jobs for number in job.replaces if number != job.source_id}:
            driver.records.pop(number, None)  # It was committed early, and is now part of another source.
        return Landed.of([Landed([job for job in landed.jobs if job.source_id not in absorbed], files), linked])

    def _families(self, landed: Landed) -> dict[_Family, list[Job]]:
        """Each family of several sources, of which some are in `landed`."""
        families: dict[_Family, list[Job]] = defaultdict(list)
        for job in landed.jobs:
            if name := self._family_of(job):
                families[job.run, name].append(job)
        for job in (*self._driver.committed, *self._plan.unchanged) if families else ():
            if (name := self._family_of(job)) and (job.run, name) in families:
                families[job.run, name].append(job)
        return {family: jobs for family, jobs in families.items() if len(jobs) > 1}

    def _family_of(self, job: Job) -> str | None:
        record = self._driver.records.get(job.source_id)
        return record["family"] if record else self._plan.families.get(job.source_id)

    def _members(self, jobs: list[Job], landed: Landed) -> list[Job]:
        """Those of a family's sources that share an episode with another."""
        ids = {job.source_id for job in jobs}
        fresh = ids.intersection(job.source_id for job in landed.jobs)
        held = [(landed.files, fresh), (self._driver.writer.manifest.files_of("episodes", jobs[0].run), ids - fresh)]
        tables = [table for files, wanted in held for table in _fragments(self._driver, files, sorted(wanted))]
        return _linked(sorted(jobs, key=lambda job: natural_key(str(job.paths[0]))), tables)

    def _merged(self, members: list[Job]) -> Job:
        parts = sorted((part for job in members for part in job.parts), key=lambda part: natural_key(str(part.path)))
        numbers = tuple(number for job in members for number in (job.source_id, *job.replaces))
        job = replace(members[0], parts=tuple(parts), settings=self._settings(parts), replaces=numbers)
        return replace(job, stamp=job.current_stamp() or job.stamp)  # If a file has gone, the task says so.


def _fragments(driver: Driver, files: Sequence[DataFile], wanted: list[int]) -> Iterator[pa.Table]:
    columns = ("episode_id", *FRAGMENT_COLUMNS)
    for file in files:
        held = file.source_ids
        if file.table == "episodes" and bisect_left(wanted, held.start) < bisect_left(wanted, held.stop):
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
