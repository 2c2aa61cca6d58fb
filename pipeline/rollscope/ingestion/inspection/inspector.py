"""Makes the rows of `inspections` for the steps of one source."""

import numpy as np
import pyarrow as pa

from rollscope.ingestion.episodes.step_columns import run_starts
from rollscope.ingestion.inspection.bad_values import bad_values
from rollscope.ingestion.inspection.bounds import Bounds, bounds_of, outside_bounds
from rollscope.ingestion.inspection.digests import Digests
from rollscope.ingestion.inspection.leaves import Payload
from rollscope.ingestion.inspection.movement import movement
from rollscope.ingestion.inspection.stretches import Stretches


class Inspector:
    def __init__(self) -> None:
        self._bounds: dict[str, Bounds] = {}
        self._digests = Digests()

    def declare(self, spaces: pa.Table) -> None:
        """Actions are held to the space in these rows of `spaces`, if that comes before the steps."""
        for row in spaces.to_pylist():
            self._bounds = bounds_of(row.get("action_space"))

    def inspect(self, steps: pa.Table, *, is_unfinished: bool) -> pa.Table | None:
        """None if they have neither observations nor actions. `is_unfinished` is said of the last episode."""
        payload = Payload.of(steps)
        if not payload.observations and not payload.actions:
            return None
        edges = np.concatenate([[0], run_starts(steps["episode_id"]), [steps.num_rows]])
        stretches = Stretches(edges, steps["step"])
        columns = {"episode_id": steps["episode_id"].take(stretches.starts), "steps": pa.array(stretches.sizes)}
        with np.errstate(all="ignore"):
            columns |= bad_values([*payload.observations, *payload.actions, *payload.next_observations], stretches)
            columns |= outside_bounds(payload.actions, self._bounds, stretches)
            columns |= self._digests.of(payload, stretches, is_unfinished=is_unfinished)
            columns |= movement(payload.observations, stretches)
        return pa.table(columns)
