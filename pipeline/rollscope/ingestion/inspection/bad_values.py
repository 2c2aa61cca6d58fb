"""Finds NaN and infinity."""

from collections import defaultdict

import numpy as np
import pyarrow as pa
import xxhash

from rollscope.ingestion.inspection.leaves import Array, Leaf
from rollscope.ingestion.inspection.stretches import Columns, Stretches

_NAMES = pa.list_(pa.string())


def bad_values(leaves: list[Leaf], stretches: Stretches) -> Columns:
    """An element that is NaN on every step is listed as blank and not counted, since it may be so in all episodes."""
    if not any(leaf.is_numeric for leaf in leaves):
        return {}
    floats = [leaf for leaf in leaves if leaf.is_float]
    layout = xxhash.xxh3_64_intdigest(" ".join(leaf.name for leaf in floats).encode())
    columns = {"layout": pa.array(np.full(len(stretches), layout, np.uint64))}

    is_bad = np.zeros(stretches.edges[-1], bool)
    arrays: dict[int, list[str]] = defaultdict(list)
    blanks: dict[int, list[str]] = defaultdict(list)
    for leaf in floats:
        for index in _affected(leaf, stretches):
            rows = stretches.rows(index)
            bad_rows, blank = _in_stretch(leaf, leaf.places(np.arange(rows.start, rows.stop + 1)))
            is_bad[bad_rows + rows.start] = True
            blanks[index] += blank
            if len(bad_rows):
                arrays[index].append(leaf.name)
    if not blanks:
        return columns
    columns["bad_steps"], columns["first_bad_step"] = stretches.counts_and_firsts(np.flatnonzero(is_bad))
    columns["first_blank_step"] = stretches.steps.take(stretches.starts).combine_chunks()
    columns["bad_arrays"] = pa.array([arrays.get(index) for index in range(len(stretches))], _NAMES)
    columns["blank_elements"] = pa.array([blanks.get(index) for index in range(len(stretches))], _NAMES)
    return columns


def _affected(leaf: Leaf, stretches: Stretches) -> list[int]:
    """The stretches in which it has a value that is not finite."""
    is_finite = np.isfinite(leaf.values)
    if is_finite.all():
        return []
    edges = leaf.places(stretches.edges)
    filled = np.flatnonzero(np.diff(edges))
    return list(filled[~np.logical_and.reduceat(is_finite, edges[filled])])


def _in_stretch(leaf: Leaf, offsets: Array) -> tuple[Array, list[str]]:
    """Its rows with a bad value, and the names of its blank elements."""
    values = leaf.values[offsets[0] : offsets[-1]]
    is_bad = ~np.isfinite(values)
    sizes = np.diff(offsets)
    filled = np.flatnonzero(sizes)
    width = sizes.max()
    blank = []
    if (sizes[filled] == width).all():
        elements = np.flatnonzero(np.isnan(values).reshape(-1, width).all(axis=0))
        is_bad.reshape(-1, width)[:, elements] = False
        blank = [f"{leaf.name}[{element}]" if width > 1 else leaf.name for element in elements]
    return filled[np.logical_or.reduceat(is_bad, offsets[filled] - offsets[0])], blank
