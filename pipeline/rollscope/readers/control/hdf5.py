"""Opens HDF5 files and reads their arrays with h5py's low-level calls, which cost a fraction of the usual ones.

h5py is imported late, since every command loads the readers and few of them meet an HDF5 file.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np

from rollscope.errors import InputError
from rollscope.options import MB, ReadOptions
from rollscope.readers.control.arrays import Array, Key, holds_numbers_or_flags
from rollscope.readers.control.hdf5_heaps import with_checked_heaps
from rollscope.readers.probe import Probe
from rollscope.readers.unify import MAX_DEPTH
from rollscope.readers.unreadable import explain
from rollscope.sources.location import Location

_MAGIC = b"\x89HDF\r\n\x1a\n"
# h5py maps the C library's error codes onto most of Python's built-in exceptions.
_CORRUPT = (OSError, KeyError, ValueError, TypeError, RuntimeError, OverflowError, IndexError, MemoryError)
_LARGEST_ROW = 256 * MB
# The size of a value of variable length is unknown until it is read. These stand in for it.
_TEXT_BYTES = 1 << 10
_FRAME_BYTES = 1 << 16
# What the metadata cache needs to hold one episode's name.
_CACHE_BYTES_PER_NAME = 96


@cache
def _h5py() -> Any:
    import h5py

    return h5py


@dataclass(frozen=True, slots=True)
class Dataset:
    id: Any
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    # HDF5's type for `dtype`. None for text and the like, which only h5py's usual calls can read.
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
        if self.dtype.hasobject:
            with with_checked_heaps(self.id) as dataset:
                return np.asarray(dataset[start:stop], self.dtype)
        is_whole = stop - start >= self.shape[0]
        if self.memory_type is None or not is_whole:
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
        # HDF5 raises if a group on the way is missing, so each level is asked for in turn.
        levels = (b"/".join(parts[:depth]) for depth in range(1, len(parts) + 1))
        return all(parts) and all(self.id.links.exists(level) for level in levels)

    def open(self, path: str) -> "Group | Dataset":
        h5py = _h5py()
        try:
            # Most items are datasets, so trying that first is faster than asking for the kind.
            item = h5py.h5d.open(self.id, path.encode())
        except (KeyError, ValueError):
            return self.group(path)
        dtype, memory_type = _types(item.get_type().encode())
        return Dataset(item, item.shape or (), dtype, memory_type)

    def group(self, path: str) -> "Group":
        return Group(_h5py().h5g.open(self.id, path.encode()))

    def shrink_cache(self, episodes: int) -> None:
        """Fix the file's metadata cache at a size that holds little more than the names of this group's episodes.

        Each episode is visited once, so nearly every lookup misses. HDF5 would answer that by growing the cache, which
        takes some 100 MB and makes the pass slower.
        """
        file = _h5py().h5i.get_file_id(self.id)
        config = file.get_mdc_config()
        config.set_initial_size = True
        size = min(32 * MB, MB // 4 + _CACHE_BYTES_PER_NAME * episodes)
        config.initial_size = config.min_size = config.max_size = size
        file.set_mdc_config(config)

    def datasets(self, path: str, depth: int = 0) -> dict[Key, Dataset]:
        """The datasets at or below a path, by their names below it."""
        if depth > MAX_DEPTH:
            raise ValueError(f"groups are nested deeper than the limit of {MAX_DEPTH}")
        item = self.open(path)
        if isinstance(item, Dataset):
            return {(): item}
        found: dict[Key, Dataset] = {}
        for name in item.names():
            for key, dataset in item.datasets(name, depth + 1).items():
                found[(name, *key)] = dataset
        return found

    def attribute_names(self) -> list[str]:
        found: list[bytes] = []
        _h5py().h5a.iterate(self.id, found.append)
        return [name.decode() for name in found]

    def attribute(self, name: str) -> Any:
        """A Python value for a scalar, else an array."""
        h5py = _h5py()
        attribute = h5py.h5a.open(self.id, name.encode())
        dtype, memory_type = _types(attribute.get_type().encode())
        shape = attribute.shape
        if shape is None:
            return None
        if memory_type is None:
            with with_checked_heaps(self.id) as group:
                value = np.asarray(group.attrs[name])
        else:
            value = np.zeros(shape, dtype)
            attribute.read(value, memory_type)
        if value.ndim:
            return value
        scalar = value.item()
        return scalar.decode(errors="replace") if isinstance(scalar, bytes) else scalar


@contextmanager
def opened(path: Location) -> Iterator[Group]:
    """The file's root. Whatever h5py raises while it is open becomes an InputError."""
    probe = Probe(path, ReadOptions())
    if not probe.magic.startswith(_MAGIC) and not _is_binary(probe):
        # An empty file or a Git LFS pointer has a better explanation than h5py's.
        raise InputError(f"{path}: {explain(probe).reason}.")
    try:
        # A lock would fail on many cluster file systems, and would shut the file's writer out.
        with path.on_disk() as local, _h5py().File(local, "r", locking=False) as file:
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
    is_named_as_hdf5 = probe.path.suffix.lower() in (".hdf5", ".h5")
    if probe.magic.startswith(_MAGIC) or (is_named_as_hdf5 and _is_binary(probe)):
        info = probe.path.info()
        return _outline(probe.path, info.size, probe.path.etag or info.mtime_ns)
    return frozenset()


def _is_binary(probe: Probe) -> bool:
    return bool(probe.magic) and not probe.text


@lru_cache(maxsize=1)
def _outline(path: Location, size: int, version: str | int | None) -> frozenset[str] | None:
    """Cached, since three readers ask in turn. The size and version keep a changed file from getting the old answer."""
    try:
        with opened(path) as root:
            names = root.names()
            data = root.open("data") if "data" in names else None
            if isinstance(data, Group):
                names += [f"data/{name}" for name in data.names()]
            return frozenset(names)
    except InputError:
        return None


@lru_cache(maxsize=256)
def _types(encoded: bytes) -> tuple[np.dtype[Any], Any]:
    """NumPy's type for a stored one and, for numbers and flags, HDF5's type for that. Both are slow to derive."""
    h5t = _h5py().h5t
    # After a header of two bytes come the class and its variety, each in the low four bits of a byte.
    type_class, variety = encoded[2] & 0xF, encoded[3] & 0xF
    # A type of variable length is a sequence (0) or a string (1). The C library crashes on reading any other kind.
    if type_class == h5t.VLEN and variety not in (0, 1):
        raise ValueError("a type of variable length is of no known kind")
    dtype = h5t.decode(encoded).dtype
    if not holds_numbers_or_flags(dtype):
        return dtype.base, None
    dtype = dtype.newbyteorder("=")
    return dtype, h5t.py_create(dtype)
