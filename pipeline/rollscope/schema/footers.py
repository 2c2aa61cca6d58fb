"""What the footer of a Parquet file says of each column in each row group.

DuckDB reads it, since pyarrow's `RowGroupMetaData.column` aborts the process if that column's metadata is damaged.
"""

import tempfile
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

_CHUNKS = """
    SELECT row_group_id, column_id, num_values, coalesce(dictionary_page_offset, 0), data_page_offset,
        total_compressed_size, compression != 'UNCOMPRESSED',
        try_cast(stats_min_value AS BIGINT), try_cast(stats_max_value AS BIGINT)
    FROM parquet_metadata($footer)
    WHERE column_id IN $leaves
    ORDER BY row_group_id, column_id
"""


class Chunk(NamedTuple):
    row_group: int
    leaf: int
    values: int
    # It is 0 where there is no dictionary.
    dictionary_offset: int
    data_offset: int
    stored_bytes: int
    is_compressed: bool
    # Of a column of integers that has statistics.
    lowest: int | None
    highest: int | None


def column_chunks(metadata: pq.FileMetaData, leaves: Sequence[int]) -> list[Chunk]:
    """In the order of the row groups. A footer that cannot be read raises ArrowInvalid."""
    import duckdb

    with tempfile.NamedTemporaryFile(prefix="rollscope-") as footer, duckdb.connect(config={"threads": 1}) as database:
        metadata.write_metadata_file(footer.name)
        try:
            rows = database.execute(_CHUNKS, {"footer": footer.name, "leaves": list(leaves)}).fetchall()
        except (duckdb.Error, UnicodeError) as error:
            raise pa.ArrowInvalid("its footer is damaged") from error
    return [Chunk(*row) for row in rows]
