"""Reads a Parquet file in batches of a given number of bytes, however wide its rows are."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rollscope.schema.arrow import has_dictionary
from rollscope.schema.sizes import LEAST_VALUE_BYTES

_MOST_ROWS = 1 << 19
# How many times more rows a batch may have than have been measured before it.
_GROWTH = 32
_VARIABLE = "BYTE_ARRAY"
_WIDTHS = {"INT64": 8, "DOUBLE": 8, "INT96": 12}


def sized_tables(
    parquet: pq.ParquetFile, columns: Sequence[str], budget: int, groups: Sequence[int] | None = None
) -> Iterator[pa.Table]:
    """The rows of all row groups, or of the given ones, in tables of about `budget` bytes. A row is never cut."""
    held: list[pa.RecordBatch] = []
    size = 0.0
    numbers = range(parquet.num_row_groups) if groups is None else groups
    for batch, batch_size in _batches(parquet, columns, budget, numbers):
        held.append(batch)
        size += batch_size
        if size >= budget / 2 or batch.num_rows == _MOST_ROWS:
            yield pa.Table.from_batches(held)
            held, size = [], 0
    if held:
        yield pa.Table.from_batches(held)


def leaves_of(parquet: pq.ParquetFile, columns: Sequence[str]) -> list[int]:
    """The numbers of the file's arrays that make up the named columns."""
    wanted = set(columns)
    return [number for number, path in enumerate(parquet.reader.column_paths) if path[0] in wanted]


def _batches(
    parquet: pq.ParquetFile, columns: Sequence[str], budget: int, groups: Sequence[int]
) -> Iterator[tuple[pa.RecordBatch, float]]:
    """Each batch with its size.

    The metadata tells the size of all but texts and bytes, of which it counts a repeated one only once. So the first
    batch would fit even if every row had the largest possible text, and each later one goes by the one before.
    """
    layout = _Layout(parquet, columns, groups)
    rows = min(layout.rows_that_fit(0, budget), max(1, budget // max(1, layout.largest_texts)))
    position = 0
    measured: list[int] | None = None
    for batch in parquet.iter_batches(rows, row_groups=groups, columns=columns, use_threads=False):
        if measured is None:
            # All rows share a dictionary, so its size says nothing of how many fit.
            measured = [number for number, field in enumerate(batch.schema) if not has_dictionary(field.type)]
        size = batch.select(measured).nbytes
        yield batch, max(size, layout.bytes_before(position + batch.num_rows) - layout.bytes_before(position))
        position += batch.num_rows
        fitting = budget * batch.num_rows // max(1, size)
        rows = min(layout.rows_that_fit(position, budget), fitting, _GROWTH * position)
        parquet.reader.set_batch_size(max(1, rows))
    if parquet.metadata.num_rows and len(groups) == parquet.num_row_groups and not position:
        raise pa.ArrowInvalid("its row groups hold no rows")


class _Layout:
    """Where the bytes of some columns lie among the rows, as far as the metadata says."""

    def __init__(self, parquet: pq.ParquetFile, columns: Sequence[str], groups: Sequence[int]) -> None:
        flat_row_bytes = 0
        # For each array of texts or of lists: the bytes of a value, and whether it has a text beside those.
        varying: dict[int, tuple[int, bool]] = {}
        schema, metadata = parquet.schema, parquet.metadata
        for number in leaves_of(parquet, columns):
            leaf = schema.column(number)
            width = max(_WIDTHS.get(leaf.physical_type, LEAST_VALUE_BYTES), leaf.length)
            if leaf.max_repetition_level or leaf.physical_type == _VARIABLE:
                varying[number] = width, leaf.physical_type == _VARIABLE
            else:
                flat_row_bytes += width

        # No row's texts are larger than this, unless a list repeats one.
        self.largest_texts = 0
        rows, sizes = [0], [0]
        for group in map(metadata.row_group, groups):
            size, texts = flat_row_bytes * group.num_rows, 0
            for number, (width, has_text) in varying.items():
                chunk = group.column(number)
                size += width * chunk.num_values
                texts += chunk.total_uncompressed_size if has_text else 0
            self.largest_texts = max(self.largest_texts, texts)
            rows.append(max(0, group.num_rows))
            sizes.append(max(1, size + texts))
        self._row_ends = np.cumsum(rows, dtype=float)
        self._byte_ends = np.cumsum(sizes, dtype=float)

    def bytes_before(self, row: int) -> float:
        return float(np.interp(row, self._row_ends, self._byte_ends))

    def rows_that_fit(self, first: int, budget: int) -> int:
        """How many rows from the `first` on take no more than the budget. At least one."""
        end = np.interp(self.bytes_before(first) + budget, self._byte_ends, self._row_ends)
        return max(1, min(int(end) - first, _MOST_ROWS))
