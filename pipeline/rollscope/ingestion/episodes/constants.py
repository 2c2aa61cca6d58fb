"""Finds the columns of steps that hold one value per episode, such as a learning rate, so that --by can use them."""

from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa

from rollscope.ingestion.episodes.pieces import Piece
from rollscope.ingestion.episodes.step_columns import Indices, Mask, run_starts
from rollscope.readers.base import ROW
from rollscope.schema.arrow import decoded, is_text
from rollscope.sources.cursor import CannotContinueError

# Most columns that vary show it within this many rows, which saves looking at the rest.
_SAMPLE_ROWS = 4096


class Constants:
    """The first piece decides which columns these are. A later episode in which one varies after all gets NULL."""

    def __init__(self, ruled_out: Collection[str]) -> None:
        self._ruled_out = ruled_out
        self.names: list[str] | None = None
        # For each column that has varied: the first row of the first episode in which it did.
        self._first_varied: dict[str, int] = {}
        self._is_going_on = False

    def go_on_from(self, names: Sequence[str], varied: Sequence[str]) -> None:
        """Take over the decision of an earlier ingest."""
        self.names = list(names)
        self._first_varied = dict.fromkeys(varied, 0)
        self._is_going_on = True

    def varied_before(self, row: int) -> list[str]:
        return [name for name, first in self._first_varied.items() if first < row]

    def of(self, piece: Piece, open_line: int | None) -> dict[str, pa.ChunkedArray]:
        """Each column's value in each episode."""
        if self.names is None:
            self.names = self._choose(piece, open_line)
        columns = {}
        for name in self.names:
            column = decoded(piece.data[name])
            varies = _varies(piece, _changes_within(piece, column))
            if varies.any() and name not in self._first_varied:
                if self._is_going_on:
                    # In a whole read, this episode could be in the first piece.
                    raise CannotContinueError(f"'{name}' varies within an episode")
                self._first_varied[name] = int(piece.extents()[0][varies.argmax()])
            columns[name] = column.take(pa.array(piece.starts, mask=varies))
        return columns

    def of_sources(self, piece: Piece, sources: Indices) -> dict[str, pa.ChunkedArray]:
        """As `of`, for a piece of several whole sources, each of which decides for itself. `sources` is by episode."""
        columns = {}
        for name in self._candidates(piece):
            column = decoded(piece.data[name])
            varies = _varies(piece, _changes_within(piece, column))
            varies_in_source = np.isin(sources, sources[varies])
            if not varies_in_source.all():
                columns[name] = column.take(pa.array(piece.starts, mask=varies_in_source))
        return columns

    def _candidates(self, piece: Piece) -> list[str]:
        fields = piece.data.schema
        return [field.name for field in fields if field.name not in self._ruled_out and _is_scalar(field.type)]

    def _choose(self, piece: Piece, open_line: int | None) -> list[str]:
        def is_constant(column: pa.ChunkedArray) -> bool:
            changes = _changes_within(piece, decoded(column))
            # A value on an unfinished last line may be cut short, and so proves nothing.
            return len(changes) == 0 or (len(changes) == 1 and piece.data[ROW][int(changes[0])].as_py() == open_line)

        data, scalars = piece.data, self._candidates(piece)
        return [name for name in scalars if is_constant(data[name].slice(0, _SAMPLE_ROWS)) and is_constant(data[name])]


def _changes_within(piece: Piece, column: pa.ChunkedArray) -> Indices:
    """The rows whose value differs from the step before in the same episode."""
    changes = run_starts(column)
    is_start: Mask = piece.starts[_episodes_at(piece, changes)] == changes
    return changes[~is_start]


def _varies(piece: Piece, changes: Indices) -> Mask:
    varies = np.zeros(len(piece), bool)
    varies[_episodes_at(piece, changes)] = True
    return varies


def _episodes_at(piece: Piece, rows: Indices) -> Indices:
    return np.searchsorted(piece.starts, rows, "right") - 1


def _is_scalar(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        return _is_scalar(kind.value_type)
    tests = (pa.types.is_boolean, pa.types.is_integer, pa.types.is_float32, pa.types.is_float64, pa.types.is_timestamp)
    return is_text(kind) or any(test(kind) for test in tests)
