"""The aggregate metrics of Agarwal et al. (2021), and their stratified bootstrap.

Scores are an array with one row per draw. Its columns are each env's seeds in turn, and `sizes` counts those.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float64]
Sizes = NDArray[np.int64]
Metric = Callable[[Scores, Sizes], Scores]
_CELLS_AT_ONCE = 1 << 18


def iqm(scores: Scores, sizes: Sizes) -> Scores:
    cut = scores.shape[1] // 4
    return np.asarray(np.sort(scores, axis=1)[:, cut : scores.shape[1] - cut].mean(axis=1))


def mean(scores: Scores, sizes: Sizes) -> Scores:
    return np.asarray(_env_means(scores, sizes).mean(axis=1))


def median(scores: Scores, sizes: Sizes) -> Scores:
    ordered = np.sort(_env_means(scores, sizes), axis=1)
    return np.asarray((ordered[:, (len(sizes) - 1) // 2] + ordered[:, len(sizes) // 2]) / 2)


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
    scores, sizes = np.concatenate(envs), np.array([len(env) for env in envs])
    drawn = [[metric(block, sizes) for metric in metrics] for block in _resampled(scores, sizes, draws, random)]
    values = (metric(scores[None], sizes)[0] for metric in metrics)
    return [
        _with_interval(value, np.concatenate(blocks), alpha)
        for value, blocks in zip(values, zip(*drawn, strict=True), strict=True)
    ]


def probability_of_improvement(
    first: Sequence[Sequence[float]],
    second: Sequence[Sequence[float]],
    draws: int,
    alpha: float,
    random: np.random.Generator,
) -> tuple[float, float, float]:
    """The chance that a seed of the first beats one of the second on a random env. A tie counts half."""
    value, drawn = 0.0, np.zeros(draws)
    for mine, theirs in zip(first, second, strict=True):
        wins = (np.sign(np.subtract.outer(mine, theirs)) + 1) / 2
        value += wins.mean()
        # A resample is how often each seed is taken.
        rows = max(1, _CELLS_AT_ONCE // max(wins.shape))
        for start in range(0, draws, rows):
            left, right = (random.multinomial(n, np.full(n, 1 / n), min(rows, draws - start)) for n in wins.shape)
            drawn[start : start + rows] += ((left @ wins) * right).sum(axis=1) / wins.size
    return _with_interval(value / len(first), drawn / len(first), alpha)


def _resampled(scores: Scores, sizes: Sizes, draws: int, random: np.random.Generator) -> Iterator[Scores]:
    starts, counts = np.repeat(np.cumsum(sizes) - sizes, sizes), np.repeat(sizes, sizes)
    rows = max(1, _CELLS_AT_ONCE // len(scores))
    for done in range(0, draws, rows):
        picks = (random.random((min(rows, draws - done), len(scores))) * counts).astype(np.int64)
        yield scores[picks + starts]


def _env_means(scores: Scores, sizes: Sizes) -> Scores:
    return np.asarray(np.add.reduceat(scores, np.cumsum(sizes) - sizes, axis=1) / sizes)


def _with_interval(value: float, drawn: Scores, alpha: float) -> tuple[float, float, float]:
    low, high = np.quantile(drawn, [alpha / 2, 1 - alpha / 2])
    return float(value), float(low), float(high)
