"""How often `diagnose` is right about simulated runs, and its time on a store of many trials beside `sweep`."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

import rollscope
from benchmarks import harness
from benchmarks.harness import RateRow, Row, race
from benchmarks.simulation.faulty_curves import reward_falls
from benchmarks.simulation.job import healthy_job, observe
from benchmarks.simulation.scoring import KINDS, SCENARIOS, by_finding, diagnose, simulate

# Work on the checks uses other seeds, so that these rates are of runs that they were not fitted to.
_SEED = 90_001
_RUNS_OF_EACH = 40
_POINTS = 1000
_SIGNALS = ("reward", "entropy", "kl", "grad_norm", "loss", "length")


def rows(folder: Path, scale: float) -> Iterator[Row | RateRow]:
    yield from _rates(folder / "runs", max(1, round(_RUNS_OF_EACH * scale)))
    yield from _speed(folder, max(20, round(1000 * scale)))


def _rates(folder: Path, count: int) -> Iterator[RateRow]:
    groups = by_finding(diagnose(simulate(SCENARIOS, _SEED, count, folder)))
    shutil.rmtree(folder)
    healthy = groups.pop(None)
    alarms = [bool(outcome.problems) for outcome in healthy]
    yield RateRow(f"`diagnose`: a problem in {len(healthy):,} healthy runs", float(np.mean(alarms)), at_most=0.05)
    for kind, scenarios in KINDS.items():
        alarms = [bool(outcome.problems) for outcome in healthy if outcome.run.scenario in scenarios]
        yield RateRow(f"The same, in the {len(alarms):,} that are {kind}", float(np.mean(alarms)), at_most=0.05)
    for finding, outcomes in groups.items():
        found = np.mean([bool(outcome.hits) for outcome in outcomes])
        on_time = np.mean([outcome.is_on_time for outcome in outcomes])
        work = f"`{finding}` in {len(outcomes)} runs that have it: found in {found:.1%}, and with its onset in"
        yield RateRow(work, float(on_time), at_least=0.9)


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


def _speed(folder: Path, trials: int) -> Iterator[Row]:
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
