"""Opens HDF5 files and reads their arrays with h5py's low-level calls, which cost a fraction of the usual ones.

h5py is imported late, since every command loads the readers and few of them meet an HDF5 file.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from rollscope.errors import InputError
from rollscope.options import MB, IngestOptions
from rollscope.readers.control.arrays import Array, Key
from rollscope.readers.probe import Probe
from rollscope.readers.unify import MAX_DEPTH
from rollscope.readers.unreadable import explain

_MAGIC = b"\x89HDF\r\n\x1a\n"
# h5py maps the C library's error codes onto most of Python's built-in exceptions.
_CORRUPT = (OSError, KeyError, ValueError, TypeError, RuntimeError, OverflowError, IndexError, MemoryError)
_LARGEST_ROW = 256 * MB
# The size of a value of variable length is unknown until it is read. These stand in for it.
_TEXT_BYTES, _FRAME_BYTES = 1 << 10, 1 << 16


@cache
def _h5py() -> Any:
    import h5py

    return h5py


@dataclass(frozen=True, slots=True)
class Dataset:
    id: Any
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    memory_type: Any

    @property
    def rows(self) -> int | None:
        """None for a scalar."""
        return self.shape[0] if self.shape else None

    @property
    def row_bytes(self) -> int:
        item = self.dtype.itemsize
        if self.dtype.hasobject:
            item = _TEXT_BYTES if _h5py().check_string_dtype(self.dtype) else _FRAME_BYTES
        return item * math.prod(self.shape[1:])

    def read(self, start: int, stop: int) -> Array:
        h5py = _h5py()
        if self.row_bytes > _LARGEST_ROW:
            raise ValueError(f"a row of shape {self.shape[1:]} is above the limit of {_LARGEST_ROW // MB} MB")
        if self.memory_type is None or stop - start < self.shape[0]:
            return np.asarray(h5py.Dataset(self.id)[start:stop], self.dtype)
        values = np.zeros(self.shape, self.dtype)
        self.id.read(h5py.h5s.ALL, h5py.h5s.ALL, values, self.memory_type)
        return values


@dataclass(frozen=True, slots=True)
class Group:
    id: Any

    def names(self) -> list[str]:
        found: list[bytes] = []
        self.id.links.iterate(found.append)
        return [name.decode() for name in found]

    def has(self, path: str) -> bool:
        parts = path.encode().split(b"/")
        return all(part and self.id.links.exists(b"/".join(parts[: n + 1])) for n, part in enumerate(parts))

    def open(self, path: str) -> "Group | Dataset":
        h5py = _h5py()
        try:
            # Most are datasets, and asking for the kind first would cost more than this costs a group.
            item = h5py.h5d.open(self.id, path.encode())
        except (KeyError, ValueError):
            return self.group(path)
        return Dataset(item, item.shape or (), *_types(item.get_type().encode()))

    def group(self, path: str) -> "Group":
        return Group(_h5py().h5g.open(self.id, path.encode()))

    def shrink_cache(self, episodes: int) -> None:
        """For one pass over this group's episodes, of which only the names are used twice.

        HDF5 answers the misses by growing its metadata cache, which takes some 100 MB and makes the pass slower.
        """
        file = _h5py().h5i.get_file_id(self.id)
        config = file.get_mdc_config()
        config.set_initial_size = True
        config.initial_size = config.min_size = config.max_size = min(32 * MB, MB // 4 + 96 * episodes)
        file.set_mdc_config(config)

    def datasets(self, path: str, depth: int = 0) -> dict[Key, Dataset]:
        """The datasets at or below a path, by their names below it."""
        if depth > MAX_DEPTH:
            raise ValueError(f"groups are nested deeper than the limit of {MAX_DEPTH}")
        if isinstance(item := self.open(path), Dataset):
            return {(): item}
        return {(name, *key): each for name in item.names() for key, each in item.datasets(name, depth + 1).items()}

    def attribute_names(self) -> list[str]:
        found: list[bytes] = []
        _h5py().h5a.iterate(self.id, found.append)
        return [name.decode() for name in found]

    def attribute(self, name: str) -> Any:
        """A Python value for a scalar, else an array."""
        h5py = _h5py()
        attribute = h5py.h5a.open(self.id, name.encode())
        dtype, memory_type = _types(attribute.get_type().encode())
        if (shape := attribute.shape) is None:
            return None
        if memory_type is None:
            value = np.asarray(h5py.Group(self.id).attrs[name])
        else:
            attribute.read(value := np.zeros(shape, dtype), memory_type)
        if value.ndim:
            return value
        scalar = value.item()
        return scalar.decode(errors="replace") if isinstance(scalar, bytes) else scalar


@contextmanager
def opened(path: Path) -> Iterator[Group]:
    """The file's root. Whatever h5py raises while it is open becomes an InputError."""
    if not (probe := Probe(path, IngestOptions())).magic.startswith(_MAGIC) and (probe.text or not probe.magic):
        raise InputError(f"{path}: {explain(probe).reason}.")
    try:
        # A lock would fail on many cluster file systems, and would shut the file's writer out.
        with _h5py().File(path, "r", locking=False) as file:
            yield Group(file["/"].id)
    except _CORRUPT as error:
        cause = " ".join(str(error).split()) or type(error).__name__
        raise InputError(
            f"{path}: the HDF5 file cannot be read ({cause}). Check that it is whole, and closed by its writer."
        ) from error


def outline(probe: Probe) -> frozenset[str] | None:
    """The names at the top of an HDF5 file, and those in its group `data` as `data/NAME`.

    Empty for any other file. None for a corrupt one, which every HDF5 reader takes, so that it is refused.
    """
    is_named_so = probe.path.suffix.lower() in (".hdf5", ".h5") and probe.magic and not probe.text
    if not (probe.magic.startswith(_MAGIC) or is_named_so):
        return frozenset()
    status = probe.path.stat()
    return _outline(probe.path, (status.st_ino, status.st_size, status.st_ctime_ns))


@lru_cache(maxsize=1)
def _outline(path: Path, version: tuple[int, ...]) -> frozenset[str] | None:
    try:
        with opened(path) as root:
            names = root.names()
            if "data" in names and isinstance(data := root.open("data"), Group):
                names += [f"data/{name}" for name in data.names()]
            return frozenset(names)
    except InputError:
        return None


@lru_cache(maxsize=256)
def _types(encoded: bytes) -> tuple[np.dtype[Any], Any]:
    """NumPy's type for a stored one and, for numbers and flags, HDF5's type for that. Both are slow to derive."""
    h5t = _h5py().h5t
    # A type of variable length is a sequence (0) or a string (1). The C library crashes on reading any other kind.
    if encoded[2] & 0xF == h5t.VLEN and encoded[3] & 0xF > 1:
        raise ValueError("a type of variable length is of no known kind")
    dtype = h5t.decode(encoded).dtype
    if dtype.kind not in "biuf":
        return dtype.base, None
    dtype = dtype.newbyteorder("=")
    return dtype, h5t.py_create(dtype)
