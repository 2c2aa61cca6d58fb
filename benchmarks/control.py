"""Minari and flat HDF5 files, on synthetic data."""

import json
import shutil
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from benchmarks.harness import Row, agree, measure, python, race, rollscope

_LIMIT_MB = 400
_FIGURES = ("episodes", "total_steps", "total_reward", "best_reward", "terminated", "truncated")

_MINARI_LOOP = """
import json, sys, minari
returns, steps, terminated, truncated = [], 0, 0, 0
for episode in minari.MinariDataset(sys.argv[1]).iterate_episodes():
    returns.append(float(episode.rewards.sum()))
    steps += len(episode.rewards)
    terminated += bool(episode.terminations[-1])
    truncated += bool(episode.truncations[-1])
print(json.dumps([len(returns), steps, sum(returns), max(returns), terminated, truncated]))
"""

_LOAD_AND_WRITE = """
import json, sys, h5py, numpy as np, pyarrow as pa, pyarrow.parquet as pq
with h5py.File(sys.argv[1]) as file:
    data = {name: values[:] for name, values in file.items()}
lists = pa.FixedSizeListArray.from_arrays
pq.write_table(pa.table({k: v if v.ndim == 1 else lists(v.ravel(), v.shape[1]) for k, v in data.items()}), sys.argv[2])
ends = np.flatnonzero(data["terminals"] | data["timeouts"])
returns = np.add.reduceat(data["rewards"].astype(float), np.append(0, ends[:-1] + 1))
flags = [int(data[name].sum()) for name in ("terminals", "timeouts")]
print(json.dumps([len(ends), len(data["rewards"]), returns.sum(), returns.max(), *flags]))
"""


def rows(folder: Path, scale: float) -> Iterator[Row]:
    yield _minari(folder.absolute() / "minari-v0", max(10, round(10_000 * scale)))


def further_rows(folder: Path, scale: float) -> Iterator[Row]:
    """These run in the suite `scale`."""
    yield _flat(folder / "flat", max(1, round(80 * scale)))


def _minari(folder: Path, episodes: int) -> Row:
    from gymnasium.spaces import Box
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_storage import MinariStorage

    random = np.random.default_rng(0)

    def episode(seed: int) -> EpisodeBuffer:
        steps = int(random.integers(50, 151))
        last = np.arange(steps) == steps - 1
        return EpisodeBuffer(
            seed=seed,
            observations=random.random((steps + 1, 17), np.float32),
            actions=random.random((steps, 6), np.float32),
            rewards=random.normal(size=steps),
            terminations=last & (steps < 140),
            truncations=last & (steps >= 140),
        )

    folder.mkdir(parents=True)
    storage = MinariStorage.new(folder / "data", Box(0, 1, (17,)), Box(0, 1, (6,)))
    storage.update_episodes(map(episode, range(episodes)))
    storage.update_metadata({"dataset_id": folder.name, "minari_version": "0.5.3"})
    # A clean install has no Minari, so this peer runs in the development environment.
    minari_loop = [sys.executable, "-c", _MINARI_LOOP, folder / "data"]
    ours, peer = race(rollscope("evaluate", folder, "--format", "json"), minari_loop)
    agree([ours.rows[0][name] for name in _FIGURES], json.loads(peer.answer))
    shutil.rmtree(folder)
    return Row(
        f"`evaluate` of Minari HDF5, {episodes:,} episodes", "a loop over Minari's iterator", ours, peer, faster=4
    )


def _flat(folder: Path, blocks: int) -> Row:
    folder.mkdir(parents=True)
    path, store, block = folder / "flat.hdf5", folder / "store", 100_000
    random = np.random.default_rng(0)
    with h5py.File(path, "w") as file:
        for start in range(0, blocks * block, block):
            arrays = {
                "observations": random.random((block, 17), np.float32),
                "actions": random.random((block, 6), np.float32),
                "rewards": random.random(block, np.float32),
                "terminals": np.arange(block) % 1000 == random.integers(1, 998),
                "timeouts": np.arange(block) % 1000 == 999,
            }
            for name, values in arrays.items():
                dataset = file.require_dataset(name, (blocks * block, *values.shape[1:]), values.dtype)
                dataset[start : start + block] = values
    ours, peer = race(
        rollscope("ingest", path, "--store", store, "--memory-limit", f"{_LIMIT_MB}MB"),
        python("-c", _LOAD_AND_WRITE, path, folder / "peer.parquet"),
        before=partial(shutil.rmtree, store, ignore_errors=True),
    )
    report = measure(rollscope("evaluate", "--store", store, "--format", "json")).rows[0]
    agree([report[name] for name in _FIGURES], json.loads(peer.answer))
    work = f"`ingest` of {path.stat().st_size / 1e6:,.0f} MB of flat HDF5 with `--memory-limit {_LIMIT_MB}MB`"
    shutil.rmtree(folder)
    return Row(work, "loading it whole with h5py, and writing Parquet", ours, peer, under_mb=_LIMIT_MB)
