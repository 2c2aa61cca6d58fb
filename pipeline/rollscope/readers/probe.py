"""A look at one file or folder, shared by all readers so that it is opened once."""

import json
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from rollscope.options import ReadOptions
from rollscope.readers import arrow_files
from rollscope.readers.text.json_array import first_objects, starts_array
from rollscope.readers.text.stream import MAX_LINE_BYTES, UNREADABLE, open_text
from rollscope.sources.location import Location
from rollscope.sources.source import Source

_HEAD_BYTES = 1 << 16
# The first object of an array may hold a long conversation.
_LONG_HEAD_BYTES = 1 << 23
_MOST_LINES = 64
_MOST_RECORDS = 8


@dataclass(frozen=True)
class Probe:
    path: Location
    options: ReadOptions
    is_folder: bool = False
    # The user named this path, rather than a folder above it.
    named: bool = False

    def source(self, *sidecars: str | Location) -> Source:
        """This file or folder as a source. A sidecar that is given by name lies beside it."""
        beside = (self.path.with_name(each) if isinstance(each, str) else each for each in sidecars)
        return Source.at(self.path, *beside)

    @cached_property
    def entries(self) -> frozenset[str]:
        """The names in a folder."""
        if not self.is_folder:
            return frozenset()
        return frozenset(entry.name for entry in self.path.iterdir())

    @cached_property
    def magic(self) -> bytes:
        """A file's first bytes."""
        if self.is_folder:
            return b""
        with self.path.open_arrow() as file:
            return bytes(file.read(16))

    @cached_property
    def text(self) -> str:
        """The start of a text file, decompressed and decoded. Empty for a binary file."""
        if self.is_folder or arrow_files.is_arrow(self.magic):
            return ""
        head = self._head(_HEAD_BYTES)
        is_binary = head[:256].count("\0") > 2
        return "" if is_binary else head

    @cached_property
    def records(self) -> list[dict[str, Any]]:
        """The first objects of a JSON Lines file."""
        if '{"' not in self.text and '{ "' not in self.text:
            return []
        text = self.text
        content = text.strip()
        if content.startswith("["):
            return []
        # The head has a fixed number of bytes, and a character takes up to four.
        may_be_cut = len(text) >= _HEAD_BYTES // 4
        if may_be_cut and content.startswith("{") and "\n" not in content:
            text = self._head(MAX_LINE_BYTES).lstrip().partition("\n")[0]
        found = []
        for line in text.replace("\r", "\n").split("\n", _MOST_LINES)[:_MOST_LINES]:
            # An indented object is part of a pretty-printed document, unless the file starts with it.
            starts_file = line.lstrip().startswith("{") and content.startswith(line.strip())
            if line.startswith("{") or starts_file:
                with suppress(ValueError, RecursionError):
                    found.append(json.loads(line))
            if len(found) == _MOST_RECORDS:
                break
        return found

    @cached_property
    def keys(self) -> list[str]:
        """The keys of those objects."""
        return list(dict.fromkeys(key for record in self.records for key in record))

    @cached_property
    def array_records(self) -> list[dict[str, Any]]:
        """The first objects of a file that is one JSON array."""
        if not starts_array(self.text):
            return []
        return first_objects(self.text, _MOST_RECORDS) or first_objects(self._head(_LONG_HEAD_BYTES), 1)

    @cached_property
    def array_keys(self) -> list[str]:
        return list(dict.fromkeys(key for record in self.array_records for key in record))

    @property
    def rows(self) -> list[dict[str, Any]]:
        """The first objects, be they lines or the elements of an array."""
        return self.records or self.array_records

    @property
    def row_keys(self) -> list[str]:
        return self.keys or self.array_keys

    @cached_property
    def schema(self) -> pa.Schema | None:
        """The schema of a Parquet or Arrow IPC file, unless it is damaged."""
        if arrow_files.is_arrow(self.magic):
            with suppress(*UNREADABLE, UnicodeDecodeError):
                schema = arrow_files.read_schema(self.path)
                _decode_names(pa.struct(schema))
                return schema
        return None

    def _head(self, size: int) -> str:
        """The first `size` bytes as text. They are read in pieces, so that damage loses only what follows it."""
        pieces = []
        piece_size = max(_HEAD_BYTES // 8, size // 64)
        with (
            suppress(*UNREADABLE, UnicodeError),
            open_text(self.path, self.options.encoding, errors="replace") as stream,
        ):
            while size > 0 and (piece := stream.read(min(size, piece_size))):
                pieces.append(piece)
                size -= len(piece)
        return b"".join(pieces).decode(errors="replace")


def _decode_names(kind: pa.DataType) -> None:
    """Raises UnicodeDecodeError for a damaged name, which pyarrow would notice only when a reader asks for it."""
    for index in range(kind.num_fields):
        _ = kind.field(index).name
        _decode_names(kind.field(index).type)
