"""The figures of many phrases at once, from the responses that have each. NaN is unknown."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rollscope.diagnosis.curves import Integers
from rollscope.diagnosis.phrases.responses import Flags, Responses
from rollscope.statistics.series import Floats

# A share that gains less has not spread, however certain the gain is.
_LEAST_RISE = 0.02
# The shares of the iterations at which before is compared with after.
_CUTS = (0.1, 0.3, 0.5, 0.7, 0.9)
# What a phrase that only spreads, or only earns, keeps of the strength of one that does both in full.
_WITHOUT_EARNING, _WITHOUT_SPREADING = 0.1, 0.03


@dataclass(frozen=True)
class Figures:
    """Each array has an item for each phrase."""

    first_share: Floats
    last_share: Floats
    # How certain it is that the share rose, in standard errors.
    spread_z: Floats
    # Over the groups that have rewards both with and without the phrase: their number, and the sum of the differences
    # and that of their squares.
    groups: Floats
    differences: Floats
    squares: Floats

    @classmethod
    def of(cls, responses: Responses, phrases: Integers, rows: Integers, count: int) -> Self:
        """From the pairs of a phrase and a response that has it, in order and each once. Phrases are below `count`."""
        # A cell is a phrase in a group.
        opens_cell = starts_run(phrases, responses.groups[rows])
        cells = np.cumsum(opens_cell) - 1
        cell_phrases, cell_groups = phrases[opens_cell], responses.groups[rows[opens_cell]]

        having = _sums(cells, responses.is_rewarded[rows], len(cell_groups))
        earned = _sums(cells, responses.excess[rows], len(cell_groups))
        lacking = responses.rewarded_in_group[cell_groups] - having
        is_mixed = (having > 0) & (lacking > 0)
        shares_in_group = np.bincount(cells) / responses.group_sizes[cell_groups]
        with np.errstate(invalid="ignore", divide="ignore"):
            gaps = earned / having - (responses.excess_in_group[cell_groups] - earned) / lacking
            gaps = np.where(is_mixed, gaps, 0)
            return cls(
                _sums(phrases, responses.is_early[rows], count) / responses.is_early.sum(),
                _sums(phrases, responses.is_late[rows], count) / responses.is_late.sum(),
                _spread_z(responses, cell_phrases, cell_groups, shares_in_group, count),
                *(_sums(cell_phrases, values, count) for values in (is_mixed, gaps, gaps**2)),
            )

    @classmethod
    def of_one(cls, responses: Responses, rows: Integers) -> Self:
        return cls.of(responses, np.zeros_like(rows), rows, 1)

    @property
    def rise(self) -> Floats:
        return self.last_share - self.first_share

    @property
    def advantage_z(self) -> Floats:
        """Against signs that are flipped at random. Unlike Student's t, it stays small where a few groups agree."""
        return self.differences / np.sqrt(np.where(self.squares > 0, self.squares, 1))

    def spreads(self, certain: float) -> Flags:
        return (self.spread_z >= certain) & (self.rise >= _LEAST_RISE)

    def strength(self, certain: float) -> Floats:
        """The rise, weighed by how steadily the phrase wins in its groups. 0 if neither is certain."""
        spreads = self.spreads(certain)
        steadiness = np.maximum(self.advantage_z - 2, 0) / np.sqrt(np.maximum(self.groups, 1))
        strength = (_WITHOUT_SPREADING + np.where(spreads, self.rise, 0)) * (_WITHOUT_EARNING + steadiness)
        return np.where(spreads | (self.advantage_z >= certain), strength, 0)


def starts_run(first: Integers, second: Integers) -> Flags:
    """Whether each pair differs from the one before it. Neither number is negative."""
    differs: Flags = (np.diff(first, prepend=-1) != 0) | (np.diff(second, prepend=-1) != 0)
    return differs


def _sums(keys: Integers, values: Floats | Flags, count: int) -> Floats:
    return np.bincount(keys, values, count).astype(float, copy=False)


def _spread_z(responses: Responses, phrases: Integers, groups: Integers, shares: Floats, count: int) -> Floats:
    """A quasi-binomial likelihood ratio at the best cut. Its unit is the group, since siblings say the same things."""
    best = np.zeros(count)
    places = responses.places[responses.group_starts]
    total = int((places >= 0).sum())
    if not responses.has_course or not total:
        return best
    cell_places = places[groups]
    shares = np.where(cell_places >= 0, shares, 0)
    mean = _sums(phrases, shares, count) / total
    variance = _sums(phrases, shares**2, count) / total - mean**2
    dispersion = np.fmax(variance / (mean * (1 - mean)), np.mean(1 / responses.group_sizes))
    for cut in {max(1, int(share * len(responses.iterations))) for share in _CUTS}:
        later = int((places >= cut).sum())
        after = _sums(phrases, shares * (cell_places >= cut), count) / later
        before = _sums(phrases, shares * (cell_places < cut), count) / (total - later)
        deviance = 2 * (later * _divergence(after, mean) + (total - later) * _divergence(before, mean))
        best = np.fmax(best, np.where(after > before, np.sqrt(deviance / dispersion), 0))
    return best


def _divergence(share: Floats, expected: Floats) -> Floats:
    """Kullback and Leibler's."""
    having = np.where(share > 0, share * np.log(share / expected), 0)
    lacking = np.where(share < 1, (1 - share) * np.log((1 - share) / (1 - expected)), 0)
    return having + lacking
