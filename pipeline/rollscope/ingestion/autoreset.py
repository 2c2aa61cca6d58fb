"""Gymnasium's vector environments spend the call after an ending on the reset. A naive log has it as a step."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rollscope.ingestion.step_columns import END_FLAGS, flagged, run_starts
from rollscope.readers.reading import Reading

# Fewer endings than this can be followed by a reward of 0 by chance.
_FEWEST_ENDINGS = 2


def without_reset_rows(tables: Iterable[pa.Table], streams: Sequence[str], reading: Reading) -> Iterator[pa.Table]:
    """Drop those rows if asked, or else warn if there seem to be some. `streams` tell environments apart."""
    drop = reading.options.drop_autoreset
    previous: pa.Table | None = None
    resets = zeros = others = 0
    likely, opens_with_reward = True, False
    for table in tables:
        if not (drop or likely) or "reward" not in table.column_names or not set(END_FLAGS) & set(table.column_names):
            yield table
            continue
        rows = table if previous is None else pa.concat_tables([previous, table])
        ended, is_first = flagged(rows), np.zeros(rows.num_rows, bool)
        for name in streams:
            is_first[run_starts(rows[name])] = True
        is_first[0] = True
        is_zero = pc.fill_null(pc.equal(rows["reward"], 0), False).to_numpy()
        own = slice(rows.num_rows - table.num_rows, None)
        after_end = (np.roll(ended, 1) & ~is_first)[own]
        is_reset = after_end & (is_zero & ~ended)[own]
        previous = table.slice(table.num_rows - 1)

        resets += int(is_reset.sum())
        zeros += int((is_zero[own] & ~after_end).sum())
        others += int((~after_end).sum())
        opens_with_reward |= bool((is_first & ~is_zero)[own].any())
        if (real := after_end & ~is_reset).any():
            likely = False
            if drop:
                reading.warn(
                    "TODO",
                    "{n} rows that follow an ending have a reward or a flag, so they are steps, and were kept",
                    int(real.sum()),
                )
        if kept := table.filter(pa.array(~is_reset)) if drop else table:
            yield kept
    if drop:
        reading.warn("TODO", "dropped {n} rows that only reset an environment", resets)
    # Sparse rewards are 0 after an ending anyway, and so is the first reward of some environments.
    elif likely and resets >= _FEWEST_ENDINGS and opens_with_reward and zeros < others / 2:
        reading.warn(
            "TODO",
            "each of {n} endings is followed by a row with reward 0, as when a vector environment resets on the next "
            "step; if so, episodes are one step too long, and --drop-autoreset corrects them",
            resets,
        )
