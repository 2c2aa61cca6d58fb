"""What the driver hands to a worker, and what comes back."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import xxhash

from rollscope.ingestion.labels import Labels
from rollscope.options import IngestOptions
from rollscope.readers.base import Batches
from rollscope.readers.reading import Reading
from rollscope.store.files import Destination
from rollscope.store.manifest import DataFile


@dataclass(frozen=True)
class Stamp:
    """What the file system says of a source, without opening it."""

    fingerprint: str
    bytes: int
    modified_ns: int

    @property
    def modified(self) -> datetime:
        """In UTC."""
        return datetime(1970, 1, 1) + timedelta(microseconds=self.modified_ns // 1000)

    @classmethod
    def of(cls, paths: Iterable[Path]) -> "Stamp":
        digest, size, modified = xxhash.xxh3_64(), 0, 0
        for name, status in (entry for path in paths for entry in _statuses(str(path), path.name)):
            digest.update(os.fsencode(f"{name}\0{status.st_size}\0{status.st_mtime_ns}\0"))
            size += status.st_size
            modified = max(modified, status.st_mtime_ns)
        return cls(digest.hexdigest(), size, modified)


@dataclass(frozen=True)
class Part:
    """A file or a dataset's folder, or something made in memory, and the function that yields its rows."""

    path: Path
    read: Callable[[Reading], Batches]
    labels: Labels = field(default_factory=dict)


@dataclass(frozen=True)
class Job:
    """One source. It has several parts only where episodes run from one file into the next."""

    run: str
    source: str
    reader: str
    parts: tuple[Part, ...]
    stamp: Stamp
    # A digest of the options that shape its rows. When it changes, the source is read again.
    settings: str = ""
    on_disk: bool = True
    # Files of one family may continue each other's episodes.
    family: str | None = None
    source_id: int = -1
    replaces: tuple[int, ...] = ()
    # Its path below the ingested folder. `source` differs from it where another source had that name.
    found_as: str | None = None

    @property
    def label_names(self) -> list[str]:
        return sorted({name for part in self.parts for name in part.labels})

    @property
    def paths(self) -> list[Path]:
        return [part.path for part in self.parts] if self.on_disk else []

    def current_stamp(self) -> Stamp | None:
        """As this machine sees it now. None if a file is not there."""
        try:
            return Stamp.of(self.paths) if self.on_disk else self.stamp
        except OSError:
            return None


@dataclass(frozen=True)
class Task:
    """Sources of one run that share Parquet files: one large source, or many small ones."""

    jobs: Sequence[Job]
    destination: Destination
    options: IngestOptions
    wanted: frozenset[str] | None = None


@dataclass(frozen=True)
class Outcome:
    """A source's row of the sources table, or why it was refused."""

    source_id: int
    # What the worker saw of the source, which tells the driver whether they see the same files.
    fingerprint: str | None
    record: dict[str, Any] | None = None
    refusal: str | None = None


@dataclass(frozen=True)
class TaskResult:
    outcomes: list[Outcome]
    files: list[DataFile]
    host: str


def _statuses(path: str, name: str) -> Iterator[tuple[str, os.stat_result]]:
    if not os.path.isdir(path):
        yield name, os.stat(path)
        return
    for entry in sorted(os.scandir(path), key=lambda entry: entry.name):
        if not entry.name.startswith(".") and (entry.is_file() or entry.is_dir(follow_symlinks=False)):
            yield from _statuses(entry.path, f"{name}/{entry.name}")
