"""Recomputes TRL's advantages, to test a belief about which columns make the reward and which rows make a group."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Groups = NDArray[np.int64]

_EPSILON = 1e-4


def fitting_total(parts: Floats, weights: Floats, groups: Groups, logged: Floats, tolerance: float) -> Floats | None:
    """The total rewards, if any of the trainer's settings turns them into the logged advantages."""
    total = weighted_total(parts, weights)
    everyone = np.zeros_like(groups)
    with np.errstate(all="ignore"):
        # Older versions give 0 to a response that no function scored.
        for rewards in (total, np.nan_to_num(total, nan=0.0)):
            for centred, scale in _scalings(rewards, groups, everyone):
                if _close(centred, scale, rewards, logged, tolerance):
                    return rewards
        # With multi_objective_aggregation="normalize_then_sum", each part is normalised in its group, and then the
        # sum over the whole batch.
        summed = weighted_total(np.stack([_normalised(part, groups) for part in parts]), weights)
        centred, scale = _moments(summed, everyone)
        return total if _close(centred, scale, summed, logged, tolerance) else None


def weighted_total(parts: Floats, weights: Floats) -> Floats:
    """NaN means that a function did not apply. The total is NaN only where none did."""
    with np.errstate(all="ignore"):
        return np.where(np.isnan(parts).all(axis=0), np.nan, np.nansum(parts * weights[:, None], axis=0))


def varies(values: Floats, groups: Groups) -> bool:
    """Whether the values differ within some group. If not, they leave no mark on the advantages."""
    filled = np.nan_to_num(values)
    return bool(((filled[1:] != filled[:-1]) & (groups[1:] == groups[:-1])).any())


def _scalings(rewards: Floats, groups: Groups, everyone: Groups) -> Iterator[tuple[Floats, Floats]]:
    """The centred rewards and what they are divided by, for each value of scale_rewards: group, batch and none."""
    centred, group_scale = _moments(rewards, groups)
    yield centred, group_scale
    _, batch_scale = _moments(rewards, everyone)
    yield centred, batch_scale
    yield centred, np.ones_like(group_scale)


def _normalised(values: Floats, groups: Groups) -> Floats:
    centred, scale = _moments(values, groups)
    return centred / scale


def _moments(values: Floats, groups: Groups) -> tuple[Floats, Floats]:
    """Each value less its group's mean, and the group's sample deviation plus epsilon. NaN is left out."""
    known = ~np.isnan(values)
    count = np.bincount(groups, known)
    centred = values - (np.bincount(groups, np.where(known, values, 0)) / count)[groups]
    variance = np.bincount(groups, np.where(known, centred**2, 0)) / np.maximum(count - 1, 1)
    return centred, np.sqrt(variance)[groups] + _EPSILON


def _close(centred: Floats, scale: Floats, rewards: Floats, logged: Floats, tolerance: float) -> bool:
    # The trainer works in float32, and dividing by epsilon alone magnifies its rounding of the mean.
    rounding = 1e-6 * np.nan_to_num(np.abs(rewards)) / scale
    expected = np.nan_to_num(centred / scale)
    return bool((np.abs(expected - np.nan_to_num(logged)) <= tolerance * (1 + np.abs(expected)) + rounding).all())
