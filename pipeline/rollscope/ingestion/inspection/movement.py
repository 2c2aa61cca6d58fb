"""Measures how far the observation moves along an episode."""

import numpy as np
import pyarrow as pa

from rollscope.ingestion.inspection.digests import IMAGE_SIZE
from rollscope.ingestion.inspection.leaves import Leaf
from rollscope.ingestion.inspection.stretches import Columns, Stretches

_WINDOWS = 20
_FEWEST_STEPS = 10
# The values that are compared at a time.
_BLOCK = 1 << 18


def movement(observations: list[Leaf], stretches: Stretches) -> Columns:
    """The distance from the start to the end of each twentieth. Over a window, a sensor's noise does not add up."""
    vectors = [leaf for leaf in observations if leaf.is_float and 0 < leaf.width < IMAGE_SIZE]
    leaves = vectors or [leaf for leaf in observations if leaf.width >= IMAGE_SIZE]
    sizes = stretches.sizes
    windows = np.where(sizes >= _FEWEST_STEPS, np.minimum(sizes - 1, _WINDOWS), 0)
    if not leaves or not windows.any():
        return {}

    offsets = np.append(0, np.cumsum(windows))
    position = np.arange(offsets[-1]) - np.repeat(offsets[:-1], windows)
    first_row, window_steps = np.repeat(stretches.starts, windows), np.repeat((sizes - 1) / windows.clip(1), windows)
    starts = first_row + np.rint(position * window_steps).astype(np.int64)
    ends = first_row + np.rint((position + 1) * window_steps).astype(np.int64)

    distances = np.zeros(len(starts), np.float32)
    for leaf in leaves:
        count = max(1, _BLOCK // leaf.width)
        for first in range(0, len(starts), count):
            block = slice(first, first + count)
            before, after = leaf.matrix.take(starts[block], axis=0), leaf.matrix.take(ends[block], axis=0)
            # Bad values, and an element that is blank throughout, count as no movement.
            change = np.fmax(np.abs(np.subtract(after, before, dtype=np.result_type(after, np.float32))), 0)
            distances[block] += np.einsum("ij->i", change)
    return {"moves": pa.ListArray.from_arrays(offsets, distances, mask=pa.array(windows == 0))}
