"""The report on a large store, beside one evaluate. The episodes and traces are synthetic."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import Row, measure, race, rollscope

_MOST_BYTES = 10_000_000
_BASE_NS = 1_759_300_074_000_000_000
_MICRO_BATCHES = 16
_PROFILED = range(50, 550, 50)
_STAGES = {"generate_sequences": 21.0, "compute_log_prob": 3.0, "compute_ref_log_prob": 2.5, "update_actor": 12.0}


def rows(folder: Path, scale: float) -> Iterator[Row]:
    folder = folder / "report"
    store, page = folder / "store", folder / "report.html"
    episodes, ranks = max(1000, int(1_000_000 * scale)), max(2, int(256 * scale))
    try:
        write_episodes(folder / "run", episodes)
        write_traces(folder / "run", ranks)
        measure(rollscope("ingest", folder / "run", "--store", store))
        evaluate = rollscope("evaluate", "--store", store, "--by", "policy,seed,iteration", "--format", "json")
        ours, peer = race(rollscope("report", "--store", store, "-o", page), evaluate)
        size, text = page.stat().st_size, page.read_text(encoding="utf-8")
        if f"{episodes:,} episodes" not in text or f'"rank {ranks - 1}"' not in text:
            raise AssertionError("The page lacks some of the episodes or ranks.")
        if size >= _MOST_BYTES:
            raise AssertionError(f"The page has {size:,} bytes, and must have fewer than {_MOST_BYTES:,}.")
        work = f"`report` on {episodes:,} episodes and {ranks} ranks: a page of {size / 1e6:.1f} MB"
        yield Row(work, "`evaluate` by iteration", ours, peer)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def write_episodes(folder: Path, count: int) -> None:
    """Two policies of three seeds each, which learn over 500 iterations, in groups of eight."""
    random = np.random.default_rng(0)
    group = np.arange(count) // 8
    group_count = group[-1] + 1
    iteration = 1 + group * 500 // group_count
    seed = group % 3
    policy = group // 3 % 2
    skill = (1 - np.exp(-iteration / (140 + 30 * seed + 150 * policy))) * 5 - 2
    luck = random.random(count)
    ease = 2 * random.normal(size=group_count)[group]
    right = luck < 1 / (1 + np.exp(-skill - ease))
    table = {
        "policy": np.array(["grpo", "dapo"])[policy],
        "seed": seed,
        "iteration": iteration,
        "group_id": group,
        "total_reward": right.astype(float),
        "length": (random.gamma(6, 40 + iteration / 10) * np.where(right, 1, 1.4)).astype(int),
    }
    folder.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(table), folder / "episodes.parquet")


def write_traces(folder: Path, ranks: int) -> None:
    """A torch.profiler trace for each rank and each of ten iterations, which are half an hour apart."""
    random = np.random.default_rng(0)
    folder.mkdir(parents=True, exist_ok=True)
    for rank in range(ranks):
        for iteration in _PROFILED:
            at = iteration * 40.0
            ranges = [("user_annotation", f"step_{iteration}", at, 39.5)]
            for task, longest in _STAGES.items():
                seconds = longest * random.uniform(0.55 if task == "generate_sequences" else 0.92, 1)
                ranges.append(("user_annotation", task, at, seconds))
                if task == "update_actor":
                    ranges += _passes(at, seconds)
                at += longest + 0.2
            events = [
                {"ph": "X", "cat": kind, "name": name, "pid": 100 + rank, "tid": 1}
                | {"ts": round(start * 1e6, 3), "dur": round(length * 1e6, 3)}
                for kind, name, start, length in ranges
            ]
            head = {"schemaVersion": 1, "distributedInfo": {"rank": rank}, "baseTimeNanoseconds": _BASE_NS}
            (folder / f"rank{rank}.{iteration}.json").write_text(json.dumps(head | {"traceEvents": events}))


def _passes(task_start: float, task_seconds: float) -> Iterator[tuple[str, str, float, float]]:
    """The category, name, start and length of a forward and a backward pass for each micro-batch."""
    seconds = task_seconds / (_MICRO_BATCHES + 1)
    for index in range(_MICRO_BATCHES):
        start = task_start + index * seconds
        yield "user_annotation", "FullyShardedDataParallel.forward", start + seconds / 20, seconds / 4
        yield "cpu_op", "autograd::engine::evaluate_function: Mm", start + seconds / 3, seconds * 0.6
