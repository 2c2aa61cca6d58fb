"""Small synthetic logs and configs in text."""

import io
import json

from tqdm import tqdm

from tests.samples._declared import Declared
from tests.support import write

HISTORY = [
    {"loss": 0.5, "grad_norm": 2.0, "reward": 0.25, "epoch": 0.5, "step": 10},
    {"loss": 0.125, "grad_norm": 1.0, "reward": 0.75, "epoch": 1.0, "step": 20},
]
SUMMARY = {"train_runtime": 9.5, "train_samples_per_second": 3.0, "train_loss": 0.3, "epoch": 1.0}


def points(history):
    return [(entry["step"], name, value) for entry in history for name, value in entry.items() if name != "step"]


def state_text(history, **more):
    return json.dumps({"global_step": history[-1]["step"], "log_history": history, **more}, indent=2)


def console_text(history, *, is_buffered=False):
    """What the Trainer's progress callback does, with tqdm itself. A bar is drawn only when an entry is printed."""
    console, held = io.StringIO(), io.StringIO()
    bar = tqdm(total=history[-1]["step"], file=console, mininterval=1000, ncols=60)
    for entry in history:
        bar.update(entry["step"] - bar.n)
        is_evaluation = "eval_loss" in entry
        nested = tqdm(total=3, file=console, leave=False, ncols=60) if is_evaluation else None
        printed = {name: f"{value:.4g}" for name, value in entry.items() if name != "step"}
        with tqdm.external_write_mode(file=console):
            print(printed, file=held if is_buffered else console)
        if nested is not None:
            nested.close()
    bar.close()
    return "Map: 100%|##########| 7/7 [00:00<00:00]\n" + console.getvalue() + held.getvalue()


def trainer_state(folder):
    return write(folder / "trainer_state.json", state_text(HISTORY))


def trl_console(folder):
    return write(folder / "train.log", console_text(HISTORY))


def log_table(folder):
    return write(folder / "metrics.jsonl", HISTORY)


def config(folder):
    return write(folder / "config.json", json.dumps({"optim": {"lr": 0.001}, "seed": 3}))


_LOG = Declared({"trainer_metrics": points(HISTORY)}, "reward", before_cut={"trainer_metrics": points(HISTORY[:1])})

SAMPLES = {"trainer-state": trainer_state, "trl-console": trl_console, "log-table": log_table, "config": config}
DECLARED = {
    "trainer-state": _LOG,
    "trl-console": _LOG,
    "log-table": _LOG,
    "config": Declared({"params": [("optim.lr", "0.001"), ("seed", "3")]}, "seed", before_cut={"params": []}),
}
