"""Writes the arrays of one Minari episode into its HDF5 group, holding a few MB at a time."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from rollscope.exports.minari_arrays import Array, Leaves
from rollscope.options import MB

_HELD_BYTES = 8 * MB


class EpisodeGroup:
    """Its datasets can grow only if the episode is too large to write at once."""

    def __init__(self, group: Any) -> None:
        self._group = group
        self._held: defaultdict[str, list[Array]] = defaultdict(list)
        self._rows: Counter[str] = Counter()
        self._layouts: dict[str, object] = {}
        self._bytes = 0

    def extend(self, leaves: Leaves) -> None:
        if self._bytes > _HELD_BYTES:
            self._write(more=True)
        for path, values in leaves.items():
            # Only an info can change its layout here. It then ends up short of rows, and is left out.
            if self._layouts.setdefault(path, layout := (values.dtype, values.shape[1:])) == layout:
                self._held[path].append(values)
                self._rows[path] += len(values)
                self._bytes += sum(map(len, values.flat)) if values.dtype == object else values.nbytes

    def close(self, info_rows: int) -> list[str]:
        """Returns the infos that were left out for lack of rows."""
        self._write(more=False)
        short = [path for path, rows in self._rows.items() if path.startswith("infos/") and rows != info_rows]
        for path in short:
            del self._group[path]
        return short

    def _write(self, *, more: bool) -> None:
        import h5py

        for path, parts in self._held.items():
            values = np.concatenate(parts)
            dtype = values.dtype
            if dtype.hasobject and isinstance(values.flat[0], bytes):
                dtype = h5py.vlen_dtype(np.uint8)
                frames = (np.frombuffer(each, np.uint8) for each in values.flat)
                values = np.fromiter(frames, dtype, values.size).reshape(values.shape)
            elif dtype.hasobject:
                dtype = h5py.string_dtype()
            if self._rows[path] == len(values):
                growth = {"maxshape": (None, *values.shape[1:]), "chunks": True} if more else {}
                self._group.create_dataset(path, data=values, dtype=dtype, **growth)
            else:
                self._group[path].resize(self._rows[path], axis=0)
                self._group[path].write_direct(values, dest_sel=np.s_[self._rows[path] - len(values) :])
        self._held.clear()
        self._bytes = 0
