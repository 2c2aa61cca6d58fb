"""How an object is cut into the ranges that are requested, and which of them to request early."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from rollscope.options import MB

# A file of columns may be wanted only in part.
OF_COLUMNS = ".parquet"
# An object up to this size is one piece. The two ends of a larger one are pieces, since a probe needs no more.
SMALL_BYTES = MB
_END_BYTES = 128 * 1024
_PIECE_BYTES = 4 * MB
# A gap this short between wanted ranges costs less than a request.
_GAP_BYTES = 32 * 1024
# A Parquet reader is at some piece of each column at once. Together those take about this much.
_ALL_COLUMNS_BYTES = 16 * MB
MOST_AHEAD = 16
_MOST_AHEAD_BYTES = 16 * MB

# From one offset up to another.
Range = tuple[int, int]


class Piece(NamedTuple):
    path: str
    start: int
    end: int

    @property
    def size(self) -> int:
        return self.end - self.start


class Order:
    """Pieces in the order in which they are expected to be read."""

    def __init__(self, pieces: Iterable[Piece] = ()) -> None:
        self.pieces = list(pieces)
        self._places = {piece: place for place, piece in enumerate(self.pieces)}

    def after(self, piece: Piece, most: int = MOST_AHEAD) -> list[Piece]:
        """Those to request while this one is read."""
        place = self._places.get(piece)
        if place is None:
            return []
        ahead, size = [], 0
        for following in self.pieces[place + 1 : place + 1 + most]:
            size += following.size
            if size > _MOST_AHEAD_BYTES:
                break
            ahead.append(following)
        return ahead


def pieces_of(path: str, size: int) -> list[Piece]:
    """All of an object, from its start."""
    if size <= SMALL_BYTES:
        return [Piece(path, 0, size)] if size else []
    if size <= _PIECE_BYTES and not path.endswith(OF_COLUMNS):
        # If more than its start is wanted then all is, and further requests would cost more than they save.
        return [Piece(path, 0, _END_BYTES), Piece(path, _END_BYTES, size)]
    tail = size - _END_BYTES
    edges = [0, _END_BYTES, *range(SMALL_BYTES, tail, _PIECE_BYTES), tail, size]
    return [Piece(path, start, end) for start, end in pairwise(edges)]


def pieces_of_columns(path: str, row_groups: Sequence[Sequence[Range]]) -> list[Piece]:
    """Only the given column chunks. Those of a row group are read side by side, so their pieces take turns."""
    pieces: list[Piece] = []
    for chunks in row_groups:
        longest = min(_PIECE_BYTES, max(SMALL_BYTES, _ALL_COLUMNS_BYTES // max(1, len(chunks))))
        by_progress = [
            ((offset - start) / (end - start), Piece(path, offset, min(end, offset + longest)))
            for start, end in chunks
            for offset in range(start, end, longest)
        ]
        for _, piece in sorted(by_progress):
            is_next = pieces and 0 <= piece.start - pieces[-1].end <= _GAP_BYTES
            if is_next and piece.end - pieces[-1].start <= longest:
                pieces[-1] = pieces[-1]._replace(end=piece.end)
            else:
                pieces.append(piece)
    return pieces
