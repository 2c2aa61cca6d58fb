"""Reads one episode's Arrow or Parquet file, with its closing rows last.

Minari writes a long episode in blocks of 32,768 rows, from several threads, and they land in any order. No column
numbers the rows. Only the closing block can be recognised, which makes the length, return and ending right.
"""

from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from rollscope.options import MB
from rollscope.readers.arrow_files import BATCH_BYTES
from rollscope.readers.control.minari_metadata import REQUIRED
from rollscope.readers.reading import Reading

BLOCK_ROWS = 1 << 15
_ReadBlock = Callable[[int, list[str]], Iterator[pa.RecordBatch]]


def read_in_order(path: Path, names: list[str], reading: Reading) -> Iterator[pa.Table]:
    with pa.OSFile(str(path)) as file:
        count, read = (_parquet if path.suffix == ".parquet" else _ipc)(file)
        for block in _order(count, read, reading) if count > 1 else range(count):
            yield from (pa.Table.from_batches([batch]) for batch in read(block, names) if batch.num_rows)


def is_blank(row: pa.Table) -> bool:
    """Whether a row can be the padding that carries the final observation."""
    return not any(row[name][0].as_py() for name in REQUIRED)


def _order(count: int, read: _ReadBlock, reading: Reading) -> list[int]:
    sizes, ranks = [], []
    for block in range(count):
        if not (batches := list(read(block, list(REQUIRED)))):
            return list(range(count))
        rows = pa.Table.from_batches(batches)
        tail = rows.slice(max(0, len(rows) - 2))
        flagged = [bool(row["terminations"] or row["truncations"]) for row in tail.to_pylist()]
        sizes.append(len(rows))
        ranks.append((len(rows) < BLOCK_ROWS, any(flagged), bool(flagged) and is_blank(tail.slice(len(tail) - 1))))
    if sizes.count(BLOCK_ROWS) < count - 1 or max(sizes) > BLOCK_ROWS:
        return list(range(count))  # Another program wrote these.
    # A query on paths keeps no steps, and its figures do not depend on their order.
    reading.warn(
        "TODO",
        f"{{n}} episodes are longer than two blocks of {BLOCK_ROWS:,} rows, which Minari's Arrow and Parquet storages "
        "may write out of order; their length, return and ending are right, but only HDF5 keeps the order of steps",
        count > 2 and reading.wanted is None,
    )
    *others, closing = sorted(range(count), key=ranks.__getitem__)
    # If the padding has a block to itself, the last step closes the block before.
    return [*sorted(others, key=lambda block: (ranks[block][1], block)), closing]


def _parquet(file: pa.NativeFile) -> tuple[int, _ReadBlock]:
    parquet = pq.ParquetFile(file, buffer_size=MB, pre_buffer=False, page_checksum_verification=True)

    def read(block: int, names: list[str]) -> Iterator[pa.RecordBatch]:
        group = parquet.metadata.row_group(block)
        rows = BATCH_BYTES * group.num_rows // max(1, group.total_byte_size)
        yield from parquet.iter_batches(max(1, min(rows, BLOCK_ROWS)), [block], names, use_threads=False)

    return parquet.num_row_groups, read


def _ipc(file: pa.NativeFile) -> tuple[int, _ReadBlock]:
    whole = pa.ipc.open_file(file)

    def read(block: int, names: list[str]) -> Iterator[pa.RecordBatch]:
        fields = [number for number, name in enumerate(whole.schema.names) if name in names]
        options = pa.ipc.IpcReadOptions(included_fields=fields, use_threads=False)
        batch = pa.ipc.open_file(file, options=options).get_batch(block)
        batch.validate(full=True)  # IPC has no checksums, and a damaged offset would crash the kernels.
        yield batch

    return whole.num_record_batches, read
