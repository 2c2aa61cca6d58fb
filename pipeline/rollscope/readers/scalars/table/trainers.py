"""What is particular to the progress file of each trainer. A log that fits none of them is home-made."""

from collections.abc import Collection
from dataclasses import dataclass


@dataclass(frozen=True)
class Trainer:
    """
    Attributes:
        marks: The columns by which its files are known. They have all of them.
        steps: The columns that may be its x. The first that has values is.
        elapsed: The column of seconds since the job started.
        config: The key under which each row repeats the hyperparameters.
        ignored: Columns that are no figures, even if they look like numbers.
        clock: A column that has the time of day in every row, unless the row's cells are in another order.
    """

    marks: tuple[str, ...]
    steps: tuple[str, ...]
    elapsed: str | None = None
    config: str | None = None
    ignored: tuple[str, ...] = ()
    clock: str | None = None


SB3 = Trainer(marks=("time/total_timesteps",), steps=("time/total_timesteps",), elapsed="time/time_elapsed")
SB3_BEFORE_1_2 = Trainer(marks=("time/total timesteps",), steps=("time/total timesteps",), elapsed="time/time_elapsed")
RLLIB = Trainer(
    marks=("training_iteration", "time_this_iter_s", "time_total_s"),
    steps=("timesteps_total", "num_env_steps_sampled_lifetime", "training_iteration"),
    elapsed="time_total_s",
    config="config",
    ignored=("trial_id", "experiment_id", "experiment_tag", "hostname", "node_ip", "date"),
    clock="timestamp",
)
SPINNING_UP = Trainer(marks=("Epoch", "TotalEnvInteracts"), steps=("TotalEnvInteracts",), elapsed="Time")
DREAMER = Trainer(marks=("step", "episode/score"), steps=("step",))
TINKER = Trainer(marks=("step", "progress/done_frac"), steps=("step",))

_TRAINERS = (SB3, SB3_BEFORE_1_2, RLLIB, SPINNING_UP, DREAMER, TINKER)


def trainer_of(names: Collection[str]) -> Trainer | None:
    return next((trainer for trainer in _TRAINERS if all(mark in names for mark in trainer.marks)), None)


def is_wandb_export(names: list[str]) -> bool:
    """A chart that was exported from W&B has its x, and then a column `RUN - NAME` for each line."""
    return len(names) > 1 and all(" - " in name for name in names[1:])
