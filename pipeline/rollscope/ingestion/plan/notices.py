"""What the planner notices of many sources, and tells once for each PATH."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from rollscope.errors import counted, listing
from rollscope.ingestion.jobs import Job
from rollscope.ingestion.plan.discover import Discovery, Found
from rollscope.ingestion.plan.identity import StoredSources
from rollscope.ingestion.plan.nesting import NESTING_READERS, Extent
from rollscope.ingestion.records import SourceRecord
from rollscope.ingestion.remarks import SHARED_FILES, Remarks
from rollscope.notices import Notice
from rollscope.sources.location import Location, printable
from rollscope.sources.roots import Root
from rollscope.store.writer import StoreWriter

PASS_THEM_AGAIN = "Pass those options once more, and they are remembered; or pass --forget-options to read without."


class PlanNotices:
    def __init__(self, remarks: Remarks) -> None:
        self._remarks = remarks
        self._lost_labels: Counter[tuple[Root, str]] = Counter()
        self._of_unknown_options: Counter[Root] = Counter()

    def count_lost_labels(self, found: Found, job: Job, stored: SourceRecord) -> None:
        for name in stored.labels or ():
            if name not in job.label_names:
                self._lost_labels[found.root, name] += 1

    def count_unknown_options(self, found: Found) -> None:
        self._of_unknown_options[found.root] += 1

    def tell_unreadable(self, discovery: Discovery, stored: Mapping[str, StoredSources]) -> None:
        lost: dict[Root, list[Location]] = defaultdict(list)
        for root, entry in discovery.skipped:
            if printable(entry.real) in stored[root.run].by_path:
                lost[root].append(entry.path)
        for root, paths in lost.items():
            message = f"No longer readable, so their earlier rows stay: {listing(paths, 4)}."
            self._remarks.inform(root, "no-longer-readable", message)

    def tell_totals(self) -> None:
        for (root, name), count in self._lost_labels.items():
            message = (
                f"{counted(count, 'source')} had the label {name}, which this ingest does not give, and so takes away."
            )
            self._remarks.inform(root, "label-dropped", message)
        for root, count in self._of_unknown_options.items():
            message = f"Kept {counted(count, 'source')} as read before, with options that the store has no record of."
            self._remarks.inform(root, "unknown-options", f"{message} {PASS_THEM_AGAIN}")

    def tell_shared_files(self, jobs: Iterable[tuple[Root, Job]], writer: StoreWriter) -> None:
        """A new run is often an old one's files under another name, and a query on the whole store counts both."""
        old_runs = writer.manifest.runs
        new_paths: dict[Root, list[str]] = defaultdict(list)
        nesting: dict[Root, list[Job]] = defaultdict(list)
        for root, job in jobs:
            if old_runs and job.run not in old_runs:
                new_paths[root] += map(printable, job.paths)
                if job.reader in NESTING_READERS:
                    nesting[root].append(job)
        for root, paths in new_paths.items():
            for run in old_runs:
                held = pc.list_flatten(writer.sources(run)["paths"])
                count = pc.sum(pc.is_in(held, pa.array(paths))).as_py()
                if count := count or _count_nested(nesting[root], writer.sources(run)):
                    message = (
                        f"Run '{run}' already has {counted(count, 'file')} of '{root.run}'. "
                        "A query on both counts them twice."
                    )
                    self._remarks.add(root, Notice(SHARED_FILES, message), other_run=run)


def _count_nested(jobs: list[Job], sources: pa.Table) -> int:
    """How many of the jobs are a folder that holds one of the sources, or lie in one."""
    if not jobs:
        return 0
    stored = sources.select(["reader", "paths"]).to_pylist()
    count = 0
    for job in jobs:
        extent = Extent.of(job.reader, job.paths[0], job.parts[0].sidecars)
        others = [
            Extent(source["reader"], extent.path.elsewhere(source["paths"][0]))
            for source in stored
            if source["reader"] in NESTING_READERS
        ]
        if any(extent.holds(other, job.options) or other.holds(extent, job.options) for other in others):
            count += 1
    return count
