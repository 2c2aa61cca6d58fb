"""The steps of each kind of case, in tables of a bounded size."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from rollscope.errors import UsageError
from rollscope.generation.cases import BenchmarkCase, RandomCase
from rollscope.mstx.model import Config
from rollscope.options import MB

_MOST_ROWS = 1 << 18
_MOST_PAYLOAD_BYTES = 8 * MB
_OBSERVATION_SIZE = 4
# The random case's time limit, and the scale of its gamma lengths, as multiples of its mean length. This scale makes
# the mean come out right after the limit has cut the longest episodes.
_TIME_LIMIT = 1.5
_GAMMA_SCALE = 0.6294


def fixture_steps(case: BenchmarkCase, episodes: range, state: Any, action: Any) -> Iterator[pa.Table]:
    """An episode without steps is one row with neither step nor reward."""
    states = _array_of_one(state, "state")
    actions = _array_of_one(action, "action")
    rows_per_episode = max(1, case.steps)
    row_bytes = max(1, states.nbytes + actions.nbytes)
    rows_per_table = max(1, min(_MOST_ROWS, _MOST_PAYLOAD_BYTES // row_bytes))
    first, end = episodes.start * rows_per_episode, episodes.stop * rows_per_episode
    # A case without episodes still yields one table, which is empty.
    table_starts = range(first, end, rows_per_table) if episodes else [first]
    for start in table_starts:
        episode, step = np.divmod(np.arange(start, min(end, start + rows_per_table)), rows_per_episode)
        is_last = step == case.steps - 1
        absent = np.full(len(step), case.steps == 0)
        always_the_first = pa.array(np.zeros(len(step), np.int8))
        observation = states.take(always_the_first)
        yield pa.table(
            {
                "episode_key": episode,
                "step": pa.array(step, mask=absent),
                "reward": pa.array(np.where(is_last, float(case.reward_scale), 0.0), mask=absent),
                "terminated": is_last,
                "truncated": np.zeros(len(step), bool),
                "observation": observation,
                "action": actions.take(always_the_first),
                "next_observation": observation,
            }
        )


def random_steps(case: RandomCase, episodes: range, config: Config) -> Iterator[pa.Table]:
    """A range's rows depend only on the seed and the range, so any worker makes the same ones."""
    random = np.random.default_rng([case.seed, episodes.start])
    limit = math.ceil(case.steps * _TIME_LIMIT)
    drawn_lengths = random.gamma(2, case.steps * _GAMMA_SCALE, len(episodes))
    uncut_lengths = np.maximum(1, np.rint(drawn_lengths)).astype(np.int64)
    lengths = np.minimum(uncut_lengths, limit)
    is_cut = uncut_lengths > limit
    skill = random.normal(0.2, 0.3, len(episodes))
    tasks, micro_batches = _places(config)
    place = random.integers(len(tasks), size=len(episodes), dtype=np.int32)

    ends = np.cumsum(lengths)
    starts = ends - lengths
    total_steps = int(lengths.sum())
    for start in range(0, total_steps, _MOST_ROWS):
        stop = min(start + _MOST_ROWS, total_steps)
        # How many of each episode's steps fall into this table.
        counts = np.maximum(0, np.minimum(ends, stop) - np.maximum(starts, start))
        episode = np.repeat(np.arange(len(episodes)), counts)
        step = np.arange(start, stop) - starts[episode]
        is_last = step == lengths[episode] - 1
        observation = random.random(len(step) * _OBSERVATION_SIZE, np.float32)
        yield pa.table(
            {
                "episode_key": episode + episodes.start,
                "step": step,
                "reward": (skill[episode] + random.random(len(step)) - 0.5) * case.reward_scale,
                "terminated": is_last & ~is_cut[episode],
                "truncated": is_last & is_cut[episode],
                "task": tasks.take(place[episode]),
                "micro_batch": micro_batches.take(place[episode]),
                "observation": pa.FixedSizeListArray.from_arrays(pa.array(observation), _OBSERVATION_SIZE),
                "action": random.integers(4, size=len(step), dtype=np.int32),
            }
        )


def _places(config: Config) -> tuple[pa.Array, pa.Array]:
    """The task and the micro-batch of each place in the config that an episode can be assigned to."""
    tasks: list[str | None] = []
    micro_batches: list[str | None] = []
    for task in config.tasks:
        names: list[str | None] = [entry.name for entry in task.micro_batches]
        for name in names or [None]:
            tasks.append(task.name)
            micro_batches.append(name)
    if not tasks:
        tasks, micro_batches = [None], [None]
    return pa.array(tasks, pa.string()).dictionary_encode(), pa.array(micro_batches, pa.string()).dictionary_encode()


def _array_of_one(value: Any, what: str) -> pa.Array:
    # Arrow converts only NumPy arrays of one dimension.
    is_unconvertible = isinstance(value, np.ndarray) and value.ndim != 1
    try:
        return pa.array([value.tolist() if is_unconvertible else value])
    except (pa.ArrowException, TypeError, OverflowError) as error:
        raise UsageError(f"Arrow cannot hold the {what} {value!r}: {error}") from error
