"""Tells whether a file at a new path is a source that the store already has: moved, renamed, copied or compressed."""

import filecmp
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rollscope.ingestion.discover import COMPRESSED, Found, printable
from rollscope.ingestion.jobs import Job, Stamp
from rollscope.ingestion.sample import HEAD_BYTES, head_digest, sample_of

# A row of the sources table.
Stored = dict[str, Any]


@dataclass(frozen=True)
class Identity:
    """What to do with a file at a new path. With no field set, it is simply new."""

    replaces: Stored | None = None
    refusal: str | None = None
    warning: str | None = None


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
        self._is_indexed = False
        self._by_head: dict[int, dict[str, list[Stored]]] = defaultdict(lambda: defaultdict(list))
        self._by_stamp: dict[tuple[Any, ...], list[Stored]] = defaultdict(list)

    def current_stamp(self, stored: Stored) -> Stamp | None:
        """None if a file of it is gone."""
        if stored["source_id"] not in self._stamps:
            try:
                self._stamps[stored["source_id"]] = Stamp.of(map(Path, stored["paths"]))
            except OSError:
                self._stamps[stored["source_id"]] = None
        return self._stamps[stored["source_id"]]

    def identify(self, found: Found, job: Job) -> Identity:
        by_name = self._by_its_name(found, job)
        identity = by_name if by_name.replaces or by_name.refusal else self._by_its_content(found, job) or by_name
        if identity.replaces:
            self._claimed.add(identity.replaces["source_id"])
        return identity

    def _by_its_name(self, found: Found, job: Job) -> Identity:
        namesakes = self._by_name.get(job.source, [])
        alike = [each for each in namesakes if each[0]["settings"] == job.settings or len(each[0]["paths"]) > 1]
        free = [each for each in alike or namesakes if len(each[0]["paths"]) > 1 or self._is_free(each[0])]
        if self._moved and free:
            # Of several, one that is still in its old place has not moved.
            if len(free) > 1 and len(free := [each for each in free if not each[1].exists()]) != 1:
                return Identity(
                    refusal=f"{found.path}: run '{job.run}' has several sources named '{job.source}', so --moved "
                    "cannot tell which this is. Pass the labels that it had, or ingest the folder above them all."
                )
            return Identity(free[0][0])
        for stored, old in alike:
            is_gone = not old.exists()
            if is_gone and job.stamp.fingerprint == stored["fingerprint"] and _may_be(stored, found):
                return Identity(stored)
            if is_gone or _same_content(old, found.path):
                return Identity(refusal=_already_has(found, job, stored["source"], old))
        note = f"Run '{job.run}' now pools {found.root.path} with another path. Use --run to part them."
        return Identity(warning=note if alike and not self._is_named else None)

    def _by_its_content(self, found: Found, job: Job) -> Identity | None:
        self._index_gone()
        stem = found.real.rpartition(".")[0] if found.real.endswith(COMPRESSED) else found.real
        forms = [stored for suffix in ("", *COMPRESSED) if (stored := self.by_path.get(printable(stem + suffix)))]
        renamed = [
            each for each in self._by_stamp.get((job.stamp.bytes, job.stamp.modified), ()) if _may_be(each, found)
        ]
        for stored in (*forms, *sorted(renamed, key=lambda each: each["settings"] != job.settings)):
            if self._is_free(stored) and stored["reader"] == job.reader and self.current_stamp(stored) is None:
                return Identity(stored)
        for stored in sorted(self._beginnings(found), key=lambda each: each["settings"] != job.settings):
            if self._moved:
                return Identity(stored)
            if stored["settings"] == job.settings:
                return Identity(refusal=_already_has(found, job, stored["source"], stored["paths"][0]))
            return Identity(
                warning=f"{job.source} has the content of {stored['paths'][0]}, which is gone and had other labels or "
                f"options. If it is that data, it now counts twice: remove run '{job.run}', and ingest it again."
            )
        return None

    def _beginnings(self, found: Found) -> Iterator[Stored]:
        """The sources that are gone, and with whose content this file begins."""
        if self._by_head and not found.is_folder:
            with found.path.open("rb") as file:
                head = file.read(HEAD_BYTES)
            for length, digests in self._by_head.items():
                for stored in digests.get(head_digest(head[:length]), ()):
                    if self._is_free(stored) and sample_of(found.path, stored["bytes"]) == stored["sample"]:
                        yield stored

    def _index_gone(self) -> None:
        for stored in () if self._is_indexed else self.by_path.values():
            if len(stored["paths"]) == 1 and self.current_stamp(stored) is None:
                self._by_stamp[stored["bytes"], stored["modified"]].append(stored)
                if stored["sample"] and stored["rows"]:
                    self._by_head[min(HEAD_BYTES, stored["bytes"])][stored["sample"].partition(":")[0]].append(stored)
        self._is_indexed = True

    def _is_free(self, stored: Stored) -> bool:
        return len(stored["paths"]) == 1 and stored["source_id"] not in self._claimed


def _may_be(stored: Stored, found: Found) -> bool:
    """Sizes and times can agree by chance, as where an archive has set every time."""
    return not stored["sample"] or sample_of(found.path, stored["bytes"]) == stored["sample"]


def _already_has(found: Found, job: Job, name: str, old: object) -> str:
    return (
        f"{found.path}: run '{job.run}' already has '{name}', from {old}. If this is that data in a new place, "
        "pass --moved to replace it. If it is other data, give it its own --run or --label."
    )


def _member_name(stored: Stored, path: str) -> str:
    """The name that one of a source's files asked for, or would have as a source of its own."""
    name: str = stored["found_as"] or stored["source"]
    return (
        name if path == stored["paths"][0] else os.path.normpath(f"{name}/{os.path.relpath(path, stored['paths'][0])}")
    )


def _same_content(first: Path, second: Path) -> bool:
    return first.is_file() and second.is_file() and filecmp.cmp(first, second, shallow=False)
