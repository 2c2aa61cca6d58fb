"""The responses of one trial as arrays, and their text in batches."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import numpy.typing as npt
import polars as pl

from rollscope.diagnosis.curves import Integers
from rollscope.query.duckdb_errors import translated_errors
from rollscope.query.session import Session
from rollscope.statistics.series import Floats

Flags = npt.NDArray[np.bool_]
# Early and late are a tenth of the iterations each, or as many as it takes to hold about this many responses.
_FEWEST_IN_WINDOW = 30
_ROWS_PER_BATCH, _BYTES_PER_BATCH = 2048, 16_000_000
_SEED = 0
_SAMPLE_ROWS, _SAMPLE_BYTES = 8000, 10_000_000
# Of a longer response, the sample has only this many characters from each end.
_ENDS = 10_000


@dataclass(frozen=True)
class Responses:
    """Each array has an item for each response. Those of a group are next to each other."""

    ids: Integers
    # Numbered from 0, without gaps.
    groups: Integers
    # NaN where it is unknown or not finite.
    rewards: Floats
    # A place in `iterations`, or -1 where the iteration is unknown.
    places: Integers
    iterations: Integers
    # How many iterations are early, and how many late.
    window: int

    @classmethod
    def of(cls, ids: Integers, groups: Integers, rewards: Floats, iterations: Integers, is_placed: Flags) -> Self:
        known, known_places = np.unique(iterations[is_placed], return_inverse=True)
        places = np.full(len(ids), -1)
        places[is_placed] = known_places
        for_enough = math.ceil(_FEWEST_IN_WINDOW * len(known) / max(1, len(known_places)))
        window = max(math.ceil(len(known) / 10), min(for_enough, len(known) // 2))
        rewards = np.where(np.isfinite(rewards), rewards, np.nan)
        return cls(ids, _numbered(groups), rewards, places, known, window)

    def __len__(self) -> int:
        return len(self.ids)

    def only(self, rows: Integers) -> Self:
        """Early and late stay the same iterations."""
        groups = _numbered(self.groups[rows])
        return replace(self, ids=self.ids[rows], groups=groups, rewards=self.rewards[rows], places=self.places[rows])

    def again(self, rows: Integers) -> Self:
        """As if there had never been others."""
        places = self.places[rows]
        iterations = np.append(self.iterations, 0)[places]
        return self.of(self.ids[rows], self.groups[rows], self.rewards[rows], iterations, places >= 0)

    @property
    def has_course(self) -> bool:
        return len(self.iterations) > 1

    @property
    def has_siblings(self) -> bool:
        """Whether some group has two rewards."""
        return bool((self.rewarded_in_group > 1).any())

    @cached_property
    def is_early(self) -> Flags:
        return (self.places >= 0) & (self.places < self.window) & self.has_course

    @cached_property
    def is_late(self) -> Flags:
        if not self.has_course:
            return np.ones(len(self), bool)
        return self.places >= len(self.iterations) - self.window

    @cached_property
    def group_starts(self) -> Integers:
        return np.flatnonzero(np.diff(self.groups, prepend=-1))

    @cached_property
    def group_sizes(self) -> Integers:
        return np.bincount(self.groups)

    @cached_property
    def is_rewarded(self) -> Flags:
        return ~np.isnan(self.rewards)

    @cached_property
    def rewarded_in_group(self) -> Floats:
        return np.bincount(self.groups, self.is_rewarded).astype(float)

    @cached_property
    def excess(self) -> Floats:
        """Each reward less the lowest in its group, so that equal rewards differ by exactly 0. 0 where unknown."""
        lowest = np.fmin.reduceat(self.rewards, self.group_starts)
        return np.where(self.is_rewarded, self.rewards - lowest[self.groups], 0)

    @cached_property
    def excess_in_group(self) -> Floats:
        return np.bincount(self.groups, self.excess).astype(float)


def _numbered(groups: Integers) -> Integers:
    return np.cumsum(np.diff(groups, prepend=groups[:1]) != 0)


def batches_of(session: Session, responses: Responses) -> Iterator[pl.DataFrame]:
    """`own_text`, and the `row` in `responses`, of each that has text."""
    order = np.argsort(responses.ids)
    ids = responses.ids[order]
    query = f"FROM _own_text() WHERE episode_id BETWEEN {ids[0]:d} AND {ids[-1]:d}"
    row_bytes = max((file.row_bytes for file in session.manifest.files_of("texts")), default=0)
    rows = max(1, min(_ROWS_PER_BATCH, _BYTES_PER_BATCH // max(1, row_bytes)))
    session.need(query)
    with translated_errors():
        for batch in session.connection.sql(query).to_arrow_reader(rows):
            frame = pl.DataFrame(batch)
            found = frame["episode_id"].to_numpy()
            places = np.searchsorted(ids, found)
            yield frame.select("own_text", row=pl.Series(order[places])).filter(pl.Series(ids[places] == found))


@dataclass(frozen=True)
class Sample:
    # All that have text, and those of them that were drawn.
    population: Responses
    drawn: Responses
    texts: pl.Series
    is_whole: bool


def sample_of(session: Session, responses: Responses) -> Sample | None:
    """Whole groups, in a seeded order, for as long as they fit. None if the policy wrote nothing."""
    turns = np.random.default_rng(_SEED).permutation(len(responses.group_sizes))[responses.groups]
    ranks = np.argsort(np.argsort(turns, kind="stable"))
    has_text = np.zeros(len(responses), bool)
    first_left_out = len(responses)
    kept = pl.DataFrame()
    for batch in batches_of(session, responses):
        rows = batch["row"].to_numpy()
        has_text[rows] = True
        new = batch.with_columns(rank=pl.Series(ranks[rows])).filter(pl.col("rank") < first_left_out)
        kept = pl.concat([kept, _clipped(new)]).sort("rank")
        fitting = min(_SAMPLE_ROWS, int((kept["own_text"].str.len_bytes().cum_sum() <= _SAMPLE_BYTES).sum()))
        if fitting < len(kept):
            first_left_out = kept["rank"][fitting]
            kept = kept.head(fitting)
    if kept.is_empty() or not kept["own_text"].str.contains(r"\S").any():
        return None

    kept = kept.sort("row")
    population = responses.again(np.flatnonzero(has_text))
    drawn = population.only((np.cumsum(has_text) - 1)[kept["row"].to_numpy()])
    return Sample(population, drawn, kept["own_text"], len(drawn) == len(population) and not kept["is_clipped"].any())


def _clipped(batch: pl.DataFrame) -> pl.DataFrame:
    text = pl.col("own_text")
    is_long = text.str.len_chars() > 2 * _ENDS
    ends = pl.concat_str(text.str.head(_ENDS), text.str.tail(_ENDS), separator="\x1e")
    # Joining makes a copy. A mere view would keep all of its batch in memory.
    copy = pl.when(is_long).then(ends).otherwise(text) + " "
    return batch.with_columns(own_text=copy, is_clipped=is_long)
