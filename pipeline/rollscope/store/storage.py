"""Reads a store's files, in a folder or in a bucket. Queries import this module, so it stays light."""

from dataclasses import dataclass
from io import BufferedReader, RawIOBase
from pathlib import Path
from typing import Protocol

from rollscope.errors import StoreError
from rollscope.options import StoreRoot


class MissingObjectError(StoreError):
    """Unlike a file in a folder, an object can be deleted while it is open."""


class Storage(Protocol):
    """A name is relative to the store. A file that is missing raises FileNotFoundError."""

    def version(self, name: str) -> str | None:
        """What changes whenever the file is replaced. None if there is no such file."""

    def size(self, name: str) -> int: ...

    def read(self, name: str) -> bytes: ...

    def stream(self, name: str, size: int) -> BufferedReader:
        """For reading all of a large file in order."""

    def for_arrow(self, name: str, size: int) -> Path | RawIOBase:
        """What pyarrow opens, to read parts of the file."""


@dataclass(frozen=True)
class FolderStorage:
    root: Path

    def version(self, name: str) -> str | None:
        if not (self.root / name).is_file():
            return None
        status = (self.root / name).stat()
        return f"{status.st_ino}-{status.st_mtime_ns}"

    def size(self, name: str) -> int:
        return (self.root / name).stat().st_size

    def read(self, name: str) -> bytes:
        return (self.root / name).read_bytes()

    def stream(self, name: str, size: int) -> BufferedReader:
        return (self.root / name).open("rb")

    def for_arrow(self, name: str, size: int) -> Path:
        return self.root / name


def storage_of(root: StoreRoot) -> Storage:
    if isinstance(root, Path):
        return FolderStorage(root)
    from rollscope.store.bucket.objects import BucketStorage  # Late, since a folder needs no client.

    return BucketStorage(root)
