"""Tells whether a file is a source that the store has under another path: moved, renamed, copied or compressed."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from rollscope.ingestion.jobs import Job
from rollscope.ingestion.plan.discover import Found
from rollscope.ingestion.plan.nesting import NESTING_READERS, Extent
from rollscope.ingestion.plan.sample import HEAD_BYTES, digest, head_digest, head_of, sample_of
from rollscope.ingestion.records import SourceRecord
from rollscope.ingestion.remarks import COUNTED_TWICE
from rollscope.ingestion.trials.places import upwards
from rollscope.notices import Notice
from rollscope.sources.location import Location, printable
from rollscope.sources.stamp import Stamp
from rollscope.sources.walk import COMPRESSED


@dataclass(frozen=True)
class Identity:
    """What to do with a file at a new path. With no field set, it is simply new."""

    replaces: SourceRecord | None = None
    # The trials of a job's folder that were ingested one by one.
    absorbs: tuple[SourceRecord, ...] = ()
    refusal: str | None = None
    notice: Notice | None = None


@dataclass(frozen=True)
class _Namesake:
    """A stored file that has the name which a new one asks for, and the source that it is, or is part of."""

    stored: SourceRecord
    path: Location


@dataclass
class _GoneSources:
    """The stored sources whose one file or folder is no longer there, under the keys by which they are looked up."""

    # By reader, size and modification time.
    by_stamp: dict[tuple[str, int | None, datetime | None], list[SourceRecord]] = field(default_factory=dict)
    by_sample: dict[str, list[SourceRecord]] = field(default_factory=dict)
    # By the length of the head, and then by its digest.
    by_head: dict[int, dict[str, list[SourceRecord]]] = field(default_factory=dict)

    def add(self, stored: SourceRecord) -> None:
        self.by_stamp.setdefault((stored.reader, stored.bytes, stored.modified), []).append(stored)
        if stored.sample and stored.rows:
            self.by_sample.setdefault(stored.sample, []).append(stored)
            same_length = self.by_head.setdefault(min(HEAD_BYTES, stored.bytes or 0), {})
            same_length.setdefault(head_digest(stored.sample), []).append(stored)


class StoredSources:
    """The stored sources of one run. Each can be claimed by one new path, which then replaces it."""

    def __init__(self, records: Iterable[SourceRecord], near: Location, *, moved: bool, is_named: bool) -> None:
        # One of the PATHs, through which the recorded paths are reached.
        self._near = near
        # Whether the user passed --moved, and --run.
        self._moved = moved
        self._is_named = is_named
        self.by_path: dict[str, SourceRecord] = {}
        self.names: set[str] = set()
        for stored in records:
            self.names.add(stored.source)
            for path in stored.paths:
                self.by_path[path] = stored
        self._claimed: set[int] = set()
        self._stamps: dict[int, Stamp | None] = {}

    def location(self, path: str) -> Location:
        return self._near.elsewhere(path)

    def current_stamp(self, stored: SourceRecord) -> Stamp | None:
        """None if a file of it is gone."""
        if stored.source_id not in self._stamps:
            try:
                self._stamps[stored.source_id] = Stamp.of(map(self.location, stored.paths))
            except OSError:
                self._stamps[stored.source_id] = None
        return self._stamps[stored.source_id]

    def has_same_files(self, stored: SourceRecord) -> bool:
        stamp = self.current_stamp(stored)
        return stamp is not None and stamp.fingerprint == stored.stamp_of_files

    def has_unchanged(self, file: Location) -> bool:
        """Whether the file is an unchanged source, or lies in the folder of one."""
        holders = (self.by_path.get(folder) for folder in upwards(file.path))
        return any(stored and self.has_same_files(stored) for stored in holders)

    def identify(self, found: Found, job: Job) -> Identity:
        """For a file at a path that the run does not have."""
        if nested := self._by_nesting(found, job):
            return nested
        by_name = self._by_its_name(found, job)
        if by_name.replaces or by_name.refusal:
            return by_name
        if former := self._other_form(found, job) or self.renamed_from(found, job):
            return Identity(replaces=former)
        return self._by_its_beginning(found, job) or by_name

    def renamed_from(self, found: Found, job: Job) -> SourceRecord | None:
        """The source that is gone, and had this one's size, time and content. Times alone can agree by chance."""
        alike = self._gone.by_stamp.get((job.reader, job.stamp.bytes, job.stamp.modified), [])
        for stored in self._unclaimed(alike, job):
            if not stored.sample or _begins_with(found, stored):
                return self._claim(stored)
        return None

    def _by_nesting(self, found: Found, job: Job) -> Identity | None:
        extent = found.extent
        if extent is None:
            return None
        inner = tuple(stored for stored, other in self._extents if extent.holds(other, job.options))
        if inner:
            return Identity(absorbs=tuple(map(self._claim, inner)))
        for stored, other in self._extents:
            if other.holds(extent, job.options):
                problem = f"run '{job.run}' already has it, as part of {stored.paths[0]}"
                return Identity(refusal=f"{found.entry.path}: {problem}. Ingest that, or give this its own --run.")
        return None

    @cached_property
    def _extents(self) -> list[tuple[SourceRecord, Extent]]:
        return [
            (stored, Extent.of(stored.reader, self.location(path), map(self.location, stored.sidecars or ())))
            for path, stored in self.by_path.items()
            if stored.reader in NESTING_READERS
        ]

    def _by_its_name(self, found: Found, job: Job) -> Identity:
        namesakes = [each for each in self._by_name.get(job.source, []) if self._is_unclaimed(each.stored)]
        read_alike = [each for each in namesakes if each.stored.settings == job.settings or each.stored.is_linked]
        if self._moved and namesakes:
            return self._declared_move(found, job, read_alike or namesakes)
        for namesake in read_alike:
            stored, is_gone = namesake.stored, not namesake.path.exists()
            if stored.sample:
                is_copy = _begins_with(found, stored)
            else:
                is_copy = _same_size_and_ends(namesake.path, found.entry.path)
            if is_gone and job.stamp.fingerprint == stored.stamp_of_files and (is_copy or not stored.sample):
                return Identity(replaces=self._claim(stored))
            if is_gone or (is_copy and stored.rows):
                return Identity(refusal=_already_has(found, job, stored.source, namesake.path))
        if read_alike and not self._is_named:
            message = f"Run '{job.run}' now pools {found.root.path} with another path. Use --run to part them."
            return Identity(notice=Notice("pooled-paths", message, "info"))
        return Identity()

    def _declared_move(self, found: Found, job: Job, namesakes: list[_Namesake]) -> Identity:
        if len(namesakes) > 1:
            # One that is still in its old place has not moved.
            namesakes = [each for each in namesakes if not each.path.exists()]
        if len(namesakes) != 1:
            return Identity(
                refusal=f"{found.entry.path}: run '{job.run}' has several sources named '{job.source}', so --moved "
                "cannot tell which this is. Pass the labels that it had, or ingest the folder above them all."
            )
        return Identity(replaces=self._claim(namesakes[0].stored))

    def _other_form(self, found: Found, job: Job) -> SourceRecord | None:
        """The source that this is, compressed or decompressed where it was."""
        plain = printable(found.entry.real)
        if plain.endswith(COMPRESSED):
            plain = plain.rpartition(".")[0]
        for suffix in ("", *COMPRESSED):
            stored = self.by_path.get(plain + suffix)
            is_candidate = stored and self._is_unclaimed(stored) and stored.reader == job.reader
            if stored and is_candidate and not self.location(plain + suffix).exists():
                return self._claim(stored)
        return None

    def _by_its_beginning(self, found: Found, job: Job) -> Identity | None:
        beginnings = self._unclaimed(self._beginnings(found, job), job)
        if not beginnings:
            return None
        stored = beginnings[0]
        if self._moved:
            return Identity(replaces=self._claim(stored))
        if stored.settings == job.settings:
            return Identity(refusal=_already_has(found, job, stored.source, stored.paths[0]))
        message = (
            f"{job.source} has the content of {stored.paths[0]}, which is gone and had other labels or options. "
            f"If it is that data, it now counts twice: remove run '{job.run}', and ingest it again."
        )
        return Identity(notice=Notice(COUNTED_TWICE, message, "warning", (stored.source, job.source)))

    def _beginnings(self, found: Found, job: Job) -> Iterator[SourceRecord]:
        """The sources that are gone, and with whose content this one begins."""
        if not self._gone.by_sample:
            return
        path = found.entry.path
        if found.entry.is_folder:
            yield from self._gone.by_sample.get(sample_of(path, job.stamp.bytes) or "", ())
            return
        for head in {head_of(path), head_of(path, unpack=True)}:
            for length, by_digest in self._gone.by_head.items():
                same_head = by_digest.get(digest(head[:length]), ())
                yield from (stored for stored in same_head if _begins_with(found, stored))

    @cached_property
    def _by_name(self) -> dict[str, list[_Namesake]]:
        by_name = defaultdict(list)
        for path, stored in self.by_path.items():
            by_name[_member_name(stored, path)].append(_Namesake(stored, self.location(path)))
        return by_name

    @cached_property
    def _gone(self) -> _GoneSources:
        gone = _GoneSources()
        for stored in self.by_path.values():
            if not stored.is_linked and self.current_stamp(stored) is None:
                gone.add(stored)
        return gone

    def _unclaimed(self, sources: Iterable[SourceRecord], job: Job) -> list[SourceRecord]:
        """Those with the job's labels and options come first."""
        return sorted(filter(self._is_unclaimed, sources), key=lambda stored: stored.settings != job.settings)

    def _is_unclaimed(self, stored: SourceRecord) -> bool:
        """A linked source is claimed by each of its files."""
        return stored.is_linked or stored.source_id not in self._claimed

    def _claim(self, stored: SourceRecord) -> SourceRecord:
        self._claimed.add(stored.source_id)
        return stored


def _begins_with(found: Found, stored: SourceRecord) -> bool:
    path, size = found.entry.path, stored.bytes or 0
    if sample_of(path, size) == stored.sample:
        return True
    return found.entry.real.name.endswith(COMPRESSED) and sample_of(path, size, unpack=True) == stored.sample


def _same_size_and_ends(first: Location, second: Location) -> bool:
    if not (first.is_file() and second.is_file()):
        return False
    size = first.info().size
    return bool(size == second.info().size) and sample_of(first, size) == sample_of(second, size)


def _already_has(found: Found, job: Job, name: str, old: object) -> str:
    return (
        f"{found.entry.path}: run '{job.run}' already has '{name}', from {old}. If this is that data in a new place, "
        "pass --moved to replace it. If it is other data, give it its own --run or --label."
    )


def _member_name(stored: SourceRecord, path: str) -> str:
    """The name that one of a source's files asked for, or would have as a source of its own."""
    name, first = stored.found_as or stored.source, stored.paths[0]
    return name if path == first else posixpath.normpath(f"{name}/{posixpath.relpath(path, first)}")
