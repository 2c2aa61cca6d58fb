"""Tells whether a file is a source that the store has under another path: moved, renamed, copied or compressed."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from rollscope.ingestion.discover import COMPRESSED, Found, printable
from rollscope.ingestion.jobs import Job, Stamp
from rollscope.ingestion.sample import HEAD_BYTES, digest, head_of, sample_of

# A row of the sources table.
Stored = dict[str, Any]


@dataclass(frozen=True)
class Identity:
    """What to do with a file at a new path. With no field set, it is simply new."""

    replaces: Stored | None = None
    refusal: str | None = None
    warning: str | None = None


@dataclass
class _Gone:
    """The sources of one file or folder that is no longer there."""

    by_stamp: dict[tuple[Any, ...], list[Stored]] = field(default_factory=lambda: defaultdict(list))
    by_sample: dict[str, list[Stored]] = field(default_factory=lambda: defaultdict(list))
    # By the length of the head, and then by its digest.
    by_head: dict[int, dict[str, list[Stored]]] = field(default_factory=lambda: defaultdict(lambda: defaultdict(list)))


class Known:
    """The stored sources of one run."""

    def __init__(self, sources: Iterable[Stored], *, moved: bool, is_named: bool) -> None:
        self._moved, self._is_named = moved, is_named
        self.by_path: dict[str, Stored] = {}
        self.names: set[str] = set()
        self._by_name: dict[str, list[tuple[Stored, Path]]] = defaultdict(list)
        for stored in sources:
            self.names.add(stored["source"])
            for path in stored["paths"]:
                self.by_path[path] = stored
                self._by_name[_member_name(stored, path)].append((stored, Path(path)))
        self._claimed: set[int] = set()
        self._stamps: dict[int, Stamp | None] = {}

    def current_stamp(self, stored: Stored) -> Stamp | None:
        """None if a file of it is gone."""
        if stored["source_id"] not in self._stamps:
            try:
                self._stamps[stored["source_id"]] = Stamp.of(map(Path, stored["paths"]))
            except OSError:
                self._stamps[stored["source_id"]] = None
        return self._stamps[stored["source_id"]]

    def identify(self, found: Found, job: Job) -> Identity:
        """For a file at a path that the run does not have."""
        by_name = self._by_its_name(found, job)
        if by_name.replaces or by_name.refusal:
            return by_name
        if former := self._other_form(found, job) or self.renamed_from(found, job):
            return Identity(former)
        return self._by_its_beginning(found, job) or by_name

    def renamed_from(self, found: Found, job: Job) -> Stored | None:
        """The source that is gone, and had this one's size, time and content. Times alone can agree by chance."""
        alike = self._gone.by_stamp.get((job.reader, job.stamp.bytes, job.stamp.modified), [])
        same = (each for each in self._free(alike, job) if not each["sample"] or _begins_with(found, each))
        return next(map(self._claim, same), None)

    def _by_its_name(self, found: Found, job: Job) -> Identity:
        namesakes = [each for each in self._by_name.get(job.source, []) if self._is_free(each[0])]
        alike = [each for each in namesakes if each[0]["settings"] == job.settings or is_linked(each[0])]
        if self._moved and (chosen := alike or namesakes):
            # Of several, one that is still in its old place has not moved.
            if len(chosen) > 1 and len(chosen := [each for each in chosen if not each[1].exists()]) != 1:
                return Identity(
                    refusal=f"{found.path}: run '{job.run}' has several sources named '{job.source}', so --moved "
                    "cannot tell which this is. Pass the labels that it had, or ingest the folder above them all."
                )
            return Identity(self._claim(chosen[0][0]))
        for stored, old in alike:
            is_copy = _begins_with(found, stored) if stored["sample"] else _same_size_and_ends(old, found.path)
            if (
                not old.exists()
                and job.stamp.fingerprint == stored["fingerprint"]
                and (is_copy or not stored["sample"])
            ):
                return Identity(self._claim(stored))
            if not old.exists() or (is_copy and stored["rows"]):
                return Identity(refusal=_already_has(found, job, stored["source"], old))
        note = f"Run '{job.run}' now pools {found.root.path} with another path. Use --run to part them."
        return Identity(warning=note if alike and not self._is_named else None)

    def _other_form(self, found: Found, job: Job) -> Stored | None:
        """The source that this is, compressed or decompressed where it was."""
        stem = found.real.rpartition(".")[0] if found.real.endswith(COMPRESSED) else found.real
        for path in (printable(stem + suffix) for suffix in ("", *COMPRESSED)):
            stored = self.by_path.get(path)
            if stored and self._is_free(stored) and stored["reader"] == job.reader and not os.path.exists(path):
                return self._claim(stored)
        return None

    def _by_its_beginning(self, found: Found, job: Job) -> Identity | None:
        for stored in self._free(self._beginnings(found, job), job):
            if self._moved:
                return Identity(self._claim(stored))
            if stored["settings"] == job.settings:
                return Identity(refusal=_already_has(found, job, stored["source"], stored["paths"][0]))
            return Identity(
                warning=f"{job.source} has the content of {stored['paths'][0]}, which is gone and had other labels or "
                f"options. If it is that data, it now counts twice: remove run '{job.run}', and ingest it again."
            )
        return None

    def _beginnings(self, found: Found, job: Job) -> Iterator[Stored]:
        """The sources that are gone, and with whose content this one begins."""
        if not self._gone.by_sample:
            return
        if found.is_folder:
            yield from self._gone.by_sample.get(sample_of(found.path, job.stamp.bytes) or "", ())
            return
        for head in {head_of(found.path), head_of(found.path, unpack=True)}:
            for length, digests in self._gone.by_head.items():
                yield from (each for each in digests.get(digest(head[:length]), ()) if _begins_with(found, each))

    @cached_property
    def _gone(self) -> _Gone:
        gone = _Gone()
        for stored in self.by_path.values():
            if not is_linked(stored) and self.current_stamp(stored) is None:
                gone.by_stamp[stored["reader"], stored["bytes"], stored["modified"]].append(stored)
                if stored["sample"] and stored["rows"]:
                    gone.by_sample[stored["sample"]].append(stored)
                    gone.by_head[min(HEAD_BYTES, stored["bytes"])][stored["sample"].partition(":")[0]].append(stored)
        return gone

    def _free(self, sources: Iterable[Stored], job: Job) -> list[Stored]:
        """Those with the job's labels and options come first."""
        return sorted(filter(self._is_free, sources), key=lambda each: each["settings"] != job.settings)

    def _is_free(self, stored: Stored) -> bool:
        return is_linked(stored) or stored["source_id"] not in self._claimed

    def _claim(self, stored: Stored) -> Stored:
        self._claimed.add(stored["source_id"])
        return stored


def is_linked(stored: Stored) -> bool:
    """It is several files, which share episodes."""
    return len(stored["paths"]) > 1


def _begins_with(found: Found, stored: Stored) -> bool:
    ways = (False, True) if found.real.endswith(COMPRESSED) else (False,)
    return any(sample_of(found.path, stored["bytes"], unpack=way) == stored["sample"] for way in ways)


def _same_size_and_ends(first: Path, second: Path) -> bool:
    if not (first.is_file() and second.is_file()) or (size := first.stat().st_size) != second.stat().st_size:
        return False
    return sample_of(first, size) == sample_of(second, size)


def _already_has(found: Found, job: Job, name: str, old: object) -> str:
    return (
        f"{found.path}: run '{job.run}' already has '{name}', from {old}. If this is that data in a new place, "
        "pass --moved to replace it. If it is other data, give it its own --run or --label."
    )


def _member_name(stored: Stored, path: str) -> str:
    """The name that one of a source's files asked for, or would have as a source of its own."""
    name: str = stored["found_as"] or stored["source"]
    first = stored["paths"][0]
    return name if path == first else os.path.normpath(f"{name}/{os.path.relpath(path, first)}")
