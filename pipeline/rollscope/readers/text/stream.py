"""A text file as UTF-8 bytes, whatever its compression and byte order mark, in blocks of whole lines."""

import codecs
import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np
import pyarrow as pa

from rollscope.options import MB
from rollscope.readers.reading import Reading

MAX_LINE_BYTES = 128 * MB
BLOCK_BYTES = 8 * MB
# What reading a file raises if it is gone, or its compression is cut or corrupt.
UNREADABLE = (OSError, EOFError, zlib.error, pa.ArrowException)


@dataclass(frozen=True)
class Block:
    data: bytes
    first_line: int
    lines: int


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader]:
    """The file's content, decompressed if it is gzip or zstd."""
    with ExitStack() as stack:
        stream: Any = stack.enter_context(path.open("rb"))
        magic = stream.peek(4)[:4]
        if magic.startswith(b"\x1f\x8b"):
            stream = stack.enter_context(gzip.open(stream))
        elif magic == b"\x28\xb5\x2f\xfd":
            stream = io.BufferedReader(stack.enter_context(pa.input_stream(str(path), compression="zstd")))
        yield stream


@contextmanager
def open_text(path: Path, encoding: str | None = None, errors: str = "strict") -> Iterator[BinaryIO]:
    """The file's text as UTF-8, without a byte order mark. A mark overrules `encoding`."""
    with open_bytes(path) as stream:
        mark = stream.peek(3)[:3]
        if mark == codecs.BOM_UTF8:
            stream.read(3)
            encoding = None
        elif mark.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            encoding = "utf-16"
        yield cast(BinaryIO, codecs.EncodedFile(stream, "utf-8", encoding, errors) if encoding else stream)


def line_blocks(reading: Reading, cut: Callable[[bytes], int] | None = None) -> Iterator[Block]:
    """Blocks that end at a newline, or where `cut` says. Line ends become LF.

    What follows the last newline comes in a block of its own, once `reading.open_line` has been set.
    """
    reading.row_noun = "line"
    line, rest = 1, b""
    with open_text(reading.path, reading.options.encoding) as stream:
        while fresh := stream.read(max(1, min(max(BLOCK_BYTES, len(rest)), MAX_LINE_BYTES + 1 - len(rest)))):
            data = rest + fresh
            # A CR at the very end may be half of a CRLF.
            body = data.rstrip(b"\r")
            tail = data[len(body) :][:2]
            body = _with_line_feeds(body)
            end = cut(body) if cut else body.rfind(b"\n") + 1
            rest = body[end:] + tail
            if end:
                lines = int(np.count_nonzero(np.frombuffer(body, np.uint8, end) == ord("\n")))
                yield Block(body[:end], line, lines)
                line += lines
            elif len(rest) > MAX_LINE_BYTES:
                limit = f"{MAX_LINE_BYTES // MB} MB"
                raise reading.error(f"the row is longer than the limit of {limit}. Is a quote left open?", line)
    rest = _with_line_feeds(rest)
    if rest.strip(b"\0\x1a \t\n"):
        lines = rest.count(b"\n")
        if not rest.endswith(b"\n"):
            reading.open_line = line + lines
            lines += 1
        yield Block(rest, line, lines)


def _with_line_feeds(data: bytes) -> bytes:
    if b"\r" not in data:
        return data
    return data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
