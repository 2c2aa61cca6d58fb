"""Small synthetic trainer logs. `steps` maps each iteration to its metrics."""

from tests.samples._declared import Declared
from tests.support import write

RAY = "\x1b[36m(TaskRunner pid=4021)\x1b[0m "
VERL_STEPS = {
    1: {"critic/score/mean": 0.25, "timing_s/gen": 6.0, "timing_s/update_actor": 3.0, "timing_s/step": 10.0},
    2: {"critic/score/mean": 0.5, "timing_s/gen": 7.5, "timing_s/update_actor": 3.5, "timing_s/step": 12.0},
}
MINDSPEED_STEPS = {
    1: {"grpo/score/mean": 0.25, "timing/rollout": 6.0, "timing/update": 3.0, "timing/all": 10.0},
    2: {"grpo/score/mean": 0.5, "timing/rollout": 7.5, "timing/update": 3.5, "timing/all": 12.0},
}


def verl_line(step, metrics, prefix=RAY):
    return " - ".join([f"{prefix}step:{step}", *(f"{name}:{value}" for name, value in metrics.items())]) + "\n"


def mindspeed_line(step, metrics):
    fields = (f"{name} : {value:.4f}" for name, value in metrics.items())
    return " | ".join([f"[2026-01-05 08:00:00] iteration: {step} / 100", *fields]) + " \n"


def verl_console(folder, steps=VERL_STEPS):
    return write(folder / "train.log", "Loading the model\n" + "".join(verl_line(*step) for step in steps.items()))


def verl_metrics(folder, steps=VERL_STEPS):
    return write(folder / "metrics.jsonl", [{"step": step, "data": metrics} for step, metrics in steps.items()])


def mindspeed_console(folder, steps=MINDSPEED_STEPS):
    return write(folder / "train.log", "Loading the model\n" + "".join(mindspeed_line(*step) for step in steps.items()))


def _declared(steps, cut_at):
    """The cut is in the line of step 2, after some of its metrics. They go with the rest of that line."""
    rows = {step: [(step, name, value) for name, value in metrics.items()] for step, metrics in steps.items()}
    return Declared({"trainer_metrics": rows[1] + rows[2]}, cut_at, before_cut={"trainer_metrics": rows[1]})


SAMPLES = {"verl-console": verl_console, "verl-metrics": verl_metrics, "mindspeed-console": mindspeed_console}
DECLARED = {
    "verl-console": _declared(VERL_STEPS, cut_at="update_actor"),
    "verl-metrics": _declared(VERL_STEPS, cut_at="update_actor"),
    "mindspeed-console": _declared(MINDSPEED_STEPS, cut_at="update"),
}
