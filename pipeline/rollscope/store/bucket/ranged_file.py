"""An object as a file, whose every read is a request for that range."""

import io
from collections.abc import Callable
from typing import Any

# A Parquet reader first asks for the last few bytes, and then for the footer before them. One request gets both.
_TAIL = 1 << 16


class RangedFile(io.RawIOBase):
    def __init__(self, size: int, fetch: Callable[[int, int], bytes]) -> None:
        self._size = size
        self._fetch = fetch
        self._position = 0
        self._tail_start = max(0, size - _TAIL)
        self._tail: bytes | None = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}
        self._position = origins[whence] + offset
        return self._position

    def read(self, size: int = -1) -> bytes:
        start = self._position
        end = self._size if size < 0 else min(self._size, start + size)
        if start >= end:
            return b""
        if start < self._tail_start:
            content = self._fetch(start, end)
        else:
            self._tail = self._tail or self._fetch(self._tail_start, self._size)
            content = self._tail[start - self._tail_start : end - self._tail_start]
        self._position += len(content)
        return content

    def readinto(self, buffer: Any) -> int:
        content = self.read(len(buffer))
        buffer[: len(content)] = content
        return len(content)
