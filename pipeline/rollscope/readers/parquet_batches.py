"""Reads a Parquet file in batches of a given number of bytes, however wide its rows are.

Encodings hide the size of texts and lists, so each batch is sized by the one before it. The metadata of the row groups
warns of rows that get wider. That of single columns is left alone, since pyarrow aborts the process if it is damaged.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rollscope.schema.arrow import has_dictionary
from rollscope.schema.sizes import working_bytes

_MOST_ROWS = 1 << 19
# How many times more rows a batch may have than have been measured before it.
_GROWTH = 64
# What a number, or the place of a text, is taken to need.
_CELL_BYTES = 8


def sized_tables(
    parquet: pq.ParquetFile, columns: Sequence[str], budget: int, groups: Sequence[int] | None = None
) -> Iterator[pa.Table]:
    """The rows of all row groups, or of the given ones, in tables of about `budget` bytes. A row is never cut."""
    held: list[pa.Table] = []
    rows = size = 0
    numbers = range(parquet.num_row_groups) if groups is None else groups
    for table, table_size in _measured_tables(parquet, columns, budget, numbers):
        held.append(table)
        rows += table.num_rows
        size += table_size
        if 2 * size >= budget or rows >= _MOST_ROWS:
            yield pa.concat_tables(held)
            held, rows, size = [], 0, 0
    if held:
        yield pa.concat_tables(held)


def leaves_of(parquet: pq.ParquetFile, columns: Sequence[str]) -> list[int]:
    """The numbers of the file's arrays that make up the named columns."""
    wanted = set(columns)
    return [number for number, path in enumerate(parquet.reader.column_paths) if path[0] in wanted]


def _measured_tables(
    parquet: pq.ParquetFile, columns: Sequence[str], budget: int, groups: Sequence[int]
) -> Iterator[tuple[pa.Table, int]]:
    leaves = [parquet.schema.column(number) for number in leaves_of(parquet, columns)]
    has_lists = any(leaf.max_repetition_level for leaf in leaves)
    has_texts = any(leaf.physical_type == "BYTE_ARRAY" for leaf in leaves)
    layout = _Layout(parquet, groups) if has_lists or has_texts else None
    # The first batch fits even if each of its rows is as large as can be. No text is larger than its row group.
    largest_row = sum(max(_CELL_BYTES, leaf.length) for leaf in leaves) + (layout.largest_group if layout else 0)
    rows = 1 if has_lists else min(budget // max(1, largest_row), _MOST_ROWS)

    position = 0
    for batch in parquet.iter_batches(max(1, rows), row_groups=groups, columns=columns, use_threads=False):
        table = pa.Table.from_batches([batch])
        size = _size_of_rows(table)
        yield table, size
        position += table.num_rows
        rows = min(budget * table.num_rows // max(1, size), _MOST_ROWS)
        if layout:
            rows = min(rows, _GROWTH * position, layout.rows_that_fit(position, budget))
        parquet.reader.set_batch_size(max(1, rows))
    if not position and parquet.metadata.num_rows and len(groups) == parquet.num_row_groups:
        raise pa.ArrowInvalid("its row groups hold no rows")


def _size_of_rows(table: pa.Table) -> int:
    """All rows share a dictionary, so its size says nothing of how many of them fit."""
    plain = [number for number, field in enumerate(table.schema) if not has_dictionary(field.type)]
    coded = table.num_columns - len(plain)
    return working_bytes(table.select(plain)) + int(coded * table.num_rows * _CELL_BYTES)


class _Layout:
    """Where the encoded bytes of some row groups lie among their rows."""

    def __init__(self, parquet: pq.ParquetFile, groups: Sequence[int]) -> None:
        described = list(map(parquet.metadata.row_group, groups))
        sizes = [0, *(max(1, group.total_byte_size) for group in described)]
        self.largest_group: int = max(sizes)
        self._byte_ends = np.cumsum(sizes, dtype=float)
        self._row_ends = np.cumsum([0, *(max(0, group.num_rows) for group in described)], dtype=float)

    def rows_that_fit(self, first: int, budget: int) -> int:
        """How many rows from the `first` on take no more than the budget."""
        bytes_before = np.interp(first, self._row_ends, self._byte_ends)
        return int(np.interp(bytes_before + budget, self._byte_ends, self._row_ends)) - first
