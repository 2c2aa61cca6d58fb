"""Digests by which equal episodes, and equal observations, are known again."""

from itertools import pairwise

import numpy as np
import pyarrow as pa
import xxhash

from rollscope.ingestion.inspection.leaves import Array, Leaf, Payload
from rollscope.ingestion.inspection.stretches import Columns, Stretches

# An observation with this many values is taken for a camera's image. A grid world's has fewer.
IMAGE_SIZE = 1024


class Digests:
    """An episode's digest is the sum of its arrays', and does not depend on how it was cut into stretches."""

    def __init__(self) -> None:
        # For each array of an episode that goes on in the next table, the state of its hash.
        self._unfinished: dict[str, xxhash.xxh3_64] = {}

    def of(self, payload: Payload, stretches: Stretches, *, is_unfinished: bool) -> Columns:
        """Only an episode's last stretch has a digest."""
        begun, self._unfinished = self._unfinished, {}
        if not payload.observations or not payload.actions:
            return {}
        digests = np.zeros(len(stretches), np.uint64)
        for leaf in (*payload.observations, *payload.actions):
            digests += self._of_leaf(leaf, stretches, begun.pop(leaf.name, None), is_unfinished=is_unfinished)
        # What is left are arrays that the first episode had earlier, and that are empty here.
        if is_unfinished and len(stretches) == 1:
            self._unfinished |= begun
        digests[:1] += np.array([state.intdigest() for state in begun.values()], np.uint64).sum()
        goes_on = np.zeros(len(stretches), bool)
        goes_on[-1] = is_unfinished
        return {
            "digest": pa.array(digests, mask=goes_on),
            "first_digest": pa.array(_of_rows(payload.observations, stretches.starts)),
            "last_digest": pa.array(_of_rows(payload.observations, stretches.edges[1:] - 1)),
            "has_rich_observations": pa.array(_are_rich(payload.observations, stretches)),
            "has_continuous_actions": pa.array(_have_fractions(payload.actions, stretches)),
        }

    def _of_leaf(self, leaf: Leaf, stretches: Stretches, begun: xxhash.xxh3_64 | None, *, is_unfinished: bool) -> Array:
        seed = xxhash.xxh3_64_intdigest(leaf.name.encode())
        content = leaf.values.view(np.uint8).data
        edges = leaf.places(stretches.edges) * leaf.values.itemsize
        digest = xxhash.xxh3_64_intdigest
        digests = np.array([digest(content[start:end], seed) for start, end in pairwise(edges.tolist())], np.uint64)
        digests[np.diff(edges) == 0] = 0
        if begun:
            begun.update(content[: edges[1]])
            digests[0] = begun.intdigest()
        if is_unfinished and begun and len(stretches) == 1:
            self._unfinished[leaf.name] = begun
        elif is_unfinished and edges[-2] < edges[-1]:
            self._unfinished[leaf.name] = xxhash.xxh3_64(content[edges[-2] :], seed)
        return digests


def _of_rows(leaves: list[Leaf], rows: Array) -> Array:
    """A quick, weak digest of each of these steps. A collision can only turn a problem into a note."""
    digests = np.zeros(len(rows), np.uint64)
    for leaf in leaves:
        if leaf.width:
            bits = leaf.matrix.take(rows, axis=0).view(f"u{leaf.values.itemsize}")
            seed = xxhash.xxh3_64_intdigest(leaf.name.encode())
            digests += bits @ (np.random.PCG64(seed).random_raw(leaf.width) | np.uint64(1))
        elif not leaf.is_numeric:
            texts = (
                leaf.values[start:end] for start, end in zip(leaf.places(rows), leaf.places(rows + 1), strict=True)
            )
            digests += np.array([xxhash.xxh3_64_intdigest(text.data) for text in texts], np.uint64)
    return digests


def _are_rich(observations: list[Leaf], stretches: Stretches) -> Array:
    """Whether they have fractions or images, and so too many states for an episode to recur by chance."""
    are_rich = _have_fractions(observations, stretches)
    for leaf in observations:
        are_rich |= np.diff(leaf.places(stretches.edges)) >= IMAGE_SIZE * stretches.sizes
    return are_rich


def _have_fractions(leaves: list[Leaf], stretches: Stretches) -> Array:
    """By the step in the middle of each stretch."""
    middles = stretches.starts + stretches.sizes // 2
    found = np.zeros(len(stretches), bool)
    for leaf in leaves:
        if leaf.is_float and leaf.width:
            values = leaf.matrix.take(middles, axis=0)
            found |= (np.floor(values) < values).any(axis=1)
    return found
