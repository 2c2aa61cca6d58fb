"""Decides whether a file is a console log, whose first step can follow megabytes of start-up messages."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress

from rollscope.options import MB
from rollscope.readers.logs.step_lines import Layout, lines_with, steps_on_line
from rollscope.readers.probe import Probe
from rollscope.readers.text.stream import UNREADABLE, open_text

SEARCH_BYTES = 64 * MB

_COMPRESSED = r"(\.gz|\.zst)?$"
# Rotated logs end in a number, and those of PBS in .o and the job's number.
_LOG_NAME = re.compile(rf"(?i)(^|[._-])(log|out|err|stdout|stderr|txt|o[0-9]+)([._-][0-9]+)*{_COMPRESSED}")
# Such files quote step lines exactly as a log has them, so only the name tells them apart.
_QUOTING_NAME = re.compile(rf"(?i)\.(py|ipynb|sh|md|rst|html|ya?ml|toml|diff|patch|csv|tsv|jsonl?|ndjson){_COMPRESSED}")
_JSON_START = re.compile(r'\s*(\{\s*"|\[\s*\{)')
_RAY_OUTPUT = re.compile(r"pid=[0-9]+(, ip=[^)]*)?\)|Ray (instance|cluster)")
# The step is inside a string, or is a cell of a table.
_QUOTED = re.compile(r"[\"'`]|[,;]$")


def is_console_log(probe: Probe, layout: Layout) -> bool:
    return has_console_lines(probe, lambda data: _has_step(data, layout))


def has_console_lines(probe: Probe, occur_in: Callable[[bytes], bool]) -> bool:
    if not probe.text:
        return False
    reader_is_named = probe.options.reader is not None
    if _QUOTING_NAME.search(probe.path.name) and not (reader_is_named and probe.named):
        return False
    named_as_log = _LOG_NAME.search(probe.path.name) is not None
    if _JSON_START.match(probe.text) and not (named_as_log or reader_is_named):
        return False
    if occur_in(probe.text.encode()):
        return True
    is_worth_searching = reader_is_named or named_as_log or probe.named or _RAY_OUTPUT.search(probe.text)
    if not is_worth_searching:
        return False
    return any(occur_in(piece) for piece in _pieces(probe, None if reader_is_named else SEARCH_BYTES))


def _has_step(data: bytes, layout: Layout) -> bool:
    lines = lines_with(layout.word, data.replace(b"\r", b"\n"))
    return any(not _QUOTED.search(step.prefix) for _, line in lines for step in steps_on_line(line, layout))


def _pieces(probe: Probe, limit: int | None) -> Iterator[bytes]:
    """The file up to the limit. A line that is cut at the end of one piece starts the next."""
    searched, rest = 0, b""
    with (
        suppress(*UNREADABLE, UnicodeError),
        open_text(probe.path, probe.options.encoding, errors="replace") as stream,
    ):
        while limit is None or searched < limit:
            fresh = stream.read(MB)
            if not fresh:
                return
            searched += len(fresh)
            piece = rest + fresh
            yield piece
            _, _, cut_line = piece.rpartition(b"\n")
            rest = cut_line[-MB:]
