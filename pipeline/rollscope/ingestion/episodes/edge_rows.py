"""Some loggers write a row for an episode's first or last observation. It has no reward, and is no step."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rollscope.ingestion.episodes.pieces import OutOfOrderError, Piece
from rollscope.ingestion.episodes.step_columns import END_FLAGS, Indices
from rollscope.ingestion.episodes.validate import reject
from rollscope.readers.reading import Reading
from rollscope.schema.arrow import with_columns


def without_edge_rows(piece: Piece, reading: Reading, *, is_sorted: bool) -> Piece:
    """Drop those rows, and refuse any other gap in the rewards."""
    data = piece.data
    if "reward" not in data.column_names or not data["reward"].null_count:
        return piece
    is_empty = pc.is_null(data["reward"]).to_numpy()
    # An episode with no reward on any row has steps, and an unknown return.
    has_rewards = ~np.logical_and.reduceat(is_empty, piece.starts)
    is_empty &= np.repeat(has_rewards, piece.sizes)

    first_rows = piece.starts[1:] if piece.continued else piece.starts
    last_rows = (piece.ends[:-1] if piece.unfinished else piece.ends) - 1
    is_edge = np.zeros(data.num_rows, bool)
    is_edge[first_rows] = True
    is_edge[last_rows] = True
    is_gap = is_empty & ~is_edge
    if is_gap.any():
        if not is_sorted:
            raise OutOfOrderError  # Once sorted, the row may turn out to be at an edge.
        reject(data, pa.array(is_gap), reading, "the reward is empty (for NaN, write NaN)", "reward")
    reading.inform(
        "edge-rows",
        "{n} rows that open or close an episode have no reward, and are not steps",
        int((is_empty & is_edge).sum()),
    )

    data = _with_flags_moved_up(data, last_rows[is_empty[last_rows]]).filter(pa.array(~is_empty))
    kept_before = np.cumsum(~is_empty) - ~is_empty
    return Piece(data, kept_before[piece.starts], piece.continued, piece.unfinished, untidied=piece)


def _with_flags_moved_up(data: pa.Table, closing_rows: Indices) -> pa.Table:
    """The flags of a closing row also hold for the step before it, which becomes the episode's last."""
    flags = {}
    for name in {*END_FLAGS, "success"}.intersection(data.column_names):
        with_flag = closing_rows[pc.is_valid(data[name].take(closing_rows)).to_numpy()]
        taken_from = np.arange(data.num_rows)
        taken_from[with_flag - 1] = with_flag
        flags[name] = pc.or_kleene(data[name], data[name].take(taken_from))
    return with_columns(data, flags)
