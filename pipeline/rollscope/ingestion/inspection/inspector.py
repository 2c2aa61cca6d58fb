"""Makes the rows of `inspections` for the steps of one source."""

import numpy as np
import pyarrow as pa

from rollscope.ingestion.episodes.step_columns import Indices
from rollscope.ingestion.inspection.bad_values import bad_values
from rollscope.ingestion.inspection.bounds import Bounds, bounds_of, outside_bounds
from rollscope.ingestion.inspection.digests import Digests
from rollscope.ingestion.inspection.leaves import Payload, has_payload
from rollscope.ingestion.inspection.movement import movement
from rollscope.ingestion.inspection.stretches import Stretches
from rollscope.options import MB

_WORTH_NOT_COPYING = 2 * MB


class Inspector:
    def __init__(self) -> None:
        self._bounds: dict[str, Bounds] = {}
        self._digests = Digests()

    def declare(self, spaces: pa.Table) -> None:
        """Actions are held to the space in these rows of `spaces`, if that comes before the steps."""
        for row in spaces.to_pylist():
            self._bounds = bounds_of(row.get("action_space"))

    def inspect(self, steps: pa.Table, sizes: Indices, *, is_unfinished: bool) -> pa.Table | None:
        """None if they have neither observations nor actions.

        `sizes` has each episode's number of rows, and `is_unfinished` is said of the last episode.
        """
        if not steps.num_rows or not has_payload(steps):
            return None
        edges = np.append(0, np.cumsum(sizes))
        if len(edges) == 2 or steps.get_total_buffer_size() < _WORTH_NOT_COPYING:
            return self._inspect(steps, edges, is_unfinished=is_unfinished)
        # As a rule only the first episode lies in two of the reader's batches. The rest is then read where it is.
        first = self._inspect(steps[: edges[1]], edges[:2], is_unfinished=False)
        rest = self._inspect(steps[edges[1] :], edges[1:] - edges[1], is_unfinished=is_unfinished)
        return pa.concat_tables([first, rest], promote_options="default")

    def _inspect(self, steps: pa.Table, edges: Indices, *, is_unfinished: bool) -> pa.Table:
        payload = Payload.of(steps)
        stretches = Stretches(edges, steps["step"])
        columns = {"episode_id": steps["episode_id"].take(stretches.starts), "steps": pa.array(stretches.sizes)}
        with np.errstate(all="ignore"):
            columns |= bad_values([*payload.observations, *payload.actions, *payload.next_observations], stretches)
            columns |= outside_bounds(payload.actions, self._bounds, stretches)
            columns |= self._digests.of(payload, stretches, is_unfinished=is_unfinished)
            columns |= movement(payload.observations, stretches)
        return pa.table(columns)
