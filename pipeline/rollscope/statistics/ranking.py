"""Which of several samples are worse than the one that leads, when that was chosen on the same data."""

import math
from collections.abc import Sequence

from rollscope.statistics.distributions import t_tail
from rollscope.statistics.intervals import Sample, difference, welch


def differs_from_leader(leader: Sample, others: Sequence[Sample], alpha: float = 0.05) -> list[bool]:
    """If all are drawn alike, the chance that any is said to differ is at most alpha.

    Two tests must agree. The first takes the spread of all samples together, and divides alpha among all pairs, since
    any sample could have led. It is not misled by a few seeds that happen to agree, and it spends only half of alpha,
    since returns are far from normal where a seed either solves the task or does not. The second is Welch's, which is
    not misled by one sample that is noisier than the rest.
    """
    samples = [leader, *others]
    pairs = math.comb(len(samples), 2)
    freedom = sum(sample.n - 1 for sample in samples)
    variance = math.fsum(sample.variance * (sample.n - 1) for sample in samples) / freedom

    def differs(other: Sample) -> bool:
        gap = abs(difference(leader.mean, other.mean))
        error = math.sqrt(variance * (1 / leader.n + 1 / other.n))
        if gap == 0 or error == 0:
            return gap > 0
        pooled_p_value = 2 * t_tail(gap / error, freedom)
        return pooled_p_value < alpha / 2 / pairs and welch(leader, other).p_value < alpha / len(others)

    return [differs(other) for other in others]
