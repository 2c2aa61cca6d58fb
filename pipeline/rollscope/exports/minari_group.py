"""Writes the arrays of one Minari episode into its HDF5 group, holding a few MB at a time."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from rollscope.exports.minari_arrays import Array, Leaves
from rollscope.options import MB

_HELD_BYTES = 8 * MB


class EpisodeGroup:
    """An episode that is too large to hold is written in parts, to datasets that can grow. Others get fixed ones."""

    def __init__(self, group: Any) -> None:
        self._group = group
        self._held: defaultdict[str, list[Array]] = defaultdict(list)
        self._rows: Counter[str] = Counter()
        self._layouts: dict[str, object] = {}
        self._held_bytes = 0

    def extend(self, leaves: Leaves) -> None:
        if self._held_bytes > _HELD_BYTES:
            self._write(more_follows=True)
        for path, values in leaves.items():
            layout = (values.dtype, values.shape[1:])
            first_layout = self._layouts.setdefault(path, layout)
            # Only an info can change its layout here. It then ends up short of rows, and `close` leaves it out.
            if layout == first_layout:
                self._held[path].append(values)
                self._rows[path] += len(values)
                self._held_bytes += _size(values)

    def close(self, info_rows: int) -> list[str]:
        """Returns the infos that were left out for lack of rows."""
        self._write(more_follows=False)
        short = [path for path, rows in self._rows.items() if path.startswith("infos/") and rows != info_rows]
        for path in short:
            del self._group[path]
        return short

    def _write(self, *, more_follows: bool) -> None:
        for path, parts in self._held.items():
            values, dtype = _for_hdf5(np.concatenate(parts))
            rows_written = self._rows[path] - len(values)
            if rows_written:
                self._group[path].resize(self._rows[path], axis=0)
                self._group[path].write_direct(values, dest_sel=np.s_[rows_written:])
            elif more_follows:
                unlimited = (None, *values.shape[1:])
                self._group.create_dataset(path, data=values, dtype=dtype, maxshape=unlimited, chunks=True)
            else:
                self._group.create_dataset(path, data=values, dtype=dtype)
        self._held.clear()
        self._held_bytes = 0


def _size(values: Array) -> int:
    return sum(map(len, values.flat)) if values.dtype.hasobject else values.nbytes


def _for_hdf5(values: Array) -> tuple[Array, np.dtype[Any]]:
    """The values and the type to store them in. Text and bytes need HDF5's types of variable length."""
    import h5py

    if not values.dtype.hasobject:
        return values, values.dtype
    if not isinstance(values.flat[0], bytes):
        return values, h5py.string_dtype()
    dtype = h5py.vlen_dtype(np.uint8)
    frames = (np.frombuffer(frame, np.uint8) for frame in values.flat)
    return np.fromiter(frames, dtype, values.size).reshape(values.shape), dtype
