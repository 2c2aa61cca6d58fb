"""Tells a bucket which parts of a Parquet file will be read, so that it fetches only those, and ahead of time."""

import tempfile
from collections.abc import Sequence
from itertools import groupby

import pyarrow as pa
import pyarrow.parquet as pq

from rollscope.options import MB
from rollscope.readers.parquet_batches import leaves_of
from rollscope.sources.location import Location
from rollscope.sources.pieces import SMALL_BYTES, Range

# All columns of a row group up to this size are read as well in the order of the file.
_SMALL_GROUP_BYTES = 16 * MB
_CHUNKS = """
    SELECT row_group_id, coalesce(nullif(dictionary_page_offset, 0), data_page_offset) AS start, total_compressed_size
    FROM parquet_metadata($footer)
    WHERE column_id IN $leaves AND start > 0 AND total_compressed_size > 0
    ORDER BY row_group_id
"""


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
    """For each row group, where its chunks of these leaves lie. Damage is left for the reading itself to report.

    DuckDB reads the footer, since pyarrow aborts the process if it is asked about a column whose metadata is damaged.
    """
    import duckdb

    with tempfile.NamedTemporaryFile(prefix="rollscope-") as footer, duckdb.connect(config={"threads": 1}) as database:
        try:
            metadata.write_metadata_file(footer.name)
            chunks = database.execute(_CHUNKS, {"footer": footer.name, "leaves": list(leaves)}).fetchall()
        except (duckdb.Error, pa.ArrowException, OSError, UnicodeError):
            return []
    return [
        [(start, min(file_size, start + size)) for _, start, size in of_group]
        for _, of_group in groupby(chunks, key=lambda chunk: chunk[0])
    ]
