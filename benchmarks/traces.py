"""Ingest of JSON traces beside json.load. The traces are synthetic, with the mix of events of a training step."""

import json
import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.harness import LINEAR, Row, agree, measure, python, race, rollscope

_BASE_NS = 1_759_300_074_000_000_000
_RANKS = 4
_LAUNCHES_PER_RANGE = 100
_KERNELS = [
    "ampere_bf16_s16816gemm_bf16_128x128_ldg8_f2f_stages_32x5_tn",
    "void at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<c10::BFloat16>, "
    "at::detail::Array<char*, 3> >(int, at::native::CUDAFunctor_add<c10::BFloat16>, at::detail::Array<char*, 3>)",
    "void flash::flash_fwd_kernel<Flash_fwd_kernel_traits<128, 128, 64, 4, false, false, cutlass::bfloat16_t>, "
    "false, true, false>(flash::Flash_fwd_params)",
    "ncclDevKernel_AllGather_RING_LL(ncclDevKernelArgsStorage<4096ul>)",
]
_LOAD = """
import json, sys
trace = json.load(open(sys.argv[1]))
events = trace["traceEvents"] if isinstance(trace, dict) else trace
ranges = [event["dur"] for event in events if event["name"] == "update_actor"]
print(json.dumps([len(ranges), sum(round(each * 1000) for each in ranges)]))
"""
_TOTALS = "SELECT count(*) AS n, sum(end_ns - start_ns)::BIGINT AS ns FROM _stored('spans') WHERE kind = 'range'"


def rows(folder: Path, scale: float) -> Iterator[Row]:
    yield _beside_json_load(folder, int(300e6 * scale), "as Kineto writes it", write_trace, faster=8)


def further_rows(folder: Path, scale: float) -> Iterator[Row]:
    """These run in the suite `scale`."""
    store, trace, size = folder / "store", folder / "trace.json", int(300e6 * scale)
    clear = partial(shutil.rmtree, store, ignore_errors=True)
    yield _beside_json_load(folder, size, "as Ascend writes it", write_ascend_trace, faster=3)
    one_line = _beside_json_load(folder, size, "Kineto's on one line", partial(write_trace, one_line=True), faster=3)
    yield one_line

    # json.load would need over 10 GB here, so the peer is our own time on the smaller file.
    written = write_trace(trace, 10 * size, one_line=True)
    (large,) = race(rollscope("ingest", trace, "--store", store), rounds=1, before=clear)
    agree(_stored(store), written, tolerance=0)
    tenfold = replace(one_line.ours, seconds=10 * one_line.ours.seconds)
    work = f"`ingest` of a {size / 1e5:,.0f} MB trace, on one line"
    yield Row(work, "ten times the 300 MB one", large, tenfold, at_most=LINEAR / 10, under_mb=400)
    trace.unlink()

    ranks = folder / "ranks"
    totals = [write_trace(ranks / f"rank{rank}.json", size, rank=rank) for rank in range(_RANKS)]
    alone = rollscope("ingest", ranks, "--store", store / "alone", "--threads", "1")
    together = rollscope("ingest", ranks, "--store", store / "together")
    ours, peer = race(together, alone, before=clear)
    for name in ("alone", "together"):
        agree(_stored(store / name), [sum(column) for column in zip(*totals, strict=True)], tolerance=0)
    yield Row(f"`ingest` of {_RANKS} ranks of {size / 1e6:,.0f} MB", "`--threads 1`", ours, peer, faster=1)


def _beside_json_load(folder: Path, size: int, shape: str, write: Callable[[Path, int], object], faster: int) -> Row:
    store, trace = folder / "store", folder / "trace.json"
    write(trace, size)
    ours, peer = race(
        rollscope("ingest", trace, "--store", store),
        python("-c", _LOAD, trace),
        before=partial(shutil.rmtree, store, ignore_errors=True),
    )
    agree(_stored(store), json.loads(peer.answer), tolerance=0)
    work = f"`ingest` of a {size / 1e6:,.0f} MB trace, {shape}"
    return Row(work, "`json.load`", ours, peer, faster=faster, under_mb=400)


def _stored(store: Path) -> list[int]:
    return list(measure(rollscope("sql", _TOTALS, "--store", store, "--format", "json")).rows[0].values())


def write_trace(path: Path, size: int, *, one_line: bool = False, rank: int = 0) -> list[int]:
    """Writes about `size` bytes. Returns the number of ranges, and their nanoseconds."""
    text = _range_of_events(4000 + rank)
    pieces = (" ".join(text.split()) if one_line else text).split("@")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        written = file.write(f'{{"schemaVersion": 1, "distributedInfo": {{"rank": {rank}}}, "traceEvents": [')
        ranges = 0
        while written < size:
            # Each range has a tenth of a second to itself, and "@" stands for the digits of a time above that.
            separator = "," if ranges else ""
            written += file.write(separator + str(44_586_765 + ranges).join(pieces))
            ranges += 1
        file.write(f'], "baseTimeNanoseconds": {_BASE_NS}}}')
    return [ranges, ranges * 99_000_125]


def write_ascend_trace(path: Path, size: int) -> None:
    """One range for each hundred launches, each with its operators, queue, runtime calls, task and flows."""
    pid, events = 4000, []
    cann, hardware, overlap, host = (pid << 10 | number << 5 for number in range(4))

    def add(name: str, lane: int, start: int, duration: float, arguments: dict[str, object], **more: str) -> None:
        times = {"ts": f"@{start:05}.{start * 7 % 1000:03}", "dur": duration}
        events.append({"ph": "X", "name": name, "pid": lane, "tid": pid, **times, **more, "args": arguments})

    add("update_actor", host, 0, 99_000.125, {"event_type": "start/end", "domain": "default"})
    for launch in range(_LAUNCHES_PER_RANGE):
        at = 10 + 900 * launch
        outer = "aten::linear" if launch % 4 else "autograd::engine::evaluate_function: MmBackward0"
        for depth, name in enumerate((outer, "aten::matmul", "aclnnMatmul", "empty_tensor")):
            add(name, pid, at + depth, 145.57 - 30 * depth, {"Sequence number": -1, "Fwd thread id": 0}, cat="cpu_op")
        for queue in ("enqueue", "dequeue"):
            add(queue.title(), pid, at + 50, 9.92, {"correlation_id": launch}, cat=queue)
        for name in ("aclnnMatmulGetWorkspaceSize", "aclnnMatmul", "launch"):
            add(
                name,
                cann,
                at + 70,
                10.33,
                {"Thread Id": pid, "Mode": "ACL_NN", "level": "acl", "connection_id": launch},
            )
        task = {"Model Id": 4294967295, "Task Type": "AI_CORE", "Physic Stream Id": 2, "Task Id": launch, "Batch Id": 0}
        add("aclnnMatmul_MatMulCommon_MatMulV2", hardware, at + 200, 441.407, task)
        add("Computing", overlap, at + 200, 441.407, {})
        add("Free", overlap, at + 642, 458.0, {})
        for category in ("async_npu", "async_task_queue", "HostToDevice"):
            flow = {
                "bp": "e",
                "name": category,
                "id": 1736408883840600069,
                "pid": pid,
                "tid": pid,
                "ts": f"@{at:05}.220",
            }
            events += [{"ph": phase, **flow, "cat": category} for phase in "sf"]
    pieces = json.dumps(events)[1:-1].split("@")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        for number in range(size // sum(len(piece) + 11 for piece in pieces) + 1):
            file.write((", " if number else "[") + str(17_600_000_000 + number).join(pieces))
        file.write("]")


def _range_of_events(pid: int) -> str:
    """One range, and for each kernel launch in it four operators, two runtime calls, a kernel and three flow events."""

    def complete(category: str, name: str, lane: int, start: int, duration: float, arguments: str) -> str:
        return (
            f'\n  {{\n    "ph": "X", "cat": "{category}", "name": "{name}", "pid": {lane}, "tid": {lane},\n'
            f'    "ts": @{start:05}.{start * 7 % 1000:03}, "dur": {duration:.3f},\n'
            f'    "args": {{\n      "External id": {start}, {arguments}\n    }}\n  }}'
        )

    def flow(phase: str, lane: int, start: int) -> str:
        return (
            f'\n  {{\n    "ph": "{phase}", "id": {start}, "pid": {lane}, "tid": {lane}, "ts": @{start:05}.183,\n'
            '    "cat": "ac2g", "name": "ac2g"\n  }'
        )

    operator = '"Record function id": 1909, "Sequence number": 1080, "Fwd thread id": 1, "Ev Idx": 27169'
    kernel = (
        '"queued": 0, "device": 0, "context": 1, "stream": 7, "correlation": 57541, "registers per thread": 40, '
        '"shared memory": 400, "blocks per SM": 4.740741, "warps per SM": 75.851852, "grid": [512, 1, 1], '
        '"block": [512, 1, 1], "est. achieved occupancy %": 75'
    )
    events = [complete("user_annotation", "update_actor", pid, 0, 99_000.125, operator)]
    for launch in range(_LAUNCHES_PER_RANGE):
        at = 10 + 900 * launch
        outer = "aten::linear" if launch % 4 else "autograd::engine::evaluate_function: MmBackward0"
        for depth, name in enumerate((outer, "aten::matmul", "aten::mm", "aten::empty_strided")):
            events.append(complete("cpu_op", name, pid, at + depth, 156.777 - 30 * depth, operator))
        for step, name in enumerate(("cudaStreamIsCapturing", "cudaLaunchKernel")):
            events.append(
                complete("cuda_runtime", name, pid, at + 70 + 20 * step, 15.633, '"cbid": 211, "correlation": 5')
            )
        events.append(complete("kernel", _KERNELS[launch % len(_KERNELS)], 0, at + 200, 441.407, kernel))
        events += [flow("f", pid, at + 70), flow("s", pid, at + 90), flow("f", 0, at + 200)]
    return ",".join(events)
