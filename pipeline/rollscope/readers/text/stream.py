"""A text file as UTF-8 bytes, whatever its compression and encoding, in blocks of whole lines."""

import codecs
import gzip
import io
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, BinaryIO, cast

import filetype
import numpy as np
import pyarrow as pa
import webencodings
from numpy.typing import NDArray

from rollscope.options import MB
from rollscope.readers.reading import Reading
from rollscope.sources.cursor import Cursor
from rollscope.sources.location import Location

MAX_LINE_BYTES = 128 * MB
BLOCK_BYTES = 8 * MB
# What reading a file raises if it is gone, or its compression is cut or corrupt.
UNREADABLE = (OSError, EOFError, zlib.error, pa.ArrowException)
NOT_UTF8 = "the text is not UTF-8"
NAME_THE_ENCODING = "If the file is from Windows, pass --encoding cp1252. If it is damaged, correct that line."

# The standard library's gzip gives all that precedes a cut, whereas ISA-L, and so xopen, drops its last buffer.
_DECOMPRESSORS: dict[str | None, Callable[[io.BufferedReader], Any]] = {
    "gz": gzip.open,
    "zst": lambda file: io.BufferedReader(pa.input_stream(file, compression="zstd")),
}
_COMPRESSIONS = [filetype.get_type(ext=extension) for extension in _DECOMPRESSORS]
_UNMARKED = webencodings.lookup("ascii")
# Without a byte order mark these are read as little-endian, as Windows writes them.
_NEEDING_A_MARK = ("utf-16", "utf-32")
# What a crash, or an old Windows program, leaves after the last line.
_PADDING = b"\0\x1a \t"


@dataclass(frozen=True)
class Block:
    """Lines that each end in LF, or else the open block: a last line that nothing ends yet."""

    data: bytes
    first_line: int
    lines: int
    is_open: bool = False

    @property
    def end_line(self) -> int:
        """The line after its last."""
        return self.first_line + self.lines

    def line_starts(self) -> NDArray[np.intp]:
        """Where in `data` each line starts."""
        return np.append(0, np.flatnonzero(_is_line_feed(self.data)) + 1)[: self.lines]

    def from_line(self, line: int) -> "Block":
        """The block without the lines before `line`."""
        skipped = min(line - self.first_line, self.lines)
        if skipped <= 0:
            return self
        rest = b"" if skipped == self.lines else self.data.split(b"\n", skipped)[-1]
        return Block(rest, self.first_line + skipped, self.lines - skipped, self.is_open)


@contextmanager
def open_bytes(path: Location, size: int | None = None) -> Iterator[io.BufferedReader]:
    """The content of the file, or of its first `size` bytes, decompressed if it is gzip or zstd."""
    with path.open(size=size) as file:
        kind = filetype.match(file.peek(), _COMPRESSIONS)
        decompress = _DECOMPRESSORS.get(kind and kind.extension, nullcontext)
        with decompress(file) as stream:
            yield stream


@contextmanager
def open_text(
    path: Location, encoding: str | None = None, errors: str = "strict", size: int | None = None
) -> Iterator[BinaryIO]:
    """The file's text as UTF-8, without a byte order mark. A mark overrules `encoding`."""
    with open_bytes(path, size) as stream:
        _, marked = webencodings.decode(stream.peek(3)[:3], _UNMARKED)
        if marked is not _UNMARKED:
            stream.read(len("\N{BYTE ORDER MARK}".encode(marked.name)))
            encoding = marked.name
        elif encoding and codecs.lookup(encoding).name in _NEEDING_A_MARK:
            encoding = f"{codecs.lookup(encoding).name}-le"
        if encoding in (None, "utf-8"):
            yield stream
        else:
            yield cast(BinaryIO, codecs.EncodedFile(stream, "utf-8", encoding, errors))


def line_blocks(reading: Reading, since: Cursor | None = None) -> Iterator[Block]:
    """The file's lines, from the cursor's line if there is one. Every kind of line end becomes LF.

    What follows the last line end comes in an open block of its own, once `reading.open_line` has been set.
    """
    reading.row_noun = "line"
    first_line = since.position if since else 1
    known = since.state["checkpoints"] if since else []
    reading.checkpoints = [(line, offset) for line, offset in known if line <= first_line]
    for block in _blocks_from_last_checkpoint(reading):
        wanted = block.from_line(first_line)
        if wanted.lines:
            yield wanted


def line_cursor(reading: Reading, state: Mapping[str, Any] | None = None, line: int | None = None) -> Cursor:
    """The cursor from which `line_blocks` goes on: at `line`, or else after the last whole line that it has given."""
    position = reading.next_line if line is None else line
    return Cursor(position, {**(state or {}), "checkpoints": [list(each) for each in reading.checkpoints]})


def _blocks_from_last_checkpoint(reading: Reading) -> Iterator[Block]:
    line, offset = reading.checkpoints[-1] if reading.checkpoints else (1, 0)
    reading.next_line = line
    rest = b""
    with open_text(reading.path, reading.options.encoding, size=reading.main.size) as stream:
        # Text that is transcoded has no offsets to go by, so it is read from its start.
        can_seek = isinstance(stream, io.BufferedIOBase) and stream.seekable()
        if offset:
            stream.seek(offset)
        while fresh := stream.read(_read_size(len(rest))):
            data = rest + fresh
            end = _end_of_last_line(data)
            whole, rest = data[:end], data[end:]
            if whole:
                block = _next_block(whole, reading)
                if can_seek:
                    _add_checkpoint(whole, stream.tell() - len(rest), reading)
                yield block
            check_row_length(rest, reading.next_line, reading)
    if rest.endswith(b"\r"):
        # An LF may yet follow and make one line end of several CRs, so they count as one, and get no checkpoint.
        yield _next_block(rest.rstrip(b"\r") + b"\n", reading)
    elif rest.strip(_PADDING):
        reading.open_line = reading.next_line
        yield Block(rest, reading.open_line, 1, is_open=True)


def check_row_length(unfinished: bytes, line: int, reading: Reading) -> None:
    if len(unfinished) > MAX_LINE_BYTES:
        limit = f"{MAX_LINE_BYTES // MB} MB"
        raise reading.error(f"the row is longer than the limit of {limit}. Is a quote left open?", line)


def _read_size(held: int) -> int:
    """Reads double while a line goes on, but stop just past its limit."""
    return min(max(BLOCK_BYTES, held), MAX_LINE_BYTES + 1 - held)


def _end_of_last_line(data: bytes) -> int:
    """The position after the last line end. CRs at the very end do not count, since an LF may follow them."""
    body = data.rstrip(b"\r")
    line_feed = body.rfind(b"\n")
    return max(line_feed, body.rfind(b"\r", line_feed + 1)) + 1


def _with_line_feeds(data: bytes) -> bytes:
    if b"\r" not in data:
        return data
    return data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _next_block(whole: bytes, reading: Reading) -> Block:
    data = _with_line_feeds(whole)
    block = Block(data, reading.next_line, int(np.count_nonzero(_is_line_feed(data))))
    reading.next_line = block.end_line
    return block


def _add_checkpoint(whole: bytes, end_offset: int, reading: Reading) -> None:
    """Notes a line shortly before the end of a block, since reading often goes back to where an episode began."""
    margin = max(1, BLOCK_BYTES // 32)
    _, _, tail = whole[-margin:].partition(b"\n")
    line, offset = reading.next_line - _with_line_feeds(tail).count(b"\n"), end_offset - len(tail)
    # Checkpoints keep a distance, or the cursor would grow with every append.
    _, last_offset = reading.checkpoints[-1] if reading.checkpoints else (1, 0)
    if offset - last_offset >= BLOCK_BYTES // 8:
        reading.checkpoints.append((line, offset))


def _is_line_feed(data: bytes) -> NDArray[np.bool_]:
    return np.equal(np.frombuffer(data, np.uint8), ord("\n"))
