"""Finds the records of an event file and verifies their checksums, a block at a time.

A record is a length of 8 bytes, a check of those, a payload of that length, and a check of the payload. A check has 4
bytes, and is a masked CRC-32C.
"""

import io
import struct
from collections.abc import Iterator
from functools import cache
from typing import Any, BinaryIO

import google_crc32c
import numpy as np
from numpy.typing import NDArray

from rollscope.readers.scalars.protobuf import Flags, Ints, Spans, at_every_byte, numbers_at

_HEADER = struct.Struct("<QI")
_LENGTH_BYTES = 8
_CHECK_BYTES = 4
_FRAME_BYTES = _HEADER.size + _CHECK_BYTES
_BLOCK_BYTES = 1 << 20

_MASK_OFFSET = 0xA282EAD8
# Any bytes, followed by their own CRC-32C xor this number, have a CRC of 0: that of no bytes at all.
_RESETS_CRC = 0x9BE09BAB


def starts_with_header(data: bytes) -> bool:
    return len(data) >= _HEADER.size and _length_at(data, 0) is not None


def has_second_record(file: BinaryIO) -> bool:
    header = file.read(_HEADER.size)
    length = _length_at(header, 0) if len(header) == _HEADER.size else None
    return length is not None and file.seek(0, io.SEEK_END) > _FRAME_BYTES + length


class Records:
    """The payloads of the whole and undamaged records from `position` on."""

    def __init__(self, file: BinaryIO, size: int, position: int) -> None:
        self._file = file
        self._size = size
        # Where the next record starts. After the last block, that is the end of the file or the start of a cut record.
        self.position = position
        # The offsets of the records that fail a check. Where a header fails, all up to the next good one counts as one.
        self.damaged: list[int] = []
        self._is_searching = False

    def blocks(self) -> Iterator[Spans]:
        wanted = _HEADER.size
        while self.position + wanted <= self._size:
            self._file.seek(self.position)
            block = self._file.read(min(max(wanted, _BLOCK_BYTES), self._size - self.position))
            if len(block) < wanted:
                return
            starts, ends, used, wanted = self._frames(block)
            is_intact = _are_intact(block, starts, ends)
            self.damaged += (self.position + starts[~is_intact]).tolist()
            self.position += used
            yield Spans.of(block, starts[is_intact] + _HEADER.size, ends[is_intact] - _CHECK_BYTES)

    def _frames(self, block: bytes) -> tuple[Ints, Ints, int, int]:
        """The starts and ends of the whole records, the bytes dealt with, and how many the next record needs.

        Only a record's length tells where the next one starts. So as not to take that step once for each, all short
        headers are found first. Each turn of the loop then takes a whole chain of them, or else one long record.
        """
        headers, header_ends = _short_headers(block)
        is_followed = header_ends[:-1] == headers[1:]
        is_next_whole = header_ends[1:] <= len(block)
        chain_lasts = np.flatnonzero(np.append(~(is_followed & is_next_whole), True))

        starts, ends = [headers[:0]], [headers[:0]]
        position, wanted = 0, _HEADER.size
        while position + _HEADER.size <= len(block):
            first = int(np.searchsorted(headers, position))
            length = _length_at(block, position)
            if length is None:
                if not self._is_searching:
                    self.damaged.append(self.position + position)
                self._is_searching = True
                # With no header left, one may still begin in the block's last few bytes.
                position = int(headers[first]) if first < len(headers) else len(block) - _HEADER.size + 1
                continue
            self._is_searching = False
            if position + _FRAME_BYTES + length > len(block):
                wanted = _FRAME_BYTES + length
                break
            if first < len(headers) and headers[first] == position:
                last = chain_lasts[np.searchsorted(chain_lasts, first)]
                starts.append(headers[first : last + 1])
                ends.append(header_ends[first : last + 1])
            else:
                starts.append(np.array([position]))
                ends.append(np.array([position + _FRAME_BYTES + length]))
            position = int(ends[-1][-1])
        return np.concatenate(starts), np.concatenate(ends), position, wanted


def _length_at(block: bytes, position: int) -> int | None:
    """The length in the header there, or None if it fails its check."""
    length, check = _HEADER.unpack_from(block, position)
    return int(length) if check == _masked(_crc_of_length(length)) else None


def _crc_of_length(length: int) -> int:
    return int(google_crc32c.value(length.to_bytes(_LENGTH_BYTES, "little")))


def _masked(crc: Any) -> Any:
    """The check for one CRC, or for an array of them."""
    return ((crc >> 15 | crc << 17) + _MASK_OFFSET) & 0xFFFFFFFF


def _unmasked(checks: NDArray[Any]) -> NDArray[Any]:
    rotated = checks - np.uint32(_MASK_OFFSET)
    return np.asarray(rotated << 15 | rotated >> 17)


def _short_headers(block: bytes) -> tuple[Ints, Ints]:
    """The starts and ends of all that looks like a record of under 64 KiB. One may lie inside another's payload."""
    is_zero = np.frombuffer(block, np.uint8) == 0
    two_zeros = is_zero[:-1] & is_zero[1:]
    count = len(block) - _HEADER.size + 1
    # Such a length is two bytes that are not both zero, and then six zeros.
    has_shape = two_zeros[2 : count + 2] > two_zeros[:count]
    has_shape &= two_zeros[4 : count + 4]
    has_shape &= two_zeros[6 : count + 6]
    starts = np.flatnonzero(has_shape)

    lengths = numbers_at(block, starts, "<u2")
    is_header = _checks_of_short_lengths().take(lengths) == numbers_at(block, starts + _LENGTH_BYTES, "<u4")
    chosen = np.flatnonzero(is_header)
    starts = starts[chosen]
    return starts, starts + _FRAME_BYTES + lengths[chosen]


@cache
def _checks_of_short_lengths() -> NDArray[np.uint32]:
    """A CRC is linear in its input, so that of each length follows from those of its two bytes alone."""
    high = np.array([_crc_of_length(byte << 8) for byte in range(256)], np.uint32)
    low = np.array([_crc_of_length(byte) ^ _crc_of_length(0) for byte in range(256)], np.uint32)
    return np.asarray(_masked(np.bitwise_xor.outer(high, low).ravel()))


def _are_intact(block: bytes, starts: Ints, ends: Ints) -> Flags:
    """For each record, whether its payload passes its check.

    A call for each record would take longer than all the rest of reading. Instead, every check is replaced with the
    four bytes that take the CRC back to 0 if the check is right. One CRC over the whole block is then 0 if all are.
    """
    if not len(starts):
        return np.ones(0, np.bool_)
    rewritten = np.frombuffer(block, np.uint8).copy()
    words = at_every_byte(rewritten, "<u4")
    for checks in (starts + _LENGTH_BYTES, ends - _CHECK_BYTES):
        words[checks] = _unmasked(words[checks]) ^ np.uint32(_RESETS_CRC)
    if google_crc32c.value(rewritten[starts[0] : ends[-1]].tobytes()) == 0:
        return np.ones(len(starts), np.bool_)
    crcs = [google_crc32c.value(rewritten[start:end].tobytes()) for start, end in zip(starts, ends, strict=True)]
    return np.asarray(np.array(crcs) == 0)
