"""A digest of the two ends of a file, by which it is known under another name, also after it has grown."""

import io
from contextlib import AbstractContextManager
from typing import IO

import xxhash

from rollscope.options import MB
from rollscope.readers.text.stream import UNREADABLE, open_bytes
from rollscope.sources.location import Location

HEAD_BYTES = 1024
_TAIL_BYTES = 8192


def head_of(path: Location, *, unpack: bool = False) -> bytes:
    try:
        with _opened(path, unpack) as file:
            return file.read(HEAD_BYTES)
    except UNREADABLE:
        return b""


def digest(data: bytes) -> str:
    return xxhash.xxh3_64_hexdigest(data)


def head_digest(sample: str) -> str:
    """The part of a sample that stands for the file's head."""
    return sample.partition(":")[0]


def sample_of(path: Location, size: int, *, unpack: bool = False) -> str | None:
    """Of its first `size` bytes, with `unpack` once decompressed. A folder goes by its largest file."""
    try:
        if path.is_dir():
            size, path = max(((info.size, file) for file, info in path.files()), default=(0, path))
        with _opened(path, unpack) as file:
            _skip(file, max(0, size - _TAIL_BYTES))
            tail = file.read(min(size, _TAIL_BYTES))
    except UNREADABLE:
        return None
    head = head_of(path, unpack=unpack)[:size]
    return f"{digest(head)}:{digest(tail)}"


def _opened(path: Location, unpack: bool) -> AbstractContextManager[IO[bytes]]:
    return open_bytes(path) if unpack else path.open()


def _skip(file: IO[bytes], count: int) -> None:
    try:
        file.seek(count)
    except io.UnsupportedOperation:
        while count and (block := file.read(min(count, MB))):
            count -= len(block)
