"""Reads one episode's Arrow or Parquet file, with its closing rows last.

Minari writes a long episode in blocks of 32,768 rows, from several threads, and they land in any order. No column
numbers the rows. Only the closing block can be recognised, which makes the length, return and ending right.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from rollscope.options import MB
from rollscope.readers.arrow_files import BATCH_BYTES
from rollscope.readers.control.minari_metadata import REQUIRED
from rollscope.readers.parquet_batches import sized_tables
from rollscope.readers.reading import Reading
from rollscope.sources.location import Location

BLOCK_ROWS = 1 << 15
_ReadBlock = Callable[[int, list[str]], Iterator[pa.RecordBatch]]


def read_in_order(path: Location, names: list[str], reading: Reading) -> Iterator[pa.Table]:
    open_blocks = _parquet if path.name.endswith(".parquet") else _ipc
    with path.open_arrow() as file:
        count, read = open_blocks(file)
        for number in _order(count, read, reading):
            for batch in read(number, names):
                if batch.num_rows:
                    yield pa.Table.from_batches([batch])


def is_blank(row: pa.Table) -> bool:
    """Whether a row can be the padding that carries the final observation."""
    return not any(row[name][0].as_py() for name in REQUIRED)


@dataclass(frozen=True)
class _Block:
    """The signs that a block is the end of its episode."""

    number: int
    rows: int
    # One of its last two rows is terminated or truncated. The very last may be padding.
    ends_with_flag: bool
    ends_blank: bool

    @classmethod
    def of(cls, number: int, rows: pa.Table) -> "_Block":
        last_two = rows.slice(max(0, len(rows) - 2)).to_pylist()
        ends_with_flag = any(row["terminations"] or row["truncations"] for row in last_two)
        ends_blank = len(rows) > 0 and is_blank(rows.slice(len(rows) - 1))
        return cls(number, len(rows), ends_with_flag, ends_blank)

    def closing_signs(self) -> tuple[bool, bool, bool, int]:
        """The strongest sign first. Among equals, the later block wins."""
        return self.rows < BLOCK_ROWS, self.ends_with_flag, self.ends_blank, self.number


def _order(count: int, read: _ReadBlock, reading: Reading) -> list[int]:
    """The blocks' numbers, in the order in which to read them."""
    as_written = list(range(count))
    if count <= 1:
        return as_written
    blocks = []
    for number in as_written:
        batches = list(read(number, list(REQUIRED)))
        if not batches:
            return as_written
        blocks.append(_Block.of(number, pa.Table.from_batches(batches)))
    sizes = [block.rows for block in blocks]
    has_minaris_sizes = sizes.count(BLOCK_ROWS) >= count - 1 and max(sizes) == BLOCK_ROWS
    if not has_minaris_sizes:
        return as_written

    # A query on paths keeps no steps, and its figures do not depend on their order.
    keeps_steps = reading.wanted is None
    if count > 2 and keeps_steps:
        reading.warn(
            "step-order-unknown",
            f"{{n}} episodes are longer than two blocks of {BLOCK_ROWS:,} rows, which Minari's Arrow and Parquet "
            "storages may write out of order; their length, return and ending are right, but only HDF5 keeps the "
            "order of steps",
        )
    closing = max(blocks, key=_Block.closing_signs)
    blocks.remove(closing)
    # If the padding has a block to itself, the block with the last step's flag comes just before it.
    blocks.sort(key=lambda block: block.ends_with_flag)
    return [block.number for block in [*blocks, closing]]


def _parquet(file: pa.NativeFile) -> tuple[int, _ReadBlock]:
    parquet = pq.ParquetFile(file, buffer_size=MB, pre_buffer=False, page_checksum_verification=True)

    def read(block: int, names: list[str]) -> Iterator[pa.RecordBatch]:
        for table in sized_tables(parquet, names, BATCH_BYTES, [block]):
            yield from table.to_batches()

    return parquet.num_row_groups, read


def _ipc(file: pa.NativeFile) -> tuple[int, _ReadBlock]:
    all_columns = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(use_threads=False))

    def read(block: int, names: list[str]) -> Iterator[pa.RecordBatch]:
        reader = all_columns
        fields = [number for number, name in enumerate(reader.schema.names) if name in names]
        # Columns can only be chosen on opening, which takes as long as reading a short episode.
        if len(fields) < len(reader.schema):
            reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(included_fields=fields, use_threads=False))
        batch = reader.get_batch(block)
        batch.validate(full=True)  # IPC has no checksums, and a damaged offset would crash the kernels.
        yield batch

    return all_columns.num_record_batches, read
