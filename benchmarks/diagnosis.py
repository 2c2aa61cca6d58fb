"""`diagnose` on a store of many synthetic trials, beside `sweep`."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

import rollscope
from benchmarks import harness
from benchmarks.harness import Row, race
from benchmarks.simulation.faulty_curves import reward_falls
from benchmarks.simulation.job import healthy_job, observe

_POINTS = 1000
_SIGNALS = ("reward", "entropy", "kl", "grad_norm", "loss", "length")


def write_trials(folder: Path, count: int) -> set[str]:
    """Settings of ten seeds each. The reward of every tenth trial collapses, and their names are returned."""
    random, collapsed = np.random.default_rng(0), set()
    for number in range(count):
        trial = folder / f"trial_{number}"
        job = healthy_job(random, ("llm-jsonl",), (_POINTS, _POINTS), None)
        if number % 10 == 0:
            reward_falls(job)
            collapsed.add(trial.name)
        seen = observe(job)
        trial.mkdir(parents=True)
        log = pl.DataFrame({"step": np.arange(1, _POINTS + 1), **{name: seen[name] for name in _SIGNALS}})
        log.rename({"length": "response_length"}).write_csv(trial / "metrics.csv")
        (trial / "config.json").write_text(json.dumps({"warmup_steps": number // 10, "seed": number % 10}))
    return collapsed


def rows(folder: Path, scale: float) -> Iterator[Row]:
    trials = max(20, round(1000 * scale))
    collapsed = write_trials(folder / "trials", trials)
    rollscope.ingest(folder / "trials", folder / "store")
    size = f"{trials:,} trials x {len(_SIGNALS)} names x {_POINTS:,} points"

    options = ("--store", folder / "store", "--format", "json")
    ours, peer = race(harness.rollscope("diagnose", *options), harness.rollscope("sweep", *options))
    found = collapsed & {row["trial"] for row in ours.rows if row["finding"] == "collapse"}
    if len(found) < len(collapsed) / 2:
        raise AssertionError(f"Only {len(found)} of {len(collapsed)} collapses were found, so the time says little.")
    yield Row(f"`diagnose` on a store of {size}", "`sweep`", ours, peer, at_most=10)

    store = rollscope.Store(folder / "store")
    ours, peer = race(lambda: rollscope.diagnose(store), lambda: rollscope.sweep(store))
    yield Row("`diagnose` in process, the same", "`sweep` in process", ours, peer, at_most=10)
