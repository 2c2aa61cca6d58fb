"""Nsight Systems' JSON Lines export: the rows of the SQLite export, which are put back into tables and read as that."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from operator import attrgetter
from typing import Annotated, Any

import msgspec

from rollscope.errors import counted
from rollscope.readers.base import Batches, NoOptions
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.readers.text.stream import Block, line_blocks
from rollscope.readers.traces import nsys_sqlite
from rollscope.readers.traces.database import Database
from rollscope.sources.cursor import Cursor
from rollscope.sources.source import Source

_DEVICE = ("start", "end", "deviceId", "globalPid")
_TABLES = {
    "StringIds": ("id", "value"),
    "NVTX_EVENTS": ("start", "end", "eventType", "text", "textId", "globalTid"),
    nsys_sqlite.KERNELS: (*_DEVICE, "shortName"),
    **dict.fromkeys(nsys_sqlite.COPIES, _DEVICE),
    nsys_sqlite.RUNTIME: ("start", "end", "globalTid"),
    "TARGET_INFO_SESSION_START_TIME": ("utcEpochNs",),
    "ANALYSIS_DETAILS": ("startTime",),
    "TARGET_INFO_SYSTEM_ENV": ("name", "value"),
    "META_DATA_CAPTURE": ("name", "value"),
}
_OTHER_TABLES = re.compile(r"ENUM_(NSYS|CUDA|CUPTI)_\w+|TARGET_INFO_\w+|META_DATA_EXPORT|ThreadNames")
_Int = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)] | None
_TEXT = {"name", "value", "text"}
_FIELDS = sorted({field for fields in _TABLES.values() for field in fields})

_table_of: Callable[[bytes], Any] = msgspec.json.Decoder(
    msgspec.defstruct("Line", [("table", str, "")], gc=False)
).decode
_row_of: Callable[[bytes], Any] = msgspec.json.Decoder(
    msgspec.defstruct("Row", [(field, str | _Int if field in _TEXT else _Int, None) for field in _FIELDS], gc=False)
).decode


name = "nsys-jsonl"
version = 1
Options = NoOptions


def find(probe: Probe) -> Source | None:
    return probe.source() if _is_mine(probe) else None


def _is_mine(probe: Probe) -> bool:
    tables = [record.get("table") for record in probe.records]
    if not any(isinstance(table, str) and (table in _TABLES or _OTHER_TABLES.fullmatch(table)) for table in tables):
        return False
    return probe.named or bool(probe.options.reader) or not has_twin(probe)


def has_twin(probe: Probe) -> bool:
    """Whether the report's SQLite export lies beside the file. Reading both would count it twice."""
    twin = probe.path.with_name(re.sub(r"\.jsonl?(\.gz|\.zst)?$", "", probe.path.name) + ".sqlite")
    return twin.is_file() and nsys_sqlite.find(Probe(twin, probe.options))


def read(reading: Reading, options: NoOptions, since: Cursor | None) -> Batches:
    # A database without a name lives in memory until it is large, then in a file that is already unlinked.
    with closing(sqlite3.connect("", check_same_thread=False)) as connection:
        for table, fields in _TABLES.items():
            columns = (f'"{field}" {"TEXT" if field in _TEXT else "INTEGER"}' for field in fields)
            connection.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
        broken: list[int] = []
        for block in line_blocks(reading):
            broken += _load(block, connection)
        if reading.open_line in broken:
            reading.torn(broken.pop())
        if broken:
            reading.damaged("TODO", f"left out {counted(len(broken), 'broken line')}, starting with line {broken[0]}")
        connection.execute("CREATE INDEX ids ON StringIds (id)")
        yield from nsys_sqlite.batches(Database(connection), reading)


def _load(block: Block, connection: sqlite3.Connection) -> list[int]:
    """Returns the numbers of the lines that cannot be read. Their text is never shown: it may be the environment."""
    rows, broken = defaultdict(list), []
    for number, line in enumerate(block.data.split(b"\n"), block.first_line):
        try:
            if line.strip() and (table := _table_of(line).table) in _TABLES:
                rows[table].append(_row_of(line))
        except (msgspec.DecodeError, ValueError, RecursionError):
            broken.append(number)
    for table, found in rows.items():
        if table in ("META_DATA_CAPTURE", "TARGET_INFO_SYSTEM_ENV"):
            found = [row for row in found if row.name in ("PROCESS_0:PID", "Hostname") or str(row.value)[:5] == "RANK="]
        fields = _TABLES[table]
        values = zip(*(map(attrgetter(field), found) for field in fields), strict=True)
        connection.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(fields))})", values)
    return broken
