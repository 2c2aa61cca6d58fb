"""A path on a pyarrow file system, with the parts of `pathlib.Path` that reading needs."""

import errno
import io
import os
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath
from shutil import copyfileobj

import pyarrow as pa
from pyarrow.fs import FileInfo, FileSelector, FileSystem, FileType, LocalFileSystem, PyFileSystem

from rollscope.sources.bucket_files import BucketFiles
from rollscope.sources.listing import Listing
from rollscope.sources.looks import Looks, current_looks

LOCAL = LocalFileSystem()
_IN_URL = "://"


@dataclass(frozen=True, order=True)
class Location:
    """A file or folder. It has no `__fspath__`, so that it cannot be mistaken for a path on this machine.

    In a bucket, its path is the whole URL.
    """

    path: str
    fs: FileSystem = field(default_factory=lambda: LOCAL, compare=False)

    @classmethod
    def local(cls, path: str | os.PathLike[str]) -> "Location":
        return cls(os.path.abspath(path))

    @classmethod
    def of(cls, fs: FileSystem, info: FileInfo) -> "Location":
        try:
            return cls(info.path, fs)
        except UnicodeDecodeError as error:
            # pyarrow lists a name that is not UTF-8, but hands it over only inside this error.
            return cls(os.fsdecode(error.object), fs)

    def elsewhere(self, path: str) -> "Location":
        """A path that the store has recorded, which may be in a bucket though this is not, or the reverse."""
        if _IN_URL in path:
            return Location(path, self.fs if self.bucket else PyFileSystem(BucketFiles(Listing())))
        return Location(path, LOCAL if self.bucket else self.fs)

    def __str__(self) -> str:
        return self.path

    def __truediv__(self, name: str) -> "Location":
        return self._at(self.pure / name)

    @cached_property
    def pure(self) -> PurePosixPath:
        """The path without its file system. That of an object starts with its bucket, as /BUCKET/KEY."""
        return PurePosixPath("/" + self.path.partition(_IN_URL)[2] if _IN_URL in self.path else self.path)

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def suffix(self) -> str:
        return self.pure.suffix

    @property
    def suffixes(self) -> list[str]:
        return self.pure.suffixes

    @property
    def parent(self) -> "Location":
        return self._at(self.pure.parent)

    @property
    def parents(self) -> list["Location"]:
        parents = self.pure.parents[:-1] if self.bucket else self.pure.parents
        return [self._at(parent) for parent in parents]

    def with_name(self, name: str) -> "Location":
        return self._at(self.pure.with_name(name))

    def with_suffix(self, suffix: str) -> "Location":
        return self._at(self.pure.with_suffix(suffix))

    @property
    def is_local(self) -> bool:
        return isinstance(self.fs, LocalFileSystem)

    @property
    def bucket(self) -> BucketFiles | None:
        """The objects among which it lies, if it is in a bucket."""
        handler = getattr(self.fs, "handler", None)
        return handler if isinstance(handler, BucketFiles) else None

    @property
    def etag(self) -> str:
        """What tells two versions of an object apart, since their times are whole seconds. Empty for a file."""
        listed = self.bucket.listing.find(self.path) if self.bucket else None
        return (listed.etag or "").strip('"') if listed else ""

    def is_link(self) -> bool:
        return self.is_local and os.path.islink(self.path)

    def broken_links(self, listed: Collection[str]) -> list[str]:
        """The names of a folder's links that lead nowhere, or in a circle. `entries` has only those in `listed`."""
        if not self.is_local:
            return []
        return sorted(name for name in os.listdir(self.path) if name not in listed and (self / name).is_link())

    def real(self) -> "Location":
        """The same file with symbolic links resolved."""
        return Location(os.path.realpath(self.path), self.fs) if self.is_local else self

    def info(self) -> FileInfo:
        """Its type, size and modification time now. The type is NotFound if it is not there."""
        self._note_look(Looks.note_file)
        with self._named_errors():
            return self.fs.get_file_info(self._encoded)

    def existing_info(self) -> FileInfo:
        """As `info`, but raises FileNotFoundError if it is not there."""
        info = self.info()
        if info.type == FileType.NotFound:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), self.path)
        return info

    def exists(self) -> bool:
        return bool(self.info().type != FileType.NotFound)

    def is_file(self) -> bool:
        return bool(self.info().type == FileType.File)

    def is_dir(self) -> bool:
        return bool(self.info().type == FileType.Directory)

    def entries(self) -> list[tuple["Location", FileInfo]]:
        """What a folder holds, by name, with the type, size and modification time of each."""
        self._note_look(Looks.note_folder)
        with self._named_errors():
            infos = self.fs.get_file_info(FileSelector(self._encoded))
        return sorted(((Location.of(self.fs, info), info) for info in infos), key=lambda entry: entry[0].path)

    def iterdir(self) -> list["Location"]:
        """What a folder holds, by name."""
        return [location for location, _ in self.entries()]

    def files(self) -> Iterator[tuple["Location", FileInfo]]:
        """Every file below a folder, by name. Hidden entries and links to folders are passed over."""
        for location, info in self.entries():
            if location.name.startswith("."):
                continue
            if info.type == FileType.File:
                yield location, info
            elif info.type == FileType.Directory and not location.is_link():
                yield from location.files()

    def open_arrow(self) -> pa.NativeFile:
        """The file for random access, as pyarrow's readers take it."""
        self._note_look(Looks.note_file)
        with self._named_errors():
            return self.fs.open_input_file(self._encoded)

    def open(self, *, size: int | None = None) -> io.BufferedReader:
        """The file's bytes, with `seek` and `peek`. With `size`, it ends there, however the file grows."""
        file = self.open_arrow()
        return io.BufferedReader(file if size is None else _Beginning(file, size))

    def read_bytes(self) -> bytes:
        with self.open_arrow() as file:
            return bytes(file.read())

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        """A path on this machine, for a library that takes nothing else. A remote file is copied for the while."""
        if self.is_local:
            yield Path(self.path)
            return
        with tempfile.NamedTemporaryFile(prefix="rollscope-", suffix=self.suffix) as copy, self.open() as original:
            copyfileobj(original, copy)
            copy.flush()
            yield Path(copy.name)

    def _note_look(self, note: Callable[[Looks, str], None]) -> None:
        if (looks := current_looks()) and self.is_local:
            note(looks, self.path)

    def _at(self, path: PurePosixPath) -> "Location":
        scheme, in_url, _ = self.path.partition(_IN_URL)
        if not in_url:
            return Location(str(path), self.fs)
        # Nothing is above a bucket, as nothing is above the root folder.
        if not path.name:
            return self
        # Nor is anything beside it: a bucket of that name would be someone else's.
        bucket = self.pure.parts[1]
        return Location(f"{scheme}:/{path}" if path.parts[1] == bucket else f"{scheme}://{bucket}/..{path}", self.fs)

    @property
    def _encoded(self) -> bytes:
        return os.fsencode(self.path)

    @contextmanager
    def _named_errors(self) -> Iterator[None]:
        """Gives pyarrow's errors the file name and the short reason that Python's own have."""
        try:
            yield
        except OSError as error:
            reason = os.strerror(error.errno) if error.errno else str(error)
            raise OSError(error.errno, reason, self.path) from error


class _Beginning(io.RawIOBase):
    """The first `size` bytes of a file. pyarrow's own `get_stream` cannot seek."""

    def __init__(self, file: pa.NativeFile, size: int) -> None:
        self._file = file
        self._size = size

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        remaining = self._size - self._file.tell()
        return int(self._file.readinto(memoryview(buffer)[:remaining])) if remaining > 0 else 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_END:
            return int(self._file.seek(self._size + offset))
        return int(self._file.seek(offset, whence))

    def close(self) -> None:
        self._file.close()
        super().close()


def expect(paths: Iterable[Location], *, whole: bool) -> None:
    """Those of the files that are in buckets are fetched ahead of their turn: `whole`, or as far as a probe reads."""
    objects = [path for path in paths if path.bucket]
    if objects and (bucket := objects[0].bucket):
        bucket.expect((each.path for each in objects), whole=whole)


def printable(name: object) -> str:
    """A name or path as text that can be stored, whatever its bytes."""
    return str(name).encode(errors="surrogateescape").decode(errors="backslashreplace")
