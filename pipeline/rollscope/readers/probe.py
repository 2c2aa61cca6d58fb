"""A look at one file or folder, shared by all readers so that it is opened once."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from rollscope.options import ReadOptions
from rollscope.readers import arrow_files
from rollscope.readers.text.stream import MAX_LINE_BYTES, UNREADABLE, open_text
from rollscope.sources.location import Location
from rollscope.sources.source import Source

_HEAD = 1 << 16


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
        return frozenset(os.listdir(self.path) if self.is_folder else ())

    @cached_property
    def magic(self) -> bytes:
        """A file's first bytes."""
        if self.is_folder:
            return b""
        with self.path.open("rb") as file:
            return file.read(16)

    @cached_property
    def text(self) -> str:
        """The start of a text file, decompressed and decoded. Empty for a binary file."""
        if self.is_folder or arrow_files.is_arrow(self.magic):
            return ""
        head = self._head(_HEAD)
        return "" if head[:256].count("\0") > 2 else head

    @cached_property
    def records(self) -> list[dict[str, Any]]:
        """The first objects of a JSON Lines file."""
        if '{"' not in self.text and '{ "' not in self.text:
            return []
        text = self.text
        if text.lstrip().startswith("{") and len(text) >= _HEAD // 4 and "\n" not in text.strip():
            text = self._head(MAX_LINE_BYTES).lstrip().partition("\n")[0]
        lines = text.replace("\r", "\n").split("\n", 64)[:64]
        found = []
        # An indented object is part of a pretty-printed document, unless the file starts with one.
        for line in lines:
            if line.startswith("{") or (line.lstrip().startswith("{") and text.lstrip().startswith(line.lstrip())):
                with suppress(ValueError, RecursionError):
                    found.append(json.loads(line))
            if len(found) == 8:
                break
        return [] if text.lstrip().startswith("[") else found

    @cached_property
    def keys(self) -> list[str]:
        """The keys of those objects."""
        return list(dict.fromkeys(key for record in self.records for key in record))

    @cached_property
    def schema(self) -> pa.Schema | None:
        """The schema of a Parquet or Arrow IPC file, unless it is damaged."""
        if arrow_files.is_arrow(self.magic):
            with suppress(*UNREADABLE, UnicodeDecodeError):
                return arrow_files.read_schema(self.path)
        return None

    def _head(self, size: int) -> str:
        blocks = []
        with suppress(*UNREADABLE), open_text(self.path, self.options.encoding, errors="replace") as stream:
            while size > 0 and (block := stream.read(min(size, max(_HEAD // 8, size // 64)))):
                blocks.append(block)
                size -= len(block)
        return b"".join(blocks).decode(errors="replace")
