"""The aggregate metrics of Agarwal et al. (2021), and their stratified bootstrap.

`scores` has one row per draw. Its columns are the first env's seeds, then the second env's, and so on. `sizes` has the
number of seeds of each env.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float64]
Sizes = NDArray[np.int64]
Metric = Callable[[Scores, Sizes], Scores]
_CELLS_AT_ONCE = 1 << 18


def iqm(scores: Scores, sizes: Sizes) -> Scores:
    """The interquartile mean: that of the middle half of all scores."""
    _, count = scores.shape
    quarter = count // 4
    middle_half = np.sort(scores, axis=1)[:, quarter : count - quarter]
    return np.asarray(middle_half.mean(axis=1))


def mean(scores: Scores, sizes: Sizes) -> Scores:
    return np.asarray(_env_means(scores, sizes).mean(axis=1))


def median(scores: Scores, sizes: Sizes) -> Scores:
    ordered = np.sort(_env_means(scores, sizes), axis=1)
    lower_middle = ordered[:, (len(sizes) - 1) // 2]
    upper_middle = ordered[:, len(sizes) // 2]
    return np.asarray((lower_middle + upper_middle) / 2)


def optimality_gap(scores: Scores, sizes: Sizes) -> Scores:
    return np.asarray(1 - np.minimum(scores, 1).mean(axis=1))


def share_above(threshold: float) -> Metric:
    """A point of a performance profile. Each env weighs the same."""
    return lambda scores, sizes: mean((scores > threshold).astype(np.float64), sizes)


METRICS: dict[str, Metric] = {"iqm": iqm, "mean": mean, "median": median, "optimality_gap": optimality_gap}


def bootstrap(
    envs: Sequence[Sequence[float]], metrics: Sequence[Metric], draws: int, alpha: float, random: np.random.Generator
) -> list[tuple[float, float, float]]:
    """Each metric's value and percentile interval, resampling seeds within each env."""
    scores = np.concatenate(envs)
    sizes = np.array([len(env) for env in envs])
    drawn_by_metric: list[list[Scores]] = [[] for _ in metrics]
    for block in _resampled(scores, sizes, draws, random):
        for metric, drawn in zip(metrics, drawn_by_metric, strict=True):
            drawn.append(metric(block, sizes))
    results = []
    for metric, drawn in zip(metrics, drawn_by_metric, strict=True):
        (value,) = metric(scores[np.newaxis], sizes)
        results.append(_with_interval(value, np.concatenate(drawn), alpha))
    return results


def probability_of_improvement(
    first: Sequence[Sequence[float]],
    second: Sequence[Sequence[float]],
    draws: int,
    alpha: float,
    random: np.random.Generator,
) -> tuple[float, float, float]:
    """The chance that a seed of the first beats one of the second on a random env. A tie counts half."""
    value, drawn = 0.0, np.zeros(draws)
    for first_scores, second_scores in zip(first, second, strict=True):
        # For each pair of seeds: 1 if the first's is higher, 0 if it is lower, and a half for a tie.
        wins = (np.sign(np.subtract.outer(first_scores, second_scores)) + 1) / 2
        value += wins.mean()
        block_size = max(1, _CELLS_AT_ONCE // max(wins.shape))
        for start in range(0, draws, block_size):
            stop = min(start + block_size, draws)
            first_counts = _times_drawn(len(first_scores), stop - start, random)
            second_counts = _times_drawn(len(second_scores), stop - start, random)
            drawn[start:stop] += ((first_counts @ wins) * second_counts).sum(axis=1) / wins.size
    return _with_interval(value / len(first), drawn / len(first), alpha)


def _times_drawn(seeds: int, draws: int, random: np.random.Generator) -> NDArray[np.int64]:
    """A row for each resample of the seeds, which says how often each seed is in it."""
    return random.multinomial(seeds, np.full(seeds, 1 / seeds), draws)


def _resampled(scores: Scores, sizes: Sizes, draws: int, random: np.random.Generator) -> Iterator[Scores]:
    """Blocks of draws. In a draw, each score is replaced by a random one of the same env."""
    env_starts = np.repeat(np.cumsum(sizes) - sizes, sizes)
    env_sizes = np.repeat(sizes, sizes)
    block_size = max(1, _CELLS_AT_ONCE // len(scores))
    for start in range(0, draws, block_size):
        shape = (min(block_size, draws - start), len(scores))
        places_in_env = (random.random(shape) * env_sizes).astype(np.int64)
        yield scores[env_starts + places_in_env]


def _env_means(scores: Scores, sizes: Sizes) -> Scores:
    return np.asarray(np.add.reduceat(scores, np.cumsum(sizes) - sizes, axis=1) / sizes)


def _with_interval(value: float, drawn: Scores, alpha: float) -> tuple[float, float, float]:
    low, high = np.quantile(drawn, [alpha / 2, 1 - alpha / 2])
    return float(value), float(low), float(high)
