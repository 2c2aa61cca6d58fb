"""Compares the sources that were found with those in the store, and decides which to read."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from rollscope.errors import ObjectError, listing
from rollscope.ingestion.jobs import UNNUMBERED, Job, StoredBeginning
from rollscope.ingestion.plan.changes import basis_of, had_unknown_options, is_cut_in_header, is_read_alike, job_of
from rollscope.ingestion.plan.checks import check_pattern
from rollscope.ingestion.plan.decisions import with_decisions
from rollscope.ingestion.plan.discover import Claim, Found, discover
from rollscope.ingestion.plan.identity import StoredSources
from rollscope.ingestion.plan.notices import PASS_THEM_AGAIN, PlanNotices
from rollscope.ingestion.plan.remembered import OptionsByPath, PathOptions, as_flags
from rollscope.ingestion.records import SourceRecord
from rollscope.ingestion.remarks import Remarks
from rollscope.options import IngestOptions
from rollscope.plaintext import natural_key
from rollscope.readers import registry
from rollscope.readers.base import Decided
from rollscope.sources.location import Location, expect, printable
from rollscope.sources.roots import Root
from rollscope.sources.walk import Entry
from rollscope.store.writer import StoreWriter


@dataclass
class Plan:
    jobs: list[Job] = field(default_factory=list)
    # Sources that need no reading, as jobs in case one must be linked with a new file.
    unchanged: list[Job] = field(default_factory=list)
    # The stored family of each unchanged source that has fragments of episodes.
    families: dict[int, str] = field(default_factory=dict)
    # The PATH under which each source was found, by its run and name.
    roots: dict[tuple[str, str], Root] = field(default_factory=dict)
    remarks: Remarks = field(default_factory=Remarks)
    skipped_files: int = 0
    # The ids of the runs' sources that the paths do not have.
    absent: list[int] = field(default_factory=list)

    def root_of(self, job: Job) -> Root:
        return self.roots[job.run, job.source]


class Planner:
    def __init__(
        self, writer: StoreWriter, roots: Sequence[Root], given: IngestOptions, options: OptionsByPath
    ) -> None:
        self._writer = writer
        self._roots = roots
        self._given = given
        self._options = options
        self._stored: dict[str, StoredSources] = {}
        in_bucket = next((root.path for root in roots if root.path.bucket), None)
        for root in roots:
            if root.run not in self._stored:
                records = SourceRecord.for_planning(writer.sources(root.run))
                self._stored[root.run] = StoredSources(
                    records, in_bucket or root.path, moved=given.moved, is_named=bool(given.run)
                )
        self._plan = Plan()
        self._remarks = self._plan.remarks
        self._notices = PlanNotices(self._remarks)

    def plan(self) -> Plan:
        plan = self._plan_once()
        # Only planning shows which sources have moved, and the options that they bring along change the plan.
        if self._options.adopt_carried():
            return Planner(self._writer, self._roots, self._given, self._options)._plan_once()
        return plan

    def _plan_once(self) -> Plan:
        expect(self._objects_to_probe(), whole=False)
        discovery = discover(self._roots, self._options, self._remarks, self._stored_claim)
        check_pattern(discovery.found, self._given, self._remarks)
        for files in self._by_source(with_decisions(discovery.found)):
            try:
                self._plan_source(files)
            except OSError as error:
                problem = f"{error.filename}: {error.strerror}. Run the ingest again."
                self._remarks.refuse(files[0].root, problem, files[0].name)
            except ObjectError as error:
                self._remarks.refuse(files[0].root, str(error), files[0].name)
        stored = {record.source_id: record for run in self._stored.values() for record in run.by_path.values()}
        self._keep_linked_whole(stored)

        plan = self._plan
        seen = {number for job in (*plan.jobs, *plan.unchanged) for number in (job.source_id, *job.replaces)}
        plan.absent = sorted(stored.keys() - seen)
        plan.skipped_files = len(discovery.skipped)
        self._notices.tell_unreadable(discovery, self._stored)
        self._notices.tell_totals()
        self._notices.tell_shared_files(((plan.root_of(job), job) for job in plan.jobs), self._writer)
        return plan

    def _objects_to_probe(self) -> Iterator[Location]:
        """In about the order in which the walk comes to them."""
        for root in self._roots:
            if root.path.bucket:
                files = [file for file, _ in root.path.files()] or [root.path]
                new = (file for file in files if not self._stored[root.run].has_unchanged(file))
                yield from sorted(new, key=lambda file: natural_key(file.path))

    def _record_at(self, root: Root, entry: Entry) -> SourceRecord | None:
        return self._stored[root.run].by_path.get(printable(entry.real))

    def _stored_claim(self, root: Root, entry: Entry, options: PathOptions) -> Claim | None:
        """The reader that a stored source had, unless there is cause to ask the readers again."""
        stored, sources = self._record_at(root, entry), self._stored[root.run]
        chosen = options.reading.reader
        if stored is None or (chosen and registry.reader_name(chosen) != stored.reader):
            return None
        decided = Decided(stored.decision, stored.evidence) if stored.decision and stored.evidence else None
        claim = Claim(stored.reader, tuple(map(sources.location, stored.sidecars or ())), decided)
        # Without the options that it was read with, the readers might not even know the file.
        if stored.is_linked or had_unknown_options([Found(root, entry, claim, options)], stored):
            return claim
        if self._given.reread or not sources.has_same_files(stored):
            return None
        return claim if basis_of(claim.reader, claim.sidecars, stored) == (stored.basis or "") else None

    def _by_source(self, found: Sequence[Found]) -> list[list[Found]]:
        """The files that make up each source. There are several only where the store has them linked."""
        groups: dict[int | Location, list[Found]] = defaultdict(list)
        for each in found:
            stored = self._record_at(each.root, each.entry)
            groups[stored.source_id if stored else each.entry.path].append(each)
        return list(groups.values())

    def _plan_source(self, files: list[Found]) -> None:
        found = files[0]
        stored = self._record_at(found.root, found.entry)
        if stored is None:
            self._plan_new(found)
            return
        job = job_of(files, stored, self._stored[found.root.run])
        if job.settings != stored.settings:
            self._options.carry(found.root, printable(found.entry.below_root), self._path_as_read(found, stored))
        if job.stamp.fingerprint != stored.stamp_of_files:
            self._remarks.changed.add((found.root, job.source))
        if len(files) < len(stored.paths):
            self._plan_incomplete(found, job, stored)
        elif is_cut_in_header(job, stored):
            problem = f"{found.entry.path}: it now ends inside its header, so its earlier rows stay."
            self._remarks.refuse(found.root, f"{problem} Ingest it again when it has been written.", job.source)
        elif had_unknown_options(files, stored):
            self._plan_unknown_options(found, job, stored)
        elif self._given.reread or not is_read_alike(job, stored):
            self._plan_again(found, job, stored)
        elif job.stamp.fingerprint == stored.stamp_of_files:
            self._keep(found, job, stored)
        else:
            self._plan_again(found, replace(job, beginning=self._beginning(job, stored)), stored)

    def _path_as_read(self, found: Found, stored: SourceRecord) -> str:
        """The path by which an earlier ingest reached the file: a link below a PATH with options, or its real one."""
        sources = self._stored[found.root.run]
        for folder in self._options.remembered_paths(found.root.run):
            path = sources.location(f"{folder}/{stored.found_as or stored.source}")
            if path.exists() and path.real() == found.entry.real:
                return path.path
        return printable(found.entry.real)

    def _keep(self, found: Found, job: Job, stored: SourceRecord) -> None:
        self._plan.unchanged.append(job)
        self._plan.roots[job.run, job.source] = found.root
        if stored.family:
            self._plan.families[job.source_id] = stored.family

    def _read(self, found: Found, job: Job) -> None:
        self._plan.jobs.append(job)
        self._plan.roots[job.run, job.source] = found.root
        if found.options.recalled:
            message = (
                f"Run '{job.run}' is read with the options that it remembers: {as_flags(found.options.recalled)}. "
                "To drop them, pass --forget-options."
            )
            self._remarks.inform(found.root, "remembered-options", message)

    def _plan_again(self, found: Found, job: Job, stored: SourceRecord) -> None:
        self._notices.count_lost_labels(found, job, stored)
        job = replace(job, replaces=(job.source_id,), has_grown=job.stamp.bytes > (stored.bytes or 0))
        # Where logs rotate, a known path can now hold the file that another source was.
        if not stored.is_linked and (former := self._stored[job.run].renamed_from(found, job)):
            job = replace(job, replaces=(job.source_id, former.source_id), beginning=None)
        self._read(found, job)

    def _beginning(self, job: Job, stored: SourceRecord) -> StoredBeginning | None:
        """What is needed to go on from the stored cursor, if there is one and the file has not become shorter."""
        if stored.continuation is None or job.stamp.bytes < (stored.bytes or 0):
            return None
        files = self._writer.manifest.files_of("episodes", job.run)
        return StoredBeginning(
            stored, [file for file in files if stored.source_id in file.source_ids and not file.is_open]
        )

    def _plan_unknown_options(self, found: Found, job: Job, stored: SourceRecord) -> None:
        """Reading it now would put guesses in place of right rows."""
        if job.stamp.fingerprint == stored.stamp_of_files and not self._given.reread:
            self._plan.unchanged.append(job)
            self._plan.roots[job.run, job.source] = found.root
            self._notices.count_unknown_options(found)
        else:
            self._refuse_unknown_options(found, stored)

    def _refuse_unknown_options(self, found: Found, stored: SourceRecord) -> None:
        problem = f"{found.entry.path}: it was read with options that the store has no record of, so its rows stay."
        self._remarks.refuse(found.root, f"{problem} {PASS_THEM_AGAIN}", stored.source)

    def _plan_incomplete(self, found: Found, job: Job, stored: SourceRecord) -> None:
        """Some files of a linked source are gone or were not named. Reading the rest alone would lose their rows."""
        sources = self._stored[job.run]
        if not sources.has_same_files(stored):
            absent = sorted(set(stored.paths) - {printable(path) for path in job.paths})
            problem = (
                f"{job.paths[0]}: its episodes run across files, and {listing(absent, 3)} is gone or was not named"
            )
            is_gone = sources.current_stamp(stored) is None
            rest_is_unchanged = stored.modified is not None and job.stamp.modified <= stored.modified
            if not (is_gone and rest_is_unchanged):
                remedy = "The stored rows stay. Ingest all of the files, or these as a new --run."
                self._remarks.refuse(found.root, f"{problem}. {remedy}", job.source)
                return
            message = f"{problem}. The stored rows stay, and new files cannot continue them."
            self._remarks.inform(found.root, "linked-file-gone", message)
        self._plan.unchanged.append(job)
        self._plan.roots[job.run, job.source] = found.root

    def _plan_new(self, found: Found) -> None:
        sources = self._stored[found.root.run]
        job = job_of([found], None, sources)
        identity = sources.identify(found, job)
        if identity.refusal:
            self._remarks.refuse(found.root, identity.refusal, found.name)
            return
        if identity.notice:
            self._remarks.add(found.root, identity.notice)
        if identity.absorbs:
            job = replace(job, replaces=tuple(stored.source_id for stored in identity.absorbs))
        if former := identity.replaces:
            # The files of a linked source have the same labels, so this one stands for each of them.
            if had_unknown_options([found] * len(former.paths), former):
                self._refuse_unknown_options(found, former)
                return
            self._options.carry(found.root, printable(found.entry.below_root), _former_path(found, former))
            # The files of a linked source are read one by one, and linked again.
            source_id = UNNUMBERED if former.is_linked else former.source_id
            job = replace(job, source_id=source_id, replaces=(former.source_id,))
            if found.name in (former.source, former.found_as):
                sources.names.discard(former.source)
            self._notices.count_lost_labels(found, job, former)
        name = _unused_name(found, sources.names)
        sources.names.add(name)
        self._read(found, replace(job, source=name, found_as=found.name))

    def _keep_linked_whole(self, stored: Mapping[int, SourceRecord]) -> None:
        """A linked source can be replaced only by all of its files, or the rows of the others would be lost."""
        new_jobs = [job for job in self._plan.jobs if job.source_id == UNNUMBERED]
        successors = Counter(number for job in new_jobs for number in job.replaces)
        incomplete = {number for number, count in successors.items() if count < len(stored[number].paths)}
        for job in self._plan.jobs:
            for number in incomplete.intersection(job.replaces):
                problem = (
                    f"{job.paths[0]}: it is one of {len(stored[number].paths):,} files that share episodes, and not "
                    "all of them have moved or been compressed with it. The stored rows stay. "
                    "Ingest all of the files, or these as a new --run."
                )
                self._remarks.refuse(self._plan.root_of(job), problem, job.source)
        self._plan.jobs = [job for job in self._plan.jobs if incomplete.isdisjoint(job.replaces)]


def _former_path(found: Found, former: SourceRecord) -> str:
    """Which of a stored source's files this one was."""
    namesakes = [path for path in former.paths if path.endswith(f"/{found.relative}")]
    return namesakes[0] if namesakes else former.paths[0]


def _unused_name(found: Found, taken: set[str]) -> str:
    """The source's name, with as many of the folders above it in front as it takes to be unique."""
    name = found.name
    if name not in taken:
        return name
    folders = [printable(parent.name) for parent in found.entry.path.parents[len(PurePosixPath(name).parts) - 1 :]]
    while name in taken:
        name = f"{folders.pop(0) if folders else '_'}/{name}"
    return name
