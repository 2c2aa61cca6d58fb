"""The viewer: its first chart beside TensorBoard's, and its panels on a large store. All data is synthetic."""

import json
import re
import shutil
import statistics
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks import first_chart
from benchmarks.first_chart import fetched, serving
from benchmarks.harness import Measured, Row, installation, measure, rollscope
from benchmarks.scalars import write_events

_EVENT_TRIALS, _SCALARS_IN_TRIAL, _LAST_STEP = 1000, 5000, 32_000
_SWEEP_TRIALS, _STEPS = 200, 5000
_NAMES = ["rollout/ep_rew_mean", "train/loss", "train/entropy", "train/approx_kl", *(f"aux/n{n}" for n in range(16))]
_DUMPS, _ROLLOUTS_IN_DUMP, _GROUP = 250, 4000, 8
_COMMITS = 3
_WHOLE_PANELS = ("index", "gates", "leads", "summary", "settings", "findings", "checks", "trials")
Question = dict[str, Any]


def rows(folder: Path, scale: float) -> Iterator[Row]:
    yield from first_chart_rows(folder, scale)
    yield from panel_rows(folder, scale)


def first_chart_rows(folder: Path, scale: float) -> Iterator[Row]:
    logs, store, trials = folder / "logs", folder / "ingested", max(2, int(_EVENT_TRIALS * scale))
    for seed in range(trials):
        write_events(logs / f"seed{seed}/events.out.tfevents.1700000000.host", _SCALARS_IN_TRIAL, seed)
    measure(rollscope("ingest", logs, "--store", store))
    with first_chart.chromium() as browser:
        rounds = [
            (
                first_chart.of_viewer(browser, [logs], trials, _LAST_STEP),
                first_chart.of_viewer(browser, ["--store", store], trials, _LAST_STEP),
                first_chart.of_tensorboard(browser, logs, trials, _LAST_STEP),
            )
            for _ in range(3)
        ]
    of_files, of_store, peer = (_median(list(measured)) for measured in zip(*rounds, strict=True))
    work = f"from launch to a chart of {trials:,} trials, among {trials * _SCALARS_IN_TRIAL:,} scalars"
    beside = "TensorBoard's page on the event files, until it has set the chart's axes; its painting is not counted"
    yield Row(f"`view` of event files, {work}", beside, of_files, peer, faster=5)
    yield Row(f"`view` of their store, {work}", beside, of_store, peer, faster=5)
    shutil.rmtree(logs)


def panel_rows(folder: Path, scale: float) -> Iterator[Row]:
    store, trials, dumps = folder / "store", max(4, int(_SWEEP_TRIALS * scale)), max(4, int(_DUMPS * scale))
    write_sweep(folder / "sweep", trials)
    write_dumps(folder / "job", dumps)
    measure(rollscope("ingest", folder / "sweep", folder / "job", "--store", store))
    scalars, rollouts = trials * _STEPS * len(_NAMES), dumps * _ROLLOUTS_IN_DUMP

    times: dict[str, list[Measured]] = defaultdict(list)
    with serving(rollscope("view", "--store", store, "--port", "0"), clean=installation.is_clean) as (url, pid):
        for commit in range(_COMMITS):
            (store / "manifest.json").touch()  # As after a commit, the server forgets all that it has worked out.
            for panel in _WHOLE_PANELS:
                times[f"`{panel}`"].append(measure(partial(fetched, url, panel=panel)))
            for name, question in _questions(times["`index`"][-1].answer, commit, dumps):
                times[name].append(measure(partial(fetched, url, **question)))
            for listed in times["`rollouts`"][-3:]:
                first, *_ = listed.answer["episodes"]
                times["`rollout`"].append(measure(partial(fetched, url, panel="rollout", id=first["id"])))
        peak_mb = _peak_mb(pid)
    if times["`rollouts` with a text"][0].answer["total"] != rollouts:
        raise AssertionError("A search for what every rollout has did not find them all.")

    for name, measured in times.items():
        worst = max(measured, key=lambda each: each.seconds)
        yield Row(f"The viewer's {name}, the median of {len(measured)} answers", "The worst", _median(measured), worst)
    everything = [each for measured in times.values() for each in measured]
    work = f"All of those, on {scalars:,} scalars and {rollouts:,} rollouts with text"
    worst = max(everything, key=lambda each: each.seconds)
    yield Row(work, "The worst", Measured(_median(everything).seconds, peak_mb, None), worst, under_mb=1000)


def _questions(index: dict[str, Any], commit: int, dumps: int) -> Iterator[tuple[str, Question]]:
    """No two of one commit are alike, so none is answered from memory."""
    curve = {"panel": "curve", "metric": _NAMES[commit]}
    yield "`curve`", curve | {"metric": "reward", "by": "setting"}
    yield "`curve`", curve | {"by": "trial"}
    yield "`curve`", curve | {"by": "lr", "along": "time"}
    yield "`curve`", curve | {"by": "trial", "first": 1000 * commit, "last": 1000 * commit + 300}
    yield "`scope`", {"panel": "scope", "scope": index["scopes"][0]["id"]}
    yield "`time`", {"panel": "time", "run": "job"}
    yield "`rollouts`", {"panel": "rollouts", "order": ("latest", "best", "longest")[commit]}
    yield "`rollouts`", {"panel": "rollouts", "first": dumps // 2 + commit, "last": dumps // 2 + commit}
    yield "`rollouts`", {"panel": "rollouts", "order": "worst", "offset": 1000 * (commit + 1)}
    yield "`rollouts` with a text", {"panel": "rollouts", "text": ("the answer", "is", "PLUS")[commit]}
    yield "`rollouts` with a text", {"panel": "rollouts", "text": f"is {1234 + commit}."}


def _median(measured: list[Measured]) -> Measured:
    return Measured(statistics.median(each.seconds for each in measured), None, None)


def _peak_mb(pid: int) -> float:
    """The kernel's own record of the most that the process had in memory."""
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return int(kilobytes) * 1024 / 1e6


def write_sweep(folder: Path, trials: int) -> None:
    """Settings of two seeds or more, each with a CSV log and a config."""
    steps = np.arange(1, _STEPS + 1)
    for number in range(trials):
        random, trial = np.random.default_rng(number), folder / f"trial{number}"
        trial.mkdir(parents=True)
        columns = {name: 1 + random.normal(0, 0.1, _STEPS) for name in _NAMES}
        columns[_NAMES[0]] += (1 + number % 2) * (1 - np.exp(-steps / 1000))
        log = pl.DataFrame({"step": steps, "_timestamp": 1.7e9 + steps * random.uniform(1, 2), **columns})
        log.write_csv(trial / "metrics.csv", float_precision=4)
        config = {"lr": 0.001 * (1 + number % 2), "batch_size": 64 * (1 + number // 4 % 5), "gamma": 0.99}
        (trial / "config.json").write_text(json.dumps(config | {"seed": number}))


def write_dumps(folder: Path, dumps: int) -> None:
    """As verl's, with its log of timers."""
    (folder / "rollouts").mkdir(parents=True)
    random, log = np.random.default_rng(0), []
    for step in range(1, dumps + 1):
        left, right = random.integers(1000, size=(2, _ROLLOUTS_IN_DUMP // _GROUP)).repeat(_GROUP, axis=1)
        is_right = random.random(_ROLLOUTS_IN_DUMP) < 0.2 + 0.6 * step / dumps
        sums = pl.DataFrame({"left": left, "right": right, "said": left + right + ~is_right, "score": is_right * 1.0})
        sums.select(
            "score",
            input=pl.format("What is {} plus {}? Think step by step.", "left", "right"),
            output=pl.format("I add {} to {}, and carry where I must. The answer is {}.", "right", "left", "said"),
            step=step,
        ).write_ndjson(folder / f"rollouts/{step}.jsonl")
        timers = {"timing_s/gen": 20.0, "timing_s/update_actor": 9.0, "timing_s/step": 30.0}
        log.append(json.dumps({"step": step, "data": timers}) + "\n")
    (folder / "metrics.jsonl").write_text("".join(log))
