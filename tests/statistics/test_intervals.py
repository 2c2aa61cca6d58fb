import numpy as np
import pytest
from scipy import stats

from rollscope.statistics import aggregates
from rollscope.statistics.intervals import Sample, holm, newcombe, one_sample, welch, wilson


@pytest.mark.parametrize("seed", range(5))
def test_the_t_tests_agree_with_scipy(seed):
    random = np.random.default_rng(seed)
    first, second = random.normal(1, 3, 3 + seed), random.normal(0, 1, 8)
    for ours, theirs in (
        (welch(Sample.of(list(first)), Sample.of(list(second))), stats.ttest_ind(first, second, equal_var=False)),
        (one_sample(Sample.of(list(first[:3] - second[:3]))), stats.ttest_rel(first[:3], second[:3])),
    ):
        assert (ours.p_value, *ours.interval(0.1)) == pytest.approx((theirs.pvalue, *theirs.confidence_interval(0.9)))


@pytest.mark.parametrize(("successes", "n"), [(0, 30), (7, 20), (5, 5)])
def test_wilson_agrees_with_scipy(successes, n):
    assert wilson(successes / n, n, 0.05) == pytest.approx(stats.binomtest(successes, n).proportion_ci(method="wilson"))


def test_newcombe_gives_the_interval_of_his_paper_and_a_p_value_that_agrees():
    test = newcombe(Sample(70, 56 / 70, 0), Sample(80, 48 / 80, 0))
    assert test.interval(0.05) == pytest.approx((0.0524, 0.3339), abs=5e-5)
    assert test.interval(test.p_value)[0] == pytest.approx(0, abs=1e-9)


def test_holm_stops_at_the_first_test_that_stands():
    adjusted, levels = zip(*holm([0.04, 0.01, 0.03], 0.05), strict=True)
    assert adjusted == pytest.approx([0.06, 0.03, 0.06])
    assert levels == pytest.approx([0.025, 0.05 / 3, 0.025])


ENVS = [[0, 0.2, 0.4], [0.5, 0.6, 1.6], [2, 3, 10]]


def test_the_metrics_differ_where_they_should():
    metrics = [*aggregates.METRICS.values(), aggregates.share_above(0.5)]
    values = [each[0] for each in aggregates.bootstrap(ENVS, metrics, 10, 0.05, np.random.default_rng(0))]
    assert values == pytest.approx([5.1 / 5, 6.1 / 3, 0.9, 1 - 5.7 / 9, 5 / 9])
    assert values[0] == pytest.approx(stats.trim_mean(ENVS, 0.25, axis=None))


def test_seeds_are_resampled_within_their_env():
    assert aggregates.bootstrap([[1, 1], [9, 9, 9]], [aggregates.mean], 100, 0.05, np.random.default_rng(0)) == [
        (5, 5, 5)
    ]


def test_the_interval_is_that_of_scipys_bootstrap():
    envs = np.random.default_rng(0).normal(size=(4, 8))
    ((_, *ours),) = aggregates.bootstrap(envs, [aggregates.iqm], 20_000, 0.05, np.random.default_rng(1))
    theirs = stats.bootstrap(
        envs, lambda *each, axis: stats.trim_mean(np.concatenate(each, axis), 0.25, axis), method="percentile", rng=2
    )
    assert ours == pytest.approx(theirs.confidence_interval, abs=0.02)


def test_the_probability_of_improvement_is_mann_whitneys():
    other = [[0.2, 0.3], [0.1, 0.2], [3, 20]]
    value, low, high = aggregates.probability_of_improvement(ENVS, other, 2000, 0.05, np.random.default_rng(0))
    assert value == pytest.approx(
        np.mean([stats.mannwhitneyu(a, b).statistic / 6 for a, b in zip(ENVS, other, strict=True)])
    )
    assert 0 < low < value < high < 1
