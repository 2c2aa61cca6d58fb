"""Makes small synthetic profiler traces.

Every maker takes a path and host ranges as (name, start_ns, end_ns), and returns the path. Ranges and intervals are
counted from `epoch_ns`, so they come back from a reader as `EPOCH_NS + start_ns`. The keywords are:

- `operators`: framework events as (name, start_ns, end_ns), such as autograd's or, on Ascend, record_function ranges;
- `compute`, `communication`: device intervals as (start_ns, end_ns);
- `rank`, `pid`, `host`, `device`. A rank or host of None is left out of the file.
"""

import gzip
import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

from tests.samples._declared import Declared

# Odd, so that any detour through a double shows.
EPOCH_NS = 1_760_000_000_000_000_123
KINETO_BASE_NS = EPOCH_NS // (7_889_238 * 10**9) * 7_889_238 * 10**9
SECRET = "hunter2-not-for-the-store"


def ascend_capture(folder, ranges=(), *, form="db", rank=0, pid=4000, host="node-a", number=0, **more):
    """A capture folder below `folder`, in the `form` db, json or both. `number` tells one process's captures apart."""
    capture = Path(folder) / f"{host}_{pid}_{20260101000000000 + number}_ascend_pt"
    output = capture / "ASCEND_PROFILER_OUTPUT"
    output.mkdir(parents=True)
    suffix = "" if rank is None else f"_{rank}"
    (capture / f"profiler_info{suffix}.json").write_text(json.dumps({} if rank is None else {"rank_id": rank}))
    if form in ("db", "both"):
        ascend_db(output / f"ascend_pytorch_profiler{suffix}.db", ranges, rank=rank, pid=pid, host=host, **more)
    if form in ("json", "both"):
        ascend_json(output / "trace_view.json", ranges, pid=pid, **more)
    return capture


def ascend_db(
    path, ranges=(), *, operators=(), compute=(), communication=(), rank=0, pid=4000, host="node-a", device=0,
    epoch_ns=EPOCH_NS,
):  # fmt: skip
    """Each range also has a copy on the device. An end of None leaves a range open."""
    ids = _ids(["MsTx", "KERNEL_AICORE", *(name for name, _, _ in (*ranges, *operators))])
    thread = pid << 32 | pid

    def at(time):
        return None if time is None else epoch_ns + time

    def task(start, end, number, kind):
        return {"startNs": at(start), "endNs": at(end), "deviceId": device, "connectionId": number,
                "globalTaskId": number, "globalPid": pid, "taskType": ids[kind]}  # fmt: skip

    tables = {
        "STRING_IDS": [{"id": number, "value": name} for name, number in ids.items()],
        "MSTX_EVENTS": [
            {"startNs": at(start), "endNs": at(end), "eventType": 2, "message": ids[name], "globalTid": thread,
             "connectionId": 4_000_000_001 + number}
            for number, (name, start, end) in enumerate(ranges)
        ],
        "PYTORCH_API": [
            {"startNs": str(at(start)), "endNs": str(at(end)), "globalTid": thread, "name": ids[name], "type": 50001}
            for name, start, end in operators
        ],
        "TASK": [task(*each, number, "KERNEL_AICORE") for number, each in enumerate(compute)]
        + [task(start, end or start, 4_000_000_001 + number, "MsTx") for number, (_, start, end) in enumerate(ranges)],
        "COMPUTE_TASK_INFO": [{"globalTaskId": number} for number in range(len(compute))],
        "COMMUNICATION_OP": [{"startNs": at(start), "endNs": at(end)} for start, end in communication],
        "RANK_DEVICE_MAP": [{"rankId": -1 if rank is None else rank, "deviceId": device}],
        "HOST_INFO": [{"hostUid": "1", "hostName": host}] if host else [],
        "META_DATA": [{"name": "ENV_VARIABLES", "value": json.dumps({"API_KEY": SECRET})}],
    }  # fmt: skip
    return _sqlite(path, tables)


def ascend_json(path, ranges=(), *, operators=(), compute=(), communication=(), pid=4000, device=0, epoch_ns=EPOCH_NS):
    """On one line, with a copy of each range on the device, and the lanes named last. It has no rank or host."""
    host, hardware, overlap = pid << 10 | 1 << 5 | 31, pid << 10 | 2 << 5 | device, pid << 10 | 3 << 5 | device

    def event(name, start, end, lane, **more):
        times = {"ts": _microseconds(epoch_ns + start), "dur": (end - start) / 1000}
        return {"name": name, "pid": lane, "tid": pid, **times, "ph": "X", "args": {}, **more}

    events = [event(*each, pid, cat="cpu_op") for each in operators]
    for number, each in enumerate(ranges):
        events.append(event(*each, host, args={"event_type": "start/end", "domain": "default"}))
        events.append(event(*each, hardware, args={"Physic Stream Id": 2, "Task Id": number}))
    events += [event("MatMul", *each, hardware, args={"Task Id": 0}) for each in compute]
    events += [event("Computing", *each, overlap) for each in compute]
    events += [event("Communication", *each, overlap) for each in communication]
    lanes = [(pid, "Python", "CPU"), (host, "python3", "CPU"), (hardware, "Ascend Hardware", f"NPU {device}")]
    for lane, name, label in [*lanes, (overlap, "Overlap Analysis", f"NPU {device}")]:
        events.append({"name": "process_name", "pid": lane, "tid": 0, "ph": "M", "args": {"name": name}})
        events.append({"name": "process_labels", "pid": lane, "tid": 0, "ph": "M", "args": {"labels": label}})
    return _text(path, json.dumps(events))


def kineto_json(
    path, ranges=(), *, operators=(), compute=(), communication=(), rank=0, pid=4000, host="node-a", device=0,
    epoch_ns=EPOCH_NS, base_last=False, indent=None,
):  # fmt: skip
    """Compressed if the name ends in .gz. Each range also has a copy on the device."""

    def event(category, name, start, end, lane):
        times = {"ts": f"<{_microseconds(epoch_ns - KINETO_BASE_NS + start)}>", "dur": (end - start) / 1000}
        return {"ph": "X", "cat": category, "name": name, "pid": lane, "tid": lane, **times, "args": {"Ev Idx": 0}}

    events = [event("user_annotation", *each, pid) for each in ranges]
    events += [event("cpu_op", *each, pid) for each in operators]
    events += [event("gpu_user_annotation", *each, device) for each in ranges]
    events += [event("kernel", "gemm", *each, device) for each in compute]
    events += [event("kernel", "ncclDevKernel_AllReduce", *each, device) for each in communication]
    events.append(event("Trace", "PyTorch Profiler (0)", -(10**9), 10**13, "Spans"))
    head = {"schemaVersion": 1, "deviceProperties": []}
    head |= {} if rank is None else {"distributedInfo": {"backend": "nccl", "rank": rank}}
    head |= {"host_name": host} if host else {}
    base, body = {"baseTimeNanoseconds": KINETO_BASE_NS}, {"traceEvents": events}
    text = json.dumps(head | (body | base if base_last else base | body), indent=indent)
    return _text(path, re.sub(r'"ts": "<([0-9.]+)>"', r'"ts": \1', text))


def nsys_sqlite(path, ranges=(), **more):
    """Operators are ranges here too. An end of None leaves a range open."""
    return _sqlite(path, _nsys_tables(ranges, **more))


def nsys_jsonl(path, ranges=(), **more):
    """The same rows as `nsys_sqlite`, with the strings after the rows that use them."""
    rows = [
        {key: value for key, value in row.items() if value is not None} | {"table": table}
        for table, rows in _nsys_tables(ranges, **more).items()
        for row in rows
    ]
    return _text(path, "".join(json.dumps(row) + "\n" for row in rows))


def _nsys_tables(
    ranges, *, operators=(), compute=(), communication=(), rank=0, pid=4000, host="node-a", device=0, epoch_ns=EPOCH_NS
):
    ids = _ids(["gemm", "ncclDevKernel_AllReduce", *(name for name, _, _ in ranges)])
    process = 1 << 48 | pid << 24
    nvtx = [(start, end, 60, None, ids[name]) for name, start, end in ranges]
    nvtx += [(start, end, 59, f"{name}, seq = 7, op_id = {n}", None) for n, (name, start, end) in enumerate(operators)]
    kernels = [(*each, "gemm") for each in compute] + [(*each, "ncclDevKernel_AllReduce") for each in communication]
    environment = [f'API_KEY="{SECRET}"', 'LOCAL_RANK="77"', *([] if rank is None else [f'RANK="{rank}"'])]
    return {
        "TARGET_INFO_SESSION_START_TIME": [{"utcEpochNs": epoch_ns}],
        "ANALYSIS_DETAILS": [{"startTime": 5_000_000_000}],
        "TARGET_INFO_SYSTEM_ENV": [{"name": "Hostname", "value": host}] if host else [],
        "META_DATA_CAPTURE": [{"name": "PROCESS_0:ENVIRONMENT_VARIABLE", "value": each} for each in environment],
        "NVTX_EVENTS": [
            dict(zip(("start", "end", "eventType", "text", "textId"), row, strict=True), globalTid=process | pid)
            for row in nvtx
        ],
        "CUPTI_ACTIVITY_KIND_KERNEL": [
            {"start": start, "end": end, "deviceId": device, "globalPid": process, "shortName": ids[name]}
            for start, end, name in kernels
        ],
        "StringIds": [{"id": number, "value": name} for name, number in ids.items()],
    }


def _ids(names):
    return {name: number for number, name in enumerate(dict.fromkeys(names))}


def _microseconds(nanoseconds):
    return f"{nanoseconds // 1000}.{nanoseconds % 1000:03}"


def _text(path, text):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(text.encode(), mtime=0) if path.suffix == ".gz" else text.encode())
    return path


def _sqlite(path, tables):
    """As the profilers do, this leaves out a table without rows. In WAL mode, a careless reader leaves files behind."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA synchronous = OFF")
        for table, rows in tables.items():
            if rows:
                kinds = {
                    key: "TEXT" if any(isinstance(row[key], str) for row in rows) else "INTEGER" for key in rows[0]
                }
                if "id" in kinds:
                    kinds["id"] += " PRIMARY KEY"
                columns = (f'"{key}" {kind}' for key, kind in kinds.items())
                connection.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
                connection.executemany(f"INSERT INTO {table} VALUES ({', '.join(f':{key}' for key in kinds)})", rows)
        connection.commit()
        connection.execute("PRAGMA journal_mode = WAL")
    return path


_RANGES = [("generate_sequences", 0, 3_000_000), ("update_actor", 4_000_000, 9_000_000)]
_WORK = {"compute": [(4_000_000, 6_000_000)], "communication": [(5_000_000, 8_000_000)]}

SAMPLES = {
    "ascend-db": lambda folder: ascend_db(Path(folder) / "ascend_pytorch_profiler_0.db", _RANGES, **_WORK),
    "ascend-json": lambda folder: ascend_json(Path(folder) / "trace_view.json", _RANGES, **_WORK),
    "torch": lambda folder: kineto_json(Path(folder) / "trace.json", _RANGES, **_WORK),
    "nsys-sqlite": lambda folder: nsys_sqlite(Path(folder) / "report.sqlite", _RANGES, **_WORK),
    "nsys-jsonl": lambda folder: nsys_jsonl(Path(folder) / "report.jsonl", _RANGES, **_WORK),
}

_SPANS = [(name, EPOCH_NS + start, EPOCH_NS + end) for name, start, end in _RANGES]
# Compute takes 2 ms and communication 3 ms, and they overlap by 1 ms.
_WHOLE = {"spans": _SPANS, "captures": [(4000, True)], "device_time": [(2_000_000, 3_000_000, 4_000_000)]}
_ONE_UNNAMED = _WHOLE | {"spans": [_SPANS[0], ("", EPOCH_NS + 4_000_000, EPOCH_NS + 9_000_000)]}
_ONLY_COMPUTE = _WHOLE | {"device_time": [(2_000_000, 0, 2_000_000)]}

DECLARED = {
    "ascend-db": Declared(_WHOLE),
    # The cut is in the first event of update_actor on the device. No device activity comes before it.
    "ascend-json": Declared(_WHOLE, cut_at="update_actor", before_cut={"spans": _SPANS, "captures": [(4000, False)]}),
    "torch": Declared(_WHOLE, cut_at="AllReduce", before_cut=_ONLY_COMPUTE),
    "nsys-sqlite": Declared(_WHOLE),
    # The strings come last, so the cut takes only the name of the second range.
    "nsys-jsonl": Declared(_WHOLE, cut_at="update_actor", before_cut=_ONE_UNNAMED),
}
