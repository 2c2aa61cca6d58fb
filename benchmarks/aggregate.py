"""The stratified bootstrap beside rliable's, which needs pandas 2 and so gets an environment of its own."""

import json
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

import rollscope
from benchmarks.harness import Row, agree, measure, race

# It times itself, so that its imports do not count.
_RLIABLE = """
import json, sys, time, numpy as np
from rliable import library, metrics
scores = np.load(sys.argv[1])
every = (metrics.aggregate_iqm, metrics.aggregate_mean, metrics.aggregate_median, metrics.aggregate_optimality_gap)
start = time.perf_counter()
values, intervals = library.get_interval_estimates(
    {"": scores}, lambda drawn: np.array([metric(drawn) for metric in every]), reps=int(sys.argv[2])
)
print(json.dumps([time.perf_counter() - start, values[""].tolist(), intervals[""].ravel().tolist()]))
"""


def rows(folder: Path, scale: float) -> Iterator[Row]:
    uv, python = Path(sys.executable).parent / "uv", folder / "rliable/bin/python"
    subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, folder / "rliable"], check=True)
    subprocess.run([uv, "pip", "install", "--quiet", "--python", python, "rliable==1.2.0", "pandas<3"], check=True)

    random, draws = np.random.default_rng(0), max(2000, int(50_000 * scale))
    scores = random.lognormal(-0.5, 0.8, 26) * random.lognormal(0, 0.3, (5, 26))
    np.save(folder / "scores.npy", scores)
    seed, env = np.indices(scores.shape).reshape(2, -1)
    table = pl.DataFrame({"env": env.astype(str), "seed": seed, "total_reward": scores.ravel()})
    rollscope.ingest(table, folder / "store", run="scores")

    baselines = dict.fromkeys(table["env"], (0.0, 1.0))
    (ours,) = race(lambda: rollscope.aggregate(folder / "store", baselines=baselines, draws=draws))
    peer = measure([python, "-c", _RLIABLE, folder / "scores.npy", str(draws)])
    seconds, values, intervals = json.loads(peer.answer)
    agree(ours.answer["value"], values)
    agree([*ours.answer["ci_low"], *ours.answer["ci_high"]], intervals, tolerance=0.02)
    work = f"`aggregate` in process, 5 seeds x 26 envs, {draws:,} draws"
    yield Row(work, "rliable's bootstrap, run once", ours, replace(peer, seconds=seconds), faster=30)
