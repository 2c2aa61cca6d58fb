"""How a source is known to be unchanged, or to have only grown."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

import xxhash
from pyarrow.fs import FileInfo, FileType

from rollscope.sources.location import Location


@dataclass(frozen=True)
class Stamp:
    """What the file system says of some files or folders, without opening them."""

    # A digest of their names, sizes, and modification times or ETags.
    fingerprint: str
    bytes: int
    modified_ns: int

    @property
    def modified(self) -> datetime:
        """In UTC."""
        return datetime(1970, 1, 1) + timedelta(microseconds=self.modified_ns // 1000)

    @classmethod
    def of(cls, paths: Iterable[Location]) -> "Stamp":
        """Raises FileNotFoundError if one of them is gone."""
        digest = xxhash.xxh3_64()
        size = modified_ns = 0
        for path in paths:
            for name, file, info in _named_files(path):
                version = file.etag or info.mtime_ns
                digest.update(os.fsencode(f"{name}\0{info.size}\0{version}\0"))
                size += info.size
                modified_ns = max(modified_ns, info.mtime_ns or 0)
        return cls(digest.hexdigest(), size, modified_ns)


def _named_files(path: Location) -> Iterator[tuple[str, Location, FileInfo]]:
    """The file, or all files in the folder, under names that stay the same when it is moved."""
    info = path.existing_info()
    if info.type != FileType.Directory:
        yield path.name, path, info
        return
    for file, file_info in path.files():
        yield path.name + file.path.removeprefix(path.path), file, file_info


def reading_basis(reader_version: int, sidecars: Iterable[Location]) -> str:
    """A digest of what a source's rows depend on besides its own files and the user's options.

    It is empty for a reader's first version and no sidecar, which is what stores of format 1 imply.
    """
    present = [sidecar for sidecar in sidecars if sidecar.exists()]
    if reader_version == 1 and not present:
        return ""
    return digest_of([reader_version, Stamp.of(present).fingerprint])


def digest_of(value: object) -> str:
    """A digest of plain values, whatever the order of their keys."""
    return xxhash.xxh3_64_hexdigest(json.dumps(value, sort_keys=True, default=str).encode())


def prefix_digests(path: Location, *sizes: int) -> list[str]:
    """For each of some ascending sizes, a digest of that many bytes at the start of the file. It is read once."""
    if path.bucket and (stored := path.bucket.stored(path.path)).digest and sizes == (stored.size,):
        return [stored.digest]
    digest = xxhash.xxh3_64()
    digests = []
    start = 0
    with path.open_arrow() as file:
        for size in sizes:
            hashlib.file_digest(file.get_stream(start, size - start), lambda: digest)
            digests.append(digest.hexdigest())
            start = size
    return digests
