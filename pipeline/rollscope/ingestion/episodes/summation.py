"""Sums of float64 segments that do not depend on the order or the batching of their terms."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def split_sums(values: Floats, starts: NDArray[np.int64]) -> tuple[Floats, Floats]:
    """Two numbers per segment whose sum is the segment's, to about twice the precision of a float.

    Adding and subtracting a large power of two rounds each term to a grid so coarse that the rounded terms add up
    exactly. The remainders are exact too, and so small that the error of their sum falls far below the result's last
    digit. This is the error-free extraction of Rump, Ogita and Oishi.
    """
    lengths = np.diff(starts, append=len(values))
    with np.errstate(invalid="ignore", over="ignore"):
        parts = np.abs(values)
        largest = np.maximum.reduceat(parts, starts)
        offsets = np.ldexp(1.0, np.frexp(largest)[1] + np.frexp(lengths + 2.0)[1])
        plain = ~(np.isfinite(largest) & np.isfinite(offsets))
        offsets[plain] = 0
        spread = np.repeat(offsets, lengths)
        np.add(values, spread, out=parts)
        parts -= spread
        high = np.add.reduceat(parts, starts)
        np.subtract(values, parts, out=parts)
        low = np.add.reduceat(parts, starts)
    low[plain] = 0
    return high, low
