"""Nsight Systems' SQLite export."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from rollscope.readers.base import Batches, NoOptions
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.readers.traces import layout
from rollscope.readers.traces.database import Database, integers, number, opened, tables_of, times
from rollscope.readers.traces.operators import is_collective
from rollscope.readers.traces.recording import Recording, recording
from rollscope.sources.cursor import Cursor
from rollscope.sources.source import Source

KERNELS = "CUPTI_ACTIVITY_KIND_KERNEL"
COPIES = ("CUPTI_ACTIVITY_KIND_MEMCPY", "CUPTI_ACTIVITY_KIND_MEMSET")
RUNTIME = "CUPTI_ACTIVITY_KIND_RUNTIME"

_SIGNS = {"NVTX_EVENTS", KERNELS, "TARGET_INFO_SESSION_START_TIME", "ANALYSIS_DETAILS"}
_TIMES = times("start", '"end"')
_PID = "(globalTid >> 24) & 0xFFFFFF"
# PyTorch numbers each operator's range, which would make every name unique.
_COUNTERS = r"(, (seq|op_id) = \d+)+$"


name = "nsys-sqlite"
version = 1
Options = NoOptions


def find(probe: Probe) -> Source | None:
    return probe.source() if _is_mine(probe) else None


def _is_mine(probe: Probe) -> bool:
    tables = tables_of(probe) or set()
    return len(tables & {"StringIds", *_SIGNS}) > 1


def read(reading: Reading, options: NoOptions, since: Cursor | None) -> Batches:
    with opened(reading.path, reading) as database:
        yield from batches(database, reading)


def batches(database: Database, reading: Reading) -> Batches:
    with recording(reading) as record:
        if "NVTX_EVENTS" in database.tables:
            _add_ranges(database, record)
        database.observe(record, RUNTIME, _PID, "start", '"end"')
        for table in (KERNELS, *COPIES):
            if table in database.tables:
                _add_device(database, record, table)
        yield from record.batches(_origin(database, reading), offset_ns=_session_start(database, reading))


def _add_ranges(database: Database, record: Recording) -> None:
    name = "text"
    if "StringIds" in database.tables and "textId" in database.columns("NVTX_EVENTS"):
        name = "coalesce(text, (SELECT value FROM StringIds WHERE id = textId))"
    query = f"""
        SELECT {number(_PID)}, {number("globalTid & 0xFFFFFF")}, {_TIMES}, coalesce(CAST({name} AS TEXT), '')
        FROM NVTX_EVENTS WHERE eventType IN (59, 60)
    """
    for *numbers, names in database.blocks(query):
        pids, tids, starts, ends = map(integers, numbers)
        record.observe(pids, starts, ends)
        bare = pc.replace_substring_regex(pa.array(names, pa.string()), _COUNTERS, "")
        record.add_spans(pids, tids, ["range"] * len(names), bare, starts, ends)


def _add_device(database: Database, record: Recording, table: str) -> None:
    collective = "false"
    if table == KERNELS and "StringIds" in database.tables:
        database.connection.create_function("is_collective", 1, is_collective, deterministic=True)
        collective = "shortName IN (SELECT id FROM StringIds WHERE value LIKE '%ccl%' AND is_collective(value || ''))"
    pid = number("(globalPid >> 24) & 0xFFFFFF")
    for block in database.blocks(
        f"SELECT {pid}, {number('deviceId')}, coalesce({collective}, 0), {_TIMES} FROM {table}"
    ):
        pids, devices, is_communication, starts, ends = map(integers, block)
        record.add_device(pids, devices, is_communication.astype(bool), starts, ends)


def _origin(database: Database, reading: Reading) -> layout.Origin:
    # This table holds the whole environment, secrets included. Only a number leaves it.
    digits = """trim(substr(value, 6), '"')"""
    ranks = database.values(
        "META_DATA_CAPTURE",
        f"CAST({digits} AS INTEGER)",
        f"name = 'PROCESS_0:ENVIRONMENT_VARIABLE' AND value GLOB 'RANK=*' "
        f"AND {digits} GLOB '[0-9]*' AND {digits} NOT GLOB '*[^0-9]*'",
    )
    pids = database.values("META_DATA_CAPTURE", "CAST(value AS INTEGER)", "name = 'PROCESS_0:PID'")
    hosts = database.values("TARGET_INFO_SYSTEM_ENV", "CAST(value AS TEXT)", "name = 'Hostname'")
    origin = layout.of_nsys(reading.path)
    return replace(
        origin,
        host=hosts[0] if len(hosts) == 1 else None,
        pid=pids[0] if len(pids) == 1 else origin.pid,
        rank=ranks[0] if len(ranks) == 1 else None,
    )


def _session_start(database: Database, reading: Reading) -> int:
    if epoch := database.values("TARGET_INFO_SESSION_START_TIME", "CAST(utcEpochNs AS INTEGER)"):
        return int(epoch[0])
    since_boot = database.values("ANALYSIS_DETAILS", "CAST(startTime AS INTEGER)")
    since, others = ("the host's boot", "other hosts") if since_boot else ("the start of the capture", "other files")
    reading.warn(
        "TODO",
        f"TARGET_INFO_SESSION_START_TIME is missing, so times count from {since} and do not line up with {others}. "
        "Export all tables",
    )
    return int(since_boot[0]) if since_boot else 0
