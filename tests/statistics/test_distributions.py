import math

import numpy as np
import pytest
from scipy import special

from rollscope.statistics.distributions import normal_critical_value, normal_tail, t_critical_value, t_tail

FREEDOMS = [1, 1.37, 2, 3, 4.5, 9, 29, 59.9, 60, 61, 343, 1e3, 1e5, 1e7, 1e9, 1e12]
TAILS = [0.49, 0.4, 0.25, 0.1, 0.05, 0.0446, 0.025, 0.005, 1e-4, 1e-8, 1e-16, 1e-50]


def close_to(expected, relative=5e-13):
    return pytest.approx(expected, rel=relative, abs=1e-300)


def test_the_normal_agrees_with_scipy():
    values = np.linspace(-5, 37, 200)
    assert [normal_tail(z) for z in values] == close_to(special.ndtr(-values))
    tails = np.array([*TAILS, 1e-300])
    assert [normal_critical_value(tail) for tail in tails] == close_to(-special.ndtri(tails), 1e-14)


@pytest.mark.parametrize("freedom", FREEDOMS)
def test_the_t_tail_agrees_with_scipy(freedom):
    values = np.concatenate([np.linspace(0.01, 6, 100), np.geomspace(6, 1e9, 100)])
    assert [t_tail(t, freedom) for t in values.tolist()] == close_to(special.stdtr(freedom, -values))


@pytest.mark.parametrize("freedom", FREEDOMS)
def test_the_critical_values_of_t_agree_with_scipy(freedom):
    assert [t_critical_value(tail, freedom) for tail in TAILS] == close_to(-special.stdtrit(freedom, TAILS), 1e-13)


@pytest.mark.parametrize("t", [1e-300, 1e-9, 0.5, 1.7, 40, 1e100, 1e299])
def test_one_degree_of_freedom_is_the_cauchy_distribution(t):
    assert t_tail(t, 1) == close_to(math.atan(1 / t) / math.pi)


@pytest.mark.parametrize("freedom", FREEDOMS)
def test_a_critical_value_far_out_gives_its_tail_back(freedom):
    assert t_tail(t_critical_value(1e-250, freedom), freedom) == close_to(1e-250, 2e-12)


def test_the_ends_and_the_undefined():
    assert (t_tail(0, 5), t_tail(math.inf, 5)) == (0.5, 0)
    assert (t_critical_value(0.5, 5), t_critical_value(0, 5), normal_critical_value(0)) == (0, math.inf, math.inf)
    assert t_critical_value(1e-320, 1) == math.inf
    undefined = [t_tail(math.nan, 5), t_tail(1, math.nan), t_tail(1, 0), t_critical_value(0.1, math.nan)]
    assert all(map(math.isnan, undefined))
