"""Where the episodes lie in a table of steps."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from rollscope.ingestion.episodes.step_columns import Indices

Columns = dict[str, pa.Array]


@dataclass(frozen=True)
class Stretches:
    """Each is an episode or, of an enormous one, a part."""

    # The row at which each begins, and then the number of rows.
    edges: Indices
    # The column `step`.
    steps: pa.ChunkedArray

    def __len__(self) -> int:
        return len(self.edges) - 1

    @property
    def starts(self) -> Indices:
        return self.edges[:-1]

    @property
    def sizes(self) -> Indices:
        return np.diff(self.edges)

    def rows(self, index: int) -> slice:
        return slice(self.edges[index], self.edges[index + 1])

    def counts_and_firsts(self, rows: Indices) -> tuple[pa.Array, pa.Array]:
        """For each stretch, how many of these ascending rows it has, and the step of the first."""
        places = rows.searchsorted(self.edges)
        counts = np.diff(places)
        firsts = pa.array(np.append(rows, 0)[places[:-1]], mask=counts == 0)
        return pa.array(counts), self.steps.take(firsts).combine_chunks()
