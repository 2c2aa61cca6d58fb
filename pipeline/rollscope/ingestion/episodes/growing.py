"""Which episodes of a step log are still open, and how reading goes on from them when the log has grown.

Episodes are numbered in the order of their first rows, so the open ones are all from some row on. In this log of two
environments, C is unfinished at the end, and so C and D are open. Reading starts again with B, whose last row lies
among theirs, and which is dropped again once it has been told apart from them.

    row   1  2  3  4  5  6  7  8  9
          A  A  B  A  B  C  B  D  C        read_from = 3, first_open_row = 6

Any other episode may still turn out to go on. That is noticed, and the whole file is then read again.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rollscope.ingestion.episodes.interleaved import Extents
from rollscope.ingestion.episodes.pieces import Piece
from rollscope.readers.base import ROW
from rollscope.schema.arrow import decoded
from rollscope.sources.cursor import CannotContinueError

# The last episode may be only a torn line, which belongs to the one before.
OPEN_AT_LEAST = 2
# An episode counts as open while its last row is within this many of the widest gaps from the end of the file.
_GAPS_OPEN = 2


@dataclass(frozen=True)
class Boundary:
    # Episodes that start at this row or later are open.
    first_open_row: int
    # The first row of the oldest episode that has to be read again to make sense of those.
    read_from: int


class StepsState(msgspec.Struct, frozen=True):
    """What was decided about a step log, and must hold for the rows that are appended to it."""

    first_open_row: int
    # The reader's own cursor: the rows from here on are new, or were unfinished.
    first_new_row: int
    is_sorted: bool
    widest_gap: int
    keys: list[str]
    empty_keys: list[str]
    # The columns that have one value in each episode, and those of them that a final episode has varied after all.
    constants: list[str]
    varied: list[str]


def find_boundary(extents: Extents, earliest: int) -> Boundary:
    """Where the open episodes begin. None that starts before the row `earliest` can be open."""
    firsts, lasts = extents.firsts, extents.lasts
    window = _GAPS_OPEN * extents.widest_gap
    is_open = lasts >= lasts.max() - window
    is_open[np.argsort(lasts, kind="stable")[-OPEN_AT_LEAST:]] = True
    first_open_row = max(earliest, int(firsts[is_open].min()))
    reaches_in = lasts >= first_open_row - window
    return Boundary(first_open_row, int(firsts[reaches_in].min(initial=first_open_row)))


def without_final_episodes(pieces: Iterable[Piece], state: StepsState) -> Iterator[Piece]:
    """Drop the episodes that the store has as final, which were read again only to be told from the open ones."""
    for piece in pieces:
        if piece.unfinished:
            raise CannotContinueError("an episode is too large to hold")
        firsts, lasts = piece.extents()
        final = int(firsts.searchsorted(state.first_open_row))
        if (lasts[:final] >= state.first_new_row).any():
            raise CannotContinueError("an episode that seemed finished goes on")
        if final == 0:
            yield piece
        elif final < len(piece):
            yield piece.starting_at(final)


class KeyWatch:
    """Notices new rows that bring back the key of an episode which lies before the cursor."""

    def __init__(self, state: StepsState, *, drops_resets: bool) -> None:
        self._state = state
        self._has_id = "episode_key" in state.keys
        self._drops_resets = drops_resets
        # Each key in the rows read, with the first row that has it.
        self._seen: list[pa.Table] = []

    def watched(self, tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
        for table in tables:
            if self._state.keys:
                self._check_empty_keys(table)
                keys = pa.table({name: decoded(table[name]) for name in (*self._state.keys, ROW)})
                self._seen.append(_first_rows(keys, self._state.keys))
            yield table

    def check(self, is_stored: Callable[[pa.Table], bool]) -> None:
        """`is_stored` says whether a final episode has any of some keys."""
        if not self._seen:
            return
        key_sets = [self._state.keys]
        streams = [key for key in self._state.keys if key != "episode_key"]
        if self._has_id and self._drops_resets and streams:
            key_sets.append(streams)  # Whether an environment's next row is a reset depends on its last.
        for keys in key_sets:
            first_rows = _first_rows(pa.concat_tables(self._seen), keys)
            new = first_rows.filter(pc.greater_equal(first_rows[ROW], self._state.first_new_row))
            if new.num_rows and is_stored(new.select(keys)):
                raise CannotContinueError("the key of an earlier episode has come back")

    def _check_empty_keys(self, table: pa.Table) -> None:
        """Beside an id, a column is a key only if it is filled in on every row, or on none."""
        if not self._has_id:
            return
        for key in self._state.keys:
            expected = table.num_rows if key in self._state.empty_keys else 0
            if table[key].null_count != expected:
                raise CannotContinueError(f"'{key}' is empty on some rows only")


def _first_rows(table: pa.Table, keys: list[str]) -> pa.Table:
    grouped = table.group_by(keys, use_threads=False).aggregate([(ROW, "min")])
    return grouped.rename_columns({f"{ROW}_min": ROW})
