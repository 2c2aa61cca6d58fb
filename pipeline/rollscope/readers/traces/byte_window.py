"""A window that moves forward over a stream, for a parser that looks ahead by amounts it cannot know beforehand."""

import io
import re
from typing import BinaryIO

_SMALLEST_READ = 1 << 16
_NOT_SPACE = re.compile(rb"\S")


class ByteWindow:
    """The bytes from `at` on are yet to be parsed. `fill` drops those before it, and so moves `at` to 0."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._dropped = 0
        self.data = b""
        self.at = 0
        self.is_exhausted = False
        # The stream is compressed, and ended before its end mark.
        self.is_cut = False

    @property
    def offset(self) -> int:
        """The position, counted from the start of the stream."""
        return self._dropped + self.at

    @property
    def available(self) -> int:
        return len(self.data) - self.at

    def fill(self, size: int) -> bool:
        """Have more than `size` bytes after the position. False if the stream ends before that."""
        missing = size + 1 - self.available
        if missing > 0 and not self.is_exhausted:
            blocks: list[bytes | memoryview] = [memoryview(self.data)[self.at :]]
            while missing > 0 and not self.is_exhausted:
                block = self._read(max(missing, _SMALLEST_READ))
                blocks.append(block)
                missing -= len(block)
                self.is_exhausted = not block
            self._dropped += self.at
            self.data = b"".join(blocks)
            self.at = 0
        return missing <= 0

    def ahead(self, size: int) -> bytes:
        """Up to `size` of the bytes after the position."""
        return self.data[self.at : self.at + size]

    def skip_space(self) -> bytes:
        """Move to the next byte that is not white space, and return it. Empty at the end of the stream."""
        while True:
            self.fill(1)
            found = _NOT_SPACE.search(self.data, self.at)
            self.at = found.start() if found else len(self.data)
            if found or self.is_exhausted:
                return self.ahead(1)

    def _read(self, size: int) -> bytes:
        try:
            # Where a gzip stream is cut short, `read` would lose what it had already unpacked.
            return self._stream.read1(size) if isinstance(self._stream, io.BufferedIOBase) else self._stream.read(size)
        except EOFError:
            self.is_cut = True
            return b""
