"""Finds the records of a .wandb file and verifies their checksums.

The file is a row of blocks of 32 KiB, of which the first starts with the file's header. A block holds chunks, and a
record is one whole chunk, or a first, some middle ones and a last.
"""

import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from rollscope.readers.scalars.protobuf import Spans

_FILE_HEADER_BYTES = 7
_BLOCK_BYTES = 1 << 15
# The CRC of the kind and the data, the length of the data, and the kind.
_HEADER = struct.Struct("<IHB")
_WHOLE, _FIRST, _MIDDLE, _LAST = 1, 2, 3, 4
_CRC_OF_KIND = {kind: zlib.crc32(bytes([kind])) for kind in (_WHOLE, _FIRST, _MIDDLE, _LAST)}
_BYTES_AT_ONCE = 4 << 20


class Records:
    """The whole and undamaged records from `position` on."""

    def __init__(self, file: BinaryIO, position: int) -> None:
        self._file = file
        # Where the last whole record ends.
        self.position = max(position, _FILE_HEADER_BYTES)
        # The offset of each stretch that holds no good chunk.
        self.damaged: list[int] = []

    def blocks(self) -> Iterator[Spans]:
        records: list[bytes] = []
        start = self.position
        for record in self._records():
            records.append(record)
            if self.position - start >= _BYTES_AT_ONCE:
                yield _spans(records)
                records, start = [], self.position
        if records:
            yield _spans(records)

    def _records(self) -> Iterator[bytes]:
        parts: list[bytes] = []
        damage_seen = 0
        for kind, data, end in self._chunks():
            if kind in (_WHOLE, _FIRST) or len(self.damaged) > damage_seen:
                parts, damage_seen = [], len(self.damaged)
            if kind in (_MIDDLE, _LAST) and not parts:
                continue  # Its beginning was damaged.
            parts.append(data)
            if kind in (_WHOLE, _LAST):
                self.position = end
                yield b"".join(parts)
                parts = []

    def _chunks(self) -> Iterator[tuple[int, bytes, int]]:
        """The kind, the data and the end of each good chunk."""
        at = self.position % _BLOCK_BYTES
        offset = self._file.seek(self.position - at)
        is_searching = False
        while block := self._file.read(_BLOCK_BYTES):
            # Fewer bytes than a header are padding, or a cut tail.
            while at + _HEADER.size <= len(block):
                if chunk := _chunk_at(block, at):
                    kind, data = chunk
                    at += _HEADER.size + len(data)
                    is_searching = False
                    yield kind, data, offset + at
                    continue
                next_good = next((place for place in range(at + 1, len(block)) if _chunk_at(block, place)), None)
                if next_good is None and _is_cut_at(block, at):
                    return
                if not is_searching:
                    self.damaged.append(offset + at)
                is_searching = True
                at = next_good or len(block)
            at, offset = 0, offset + _BLOCK_BYTES


def _chunk_at(block: bytes, at: int) -> tuple[int, bytes] | None:
    start = at + _HEADER.size
    if start > len(block):
        return None
    crc, length, kind = _HEADER.unpack_from(block, at)
    if kind not in _CRC_OF_KIND or start + length > len(block):
        return None
    data = block[start : start + length]
    return (kind, data) if zlib.crc32(data, _CRC_OF_KIND[kind]) == crc else None


def _is_cut_at(block: bytes, at: int) -> bool:
    """Whether the chunk there would fit its block, but the file ends first."""
    _, length, kind = _HEADER.unpack_from(block, at)
    return kind in _CRC_OF_KIND and len(block) < at + _HEADER.size + length <= _BLOCK_BYTES


def _spans(records: list[bytes]) -> Spans:
    sizes = np.fromiter(map(len, records), np.int64)
    ends = np.cumsum(sizes)
    return Spans.of(b"".join(records), ends - sizes, ends)
