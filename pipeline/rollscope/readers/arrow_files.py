"""Streams Parquet and Arrow IPC files in batches of a bounded size."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from rollscope.options import MB
from rollscope.readers.column_ranges import expect_columns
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
    path: Location, columns: Sequence[str], coded: Sequence[str] = (), batch_bytes: int | None = None
) -> Iterator[pa.Table]:
    """The named columns of a file. Nothing is inferred from the folders above it.

    Text columns in `coded` may come dictionary-encoded, which is faster where values repeat.
    """
    with path.open_arrow() as file:
        magic = _magic(file)
        if magic.startswith(_PARQUET):
            yield from _read_parquet(path, file, columns, coded, batch_bytes)
        else:
            yield from rebatch(table.select(columns) for table in _read_ipc(file, magic))


def rebatch(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Join small tables and split large ones, to about BATCH_BYTES."""
    held: list[pa.Table] = []
    size = 0
    for table in tables:
        rows = _rows_per_batch(table.num_rows, table.nbytes)
        for start in range(0, table.num_rows, rows):
            held.append(table.slice(start, rows))
            size += held[-1].nbytes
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


def _read_parquet(
    path: Location, file: pa.NativeFile, columns: Sequence[str], coded: Sequence[str], batch_bytes: int | None
) -> Iterator[pa.Table]:
    parquet = pq.ParquetFile(
        file, buffer_size=MB, pre_buffer=False, read_dictionary=coded, page_checksum_verification=True
    )
    expect_columns(path, parquet.metadata, columns)
    if not parquet.metadata.num_rows:
        return
    # Encodings hide a row's size in memory, so a small first batch measures it.
    first = next(parquet.iter_batches(2048, columns=columns, use_threads=False), None)
    if first is None:
        raise pa.ArrowInvalid("its row groups hold no rows")
    if first.num_rows == parquet.metadata.num_rows:
        yield pa.Table.from_batches([first]).select(columns)
        return
    rows = _rows_per_batch(first.num_rows, first.nbytes, batch_bytes)
    for batch in parquet.iter_batches(rows, columns=columns, use_threads=False):
        yield pa.Table.from_batches([batch]).select(columns)


def _read_ipc(file: pa.NativeFile, magic: bytes) -> Iterator[pa.Table]:
    if magic == _IPC_FILE:
        reader = pa.ipc.open_file(file)
        batches = (reader.get_batch(index) for index in range(reader.num_record_batches))
    else:
        batches = pa.ipc.open_stream(file)
    return map(checked_table, batches)


def _rows_per_batch(rows: int, size: int, batch_bytes: int | None = None) -> int:
    """How many rows fill a batch, given that `rows` of them take `size` bytes."""
    budget = min(BATCH_BYTES, batch_bytes or BATCH_BYTES)
    fitting = budget * rows // max(1, size)
    return max(1, min(fitting, _MOST_ROWS))
