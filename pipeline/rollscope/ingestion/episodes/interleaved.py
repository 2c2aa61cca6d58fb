"""Numbers the episodes of a log with interleaved environments in the order in which they began.

Sorting leaves them in the order of their keys: all of environment 0, then all of environment 1. Each new episode of
environment 0 would then change the ids of all the others, and a log that grows could not be read on.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from rollscope.ingestion.episodes.pieces import Piece
from rollscope.ingestion.episodes.sorting import sort_tables
from rollscope.ingestion.episodes.step_columns import Indices, run_starts
from rollscope.readers.base import ROW
from rollscope.readers.reading import Reading
from rollscope.readers.spool import Spool
from rollscope.schema.arrow import with_columns

_RANK, _POSITION = "_rank", "_position"


@dataclass(frozen=True)
class Extents:
    """Where in the file each episode's first and last row are."""

    firsts: Indices
    lasts: Indices
    # The farthest that one environment's row lies from its row before, or 0 where episodes follow one another.
    widest_gap: int = 0

    @classmethod
    def of(cls, pieces: Iterable[Piece]) -> "Extents":
        firsts, lasts = zip(*(piece.extents() for piece in pieces), strict=True)
        return cls(np.concatenate(firsts), np.concatenate(lasts))


class Interleaved:
    """Takes all pieces of a sorted source, and gives them back in the new order."""

    def __init__(self, spool: Spool, reading: Reading) -> None:
        self._spool = spool
        self._reading = reading
        # The pieces without their rows, which are in the spool.
        self._outlines: list[Piece] = []
        self._firsts: list[Indices] = []
        self._lasts: list[Indices] = []
        self._widest_gap = 0
        self._can_reorder = True

    def add(self, piece: Piece) -> None:
        firsts, lasts = piece.extents()
        self._firsts.append(firsts)
        self._lasts.append(lasts)
        self._spool.add(piece.data)
        self._outlines.append(replace(piece, data=pa.table({})))

        gaps = np.diff(piece.data[ROW].to_numpy())
        gaps_within = np.delete(gaps, piece.starts[1:] - 1)
        # Shuffled rows keep the order of their keys, so that they give what the same rows in order would.
        if piece.unfinished or (gaps_within < 0).any():
            self._can_reorder = False
        # A reset row is told by the ending before it, so that gap must be bridged too.
        bridged = gaps if self._reading.options.drop_autoreset else gaps_within
        self._widest_gap = max(self._widest_gap, int(bridged.max(initial=1)))

    @property
    def extents(self) -> Extents | None:
        """None if the episodes stay in the order of their keys."""
        if not (self._can_reorder and self._outlines):
            return None
        return Extents(np.concatenate(self._firsts), np.concatenate(self._lasts), self._widest_gap)

    def pieces(self) -> Iterator[Piece]:
        by_key = (replace(outline, data=data) for outline, data in zip(self._outlines, self._spool, strict=True))
        extents = self.extents
        if extents is None or (np.diff(extents.firsts) >= 0).all():
            return by_key
        ranks = np.argsort(np.argsort(extents.firsts, kind="stable"))
        budget = 2 * self._reading.options.resources.buffer_bytes
        return _regrouped(sort_tables(_ranked(by_key, ranks), [_RANK, _POSITION], self._reading.scratch, budget))


def _ranked(pieces: Iterable[Piece], ranks: Indices) -> Iterator[pa.Table]:
    """The rows, each with its episode's rank and its own place in the stream."""
    episodes_before = rows_before = 0
    for piece in pieces:
        rank = np.repeat(ranks[episodes_before : episodes_before + len(piece)], piece.sizes)
        position = np.arange(piece.data.num_rows) + rows_before
        yield with_columns(piece.data, {_RANK: rank, _POSITION: position})
        episodes_before += len(piece)
        rows_before += piece.data.num_rows


def _regrouped(tables: Iterable[pa.Table]) -> Iterator[Piece]:
    held: pa.Table | None = None
    for table in tables:
        data = table if held is None else pa.concat_tables([held, table])
        starts = np.append(0, run_starts(data[_RANK]))
        held = data.slice(starts[-1])
        if len(starts) > 1:
            yield Piece(data.drop_columns([_RANK, _POSITION]), starts).before(len(starts) - 1)
    if held is not None:
        yield Piece(held.drop_columns([_RANK, _POSITION]), np.zeros(1, np.int64))
