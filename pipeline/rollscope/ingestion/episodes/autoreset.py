"""Gymnasium's vector environments spend the call after an ending on the reset. A naive log has it as a step."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rollscope.ingestion.episodes.step_columns import END_FLAGS, Mask, flagged, run_starts
from rollscope.notices import Notice
from rollscope.readers.reading import Reading

# Fewer endings than this can be followed by a reward of 0 by chance.
_FEWEST_ENDINGS = 2


def without_reset_rows(tables: Iterable[pa.Table], streams: Sequence[str], reading: Reading) -> Iterator[pa.Table]:
    """Drop those rows if asked, and tally the signs of them. `streams` are the columns that tell environments apart."""
    drops = reading.options.drop_autoreset
    last_row: pa.Table | None = None
    for table in tables:
        is_ruled_out = reading.tallies["steps_after_endings"] > 0
        if not can_show_resets(table) or (is_ruled_out and not drops):
            yield table
            continue
        signs = signs_of_resets(table, last_row, streams)
        counts = {name: int(np.count_nonzero(rows)) for name, rows in signs.items()}
        reading.tallies.update(counts)
        last_row = table.slice(table.num_rows - 1)
        kept = table
        if drops:
            message = "{n} rows that follow an ending have a reward or a flag, so they are steps, and were kept"
            reading.inform("steps-after-endings", message, counts["steps_after_endings"])
            kept = table.filter(pa.array(~signs["reset_rows"]))
        if kept.num_rows:
            yield kept


def autoreset_notice(reading: Reading) -> Notice | None:
    """What the tallies of a whole source say."""
    tallies = reading.tallies
    resets = tallies["reset_rows"]
    if reading.options.drop_autoreset:
        return (
            Notice("reset-rows-dropped", f"dropped {resets:,} rows that only reset an environment", "info")
            if resets
            else None
        )
    every_ending_has_one = resets >= _FEWEST_ENDINGS and not tallies["steps_after_endings"]
    # Sparse rewards are 0 after an ending anyway, and so is the first reward of some environments.
    zero_is_unusual = tallies["rewarded_first_rows"] > 0 and tallies["other_zeros"] < tallies["other_rows"] / 2
    if not (every_ending_has_one and zero_is_unusual):
        return None
    return Notice(
        "reset-rows-likely",
        f"each of {resets:,} endings is followed by a row with reward 0, as when a vector environment resets on the "
        "next step; if so, episodes are one step too long, and --drop-autoreset corrects them",
    )


def can_show_resets(table: pa.Table) -> bool:
    return "reward" in table.column_names and not set(END_FLAGS).isdisjoint(table.column_names)


def signs_of_resets(table: pa.Table, last_row: pa.Table | None, streams: Sequence[str]) -> dict[str, Mask]:
    """For each tally, the rows that it counts. A reset row follows an ending, and has neither a reward nor a flag."""
    rows = table if last_row is None else pa.concat_tables([last_row, table])
    opens_stream = np.zeros(rows.num_rows, bool)
    opens_stream[0] = True
    for name in streams:
        opens_stream[run_starts(rows[name])] = True
    ended = flagged(rows)
    follows_ending = np.roll(ended, 1) & ~opens_stream

    own = slice(rows.num_rows - table.num_rows, None)
    opens_stream, ended, follows_ending = opens_stream[own], ended[own], follows_ending[own]
    is_zero = pc.fill_null(pc.equal(table["reward"], 0), False).to_numpy()
    is_reset = follows_ending & is_zero & ~ended
    return {
        "reset_rows": is_reset,
        "steps_after_endings": follows_ending & ~is_reset,
        "other_rows": ~follows_ending,
        "other_zeros": is_zero & ~follows_ending,
        "rewarded_first_rows": opens_stream & ~is_zero,
    }
