"""Compares the sources that were found with those in the store, and decides which to read."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import PurePosixPath

import pyarrow as pa
import pyarrow.compute as pc

from rollscope.errors import counted, listing
from rollscope.ingestion.jobs import UNNUMBERED, Job, Part, StoredBeginning
from rollscope.ingestion.plan.checks import check_pattern
from rollscope.ingestion.plan.discover import Claim, Discovery, Found, discover
from rollscope.ingestion.plan.families import family_of
from rollscope.ingestion.plan.identity import StoredSources
from rollscope.ingestion.plan.remembered import OptionsByPath, PathOptions, as_flags
from rollscope.ingestion.records import SourceRecord
from rollscope.ingestion.remarks import SHARED_FILES, Remarks
from rollscope.notices import Notice
from rollscope.options import IngestOptions
from rollscope.plaintext import natural_key
from rollscope.readers import registry
from rollscope.readers.probe import Probe
from rollscope.sources.location import Location, printable
from rollscope.sources.roots import Root
from rollscope.sources.stamp import Stamp, digest_of, reading_basis
from rollscope.sources.walk import Entry
from rollscope.store.writer import StoreWriter

_READERS_OF_HEADERS = ("csv", "sb3-monitor")
_LONGEST_HEADER = 16_384
_PASS_THEM_AGAIN = "Pass those options once more, and they are remembered; or pass --forget-options to read without."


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


def settings_of(shaping: Mapping[str, object], labels: Sequence[Mapping[str, str | None]]) -> str:
    """A digest of what shapes a source's rows: the options, and the labels of each of its files."""
    return digest_of([shaping, labels])


class Planner:
    def __init__(
        self, writer: StoreWriter, roots: Sequence[Root], given: IngestOptions, options: OptionsByPath
    ) -> None:
        self._writer = writer
        self._roots = roots
        self._given = given
        self._options = options
        self._stored: dict[str, StoredSources] = {}
        for root in roots:
            if root.run not in self._stored:
                records = SourceRecord.for_planning(writer.sources(root.run))
                self._stored[root.run] = StoredSources(
                    records, root.path.fs, moved=given.moved, is_named=bool(given.run)
                )
        self._plan = Plan()
        self._remarks = self._plan.remarks
        # What is told in one notice at the end, for each PATH.
        self._lost_labels: Counter[tuple[Root, str]] = Counter()
        self._of_unknown_options: Counter[Root] = Counter()

    def plan(self) -> Plan:
        plan = self._plan_once()
        # Only planning shows which sources have moved, and the options that they bring along change the plan.
        if self._options.adopt_carried():
            return Planner(self._writer, self._roots, self._given, self._options)._plan_once()
        return plan

    def _plan_once(self) -> Plan:
        discovery = discover(self._roots, self._options, self._remarks, self._stored_claim)
        check_pattern(discovery.found, self._given, self._remarks)
        for files in self._by_source(discovery.found):
            try:
                self._plan_source(files)
            except OSError as error:
                problem = f"{error.filename}: {error.strerror}. Run the ingest again."
                self._remarks.refuse(files[0].root, problem, files[0].name)
        stored = {record.source_id: record for run in self._stored.values() for record in run.by_path.values()}
        self._keep_linked_whole(stored)

        plan = self._plan
        seen = {number for job in (*plan.jobs, *plan.unchanged) for number in (job.source_id, *job.replaces)}
        plan.absent = sorted(stored.keys() - seen)
        plan.skipped_files = len(discovery.skipped)
        self._tell_unreadable(discovery)
        self._tell_totals()
        self._tell_shared_files()
        return plan

    def _record_at(self, root: Root, entry: Entry) -> SourceRecord | None:
        return self._stored[root.run].by_path.get(printable(entry.real))

    def _stored_claim(self, root: Root, entry: Entry, options: PathOptions) -> Claim | None:
        """The reader that a stored source had, unless there is cause to ask the readers again."""
        stored, sources = self._record_at(root, entry), self._stored[root.run]
        chosen = options.reading.reader
        if stored is None or (chosen and registry.reader_name(chosen) != stored.reader):
            return None
        claim = Claim(stored.reader, tuple(map(sources.location, stored.sidecars or ())))
        # Without the options that it was read with, the readers might not even know the file.
        if stored.is_linked or self._had_unknown_options([Found(root, entry, claim, options)], stored):
            return claim
        is_same = sources.has_same_files(stored) and _basis(claim.reader, claim.sidecars, stored) == (
            stored.basis or ""
        )
        return claim if is_same and not self._given.reread else None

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
        job = self._job(files, stored)
        if job.settings != stored.settings:
            self._options.carry(found.root, printable(found.entry.below_root), self._path_as_read(found, stored))
        if job.stamp.fingerprint != stored.stamp_of_files:
            self._remarks.changed.add((found.root, job.source))
        if len(files) < len(stored.paths):
            self._plan_incomplete(found, job, stored)
        elif _is_cut_in_header(job, stored):
            problem = f"{found.entry.path}: it now ends inside its header, so its earlier rows stay."
            self._remarks.refuse(found.root, f"{problem} Ingest it again when it has been written.", job.source)
        elif self._had_unknown_options(files, stored):
            self._plan_unknown_options(found, job, stored)
        elif self._given.reread or not _is_read_alike(job, stored):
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
        self._count_lost_labels(found, job, stored)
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

    def _had_unknown_options(self, files: list[Found], stored: SourceRecord) -> bool:
        """Whether a store of format 1 read the source with some options, and there are none now."""
        if not stored.is_of_format_1 or not files[0].options.is_default or self._given.forget_options:
            return False
        without_options = settings_of({}, [found.labels for found in _in_order(files)])
        return stored.settings != without_options or stored.skipped_rows > 0

    def _plan_unknown_options(self, found: Found, job: Job, stored: SourceRecord) -> None:
        """Reading it now would put guesses in place of right rows."""
        if job.stamp.fingerprint == stored.stamp_of_files and not self._given.reread:
            self._plan.unchanged.append(job)
            self._plan.roots[job.run, job.source] = found.root
            self._of_unknown_options[found.root] += 1
        else:
            self._refuse_unknown_options(found, stored)

    def _refuse_unknown_options(self, found: Found, stored: SourceRecord) -> None:
        problem = f"{found.entry.path}: it was read with options that the store has no record of, so its rows stay."
        self._remarks.refuse(found.root, f"{problem} {_PASS_THEM_AGAIN}", stored.source)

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
        job = self._job([found], None)
        identity = sources.identify(found, job)
        if identity.refusal:
            self._remarks.refuse(found.root, identity.refusal, found.name)
            return
        if identity.notice:
            self._remarks.add(found.root, identity.notice)
        if former := identity.replaces:
            # The files of a linked source have the same labels, so this one stands for each of them.
            if self._had_unknown_options([found] * len(former.paths), former):
                self._refuse_unknown_options(found, former)
                return
            self._options.carry(found.root, printable(found.entry.below_root), _former_path(found, former))
            # The files of a linked source are read one by one, and linked again.
            source_id = UNNUMBERED if former.is_linked else former.source_id
            job = replace(job, source_id=source_id, replaces=(former.source_id,))
            if found.name in (former.source, former.found_as):
                sources.names.discard(former.source)
            self._count_lost_labels(found, job, former)
        name = _unused_name(found, sources.names)
        sources.names.add(name)
        self._read(found, replace(job, source=name, found_as=found.name))

    def _job(self, files: list[Found], stored: SourceRecord | None) -> Job:
        files = _in_order(files)
        first = files[0]
        run, reader, shaping = first.root.run, first.claim.reader, first.options.shaping
        read = partial(registry.read, reader)
        parts = tuple(Part(each.entry.real, read, each.labels, each.claim.sidecars) for each in files)
        stamp = self._stored[run].current_stamp(stored) if stored else None
        return Job(
            run,
            stored.source if stored else first.name,
            reader,
            parts,
            stamp or Stamp.of(part.path for part in parts),
            first.options.reading,
            settings=settings_of(shaping, [part.labels for part in parts]),
            basis=_basis(reader, sorted({sidecar for part in parts for sidecar in part.sidecars}), stored),
            shaping=shaping,
            family=None if first.entry.is_folder else digest_of([reader, family_of(parts[0].path, parts[0].labels)]),
            source_id=stored.source_id if stored else UNNUMBERED,
            found_as=stored.found_as if stored else None,
        )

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

    def _count_lost_labels(self, found: Found, job: Job, stored: SourceRecord) -> None:
        for name in stored.labels or ():
            if name not in job.label_names:
                self._lost_labels[found.root, name] += 1

    def _tell_unreadable(self, discovery: Discovery) -> None:
        for root in self._roots:
            lost = [entry.path for owner, entry in discovery.skipped if owner is root and self._record_at(root, entry)]
            if lost:
                message = f"No longer readable, so their earlier rows stay: {listing(lost, 4)}."
                self._remarks.inform(root, "no-longer-readable", message)

    def _tell_totals(self) -> None:
        for (root, name), count in self._lost_labels.items():
            message = (
                f"{counted(count, 'source')} had the label {name}, which this ingest does not give, and so takes away."
            )
            self._remarks.inform(root, "label-dropped", message)
        for root, count in self._of_unknown_options.items():
            message = f"Kept {counted(count, 'source')} as read before, with options that the store has no record of."
            self._remarks.inform(root, "unknown-options", f"{message} {_PASS_THEM_AGAIN}")

    def _tell_shared_files(self) -> None:
        """A new run is often an old one's files under another name, and a query on the whole store counts both."""
        old_runs = self._writer.manifest.runs
        new_paths: dict[Root, list[str]] = defaultdict(list)
        for job in self._plan.jobs:
            if old_runs and job.run not in old_runs:
                new_paths[self._plan.root_of(job)] += map(printable, job.paths)
        for root, paths in new_paths.items():
            for run in old_runs:
                held = pc.list_flatten(self._writer.sources(run)["paths"])
                if count := pc.sum(pc.is_in(held, pa.array(paths))).as_py():
                    message = (
                        f"Run '{run}' already has {counted(count, 'file')} of '{root.run}'. "
                        "A query on both counts them twice."
                    )
                    self._remarks.add(root, Notice(SHARED_FILES, message), other_run=run)


def _in_order(files: list[Found]) -> list[Found]:
    return files if len(files) == 1 else sorted(files, key=lambda found: natural_key(found.entry.real))


def _former_path(found: Found, former: SourceRecord) -> str:
    """Which of a stored source's files this one was."""
    namesakes = [path for path in former.paths if path.endswith(f"/{found.relative}")]
    return namesakes[0] if namesakes else former.paths[0]


def _is_cut_in_header(job: Job, stored: SourceRecord) -> bool:
    """Whether a table that had rows has no whole line left but comments, as when a copy over it has just begun."""
    has_shrunk = job.stamp.bytes < min(stored.bytes or 0, _LONGEST_HEADER)
    if not (has_shrunk and stored.rows and job.reader in _READERS_OF_HEADERS):
        return False
    lines = Probe(job.paths[0], job.options).text.splitlines(keepends=True)
    whole_lines = [line.strip() for line in lines if line.endswith(("\n", "\r"))]
    return all(line.startswith("#") for line in whole_lines if line)


def _basis(reader_name: str, sidecars: Sequence[Location], stored: SourceRecord | None) -> str:
    reader = registry.installed(reader_name)
    if reader is None and stored:
        return stored.basis or ""  # Its plug-in has been removed, which is no cause to read it again.
    return reading_basis(reader.version if reader else 1, sidecars)


def _is_read_alike(job: Job, stored: SourceRecord) -> bool:
    """Whether the same bytes would give the stored rows. Stricter options may refuse what was left out before."""
    if stored.skipped_rows and not job.options.skip_bad_rows:
        return False
    if stored.is_partial and job.options.strict:
        return False
    return (job.reader, job.settings, job.basis) == (stored.reader, stored.settings, stored.basis or "")


def _unused_name(found: Found, taken: set[str]) -> str:
    """The source's name, with as many of the folders above it in front as it takes to be unique."""
    name = found.name
    if name not in taken:
        return name
    folders = [printable(parent.name) for parent in found.entry.path.parents[len(PurePosixPath(name).parts) - 1 :]]
    while name in taken:
        name = f"{folders.pop(0) if folders else '_'}/{name}"
    return name
