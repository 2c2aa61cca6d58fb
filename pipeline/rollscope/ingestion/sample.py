"""A digest of the two ends of a file, by which it is known under another name, also after it has grown."""

import io
from pathlib import Path

import xxhash

from rollscope.options import MB
from rollscope.readers.text.stream import UNREADABLE, open_bytes
from rollscope.sources.location import Location

HEAD_BYTES = 1024
_TAIL_BYTES = 8192


def head_of(path: Path, *, unpack: bool = False) -> bytes:
    try:
        with open_bytes(Location.local(path)) if unpack else path.open("rb") as file:
            return file.read(HEAD_BYTES)
    except UNREADABLE:
        return b""


def digest(data: bytes) -> str:
    return xxhash.xxh3_64_hexdigest(data)


def sample_of(path: Path, size: int, *, unpack: bool = False) -> str | None:
    """Of its first `size` bytes, with `unpack` once decompressed. A folder goes by its largest file."""
    try:
        if path.is_dir():
            size, path = max(
                ((each.stat().st_size, each) for each in path.rglob("*") if each.is_file()), default=(0, path)
            )
        with open_bytes(Location.local(path)) if unpack else path.open("rb") as file:
            _skip(file, max(0, size - _TAIL_BYTES))
            tail = file.read(min(size, _TAIL_BYTES))
    except UNREADABLE:
        return None
    return f"{digest(head_of(path, unpack=unpack)[:size])}:{digest(tail)}"


def _skip(file: io.BufferedReader, count: int) -> None:
    if file.seekable():
        file.seek(count)
        return
    while count and (block := file.read(min(count, MB))):
        count -= len(block)
