"""Reads the arrays of an HDF5 group that have a row per step, side by side and in bounded slices."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np

from rollscope.readers.arrow_files import BATCH_BYTES
from rollscope.readers.control.arrays import Array, Key
from rollscope.readers.control.hdf5 import Dataset, Group
from rollscope.readers.control.roles import decides_figures
from rollscope.readers.reading import Reading

# What ingest adds to each row: ids, counters, and the reward as a float64.
ROW_OVERHEAD = 48


def batch_bytes(reading: Reading) -> int:
    """A fraction of ingest's buffer, since several batches are alive at once and each may overshoot that buffer."""
    return min(BATCH_BYTES, reading.options.resources.buffer_bytes // 4)


def open_columns(
    group: Group, columns: Mapping[str, str], roles: Collection[str], reading: Reading
) -> dict[Key, Dataset]:
    """The datasets of each column, less those that --no-payload leaves out."""
    datasets = {}
    for column, path in columns.items():
        for key, dataset in group.datasets(path).items():
            is_plain = not key and all(size == 1 for size in dataset.shape[1:])
            if column in roles or reading.keeps(path, payload=not is_plain):
                datasets[column, *key] = dataset
    return datasets


def with_steps(
    datasets: Mapping[Key, Dataset], steps: int, place: str, reading: Reading, with_reset: Collection[str] = ()
) -> dict[Key, Dataset]:
    """The datasets that have a row per step. Those of the columns `with_reset` may have one more."""
    kept = {}
    for key, dataset in datasets.items():
        if dataset.rows == steps or (dataset.rows == steps + 1 and key[0] in with_reset):
            if 0 not in dataset.shape[1:]:
                kept[key] = dataset
            continue
        name = "/".join((reading.column_names.get(key[0], key[0]), *key[1:]))
        if decides_figures(key[0]):
            raise reading.error(
                f"{place} has {steps:,} steps, but its '{name}' has the shape {dataset.shape}. "
                f"Write the file again, or pass --column {key[0]}= to do without that array."
            )
        if dataset.rows != 0:
            reading.warn("TODO", f"'{name}' does not have a row per step, and was left out")
    return kept


def slices(
    datasets: Mapping[Key, Dataset], steps: int, budget: int, first_rows: Mapping[Key, int] | None = None
) -> Iterator[tuple[range, dict[Key, Array]]]:
    """Ranges of steps with their rows. A dataset in `first_rows` has that row for step 0."""
    size = max(1, budget // (ROW_OVERHEAD + sum(dataset.row_bytes for dataset in datasets.values())))
    for start in range(0, steps, size):
        stop = min(steps, start + size)
        shifts = first_rows or {}
        arrays = {
            key: each.read(start + shifts.get(key, 0), stop + shifts.get(key, 0)) for key, each in datasets.items()
        }
        yield range(start, stop), {key: _as_frames(values) for key, values in arrays.items()}


def _as_frames(values: Array) -> Array:
    """JPEG frames are stored with variable length, unless an episode's all happen to be equally long."""
    if values.ndim != 2 or values.dtype != np.uint8 or values.shape[1] < 128:
        return values
    if not ((values[:, :3] == (0xFF, 0xD8, 0xFF)).all() and (values[:, -2:] == (0xFF, 0xD9)).all()):
        return values
    return np.fromiter(values, object, len(values))
