"""Notes which local files and folders a plan has looked at, so that the next ingest can tell that none has changed.

It is used before the readers are imported, so it stays light.
"""

import marshal
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from stat import S_ISDIR

import xxhash

# One listing of a folder is cheaper than looking at many of its files by name.
_MOST_BY_NAME = 8

# All that can be told of a path without opening it.
State = tuple[object, ...]


class Looks:
    """Each path counts as it was just before it was first looked at, so a change during an ingest shows in the next."""

    def __init__(self, ignored: str) -> None:
        # The store, which may lie below a PATH and changes with each commit.
        self._ignored = f"{ignored}/"
        self.folders: dict[str, bytes] = {}
        self.files: dict[str, State] = {}
        self._by_name: Counter[str] = Counter()

    def note_file(self, path: str) -> None:
        folder = path.rpartition("/")[0]
        if folder in self.folders or path in self.files or path.startswith(self._ignored):
            return
        self._by_name[folder] += 1
        if self._by_name[folder] > _MOST_BY_NAME and os.access(folder, os.R_OK):
            self.note_folder(folder)
        else:
            self.files[path] = file_state(path)

    def note_folder(self, path: str) -> None:
        if path not in self.folders:
            self.folders[path] = folder_state(path)

    @property
    def digest(self) -> str:
        return _digest([*self.folders.values(), *self.files.values()])


_current: ContextVar[Looks | None] = ContextVar("looks", default=None)
current_looks = _current.get


@contextmanager
def noting(looks: Looks | None) -> Iterator[None]:
    token = _current.set(looks)
    try:
        yield
    finally:
        _current.reset(token)


def digest_now(folders: Iterable[str], files: Iterable[str]) -> str:
    """What `Looks.digest` would be if the same paths were looked at now."""
    return _digest([*map(folder_state, folders), *map(file_state, files)])


def file_state(path: str) -> State:
    try:
        return _state(os.stat(path))
    except OSError as error:
        return (error.errno,)


def folder_state(path: str) -> bytes:
    """A digest of the names in it, the state of each, and where each link leads."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)  # Names are then resolved from here, which is faster.
        try:
            with os.scandir(descriptor) as entries:
                states = [
                    _link_state(path, entry.name) if entry.is_symlink() else (entry.name, _state(entry.stat()))
                    for entry in entries
                ]
        finally:
            os.close(descriptor)
    except OSError:
        if not os.path.isdir(path):
            return b""
        return os.urandom(8)  # What could not be listed is never known to be unchanged.
    return _digest(states).encode()


def _link_state(folder: str, name: str) -> State:
    path = os.path.join(folder, name)
    return name, os.path.realpath(path), file_state(path)


def _state(status: os.stat_result) -> State:
    """A folder's own times are left out. What is in it counts only if it is listed too."""
    if S_ISDIR(status.st_mode):
        return (status.st_mode,)
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _digest(states: object) -> str:
    # Later versions of the format depend on which objects happen to be shared.
    return xxhash.xxh3_128_hexdigest(marshal.dumps(states, 2))  # type: ignore[arg-type]
