"""Streams Parquet and Arrow IPC files in batches of a bounded size."""

from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter

import pyarrow as pa
import pyarrow.parquet as pq

from rollscope.options import MB
from rollscope.readers.column_ranges import expect_columns
from rollscope.readers.ipc_sizes import batch_offsets
from rollscope.readers.large_blocks import refuse_large_batch, refuse_large_pages
from rollscope.readers.parquet_batches import sized_tables
from rollscope.sources.location import Location

_PARQUET, _IPC_FILE, _IPC_STREAM = b"PAR1", b"ARROW1", b"\xff\xff\xff\xff"
BATCH_BYTES = 8 * MB
_MOST_ROWS = 1 << 19


def is_arrow(magic: bytes) -> bool:
    return magic.startswith((_PARQUET, _IPC_FILE, _IPC_STREAM))


def is_stream(path: Location) -> bool:
    with path.open_arrow() as file:
        return _magic(file).startswith(_IPC_STREAM)


def read_schema(path: Location) -> pa.Schema:
    with path.open_arrow() as file:
        magic = _magic(file)
        if magic.startswith(_PARQUET):
            return pq.ParquetFile(file).schema_arrow
        if magic == _IPC_FILE:
            return pa.ipc.open_file(file).schema
        return pa.ipc.open_stream(file).schema


def read_tables(
    path: Location,
    columns: Sequence[str],
    coded: Sequence[str] = (),
    batch_bytes: int | None = None,
    memory_limit: int | None = None,
) -> Iterator[pa.Table]:
    """The named columns of a file. Nothing is inferred from the folders above it.

    Text columns in `coded` may come dictionary-encoded, which is faster where values repeat. A file that cannot be
    read within `memory_limit` bytes is refused.
    """
    with path.open_arrow() as file:
        magic = _magic(file)
        if not magic.startswith(_PARQUET):
            yield from rebatch(table.select(columns) for table in _read_ipc(path, file, magic, memory_limit))
            return
        parquet = pq.ParquetFile(
            file, buffer_size=MB, pre_buffer=False, read_dictionary=coded, page_checksum_verification=True
        )
        if memory_limit:
            refuse_large_pages(path, file, parquet, columns, memory_limit)
        expect_columns(path, parquet, columns)
        for table in sized_tables(parquet, columns, min(BATCH_BYTES, batch_bytes or BATCH_BYTES)):
            yield table.select(columns)


def rebatch(
    tables: Iterator[pa.Table], size_of: Callable[[pa.Table], int] = attrgetter("nbytes")
) -> Iterator[pa.Table]:
    """Join small tables and split large ones, to about BATCH_BYTES."""
    held: list[pa.Table] = []
    size = 0
    for table in tables:
        table_size = size_of(table)
        rows = max(1, min(BATCH_BYTES * table.num_rows // max(1, table_size), _MOST_ROWS))
        for start in range(0, table.num_rows, rows):
            held.append(table.slice(start, rows))
            size += table_size if rows >= table.num_rows else size_of(held[-1])
            if size >= BATCH_BYTES // 2:
                yield pa.concat_tables(held)
                held, size = [], 0
    if held:
        yield pa.concat_tables(held)


def checked_table(batch: pa.RecordBatch) -> pa.Table:
    """IPC has no checksums, and a damaged offset would crash the kernels."""
    batch.validate(full=True)
    return pa.Table.from_batches([batch])


def _magic(file: pa.NativeFile) -> bytes:
    magic: bytes = file.read(len(_IPC_FILE))
    file.seek(0)
    return magic


def _read_ipc(path: Location, file: pa.NativeFile, magic: bytes, memory_limit: int | None) -> Iterator[pa.Table]:
    read = _batches_of_file if magic == _IPC_FILE else _batches_of_stream
    return map(checked_table, read(path, file, memory_limit))


def _batches_of_file(path: Location, file: pa.NativeFile, memory_limit: int | None) -> Iterator[pa.RecordBatch]:
    reader = pa.ipc.open_file(file)
    offsets = batch_offsets(file) if memory_limit else []
    for index in range(reader.num_record_batches):
        if memory_limit:
            refuse_large_batch(path, file, offsets[index], memory_limit)
        yield reader.get_batch(index)


def _batches_of_stream(path: Location, file: pa.NativeFile, memory_limit: int | None) -> Iterator[pa.RecordBatch]:
    stream = pa.ipc.open_stream(file)
    while True:
        if memory_limit:
            refuse_large_batch(path, file, file.tell(), memory_limit)
        if (batch := next(stream, None)) is None:
            return
        yield batch
