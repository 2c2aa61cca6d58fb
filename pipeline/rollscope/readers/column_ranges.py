"""Tells a bucket which parts of a Parquet file will be read, so that it fetches only those, and ahead of time."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from rollscope.options import MB
from rollscope.readers.parquet_batches import leaves_of
from rollscope.schema.footers import column_chunks
from rollscope.sources.location import Location
from rollscope.sources.pieces import SMALL_BYTES, Range

# All columns of a row group up to this size are read as well in the order of the file.
_SMALL_GROUP_BYTES = 16 * MB


def expect_columns(path: Location, parquet: pq.ParquetFile, columns: Sequence[str]) -> None:
    if not path.bucket:
        return
    stored, metadata, leaves = path.bucket.stored(path.path), parquet.metadata, leaves_of(parquet, columns)
    if stored.size <= SMALL_BYTES or not leaves:
        return
    sizes = (metadata.row_group(number).total_byte_size for number in range(metadata.num_row_groups))
    if len(leaves) < metadata.num_columns or max(sizes, default=0) > _SMALL_GROUP_BYTES:
        stored.expect_columns(chunks_of(metadata, leaves, stored.size))


def chunks_of(metadata: pq.FileMetaData, leaves: Sequence[int], file_size: int) -> list[list[Range]]:
    """For each row group, where its chunks of these leaves lie. Damage is left for the reading itself to report."""
    try:
        chunks = column_chunks(metadata, leaves)
    except (pa.ArrowException, OSError):
        return []
    ranges: dict[int, list[Range]] = {}
    for chunk in chunks:
        start = chunk.dictionary_offset or chunk.data_offset
        if start > 0 and chunk.stored_bytes > 0:
            ranges.setdefault(chunk.row_group, []).append((start, min(file_size, start + chunk.stored_bytes)))
    return list(ranges.values())
