"""Nsight Systems' SQLite export."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from rollscope.readers.base import Batches, Context
from rollscope.readers.probe import Probe
from rollscope.readers.traces import layout
from rollscope.readers.traces.database import Database, integers, number, opened, tables_of, times
from rollscope.readers.traces.operators import is_collective
from rollscope.readers.traces.recording import Recording, recording

KERNELS = "CUPTI_ACTIVITY_KIND_KERNEL"
COPIES = ("CUPTI_ACTIVITY_KIND_MEMCPY", "CUPTI_ACTIVITY_KIND_MEMSET")
RUNTIME = "CUPTI_ACTIVITY_KIND_RUNTIME"

_SIGNS = {"NVTX_EVENTS", KERNELS, "TARGET_INFO_SESSION_START_TIME", "ANALYSIS_DETAILS"}
_TIMES = times("start", '"end"')
_PID = "(globalTid >> 24) & 0xFFFFFF"
# PyTorch numbers each operator's range, which would make every name unique.
_COUNTERS = r"(, (seq|op_id) = \d+)+$"


def find(probe: Probe) -> bool:
    tables = tables_of(probe) or set()
    return len(tables & {"StringIds", *_SIGNS}) > 1


def read(context: Context) -> Batches:
    with opened(context.path, context) as database:
        yield from batches(database, context)


def batches(database: Database, context: Context) -> Batches:
    with recording(context) as record:
        if "NVTX_EVENTS" in database.tables:
            _add_ranges(database, record)
        database.observe(record, RUNTIME, _PID, "start", '"end"')
        for table in (KERNELS, *COPIES):
            if table in database.tables:
                _add_device(database, record, table)
        yield from record.batches(_origin(database, context), offset_ns=_session_start(database, context))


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


def _origin(database: Database, context: Context) -> layout.Origin:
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
    origin = layout.of_nsys(context.path)
    return replace(
        origin,
        host=hosts[0] if len(hosts) == 1 else None,
        pid=pids[0] if len(pids) == 1 else origin.pid,
        rank=ranks[0] if len(ranks) == 1 else None,
    )


def _session_start(database: Database, context: Context) -> int:
    if epoch := database.values("TARGET_INFO_SESSION_START_TIME", "CAST(utcEpochNs AS INTEGER)"):
        return int(epoch[0])
    since_boot = database.values("ANALYSIS_DETAILS", "CAST(startTime AS INTEGER)")
    since, others = ("the host's boot", "other hosts") if since_boot else ("the start of the capture", "other files")
    context.warn(
        f"TARGET_INFO_SESSION_START_TIME is missing, so times count from {since} and do not line up with {others}. "
        "Export all tables"
    )
    return int(since_boot[0]) if since_boot else 0
