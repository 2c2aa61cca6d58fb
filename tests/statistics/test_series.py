"""The methods on series, against SciPy and plain least squares."""

import numpy as np
import pytest
from scipy import ndimage, signal, stats

from rollscope.statistics.series import Ramp, Series, fit_knee, fit_ramp, running_median


def residual(values, *columns):
    design = np.column_stack([np.ones(len(values)), *columns])
    return np.linalg.lstsq(design, values)[1][0]


@pytest.mark.parametrize("seed", range(5))
def test_the_ramp_and_the_knee_are_the_least_squares_fits(seed):
    values = np.cumsum(np.random.default_rng(seed).normal(size=16))
    places = np.arange(16)
    ramps = {
        Ramp(before + 1, end): residual(values, np.interp(places, (before, end), (0, 1)))
        for before in range(15)
        for end in range(before + 1, 16)
    }
    assert fit_ramp(values) == min(ramps, key=ramps.get)
    assert fit_knee(values) == min(range(1, 15), key=lambda at: residual(values, places, np.maximum(places - at, 0)))


def test_the_trend_is_the_regression_line():
    values = np.random.default_rng(0).normal(size=200) + np.linspace(0, 3, 200)
    line = stats.linregress(np.linspace(0, 1, 200), values)
    trend = Series(values).trend
    assert (trend.before, trend.size) == (pytest.approx(line.intercept), pytest.approx(line.slope))


def test_the_error_of_the_trend_is_that_of_the_regression_on_average():
    places = np.linspace(0, 1, 200)
    curves = [np.random.default_rng(seed).normal(size=200) + 3 * places for seed in range(40)]
    ratios = [Series(values).trend.error / stats.linregress(places, values).stderr for values in curves]
    assert 0.95 < np.mean(ratios) < 1.2


def test_the_running_median_is_that_of_scipy():
    values = np.random.default_rng(0).normal(size=50)
    assert running_median(values, 5)[2:-2].tolist() == ndimage.median_filter(values, 5)[2:-2].tolist()


@pytest.mark.parametrize("memory", [0, 0.5])
def test_the_long_run_variance_allows_for_memory_and_ignores_a_slope_and_a_jump(memory):
    random = np.random.default_rng(0)
    shape = np.linspace(0, 30, 1000) + 20 * (np.arange(1000) > 600)
    noises = (signal.lfilter([1], [1, -memory], random.normal(size=1000)) for _ in range(40))
    estimate = np.mean([Series(shape + noise).long_run_variance for noise in noises])
    assert 0.8 < estimate * (1 - memory) ** 2 < 1.7
