"""HDF5 keeps texts and other values of variable length in heaps, and loops for ever on a heap with a damaged size.

Such values are therefore read through a second handle on the file, which looks at each heap before the library does.
"""

import io
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_SIGNATURE = b"GCOL\x01"
# A heap's header ends with its size. That of an object has its index, and ends with its size.
_HEADER = struct.Struct("<H6xQ")
_FREE_SPACE = 0


@contextmanager
def with_checked_heaps(item_id: Any) -> Iterator[Any]:
    """h5py's group or dataset for a low-level id."""
    import h5py

    if isinstance(item_id, h5py.h5d.DatasetID) and h5py.Dataset(item_id).is_virtual:
        yield h5py.Dataset(item_id)  # Its values lie in other files, which a handle of ours cannot open.
        return
    with _CheckedFile(h5py.h5f.get_name(item_id)) as raw, h5py.File(raw, "r") as file:
        yield file[h5py.h5i.get_name(item_id)]


class _CheckedFile(io.FileIO):
    def readinto(self, buffer: Any) -> int:
        start = self.tell()
        if os.pread(self.fileno(), len(_SIGNATURE), start) == _SIGNATURE:
            self._check_heap(start)
        return super().readinto(buffer) or 0

    def _check_heap(self, start: int) -> None:
        _, heap_size = self._header_at(start)
        position, end = start + _HEADER.size, start + heap_size
        while position + _HEADER.size <= end:
            index, size = self._header_at(position)
            step = size if index == _FREE_SPACE else _HEADER.size + size + -size % 8
            if not 0 < step <= end - position:
                raise ValueError(f"the heap at byte {start:,} is damaged")
            position += step

    def _header_at(self, position: int) -> tuple[int, ...]:
        """Past the end of the file, its size is 0."""
        return _HEADER.unpack(os.pread(self.fileno(), _HEADER.size, position).ljust(_HEADER.size, b"\0"))
