"""Decides whether a table is a log, or belongs to the readers of steps and episodes."""

import json
import re
from contextlib import suppress
from itertools import pairwise

from rollscope.errors import InputError
from rollscope.options import MB
from rollscope.readers.columns import PAYLOAD, candidates, map_columns, normal, role_count
from rollscope.readers.logs.metrics import number_in
from rollscope.readers.probe import Probe
from rollscope.readers.scalars.table.head import Head
from rollscope.readers.scalars.table.names import is_figure, is_of_a_batch, step_tiers
from rollscope.readers.scalars.table.trainers import is_wandb_export, trainer_of
from rollscope.readers.text.stream import UNREADABLE, open_text

_END_FLAGS = ("terminated", "truncated", "done")
_FEWEST_REPORTS = 3
_TEXTS = {"prompt", "response", "completion", "messages"}
# Columns that rollscope's own results have, which are often saved beside the logs.
_OWN_RESULTS = (
    {"episodes", "mean_reward", "best_reward"},
    {"policy", "env", "episodes", "mean_reward"},
    {"ci_low", "ci_high"},
    {"lower", "upper", "episodes"},
    {"success_basis"},
    {"iteration_basis"},
    {"run", "trial", "iteration", "name", "value"},
)
# So far into JSON Lines, a key is looked for that only the last step of an episode has.
_SEARCH_BYTES = 8 * MB
_ENDING_KEY = re.compile(rb'(?:[dD]one|[tT]ermina|[tT]runcat|[tT]imeout|[eE]pisode)\w*" ?:')


def is_log(head: Head, probe: Probe | None) -> bool:
    """`probe` is None for a table in memory."""
    if any(own <= set(head.names) for own in _OWN_RESULTS) or not _looks_like_a_log(head):
        return False
    columns = probe.keys if probe and probe.keys else _top_level(head)
    if not role_count(columns, {}):
        return True
    if probe and probe.keys:
        columns = list(dict.fromkeys([*columns, *_keys_of_endings(probe)]))
    return not _is_plainly_episodes(columns, head)


def _top_level(head: Head) -> list[str]:
    """The names without those of nested keys."""
    return [name for name in head.names if "/" not in name or name.partition("/")[0] not in head.names]


def _looks_like_a_log(head: Head) -> bool:
    names = head.names
    if trainer_of(names):
        return True
    tiers = step_tiers(names)
    step = next((name for tier in tiers for name in tier if _numbers(name, head)), None)
    if step is None:
        return False
    if is_wandb_export(names):
        return True
    words = {word for name in names for word in normal(name).split("_")}
    has_payload = any(candidates(role, names) for role in PAYLOAD) or _TEXTS & {normal(name) for name in names}
    if has_payload and "loss" not in words:
        return False
    if any(is_figure(name) for name in names):
        return True
    if _skips_episodes(names, head):
        return True
    if any(candidates(role, names) for role in ("episode_key", *_END_FLAGS)):
        return False
    if (any(map(is_of_a_batch, names)) or _has_mean_length(names, head)) and _always_rises(step, head):
        return True
    if role_count(names, {}):
        return _counts_training(step, head)
    return any(_numbers(name, head) for name in names if name != step)


def _counts_training(step: str, head: Head) -> bool:
    """For a bare table such as `step, reward`. The steps of an episode go up by one, and those of a log need not."""
    if candidates("length", [name for name in head.names if name != step]):
        return False
    steps_of_an_episode = candidates("step", head.names)
    if step not in steps_of_an_episode:
        return not steps_of_an_episode
    return _has_gaps(_numbers(step, head))


def _is_plainly_episodes(columns: list[str], head: Head) -> bool:
    """Whether the table readers take it with neither an error nor a doubt about where its episodes end."""
    try:
        mapping = map_columns(columns, {}, place="")
    except InputError:
        return False
    flags = [mapping.roles[role] for role in (*_END_FLAGS, "success") if role in mapping.roles]
    if any(0 < share < 1 for flag in flags for share in _numbers(flag, head)):
        return False
    if mapping.rests_on_items or _skips_episodes(columns, head) or _has_mean_length(columns, head):
        return False
    if mapping.table == "episodes" and not candidates("total_reward", columns) and not candidates("reward", columns):
        # A name such as `train_return` is as often that of a mean, which is logged every so many episodes.
        return _has_every_episode(mapping.roles.get("episode_key"), mapping.roles["total_reward"], head)
    return mapping.table == "episodes" or any(role in mapping.roles for role in ("episode_key", *_END_FLAGS, *PAYLOAD))


def _skips_episodes(names: list[str], head: Head) -> bool:
    """For `episode, timestep, reward` where both go up at every row, so that a row is a report and no step."""
    ids, steps = candidates("episode_key", names), candidates("step", names)
    if not (ids and steps and candidates("reward", names)) or len(head.rows) < _FEWEST_REPORTS:
        return False
    if any(candidates(role, names) for role in (*PAYLOAD, *_END_FLAGS, "length")):
        return False
    if not (_always_rises(ids[0], head) and _always_rises(steps[0], head)):
        return False
    episodes = _numbers(ids[0], head)
    # Most episodes have no row.
    return episodes[-1] - episodes[0] >= 2 * (len(head.rows) - 1)


def _has_mean_length(names: list[str], head: Head) -> bool:
    """The length of one episode is a whole number. A table of episodes may end in a row with their average."""
    if candidates("episode_key", names):
        return False
    lengths = [length for name in candidates("length", names) for length in _numbers(name, head)]
    return sum(length % 1 > 0 for length in lengths) > len(lengths) / 2


def _always_rises(name: str, head: Head) -> bool:
    numbers = _numbers(name, head)
    return len(numbers) == len(head.rows) and numbers == sorted(set(numbers))


def _has_every_episode(id_column: str | None, return_column: str, head: Head) -> bool:
    if id_column is None or len(_numbers(return_column, head)) < len(head.rows):
        return False
    return not _has_gaps(_numbers(id_column, head))


def _has_gaps(numbers: list[float]) -> bool:
    strides = [later - earlier for earlier, later in pairwise(sorted(set(numbers)))]
    return bool(strides) and min(strides) > 1


def _keys_of_endings(probe: Probe) -> list[str]:
    """The keys of the first line with each key such as `done`."""
    data = b""
    with suppress(*UNREADABLE), open_text(probe.path, probe.options.encoding, errors="replace") as stream:
        data = stream.read(_SEARCH_BYTES)
    keys: list[str] = []
    for ending in dict.fromkeys(_ENDING_KEY.findall(data)):
        place = data.index(ending)
        line, _, _ = data[data.rfind(b"\n", 0, place) + 1 :].partition(b"\n")
        with suppress(ValueError, RecursionError):
            record = json.loads(line)
            keys += record if isinstance(record, dict) else []
    return keys


def _numbers(name: str, head: Head) -> list[float]:
    """Those in the first rows of a column, with either decimal mark and any spaces."""
    cells = ("".join(str(row.get(name)).replace(",", ".").split()) for row in head.rows)
    return [number for number in map(number_in, cells) if number is not None]
