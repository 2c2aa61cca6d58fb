"""Writes the logs and configs of small sweeps."""

import json

from tests.support import write


def trial(name, series, steps=None, **params):
    """`series` is a list of rewards, or such lists by name. Steps count from 1."""
    series = series if isinstance(series, dict) else {"reward": series}
    count = len(next(iter(series.values())))
    rows = [
        {"step": step, "aux/figure": 0.5, "aux/loss_scale": 1.5}
        | {key: values[index] for key, values in series.items()}
        for index, step in enumerate(steps or range(1, count + 1))
    ]
    write(f"sweep/{name}/metrics.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    if params:
        write(f"sweep/{name}/config.json", json.dumps({"gamma": 0.99, "batch_size": 64, **params}))
    return "sweep"


def ramp(end, count=10):
    """From end / count up to end."""
    return [end * step / count for step in range(1, count + 1)]


def three_settings():
    """The trials end at 10, 11, 12; at 9.5, 10.5, 11.5; and at 1, 2, 3."""
    for lr, lowest in ((0.01, 10), (0.001, 9.5), (0.1, 1)):
        for seed in range(3):
            name = f"job_{lr}_{seed}"
            trial(name, ramp(lowest + seed), optim={"lr": lr}, seed=seed, run_name=name, output_dir=f"/out/{name}")
    return "sweep"
