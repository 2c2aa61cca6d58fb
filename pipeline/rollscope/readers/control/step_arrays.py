"""Reads the arrays of an HDF5 group that have a row per step, side by side and in bounded slices."""

import sys
from collections.abc import Collection, Iterator, Mapping

import numpy as np

from rollscope.readers.arrow_files import BATCH_BYTES
from rollscope.readers.control.arrays import Array, Key
from rollscope.readers.control.hdf5 import Dataset, Group
from rollscope.readers.control.roles import decides_figures
from rollscope.readers.reading import Reading

# What ingest adds to each row: ids, counters, and the reward as a float64.
ROW_OVERHEAD = 48
_JPEG_START = (0xFF, 0xD8, 0xFF)
_JPEG_END = (0xFF, 0xD9)
_SMALLEST_JPEG = 128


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
            is_one_value_per_row = not key and all(size == 1 for size in dataset.shape[1:])
            if column in roles or reading.keeps(path, payload=not is_one_value_per_row):
                datasets[(column, *key)] = dataset
    return datasets


def with_steps(
    datasets: Mapping[Key, Dataset], steps: int, place: str, reading: Reading, with_reset: Collection[str] = ()
) -> dict[Key, Dataset]:
    """The datasets that have a row per step. Those of the columns `with_reset` may have one more."""
    kept = {}
    for key, dataset in datasets.items():
        column = key[0]
        if dataset.rows == steps or (dataset.rows == steps + 1 and column in with_reset):
            has_empty_rows = 0 in dataset.shape[1:]
            if not has_empty_rows:
                kept[key] = dataset
            continue
        name = "/".join((reading.column_names.get(column, column), *key[1:]))
        if decides_figures(column):
            raise reading.error(
                f"{place} has {steps:,} steps, but its '{name}' has the shape {dataset.shape}. "
                f"Write the file again, or pass --column {column}= to do without that array."
            )
        if dataset.rows != 0:
            note_not_per_step(name, reading)
    return kept


def note_not_per_step(name: str, reading: Reading) -> None:
    reading.inform("column-left-out", f"'{name}' does not have a row per step, and was left out")


def slices(
    datasets: Mapping[Key, Dataset], steps: int, budget: int, from_second_row: Collection[Key] = ()
) -> Iterator[tuple[range, dict[Key, Array]]]:
    """Ranges of steps with their rows, of about `budget` bytes. For the keys `from_second_row`, step 0 is row 1."""
    fixed_bytes = ROW_OVERHEAD + sum(each.row_bytes for each in datasets.values() if not each.dtype.hasobject)
    # The size of texts and frames is known only once they are read, so each slice goes by the rows before it.
    varying = [key for key, dataset in datasets.items() if dataset.dtype.hasobject]
    measured = [datasets[key].read(0, 1) for key in varying if steps]
    start = 0
    while start < steps:
        row_bytes = fixed_bytes + sum(
            _row_bytes(values, datasets[key]) for key, values in zip(varying, measured, strict=True)
        )
        stop = min(steps, start + max(1, budget // row_bytes))
        arrays = {}
        for key, dataset in datasets.items():
            shift = 1 if key in from_second_row else 0
            arrays[key] = _as_frames(dataset.read(start + shift, stop + shift))
        measured = [arrays[key] for key in varying]
        yield range(start, stop), arrays
        start = stop


def _row_bytes(values: Array, dataset: Dataset) -> int:
    """The mean of these rows of texts or frames, or the usual size of such a row if that is more."""
    size = sum(value.nbytes if isinstance(value, np.ndarray) else sys.getsizeof(value) for value in values.flat)
    return max(dataset.row_bytes, size // len(values))


def _as_frames(values: Array) -> Array:
    """A matrix of bytes whose rows are JPEG files, as an array of frames. Any other array is returned as it is.

    Frames are stored with variable length, unless an episode's all happen to be equally long.
    """
    if values.ndim != 2 or values.dtype != np.uint8 or values.shape[1] < _SMALLEST_JPEG:
        return values
    starts, ends = values[:, : len(_JPEG_START)], values[:, -len(_JPEG_END) :]
    if (starts == _JPEG_START).all() and (ends == _JPEG_END).all():
        return np.fromiter(values, object, len(values))
    return values
