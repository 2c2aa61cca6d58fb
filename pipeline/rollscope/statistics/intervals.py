"""Confidence intervals for a mean, a rate and their differences."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from scipy.special import ndtr, ndtri, stdtr, stdtrit

Interval = tuple[float, float]


@dataclass(frozen=True)
class Sample:
    n: int
    mean: float
    # Divided by n - 1.
    variance: float

    @classmethod
    def of(cls, values: Sequence[float]) -> "Sample":
        """Needs two values or more."""
        mean = values[0] if min(values) == max(values) else math.fsum(values) / len(values)
        return cls(
            len(values), mean, math.fsum((value - mean) * (value - mean) for value in values) / (len(values) - 1)
        )


@dataclass(frozen=True)
class Test:
    """A difference, its two-sided p-value, and its interval at any alpha."""

    delta: float
    p_value: float
    interval: Callable[[float], Interval]


def one_sample(sample: Sample) -> Test:
    """Student's t. On differences, it is the paired test."""
    return _t_test(sample.mean, math.sqrt(sample.variance / sample.n), sample.n - 1)


def difference(first: float, second: float) -> float:
    """0 where rounding alone parts two means. Samples without spread would make that significant."""
    return 0.0 if math.isclose(first, second, rel_tol=1e-13) else first - second


def more_cautious(first: Test, second: Test) -> Test:
    """Two tests of one difference as one, which finds only what both find."""

    def interval(alpha: float) -> Interval:
        lows, highs = zip(first.interval(alpha), second.interval(alpha), strict=True)
        return min(lows), max(highs)

    return Test(first.delta, max(first.p_value, second.p_value), interval)


def welch(first: Sample, second: Sample) -> Test:
    a, b = first.variance / first.n, second.variance / second.n
    share = a / (a + b) if a + b else 0.5
    freedom = 1 / (share**2 / (first.n - 1) + (1 - share) ** 2 / (second.n - 1))
    return _t_test(difference(first.mean, second.mean), math.sqrt(a + b), freedom)


def wilson(rate: float, n: int, alpha: float) -> Interval:
    return _wilson(rate, n, -float(ndtri(alpha / 2)))


def newcombe(first: Sample, second: Sample) -> Test:
    """The difference of two independent rates, from their Wilson intervals."""
    delta = first.mean - second.mean

    def at(z: float) -> Interval:
        (low_1, high_1), (low_2, high_2) = _wilson(first.mean, first.n, z), _wilson(second.mean, second.n, z)
        return delta - math.hypot(first.mean - low_1, high_2 - second.mean), delta + math.hypot(
            high_1 - first.mean, second.mean - low_2
        )

    # The p-value is the alpha at which the interval just reaches 0, so that the two always agree.
    inside, outside = 0.0, 40.0
    for _ in range(60):
        middle = (inside + outside) / 2
        low, high = at(middle)
        inside, outside = (inside, middle) if low <= 0 <= high else (middle, outside)
    return Test(delta, 2 * float(ndtr(-inside)), lambda alpha: at(-float(ndtri(alpha / 2))))


def holm(p_values: Sequence[float], alpha: float) -> list[tuple[float, float]]:
    """For each test, its adjusted p-value, and the alpha for an interval that agrees with it."""
    results: dict[int, tuple[float, float]] = {}
    adjusted, level = 0.0, alpha
    for done, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        if adjusted < alpha:  # After the first test that stands, the level stays.
            level = alpha / (len(p_values) - done)
        adjusted = max(adjusted, min(1, (len(p_values) - done) * p_values[index]))
        results[index] = adjusted, level
    return [results[index] for index in range(len(p_values))]


def _t_test(delta: float, error: float, freedom: float) -> Test:
    def interval(alpha: float) -> Interval:
        reach = -float(stdtrit(freedom, alpha / 2)) * error
        return delta - reach, delta + reach

    return Test(delta, 2 * float(stdtr(freedom, -abs(delta) / error)) if error else float(delta == 0), interval)


def _wilson(rate: float, n: int, z: float) -> Interval:
    centre, reach = rate + z * z / (2 * n), z * math.sqrt(rate * (1 - rate) / n + z * z / (4 * n * n))
    scale = 1 + z * z / n
    return (centre - reach) / scale if rate > 0 else 0.0, (centre + reach) / scale if rate < 1 else 1.0
