"""The upper tails of the normal distribution and of Student's t, and their inverses.

The standard library has the normal. The libraries that have Student's t are large, so it is computed here.
"""

import math
import sys
from functools import lru_cache
from statistics import NormalDist

# Far more rounds than either iteration below needs.
_MOST_ROUNDS = 1000
# Above about this t, the continued fraction of the tail converges faster than that of the centre.
_TAIL_FROM_T = 1.7
# From here on, four terms of the series in `_log_gamma_ratio` are exact to a float's precision.
_SERIES_FROM = 30


def normal_tail(z: float) -> float:
    """The chance that a standard normal value exceeds `z`."""
    return math.erfc(z / math.sqrt(2)) / 2


def normal_critical_value(tail: float) -> float:
    """The value that a standard normal one exceeds with the chance `tail`."""
    if tail == 0:
        return math.inf
    return -NormalDist().inv_cdf(tail)


def t_tail(t: float, freedom: float) -> float:
    """The chance that Student's t exceeds `t`, which is 0 or more. The degrees of freedom need not be whole."""
    if math.isnan(t) or not freedom > 0:
        return math.nan
    if t == math.inf:
        return 0.0
    if t / math.sqrt(freedom) == 0:
        return 0.5
    return math.exp(_log_tail(t, freedom))


@lru_cache(maxsize=4096)
def t_critical_value(tail: float, freedom: float) -> float:
    """The value that Student's t exceeds with the chance `tail`, which is at most one half."""
    if math.isnan(tail) or not freedom > 0:
        return math.nan
    t = normal_critical_value(tail)
    if t in (0, math.inf):
        return abs(t)
    # Newton's method on log(tail) against log(t). That curve is concave, so it converges from any start.
    for _ in range(_MOST_ROUNDS):
        log_tail = _log_tail(t, freedom)
        excess = log_tail - math.log(tail)
        steepness = math.exp(_log_t_times_density(t, freedom) - log_tail)
        step = excess / steepness
        if math.log(t) + step > math.log(sys.float_info.max):
            return math.inf
        t *= math.exp(step)
        # Each round squares the error, so the step just taken has removed what was left of it.
        if abs(excess) < 1e-11:
            return t
    raise ArithmeticError(f"No critical value was found for a tail of {tail} at {freedom} degrees of freedom.")


def _log_tail(t: float, freedom: float) -> float:
    """The tail is half the regularised incomplete beta function I_x(freedom / 2, 1 / 2)."""
    # x = freedom / (freedom + t²) and y = 1 - x, in a form that neither overflows nor cancels.
    hypotenuse = math.hypot(t, math.sqrt(freedom))
    x = (math.sqrt(freedom) / hypotenuse) ** 2
    y = (t / hypotenuse) ** 2
    log_factor = _log_t_times_density(t, freedom)
    if t > _TAIL_FROM_T:
        return log_factor - math.log(2 * _beta_fraction(freedom / 2, 0.5, x, y))
    centre = math.exp(log_factor) / _beta_fraction(0.5, freedom / 2, y, x)
    return math.log((1 - centre) / 2)


def _log_t_times_density(t: float, freedom: float) -> float:
    """It is also the logarithm of the factor x^a y^b / B(a, b) before the continued fraction."""
    scaled = t / math.sqrt(freedom)
    # log(1 + scaled²): the first form keeps a small value's digits, and the second cannot overflow.
    log_base = math.log1p(scaled**2) if scaled < 1 else 2 * math.log(math.hypot(1, scaled))
    log_peak = _log_gamma_ratio(freedom / 2) - math.log(2 * math.pi) / 2
    return math.log(t) + log_peak - (freedom + 1) / 2 * log_base


def _log_gamma_ratio(a: float) -> float:
    """log(Γ(a + 1/2) / (Γ(a) √a)). A difference of two `lgamma` would lose its digits as `a` grows."""
    if a < _SERIES_FROM:
        return math.log(math.gamma(a + 0.5) / (math.gamma(a) * math.sqrt(a)))
    return -1 / (8 * a) + 1 / (192 * a**3) - 1 / (640 * a**5) + 17 / (14336 * a**7)


def _beta_fraction(a: float, b: float, x: float, y: float) -> float:
    """The continued fraction F in I_x(a, b) = x^a y^b / (B(a, b) F), where y = 1 - x.

    This is the form of DiDonato and Morris (1992), which stays exact when x is nearly 1, summed by Lentz's method.
    """
    shift = a * y - b * x + 1
    fraction = a * shift / (a + 1)
    upper, lower = fraction, 0.0
    for m in range(1, _MOST_ROUNDS):
        numerator = (a + m - 1) * (a + b + m - 1) * m * (b - m) * x**2 / (a + 2 * m - 1) ** 2
        denominator = m + m * (b - m) * x / (a + 2 * m - 1) + (a + m) * (shift + m * (1 + y)) / (a + 2 * m + 1)
        upper = denominator + numerator / upper
        lower = 1 / (denominator + numerator * lower)
        change = upper * lower
        fraction *= change
        if abs(change - 1) <= math.ulp(1):
            return fraction
    raise ArithmeticError(f"The incomplete beta function did not converge at a={a}, b={b}, x={x}.")
