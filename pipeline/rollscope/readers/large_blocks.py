"""Finds, without reading any rows, a block of a Parquet or Arrow file that cannot be read within the memory limit."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter

import pyarrow as pa
import pyarrow.parquet as pq

from rollscope.errors import InputError
from rollscope.options import MB
from rollscope.readers.ipc_sizes import need_of_batch
from rollscope.readers.parquet_batches import leaves_of
from rollscope.schema.footers import Chunk, column_chunks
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
    for number, chunks in groupby(_chunks_of_large_groups(parquet, columns, limit), attrgetter("row_group")):
        needs = {chunk.leaf: _need_of_first_pages(file, chunk) for chunk in chunks}
        if sum(needs.values()) > limit:
            column = parquet.reader.column_paths[max(needs, key=lambda leaf: needs[leaf])][0]
            raise _refusal(
                f"{path}: row group {number + 1} has '{column}' in pages so large that reading it",
                sum(needs.values()),
                limit,
                "row groups, as with pyarrow's row_group_size",
            )


def refuse_large_batch(path: Location, file: pa.NativeFile, offset: int, limit: int) -> None:
    """A record batch of an Arrow file or stream is read whole. This leaves the file's position as it is."""
    position = file.tell()
    need = need_of_batch(file, offset)
    file.seek(position)
    if need > limit:
        problem = f"{path}: reading its record batch at byte {offset:,}"
        raise _refusal(problem, need, limit, "batches, as with pyarrow's max_chunksize")


def _refusal(what: str, size: int, limit: int, smaller: str) -> InputError:
    return InputError(
        f"{what} takes {size // MB:,} MB at once, and the memory limit is {limit // MB:,} MB. "
        f"Raise --memory-limit, or write the file again in smaller {smaller}."
    )


def _chunks_of_large_groups(parquet: pq.ParquetFile, columns: Sequence[str], limit: int) -> list[Chunk]:
    """Damage is left for the reading itself to report."""
    metadata = parquet.metadata
    # No page takes more than three times the size of its row group.
    large = {each for each in range(metadata.num_row_groups) if 3 * metadata.row_group(each).total_byte_size > limit}
    try:
        chunks = column_chunks(metadata, leaves_of(parquet, columns)) if large else []
    except (pa.ArrowException, OSError):
        return []
    return [chunk for chunk in chunks if chunk.row_group in large]


def _need_of_first_pages(file: pa.NativeFile, chunk: Chunk) -> int:
    """The memory for its dictionary or for its first page of values, whichever takes more."""
    needs = [0]
    for offset in filter(None, (chunk.dictionary_offset, chunk.data_offset)):
        fields = list(_leading_integers(file.read_at(_HEADER_BYTES, offset)))
        if len(fields) >= 3:
            kind, unpacked, packed = fields[:3]
            need = packed + unpacked if chunk.is_compressed else packed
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
