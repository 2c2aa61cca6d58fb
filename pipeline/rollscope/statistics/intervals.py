"""Confidence intervals for a mean, a rate and their differences."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rollscope.statistics.distributions import normal_critical_value, normal_tail, t_critical_value, t_tail

Interval = tuple[float, float]
# Beyond this z, the normal tail is too small for a float.
_LARGEST_Z = 40.0
_BISECTIONS = 60


@dataclass(frozen=True)
class Sample:
    n: int
    mean: float
    # Divided by n - 1.
    variance: float

    @classmethod
    def of(cls, values: Sequence[float]) -> "Sample":
        """Needs two values or more."""
        # Dividing the sum of equal values can miss them by a rounding error, which would look like spread.
        mean = values[0] if min(values) == max(values) else math.fsum(values) / len(values)
        squares = math.fsum((value - mean) * (value - mean) for value in values)
        return cls(len(values), mean, squares / (len(values) - 1))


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
    """Means that differ only by rounding count as equal, or two samples without spread would differ significantly."""
    return 0.0 if math.isclose(first, second, rel_tol=1e-13) else first - second


def more_cautious(first: Test, second: Test) -> Test:
    """Combines two tests of one difference: the larger p-value, and an interval that covers both of theirs."""

    def interval(alpha: float) -> Interval:
        lows, highs = zip(first.interval(alpha), second.interval(alpha), strict=True)
        return min(lows), max(highs)

    return Test(first.delta, max(first.p_value, second.p_value), interval)


def welch(first: Sample, second: Sample) -> Test:
    """The difference of two independent means, whose variances need not be equal."""
    variance_of_first_mean = first.variance / first.n
    variance_of_delta = variance_of_first_mean + second.variance / second.n
    share = variance_of_first_mean / variance_of_delta if variance_of_delta else 0.5
    freedom = 1 / (share**2 / (first.n - 1) + (1 - share) ** 2 / (second.n - 1))
    return _t_test(difference(first.mean, second.mean), math.sqrt(variance_of_delta), freedom)


def wilson(rate: float, n: int, alpha: float) -> Interval:
    return _wilson(rate, n, normal_critical_value(alpha / 2))


def newcombe(first: Sample, second: Sample) -> Test:
    """The difference of two independent rates, from their Wilson intervals."""
    delta = first.mean - second.mean

    def interval_at(z: float) -> Interval:
        first_low, first_high = _wilson(first.mean, first.n, z)
        second_low, second_high = _wilson(second.mean, second.n, z)
        below = math.hypot(first.mean - first_low, second_high - second.mean)
        above = math.hypot(first_high - first.mean, second.mean - second_low)
        return delta - below, delta + above

    def interval(alpha: float) -> Interval:
        return interval_at(normal_critical_value(alpha / 2))

    # The p-value is the alpha at which the interval just reaches 0, so that the two always agree.
    z_that_misses, z_that_reaches = 0.0, _LARGEST_Z
    for _ in range(_BISECTIONS):
        z = (z_that_misses + z_that_reaches) / 2
        low, high = interval_at(z)
        if low <= 0 <= high:
            z_that_reaches = z
        else:
            z_that_misses = z
    return Test(delta, 2 * normal_tail(z_that_misses), interval)


def holm(p_values: Sequence[float], alpha: float) -> list[tuple[float, float]]:
    """For each test, its adjusted p-value, and the alpha for an interval that agrees with it."""
    results: dict[int, tuple[float, float]] = {}
    adjusted, level = 0.0, alpha
    smallest_first = sorted(range(len(p_values)), key=lambda index: p_values[index])
    for rank, index in enumerate(smallest_first):
        remaining = len(p_values) - rank
        # The procedure stops at the first test that is not significant. Later tests keep that one's level.
        if adjusted < alpha:
            level = alpha / remaining
        adjusted = max(adjusted, min(1, remaining * p_values[index]))
        results[index] = adjusted, level
    return [results[index] for index in range(len(p_values))]


def _t_test(delta: float, standard_error: float, freedom: float) -> Test:
    def interval(alpha: float) -> Interval:
        margin = t_critical_value(alpha / 2, freedom) * standard_error
        return delta - margin, delta + margin

    if standard_error == 0:
        return Test(delta, 1.0 if delta == 0 else 0.0, interval)
    return Test(delta, 2 * t_tail(abs(delta) / standard_error, freedom), interval)


def _wilson(rate: float, n: int, z: float) -> Interval:
    centre = rate + z * z / (2 * n)
    margin = z * math.sqrt(rate * (1 - rate) / n + z * z / (4 * n * n))
    scale = 1 + z * z / n
    # At a rate of 0 or 1, the formula misses the bound by a rounding error.
    low = (centre - margin) / scale if rate > 0 else 0.0
    high = (centre + margin) / scale if rate < 1 else 1.0
    return low, high
