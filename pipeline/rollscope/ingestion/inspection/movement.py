"""Measures how far the observation moves along an episode."""

import numpy as np
import pyarrow as pa

from rollscope.ingestion.episodes.step_columns import Indices, Mask
from rollscope.ingestion.inspection.digests import IMAGE_SIZE
from rollscope.ingestion.inspection.leaves import Array, Leaf
from rollscope.ingestion.inspection.stretches import Columns, Stretches

_WINDOWS = 20
_FEWEST_STEPS = 10
# The values that are compared at a time.
_BLOCK = 1 << 16


def movement(observations: list[Leaf], stretches: Stretches) -> Columns:
    """The distance from the start to the end of each twentieth. Over a window, a sensor's noise does not add up."""
    vectors = [leaf for leaf in observations if leaf.is_float and 0 < leaf.width < IMAGE_SIZE]
    leaves = vectors or [leaf for leaf in observations if leaf.width >= IMAGE_SIZE]
    sizes = stretches.sizes
    windows = np.where(sizes >= _FEWEST_STEPS, np.minimum(sizes - 1, _WINDOWS), 0)
    if not leaves or not windows.any():
        return {}

    rows, is_last = _sampled_rows(stretches, windows)
    distances = sum(_distances(leaf, rows) for leaf in leaves)
    offsets = np.append(0, np.cumsum(windows))
    moves = np.compress(~is_last[:-1], distances)
    return {"moves": pa.ListArray.from_arrays(offsets, moves, mask=pa.array(windows == 0))}


def _sampled_rows(stretches: Stretches, windows: Indices) -> tuple[Indices, Mask]:
    """The rows between the windows, and which of them end a stretch.

    Each window has an odd number of steps, or a controller that swings to and fro on every step would seem to rest.
    """
    samples = np.where(windows > 0, windows + 1, 0)
    position = np.arange(samples.sum()) - np.repeat(np.cumsum(samples) - samples, samples)
    windows, spare_steps = np.repeat(windows, samples), np.repeat(stretches.sizes - 1 - windows, samples)
    rows = np.repeat(stretches.starts, samples) + position + 2 * (position * spare_steps // (2 * windows))
    return rows, position == windows


def _distances(leaf: Leaf, rows: Indices) -> Array:
    """From each of the rows to the next, summed over the elements that are not NaN."""
    distances = np.zeros(len(rows) - 1, np.float32)
    count = max(1, _BLOCK // leaf.width)
    for first in range(0, len(distances), count):
        values = leaf.matrix.take(rows[first : first + count + 1], axis=0)
        change = np.subtract(values[1:], values[:-1], dtype=np.result_type(values, np.float32))
        np.abs(change, out=change)
        change[np.isnan(change)] = 0
        distances[first : first + count] = np.einsum("ij->i", change)
    return distances
