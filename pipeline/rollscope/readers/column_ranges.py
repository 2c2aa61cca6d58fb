"""Tells a bucket which parts of a Parquet file will be read, so that it fetches only those, and ahead of time."""

from collections.abc import Sequence

import pyarrow.parquet as pq

from rollscope.sources.location import Location
from rollscope.sources.pieces import Range


def expect_columns(path: Location, metadata: pq.FileMetaData, columns: Sequence[str]) -> None:
    if not path.bucket:
        return
    stored = path.bucket.stored(path.path)
    # A nested column has a leaf for each of its parts, such as `obs.list.element`.
    beginnings = tuple(f"{name}." for name in columns)
    leaves = [at for at in range(metadata.num_columns) if f"{metadata.schema.column(at).path}.".startswith(beginnings)]
    row_groups = map(metadata.row_group, range(metadata.num_row_groups))
    stored.expect_columns([[_range(group.column(at), stored.size) for at in leaves] for group in row_groups])


def _range(chunk: pq.ColumnChunkMetaData, file_size: int) -> Range:
    """Within the file, even if its footer is damaged."""
    start = max(0, chunk.dictionary_page_offset or chunk.data_page_offset)
    return start, min(file_size, start + chunk.total_compressed_size)
