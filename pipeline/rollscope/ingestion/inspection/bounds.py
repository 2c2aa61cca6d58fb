"""Finds the actions that lie outside a declared space."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from rollscope.ingestion.inspection.leaves import Array, Leaf
from rollscope.ingestion.inspection.stretches import Columns, Stretches
from rollscope.readers.control.dataset_files import json_object

# A share of the bound. It covers the rounding of either side to float32, and of arithmetic in that type.
_TOLERANCE = 1e-6
_FARTHEST = ("excess", "farthest", "low", "high")


@dataclass(frozen=True)
class Bounds:
    """Those of one array of an action: a value for each element, or one for all."""

    low: Array
    high: Array
    is_discrete: bool

    def fits(self, leaf: Leaf) -> bool:
        return leaf.width > 0 and {len(self.low), len(self.high)} <= {1, leaf.width}

    def widened_for(self, leaf: Leaf) -> tuple[Array, Array]:
        tolerance = max(_TOLERANCE, float(np.finfo(leaf.values.dtype).eps)) if leaf.is_float else 0
        # A bound of 0 gets its slack from the other one.
        sides = np.abs(np.broadcast_arrays(self.low, self.high))
        slack = tolerance * np.where(np.isfinite(sides), sides, 0).max(axis=0)
        return self.low - slack, self.high + slack


def bounds_of(action_space: str | None) -> dict[str, Bounds]:
    """By the name of each array, from Minari's JSON. A space that cannot be understood has none."""
    try:
        return _bounds("action", json_object(action_space))
    except (AttributeError, KeyError, TypeError, ValueError):
        return {}


def _bounds(name: str, space: dict[str, Any]) -> dict[str, Bounds]:
    def numbers(value: object) -> Array:
        return np.ravel(np.asarray(value, np.float64))

    match space.get("type"):
        case "Box":
            return {name: Bounds(numbers(space["low"]), numbers(space["high"]), is_discrete=False)}
        case "Discrete" | "MultiDiscrete":
            start, count = numbers(space.get("start", 0)), numbers(space["n" if "n" in space else "nvec"])
            return {name: Bounds(start, start + count - 1, is_discrete=True)}
        case "MultiBinary":
            return {name: Bounds(numbers(0), numbers(1), is_discrete=True)}
        case "Dict" | "Tuple":
            subspaces = space["subspaces"]
            found: dict[str, Bounds] = {}
            for key, member in enumerate(subspaces) if isinstance(subspaces, list) else subspaces.items():
                found |= _bounds(f"{name}.{key}", member)
            return found
    return {}


def outside_bounds(actions: list[Leaf], declared: dict[str, Bounds], stretches: Stretches) -> Columns:
    """No columns if the space describes none of the arrays. Values that are not finite are left to `bad_values`."""
    described = [leaf for leaf in actions if leaf.name in declared and declared[leaf.name].fits(leaf)]
    if not described:
        return {}
    is_outside = np.zeros(stretches.edges[-1], bool)
    is_invalid = np.zeros(len(stretches), bool)
    farthest = np.zeros((len(stretches), len(_FARTHEST)))
    for leaf in described:
        bounds = declared[leaf.name]
        low, high = bounds.widened_for(leaf)
        if leaf.values.min() >= low.max() and leaf.values.max() <= high.min():
            continue
        is_beyond = ((leaf.matrix < low) | (leaf.matrix > high)) & np.isfinite(leaf.matrix)
        if not is_beyond.any():
            continue
        rows = is_beyond.any(axis=1)
        is_outside |= rows
        for index in np.flatnonzero(np.logical_or.reduceat(rows, stretches.starts)).tolist():
            own = stretches.rows(index)
            farthest[index] = max(tuple(farthest[index]), _farthest(leaf.matrix[own], is_beyond[own], bounds))
            is_invalid[index] |= bounds.is_discrete

    counts, firsts = stretches.counts_and_firsts(np.flatnonzero(is_outside))
    columns = {"outside_steps": counts}
    if is_outside.any():
        columns |= {"first_outside_step": firsts, "has_invalid_choice": pa.array(is_invalid)}
        is_within = counts.to_numpy() == 0
        columns |= {name: pa.array(farthest[:, place], mask=is_within) for place, name in enumerate(_FARTHEST)}
    return columns


def _farthest(actions: Array, is_beyond: Array, bounds: Bounds) -> tuple[float, ...]:
    """How far outside the farthest value lies, that value, and its bounds."""
    values = actions[is_beyond].astype(np.float64)
    low, high = (np.broadcast_to(side, actions.shape)[is_beyond] for side in (bounds.low, bounds.high))
    excess = np.maximum(low - values, values - high)
    place = excess.argmax()
    return excess[place], values[place], low[place], high[place]
