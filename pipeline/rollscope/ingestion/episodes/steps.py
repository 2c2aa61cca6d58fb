"""Takes one source's steps through the whole stage: split, order, tidy, roll up, and set the open episodes apart."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace

import pyarrow as pa

from rollscope.executors.prefetch import prefetched
from rollscope.ingestion.episodes.edge_rows import without_edge_rows
from rollscope.ingestion.episodes.growing import (
    OPEN_AT_LEAST,
    Boundary,
    KeyWatch,
    StepsState,
    find_boundary,
    without_final_episodes,
)
from rollscope.ingestion.episodes.interleaved import Extents, Interleaved
from rollscope.ingestion.episodes.pieces import Piece
from rollscope.ingestion.episodes.rollup import Rolled, RollUp
from rollscope.ingestion.episodes.splitting import Splitter
from rollscope.readers.reading import Reading
from rollscope.readers.spool import Spool
from rollscope.sources.cursor import CannotContinueError, Cursor


class StepStage:
    """One pass over a source's steps.

    `cursor` gives the reader's cursor once the steps have all been read, or None if the source has none. `earlier` is
    the state that the last ingest left, if reading goes on from there. Without `sets_apart`, no episode is open.
    """

    def __init__(
        self,
        reading: Reading,
        cursor: Callable[[], Cursor | None],
        *,
        sort: bool,
        sets_apart: bool,
        episodes_before: int,
        earlier: StepsState | None,
    ) -> None:
        self._reading = reading
        self._cursor = cursor
        self._sort = sort
        self._sets_apart = sets_apart
        self._earlier = earlier
        self._splitter = Splitter(reading, sort=sort, keys=earlier.keys if earlier else None)
        self._rollup = RollUp(reading, episodes_before)
        if earlier:
            self._rollup.constants.go_on_from(earlier.constants, earlier.varied)
        self._widest_gap = earlier.widest_gap if earlier else 0
        self._boundary: Boundary | None = None

    def run(
        self, tables: Iterable[pa.Table], is_stored: Callable[[pa.Table], bool], *, is_threaded: bool
    ) -> Iterator[tuple[Rolled, bool]]:
        """The episodes in the order of their ids, each batch with whether it is open."""
        watch = self._earlier and KeyWatch(self._earlier, drops_resets=self._reading.options.drop_autoreset)
        pieces = self._pieces(watch.watched(tables) if watch else tables)
        with closing(prefetched(pieces) if is_threaded else pieces) as stream:
            for piece in stream:
                yield from self._divided(self._rollup.roll(piece))
        if watch:
            watch.check(is_stored)

    def continuation(self) -> tuple[Cursor, StepsState] | None:
        """After `run`: where and how reading can go on, if it can."""
        cursor, boundary = self._cursor(), self._boundary
        if cursor is None or boundary is None:
            return None
        state = StepsState(
            first_open_row=boundary.first_open_row,
            first_new_row=cursor.position,
            is_sorted=self._sort,
            widest_gap=self._widest_gap,
            keys=self._splitter.keys,
            empty_keys=self._splitter.empty_keys,
            constants=self._rollup.constants.names or [],
            varied=self._rollup.constants.varied_before(boundary.first_open_row),
        )
        return replace(cursor, position=min(cursor.position, boundary.read_from)), state

    def _pieces(self, tables: Iterable[pa.Table]) -> Generator[Piece, None, None]:
        """Each piece is yielded only once it is known whether the boundary lies in it."""
        split = self._splitter.untidied_pieces(tables)
        pieces = self._after_sorting(split) if self._sort else self._as_they_come(split)
        if self._earlier:
            pieces = without_final_episodes(pieces, self._earlier)
        for piece in pieces:
            yield without_edge_rows(piece, self._reading, is_sorted=self._sort)

    def _as_they_come(self, pieces: Iterator[Piece]) -> Iterator[Piece]:
        """Holds back the episodes that may be open, and one more, which shows that no earlier one reaches into them."""
        held: deque[Piece] = deque()
        has_yielded = False
        for piece in pieces:
            held.append(piece)
            while held and (held[-1].unfinished or sum(map(len, held)) - len(held[0]) > OPEN_AT_LEAST):
                has_yielded = True
                yield held.popleft()
        if held and self._sets_apart and self._cursor():
            self._find_boundary(Extents.of(held), is_all=not has_yielded)
        yield from held

    def _after_sorting(self, pieces: Iterator[Piece]) -> Iterator[Piece]:
        first = next(pieces, None)  # Sorting has now read the whole source.
        if first is None:
            return
        if self._cursor() is None:
            yield first
            del first
            yield from pieces
            return
        with Spool(self._reading.scratch, self._reading.options.resources.buffer_bytes) as spool:
            interleaved = Interleaved(spool, self._reading)
            interleaved.add(first)
            del first
            for piece in pieces:
                interleaved.add(piece)
            if extents := interleaved.extents:
                self._widest_gap = max(self._widest_gap, extents.widest_gap)
                self._find_boundary(replace(extents, widest_gap=self._widest_gap), is_all=True)
            elif self._earlier:
                raise CannotContinueError("the new steps are out of order")
            yield from interleaved.pieces()

    def _find_boundary(self, extents: Extents, *, is_all: bool) -> None:
        """`is_all` says whether the extents are of all episodes that were read, or only of the last."""
        boundary = find_boundary(extents, earliest=self._earlier.first_open_row if self._earlier else 0)
        follows_a_final_episode = extents.firsts.min() < boundary.first_open_row
        # Where no episode is final, nothing would be saved by going on from a cursor.
        if self._sets_apart and (follows_a_final_episode or (is_all and self._earlier)):
            self._boundary = boundary

    def _divided(self, rolled: Rolled) -> Iterator[tuple[Rolled, bool]]:
        if self._boundary is None:
            yield rolled, False
            return
        firsts, _ = rolled.piece.extents()
        final = int(firsts.searchsorted(self._boundary.first_open_row))
        if final in (0, len(firsts)):
            yield rolled, final == 0
        else:
            yield rolled.before(final), False
            yield rolled.starting_at(final), True
