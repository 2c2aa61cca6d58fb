"""`sweep` and `curve` on a store of many trials, beside the same tables from pandas on a frame that is in memory."""

import itertools
import json
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from scipy import stats

import rollscope
from benchmarks.harness import Row, agree, race

_NAMES = ["rollout/ep_rew_mean", *(f"train/figure_{number}" for number in range(19))]
_POINTS, _SEEDS, _BINS = 1000, 10, 100
_KEYS = ["gamma", "learning_rate"]


def write_sweep(folder: Path, trials: int) -> pd.DataFrame:
    """Each trial gets a log and a config. The frame has the same values, a row for each, with its trial's params."""
    random = np.random.default_rng(0)
    steps = 2048 * np.arange(1, _POINTS + 1)
    rates = [round(1e-4 * number, 4) for number in range(1, max(1, trials // (2 * _SEEDS)) + 1)]
    frames = []
    for number, (rate, gamma, seed) in enumerate(itertools.product(rates, (0.9, 0.99), range(_SEEDS))):
        values = random.normal(size=(len(_NAMES), _POINTS)).round(4)
        values[0] = (values[0] + np.linspace(0, 1000 * rate * gamma + random.normal(), _POINTS)).round(4)
        log = pl.DataFrame({"step": steps, **dict(zip(_NAMES, values, strict=True))})
        trial = folder / f"trial_{number}"
        trial.mkdir(parents=True)
        log.write_csv(trial / "metrics.csv")
        shared = {f"option_{index}": index for index in range(30)}
        (trial / "config.json").write_text(json.dumps({"learning_rate": rate, "gamma": gamma, "seed": seed, **shared}))
        long = log.unpivot(index="step", variable_name="name")
        frames.append(long.with_columns(trial=pl.lit(trial.name), learning_rate=rate, gamma=gamma))
    return pl.concat(frames).to_pandas()


def _with_interval(table: pd.DataFrame) -> pd.DataFrame:
    margin = stats.t.ppf(0.975, table["count"] - 1) * np.sqrt(table["var"] / table["count"])
    return table.assign(ci_low=table["mean"] - margin, ci_high=table["mean"] + margin)


def pandas_sweep(frame: pd.DataFrame) -> pd.DataFrame:
    """It takes for granted that a trial's rows are in order, with one for each step."""
    rewards = frame[frame["name"] == _NAMES[0]]
    by_trial = rewards.groupby("trial")
    first, last = by_trial["step"].transform("min"), by_trial["step"].transform("max")
    before = by_trial[["step", "value"]].shift()
    is_shared = (before["step"] >= first.max()) & (rewards["step"] <= last.min())
    area = (rewards["value"] + before["value"]) / 2 * (rewards["step"] - before["step"])
    parts = rewards.assign(
        tail=rewards["value"].where(rewards["step"] >= last - (last - first) // 10),
        auc=area.where(is_shared) / (last.min() - first.max()),
    )
    trials = parts.groupby("trial").agg({"tail": "mean", "auc": "sum"} | dict.fromkeys(_KEYS, "first"))
    table = trials.groupby(_KEYS)["tail"].agg(["mean", "var", "count"])
    table = _with_interval(table.assign(auc=trials.groupby(_KEYS)["auc"].mean()).sort_values("mean", ascending=False))

    best, others = table.iloc[0], len(table) - 1
    freedom = (table["count"] - 1).sum()
    pooled = (table["var"] * (table["count"] - 1)).sum() / freedom
    t = (best["mean"] - table["mean"]) / np.sqrt(pooled * (1 / best["count"] + 1 / table["count"]))
    means, variances, counts = table[["mean", "var", "count"]].to_numpy().T
    welch = stats.ttest_ind_from_stats(means[0], variances[0] ** 0.5, counts[0], means, variances**0.5, counts, False)
    is_worse = (2 * stats.t.sf(t, freedom) < 0.025 / math.comb(len(table), 2)) & (welch.pvalue < 0.05 / others)
    return table.assign(is_worse=is_worse)


def pandas_curve(frame: pd.DataFrame) -> pd.DataFrame:
    rewards = frame[frame["name"] == _NAMES[0]]
    first, last = rewards["step"].min(), rewards["step"].max()
    binned = rewards.assign(bin=((rewards["step"] - first) * _BINS // (last - first)).clip(upper=_BINS - 1))
    trials = binned.groupby([*_KEYS, "bin", "trial"])["value"].mean()
    return _with_interval(trials.groupby([*_KEYS, "bin"]).agg(["mean", "var", "count"]))


def rows(folder: Path, scale: float) -> Iterator[Row]:
    frame = write_sweep(folder / "sweep", int(1000 * scale))
    rollscope.ingest(folder / "sweep", folder / "store")
    store = rollscope.Store(folder / "store")
    size = f"{frame['trial'].nunique():,} trials x {len(_NAMES)} names x {_POINTS:,} points"

    ours, peer = race(lambda: rollscope.sweep(store), lambda: pandas_sweep(frame), rounds=5)
    for mine, theirs in (("value", "mean"), ("ci_low", "ci_low"), ("auc", "auc")):
        agree(ours.answer[mine], peer.answer[theirs])
    agree(ours.answer["verdict"] == "worse", peer.answer["is_worse"])
    yield Row(f"`sweep` in process, {size}", "pandas on a ready frame", ours, peer, at_most=1)

    ours, peer = race(lambda: rollscope.curve("reward", store, by=_KEYS), lambda: pandas_curve(frame), rounds=5)
    for column in ("mean", "ci_low"):
        agree(ours.answer[column], peer.answer[column])
    yield Row(f"`curve` in process, {size}", "pandas on a ready frame", ours, peer, at_most=1)
