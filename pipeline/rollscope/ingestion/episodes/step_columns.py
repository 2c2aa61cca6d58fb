"""Where a column of steps changes, and which steps have an end flag."""

from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

END_FLAGS = ("terminated", "truncated", "done")

Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]


def run_starts(column: pa.ChunkedArray) -> Indices:
    """The rows whose value differs from the row before."""
    if pa.types.is_dictionary(column.type):
        column = pa.chunked_array([chunk.indices for chunk in column.unify_dictionaries().chunks])
    if pa.types.is_integer(column.type) and not column.null_count:
        values = column.to_numpy()
        return np.flatnonzero(values[1:] != values[:-1]) + 1
    ends = pc.run_end_encode(column.combine_chunks(), run_end_type=pa.int64()).run_ends
    return np.asarray(ends.to_numpy()[:-1])


def flagged(data: pa.Table) -> Mask:
    """Whether each row has an end flag set."""
    flags = _any_flag(data)
    return np.zeros(data.num_rows, bool) if flags is None else np.asarray(pc.fill_null(flags, False).to_numpy())


def count_flagged(data: pa.Table) -> int:
    flags = _any_flag(data)
    return 0 if flags is None else sum(chunk.true_count for chunk in flags.chunks)


def _any_flag(data: pa.Table) -> pa.ChunkedArray | None:
    flags = [data[name] for name in END_FLAGS if name in data.column_names]
    return reduce(pc.or_kleene, flags) if flags else None
