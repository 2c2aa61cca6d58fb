"""A stretch of steps that is cut into episodes."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from rollscope.ingestion.episodes.step_columns import Indices
from rollscope.readers.base import ROW


@dataclass(frozen=True)
class Piece:
    """Steps in order, and the row at which each episode starts. Only an enormous episode spans pieces."""

    data: pa.Table
    starts: Indices
    # The first episode began in the piece before.
    continued: bool = False
    # The last episode goes on in the next piece.
    unfinished: bool = False
    # The same episodes with the rows that are no steps, if it had any.
    untidied: "Piece | None" = None

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def ends(self) -> Indices:
        return np.append(self.starts[1:], self.data.num_rows)

    @property
    def sizes(self) -> Indices:
        return self.ends - self.starts

    def extents(self) -> tuple[Indices, Indices]:
        """Where in the file each episode's first and last row are."""
        piece = self if self.untidied is None else self.untidied
        rows = piece.data[ROW].to_numpy()
        return np.minimum.reduceat(rows, piece.starts), np.maximum.reduceat(rows, piece.starts)

    def before(self, episode: int) -> "Piece":
        """The episodes before one of them. There must be some."""
        untidied = None if self.untidied is None else self.untidied.before(episode)
        data = self.data.slice(0, self.starts[episode])
        return replace(self, data=data, starts=self.starts[:episode], unfinished=False, untidied=untidied)

    def starting_at(self, episode: int) -> "Piece":
        """One of the episodes after the first, and all that follow it."""
        untidied = None if self.untidied is None else self.untidied.starting_at(episode)
        start = self.starts[episode]
        starts = self.starts[episode:] - start
        return replace(self, data=self.data.slice(start), starts=starts, continued=False, untidied=untidied)


class OutOfOrderError(Exception):
    """The steps are not in episode and step order. The source must be read again, sorted."""
