"""Writes what was seen of a job under the names, and in the files, of its trainer."""

import json
from pathlib import Path

import numpy as np
import polars as pl
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.proto.summary_pb2 import Summary

from benchmarks.scalars import event_record
from benchmarks.simulation.job import CONTROL, Job
from benchmarks.simulation.scenario import log_uniform, pick

_VERL = {
    "reward": "critic/score/mean",
    "validation_reward": "val-core/math/reward/mean@1",
    "entropy": "actor/entropy",
    "kl": "actor/kl_loss",
    "grad_norm": "actor/grad_norm",
    "loss": "actor/pg_loss",
    "length": "response_length/mean",
    "truncated_share": "response_length/clip_ratio",
}
NAMES = {
    "verl": _VERL,
    "verl-console": _VERL,
    "trl": {
        "reward": "reward",
        "validation_reward": "eval_reward",
        "entropy": "entropy",
        "kl": "kl",
        "grad_norm": "grad_norm",
        "loss": "loss",
        "length": "completions/mean_length",
        "truncated_share": "completions/clipped_ratio",
        "zero_advantage_share": "frac_reward_zero_std",
    },
    "llm-csv": {
        "reward": "mean_reward",
        "validation_reward": "val_reward",
        "entropy": "entropy",
        "kl": "kl",
        "grad_norm": "grad_norm",
        "loss": "loss",
        "length": "avg_response_len",
    },
    "llm-jsonl": {
        "reward": "train/reward",
        "validation_reward": "eval/reward",
        "entropy": "train/entropy",
        "kl": "train/kl",
        "grad_norm": "train/grad_norm",
        "loss": "train/loss",
        "length": "train/response_length",
    },
    "sb3": {
        "reward": "rollout/ep_rew_mean",
        "validation_reward": "eval/mean_reward",
        "entropy": "train/entropy_loss",
        "kl": "train/approx_kl",
        "loss": "train/policy_gradient_loss",
        "value_loss": "train/value_loss",
        "explained_variance": "train/explained_variance",
    },
    "cleanrl": {
        "reward": "charts/episodic_return",
        "entropy": "losses/entropy",
        "kl": "losses/approx_kl",
        "loss": "losses/policy_loss",
        "value_loss": "losses/value_loss",
        "explained_variance": "losses/explained_variance",
    },
    "control-csv": {
        "reward": "mean_return",
        "validation_reward": "eval_return",
        "entropy": "entropy",
        "kl": "approx_kl",
        "grad_norm": "grad_norm",
        "loss": "policy_loss",
        "value_loss": "value_loss",
    },
}
# Each task's share of one of verl's steps.
_TASKS = {"gen": 0.55, "old_log_prob": 0.08, "ref": 0.07, "update_actor": 0.3}


def write_log(job: Job, seen: dict[str, np.ndarray], folder: Path) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Gives the iterations, and the signals that were logged, with NaN where one was not."""
    random, count = job.random, len(job.time)
    apart = pick(random, (128, 2048, 16384)) if job.trainer in CONTROL else pick(random, (1, 1, 5, 10))
    iterations = np.arange(1, count + 1) * (1 if job.trainer.startswith("verl") else apart)
    validates = np.zeros(count, bool)
    if job.validation is not None or job.pause or random.random() < 0.5:
        every = max(2, count // random.integers(10, 40))
        validates[every - 1 :: every] = True

    names = NAMES[job.trainer] | {f"part/{part}": f"rewards/{part}/mean" for part in job.parts}
    logged = {signal: seen[signal] for signal in names if signal in seen}
    if not validates.any():
        logged.pop("validation_reward", None)
    log = pl.DataFrame({names[signal]: values for signal, values in logged.items()})
    if "validation_reward" in logged:
        name = names["validation_reward"]
        log = log.with_columns(pl.when(pl.Series(validates)).then(pl.col(name)).alias(name))
        logged["validation_reward"] = np.where(validates, logged["validation_reward"], np.nan)
    if job.trainer.startswith("verl"):
        log = log.hstack(_timers(job, seen["length"], validates))
        logged["step_s"] = log["timing_s/step"].to_numpy()
    _write(job.trainer, iterations, log, folder)
    return iterations, logged


def _timers(job: Job, length: np.ndarray, validates: np.ndarray) -> pl.DataFrame:
    random, count = job.random, len(job.time)
    responses, prompt = pick(random, (256, 1024, 4096)), random.uniform(50, 200)
    usual = log_uniform(random, 5, 500)
    timers = {}
    for task, share in _TASKS.items():
        tokens = length if task == "gen" else length + prompt
        noise = np.exp(random.uniform(0.01, 0.06) * random.standard_t(4, count))
        timers[task] = usual * share * tokens / tokens[0] * noise * job.slowness.get(task, 1)
        # The first step compiles kernels and fills caches.
        timers[task][0] *= random.uniform(1, 3)
    saves = (np.arange(1, count + 1) % max(3, count // 8) == 0) & (job.pause > 0)
    timers["testing"] = np.where(validates, usual * (job.pause or 0.5), np.nan)
    timers["save_checkpoint"] = np.where(saves, usual * job.pause, np.nan)
    timers["step"] = 1.01 * np.nansum(list(timers.values()), axis=0)
    columns = {f"timing_s/{task}": seconds for task, seconds in timers.items()}
    columns["timing_per_token_ms/gen"] = 1000 * timers["gen"] / (responses * length)
    columns["timing_per_token_ms/update_actor"] = 1000 * timers["update_actor"] / (responses * (length + prompt))
    columns["prompt_length/mean"] = np.full(count, prompt)
    columns["perf/total_num_tokens"] = np.round(responses * (length + prompt))
    return pl.DataFrame(columns, nan_to_null=True)


def _write(trainer: str, iterations: np.ndarray, log: pl.DataFrame, folder: Path) -> None:
    if trainer == "sb3":
        log = log.with_columns(-pl.col("train/entropy_loss"), pl.Series("time/total_timesteps", iterations))
        log.write_csv(folder / "progress.csv")
        return
    if trainer.endswith("-csv"):
        log.insert_column(0, pl.Series("step", iterations)).write_csv(folder / "metrics.csv")
        return

    entries = {
        step: {name: value for name, value in row.items() if value is not None}
        for step, row in zip(iterations.tolist(), log.iter_rows(named=True), strict=True)
    }
    if trainer == "verl":
        lines = [json.dumps({"step": step, "data": entry}) + "\n" for step, entry in entries.items()]
        (folder / "metrics.jsonl").write_text("".join(lines))
    elif trainer == "verl-console":
        lines = [_console_line(step, entry) for step, entry in entries.items()]
        (folder / "train.log").write_text("".join(lines))
    elif trainer == "llm-jsonl":
        lines = [json.dumps({"step": step, **entry}) + "\n" for step, entry in entries.items()]
        (folder / "metrics.jsonl").write_text("".join(lines))
    elif trainer == "trl":
        (folder / "trainer_state.json").write_text(json.dumps(_trainer_state(entries)))
    else:
        (folder / "events.out.tfevents.1700000000.host").write_bytes(_events(entries))


def _console_line(step: int, entry: dict[str, float]) -> str:
    figures = " - ".join(f"{name}:{value}" for name, value in entry.items())
    return f"(TaskRunner pid=4242) step:{step} - {figures}\n"


def _trainer_state(entries: dict[int, dict[str, float]]) -> dict[str, object]:
    last = max(entries)
    history = []
    for step, entry in entries.items():
        place = {"epoch": step / last, "step": step}
        history.append({name: value for name, value in entry.items() if name != "eval_reward"} | place)
        if "eval_reward" in entry:
            history.append({"eval_reward": entry["eval_reward"]} | place)
    return {"epoch": 1.0, "global_step": last, "log_history": history, "logging_steps": min(entries), "max_steps": last}


def _events(entries: dict[int, dict[str, float]]) -> bytes:
    events = [Event(wall_time=1.7e9, file_version="brain.Event:2")]
    for number, (step, entry) in enumerate(entries.items()):
        for name, value in entry.items():
            summary = Summary(value=[Summary.Value(tag=name, simple_value=value)])
            events.append(Event(wall_time=1.7e9 + 2 * number, step=step, summary=summary))
    return b"".join(event_record(event) for event in events)
