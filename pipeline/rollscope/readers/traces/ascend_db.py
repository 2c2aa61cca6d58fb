"""The Ascend profiler's SQLite database, alone or in its capture folder."""

from dataclasses import replace

from rollscope.readers.base import Batches, NoOptions
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.readers.traces import ascend_folder, layout
from rollscope.readers.traces.database import Database, integers, number, opened, tables_of, times
from rollscope.readers.traces.operators import kind_of
from rollscope.readers.traces.recording import UNKNOWN, Recording, recording
from rollscope.sources.cursor import Cursor
from rollscope.sources.source import Source

_ACTIVITY = {"MSTX_EVENTS", "PYTORCH_API", "CANN_API", "TASK", "COMMUNICATION_OP", "OVERLAP_ANALYSIS"}
_PID, _TID = "globalTid >> 32", "globalTid & 0xFFFFFFFF"
_TIMES = times("startNs", "endNs")
_OPERATOR_TYPE = 50001


name = "ascend-db"
version = 1
Options = NoOptions


def find(probe: Probe) -> Source | None:
    return probe.source() if _is_mine(probe) else None


def _is_mine(probe: Probe) -> bool:
    if probe.is_folder:
        return ascend_folder.is_capture(probe) and bool(ascend_folder.databases(probe.path))
    return _is_profile(tables_of(probe) or set())


def read(reading: Reading, options: NoOptions, since: Cursor | None) -> Batches:
    file = ascend_folder.only(ascend_folder.databases(reading.path), reading) if reading.path.is_dir() else reading.path
    with opened(file, reading) as database, recording(reading) as record:
        if not _is_profile(database.tables):
            raise reading.error(
                f"{file.name} has none of the profiler's events. Analyse the capture again, "
                "or pass --reader ascend-json if it has a trace_view.json."
            )
        _add_host(database, record)
        hosts = record.extents.keys() - {UNKNOWN}
        _add_device(database, record)
        origin = _origin(database, layout.of_ascend(file))
        # torch_npu records one process, whatever id the layers below it report.
        python = database.values("PYTORCH_API", _PID) if len(hosts) > 1 else list(hosts)
        owner = python[0] if len(python) == 1 else None
        yield from record.batches(
            origin, pid_of=lambda lane: owner or (lane if lane in hosts else origin.pid or lane or UNKNOWN)
        )


def _is_profile(tables: set[str]) -> bool:
    return "STRING_IDS" in tables and bool(tables & _ACTIVITY)


def _origin(database: Database, origin: layout.Origin) -> layout.Origin:
    ranks = database.values("RANK_DEVICE_MAP", "CAST(rankId AS INTEGER)", "rankId >= 0")
    hosts = database.values("HOST_INFO", "CAST(hostName AS TEXT)", "hostName != ''")
    return replace(
        origin, rank=ranks[0] if len(ranks) == 1 else origin.rank, host=hosts[0] if len(hosts) == 1 else origin.host
    )


def _add_host(database: Database, record: Recording) -> None:
    for table in ("PYTORCH_API", "CANN_API"):
        database.observe(record, table, _PID, "startNs", "endNs")
    columns = f"{number(_PID)}, {number(_TID)}, {_TIMES}, coalesce(CAST(s.value AS TEXT), '')"
    if "MSTX_EVENTS" in database.tables:
        query = f"SELECT {columns} FROM MSTX_EVENTS LEFT JOIN STRING_IDS s ON s.id = message WHERE eventType IN (1, 2)"
        for *numbers, names in database.blocks(query):
            pids, tids, starts, ends = map(integers, numbers)
            record.observe(pids, starts, ends)
            record.add_spans(pids, tids, ["range"] * len(names), names, starts, ends)
    if "PYTORCH_API" in database.tables:
        database.connection.create_function("kind_of", 1, kind_of, deterministic=True)
        # Files without the type column hold operators and ranges only.
        is_operator = f"type = {_OPERATOR_TYPE}" if "type" in database.columns("PYTORCH_API") else "true"
        query = f"""
            SELECT {columns} FROM PYTORCH_API CROSS JOIN STRING_IDS s ON s.id = name
            WHERE {is_operator} AND name IN (SELECT id FROM STRING_IDS WHERE kind_of(coalesce(value || '', '')) NOTNULL)
        """
        for *numbers, names in database.blocks(query):
            pids, tids, starts, ends = map(integers, numbers)
            kinds = {name: kind_of(name) or "function" for name in set(names)}
            record.observe(pids, starts, ends)
            record.add_spans(pids, tids, [kinds[name] for name in names], names, starts, ends)


def _add_device(database: Database, record: Recording) -> None:
    """TASK also holds waits and the copies of ranges, so only its compute kernels count."""
    tables, queries = database.tables, []
    if {"TASK", "COMPUTE_TASK_INFO"} <= tables:
        queries.append(f"""
            SELECT {number("globalPid")}, {number("deviceId")}, false, {_TIMES} FROM TASK
            WHERE globalTaskId IN (SELECT globalTaskId FROM COMPUTE_TASK_INFO)
        """)
    if "COMMUNICATION_OP" in tables:
        queries.append(_communication(database))
    if not queries and "OVERLAP_ANALYSIS" in tables:
        queries.append(f"SELECT -1, {number('deviceId')}, type, {_TIMES} FROM OVERLAP_ANALYSIS WHERE type IN (0, 1)")
    for query in queries:
        for block in database.blocks(query):
            pids, devices, is_communication, starts, ends = map(integers, block)
            record.add_device(pids, devices, is_communication.astype(bool), starts, ends)


def _communication(database: Database) -> str:
    """A collective's process and device are those of its tasks, where the file has more than one."""
    pids, devices = (database.values("TASK", number(column)) for column in ("globalPid", "deviceId"))
    devices = devices or database.values("RANK_DEVICE_MAP", number("deviceId"))
    pid, device = (str(found[0] if len(found) == 1 else UNKNOWN) for found in (pids, devices))
    columns, join = database.columns("COMMUNICATION_OP"), ""
    if (len(pids) > 1 or len(devices) > 1) and pids and "connectionId" in columns:
        pid, device = "t.pid", "t.device"
        join = """LEFT JOIN (SELECT connectionId, min(globalPid) AS pid, min(deviceId) AS device FROM TASK GROUP BY 1) t
            USING (connectionId)"""
    if "deviceId" in columns:
        device = "deviceId"
    return f"SELECT {number(pid)}, {number(device)}, true, {_TIMES} FROM COMMUNICATION_OP {join}"
