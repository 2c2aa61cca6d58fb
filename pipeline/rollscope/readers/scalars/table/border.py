"""Decides whether a table is a log, or belongs to the readers of steps and episodes."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from rollscope.errors import InputError
from rollscope.readers.columns import PAYLOAD, candidates, map_columns, normal, role_count
from rollscope.readers.logs.metrics import number_in
from rollscope.readers.scalars.table.names import is_figure, step_tiers
from rollscope.readers.scalars.table.trainers import is_wandb_export, trainer_of

Row = Mapping[str, Any]

_END_FLAGS = ("terminated", "truncated", "done")
_TEXTS = {"prompt", "response", "completion", "messages"}
# Columns that rollscope's own results have, which are often saved beside the logs.
_OWN_RESULTS = (
    {"episodes", "mean_reward", "best_reward"},
    {"ci_low", "ci_high"},
    {"run", "trial", "iteration", "name", "value"},
)


def is_log(names: list[str], rows: Sequence[Row], step_column: str | None) -> bool:
    """Judges by the names and the first few rows."""
    if step_column in names:
        return True
    if _is_plainly_episodes(names, rows) or any(own <= set(names) for own in _OWN_RESULTS):
        return False
    if trainer_of(names):
        return True
    tiers = step_tiers(names)
    if not tiers:
        return False
    step = tiers[0][0]
    steps = [number for row in rows if (number := _number(row.get(step))) is not None]
    if not steps or len(names) == 1:
        return False
    if is_wandb_export(names):
        return True
    if any(candidates(role, names) for role in PAYLOAD) and not _has_loss(names):
        return False
    if _TEXTS & {normal(name) for name in names} and not _has_loss(names):
        return False
    if any(is_figure(name) for name in names):
        return True
    if any(candidates(role, names) for role in ("episode_key", *_END_FLAGS)):
        return False
    if role_count(names, {}):
        return _counts_training(step, names, steps)
    return any(_number(value) is not None for row in rows for name, value in row.items() if name != step)


def _is_plainly_episodes(names: list[str], rows: Sequence[Row]) -> bool:
    """Whether the table readers take it with neither an error nor a doubt about where its episodes end."""
    if not role_count(names, {}):
        return False
    try:
        mapping = map_columns(names, {}, place="")
    except InputError:
        return False
    if mapping.table == "episodes":
        return True
    return any(role in mapping.roles for role in ("episode_key", *_END_FLAGS, *PAYLOAD))


def _counts_training(step: str, names: list[str], steps: list[float]) -> bool:
    """For a bare table such as `step, reward`. The steps of an episode go up by one, and those of a log need not."""
    if candidates("length", [name for name in names if name != step]):
        return False
    if step not in candidates("step", names):
        return not candidates("step", names)
    strides = [later - earlier for earlier, later in pairwise(sorted(set(steps)))]
    return bool(strides) and min(strides) > 1


def _has_loss(names: list[str]) -> bool:
    return any("loss" in normal(name).split("_") for name in names)


def _number(cell: object) -> float | None:
    return number_in(str(cell)) if isinstance(cell, str | int | float) else None
