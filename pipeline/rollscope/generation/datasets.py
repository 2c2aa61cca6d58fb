"""The steps of each kind of case, in tables of a bounded size."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from rollscope.errors import UsageError
from rollscope.generation.cases import BenchmarkCase, RandomCase
from rollscope.mstx.model import Config
from rollscope.options import MB

_ROWS = 1 << 18
_OBSERVATION_SIZE = 4


def fixture_steps(case: BenchmarkCase, episodes: range, state: Any, action: Any) -> Iterator[pa.Table]:
    """An episode without steps is one row with neither step nor reward."""
    states, actions = _single(state, "state"), _single(action, "action")
    each = max(1, case.steps)
    rows = max(1, min(_ROWS, 8 * MB // max(1, states.nbytes + actions.nbytes)))
    first, end = episodes.start * each, episodes.stop * each
    for start in range(first, end, rows) or [first]:
        episode, step = np.divmod(np.arange(start, min(end, start + rows)), each)
        is_last = step == case.steps - 1
        absent = np.full(len(step), case.steps == 0)
        same = pa.array(np.zeros(len(step), np.int8))
        observation = states.take(same)
        yield pa.table(
            {
                "episode_key": episode,
                "step": pa.array(step, mask=absent),
                "reward": pa.array(np.where(is_last, float(case.reward_scale), 0.0), mask=absent),
                "terminated": is_last,
                "truncated": np.zeros(len(step), bool),
                "observation": observation,
                "action": actions.take(same),
                "next_observation": observation,
            }
        )


def random_steps(case: RandomCase, episodes: range, config: Config) -> Iterator[pa.Table]:
    """A range's rows depend only on the seed and the range, so any worker makes the same ones."""
    random = np.random.default_rng([case.seed, episodes.start])
    limit = -(-case.steps * 3 // 2)
    # Gamma lengths, scaled so that after the time limit has cut them their mean is still `steps`.
    natural = np.maximum(1, np.rint(random.gamma(2, case.steps * 0.6294, len(episodes)))).astype(np.int64)
    lengths, cut = np.minimum(natural, limit), natural > limit
    skill = random.normal(0.2, 0.3, len(episodes))
    places: list[tuple[str | None, str | None]] = []
    for task in config.tasks:
        places += [(task.name, entry.name) for entry in task.micro_batches] or [(task.name, None)]
    names = [
        pa.array(column, pa.string()).dictionary_encode() for column in zip(*places or [(None, None)], strict=True)
    ]
    place = random.integers(len(names[0]), size=len(episodes), dtype=np.int32)

    ends = np.cumsum(lengths)
    starts = ends - lengths
    for start in range(0, int(ends[-1]) if len(ends) else 0, _ROWS):
        stop = min(start + _ROWS, int(ends[-1]))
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
                "terminated": is_last & ~cut[episode],
                "truncated": is_last & cut[episode],
                "task": names[0].take(place[episode]),
                "micro_batch": names[1].take(place[episode]),
                "observation": pa.FixedSizeListArray.from_arrays(pa.array(observation), _OBSERVATION_SIZE),
                "action": random.integers(4, size=len(step), dtype=np.int32),
            }
        )


def _single(value: Any, what: str) -> pa.Array:
    try:
        return pa.array([value.tolist() if isinstance(value, np.ndarray) and value.ndim != 1 else value])
    except (pa.ArrowException, TypeError, OverflowError) as error:
        raise UsageError(f"Arrow cannot hold the {what} {value!r}: {error}") from error
