"""Scenarios that show in torch.profiler's traces, of which each rank writes one."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.random import Generator

from benchmarks.simulation.scenario import Scenario, Written, log_uniform, name_of, pick

SCENARIOS: list[Scenario] = []
# It lengthens one task's seconds, a row for each step and a column for each rank. A fault gives its first step.
Delay = Callable[[Generator, np.ndarray], int | None]
_TASKS = {"generate_sequences": 0.55, "compute_log_prob": 0.1, "update_actor": 0.35}
_COLLECTIVE = "ncclKernel_AllReduce_RING_LL_Sum_float"


def _scenario(finding: str | None = None) -> Callable[[Delay], Delay]:
    def add(delay: Delay) -> Delay:
        def write(random: Generator, folder: Path) -> Written:
            steps, ranks = int(random.integers(12, 40)), pick(random, (4, 8, 16))
            usual, noise = log_uniform(random, 2, 200), random.uniform(0.005, 0.05)
            work = {task: usual * share * random.lognormal(0, noise, (steps, ranks)) for task, share in _TASKS.items()}
            delayed = work[pick(random, ("generate_sequences", "update_actor"))]
            onset = delay(random, delayed)
            has_device = bool(random.integers(2))
            for rank in range(ranks):
                _write_trace(folder / f"rank{rank}.json", rank, work, has_device)
            about = f"{ranks} ranks, {steps} steps, {'with' if has_device else 'no'} device"
            charts = {"slowest rank": delayed.argmax(axis=1), "its seconds": delayed.max(axis=1)}
            return Written(about, np.arange(1, steps + 1), onset, charts)

        SCENARIOS.append(Scenario(name_of(delay), finding, write))
        return delay

    return add


def _write_trace(path: Path, rank: int, work: dict[str, np.ndarray], has_device: bool) -> None:
    """With a device, a task's range lasts until all ranks are done, and only the kernels show who waited."""
    events = []

    def add(category: str, name: str, start: float, seconds: float) -> None:
        place = {"pid": 0, "tid": 7} if category == "kernel" else {"pid": 100 + rank, "tid": 1}
        times = {"ts": round(start * 1e6, 3), "dur": round(seconds * 1e6, 3)}
        events.append({"ph": "X", "cat": category, "name": name, **place, **times})

    now = 1.0
    for step in range(len(work["update_actor"])):
        step_start = now
        for task, seconds in work.items():
            own, whole = seconds[step, rank], seconds[step].max() * 1.01
            add("user_annotation", task, now, whole if has_device else own)
            if has_device:
                add("kernel", "gemm_kernel", now, own)
                add("kernel", _COLLECTIVE, now + own, whole - own)
            now += whole + 0.001
        add("user_annotation", f"step_{step + 1}", step_start, now - step_start)
        now += 0.001
    head = {"schemaVersion": 1, "distributedInfo": {"rank": rank}, "baseTimeNanoseconds": 1_759_300_074 * 10**9}
    path.write_text(json.dumps(head | {"traceEvents": events}))


@_scenario()
def even_ranks(random: Generator, seconds: np.ndarray) -> None:
    pass


@_scenario()
def another_rank_each_time(random: Generator, seconds: np.ndarray) -> None:
    steps, ranks = seconds.shape
    seconds[np.arange(steps), random.integers(ranks, size=steps)] *= random.uniform(1.3, 2, steps)


@_scenario("straggler")
def one_slow_rank(random: Generator, seconds: np.ndarray) -> None:
    seconds[:, random.integers(seconds.shape[1])] *= random.uniform(1.3, 2.5)


@_scenario("straggler")
def rank_turns_slow(random: Generator, seconds: np.ndarray) -> int:
    steps, ranks = seconds.shape
    healthy_steps = round(steps * random.uniform(0.2, 0.5))
    seconds[healthy_steps:, random.integers(ranks)] *= random.uniform(1.3, 2.5)
    return healthy_steps + 1
