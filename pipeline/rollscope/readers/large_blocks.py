"""Finds, without reading any rows, a block of a Parquet or Arrow file that cannot be read within the memory limit."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from rollscope.errors import InputError
from rollscope.options import MB
from rollscope.readers.parquet_batches import leaves_of
from rollscope.sources.location import Location

# A page's header is in Thrift's compact form, and starts with three integers: its kind, and its sizes unpacked and
# packed. Each is led by this byte.
_NEXT_INTEGER = 0x15
_HEADER_BYTES = 18
_DICTIONARY_PAGE = 2


def refuse_large_pages(
    path: Location, file: pa.NativeFile, parquet: pq.ParquetFile, columns: Sequence[str], limit: int
) -> None:
    """A row group of any size is read page by page. But writers put up to 1,024 cells into one page, however large."""
    leaves = leaves_of(parquet, columns)
    for number in range(parquet.num_row_groups):
        group = parquet.metadata.row_group(number)
        # No page takes more than three times the size of its row group.
        if 3 * group.total_byte_size <= limit:
            continue
        needs = {leaf: _need_of_first_pages(file, group.column(leaf)) for leaf in leaves if leaf < group.num_columns}
        if sum(needs.values()) > limit:
            column = parquet.reader.column_paths[max(needs, key=lambda leaf: needs[leaf])][0]
            raise _refusal(
                f"{path}: row group {number + 1} has '{column}' in pages so large that reading it",
                sum(needs.values()),
                limit,
                "row groups, as with pyarrow's row_group_size",
            )


def refuse_large_batches(path: Location, file: pa.NativeFile, batches: int, limit: int) -> None:
    """A record batch of an Arrow file is read whole."""
    if batches and (size := file.size() // batches) > limit:
        problem = f"{path}: reading one of its record batches"
        raise _refusal(problem, size, limit, "batches, as with pyarrow's max_chunksize")


def _refusal(what: str, size: int, limit: int, smaller: str) -> InputError:
    return InputError(
        f"{what} takes {size // MB:,} MB at once, and the memory limit is {limit // MB:,} MB. "
        f"Raise --memory-limit, or write the file again in smaller {smaller}."
    )


def _need_of_first_pages(file: pa.NativeFile, chunk: pq.ColumnChunkMetaData) -> int:
    """The memory for its dictionary or for its first page of values, whichever takes more."""
    needs = [0]
    for offset in filter(None, (chunk.dictionary_page_offset, chunk.data_page_offset)):
        fields = list(_leading_integers(file.read_at(_HEADER_BYTES, offset)))
        if len(fields) >= 3:
            kind, unpacked, packed = fields[:3]
            need = packed if chunk.compression == "UNCOMPRESSED" else packed + unpacked
            # A dictionary is copied once more as it is decoded.
            needs.append(need + unpacked if kind == _DICTIONARY_PAGE else need)
    return max(needs)


def _leading_integers(header: bytes) -> Iterator[int]:
    rest = iter(header)
    while next(rest, None) == _NEXT_INTEGER:
        value = 0
        for place, byte in enumerate(rest):
            value |= (byte & 0x7F) << (7 * place)
            if byte < 0x80:
                break
        yield value >> 1  # The lowest bit is the sign.
