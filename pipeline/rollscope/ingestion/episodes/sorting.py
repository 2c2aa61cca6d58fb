"""Sorts Arrow tables of any size in bounded memory, keeping every type as it is."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rollscope.executors.prefetch import prefetched
from rollscope.readers.spool import Spool
from rollscope.schema.arrow import decoded
from rollscope.schema.sizes import working_bytes

# While merging, about one block of each sorted run is in memory.
_BLOCKS_PER_RUN = 256


def sort_tables(tables: Iterable[pa.Table], keys: Sequence[str], scratch: Path, budget: int) -> Iterator[pa.Table]:
    """The rows in the order of `keys`, which together must be unique."""
    runs = _gather(tables, budget)
    waiting = list(islice(runs, 2))
    if len(waiting) < 2:
        for only_run in waiting:
            yield only_run.take(_order(only_run, keys))
        return

    # Each run is sorted and cut into blocks on disk. The blocks are then read back in the order of their first rows.
    with Spool(scratch, 0) as blocks:
        first_rows = []
        while waiting:
            first_rows.append(_spill(waiting.pop(0), keys, blocks))
            if not waiting:
                waiting += islice(runs, 1)
        order = _order(pa.concat_tables(first_rows), keys).to_pylist()
        yield from prefetched(_merge((blocks[index] for index in order), keys, budget // 2))


def _spill(run: pa.Table, keys: Sequence[str], blocks: Spool) -> pa.Table:
    """Sort a run into blocks. Returns the keys of each block's first row."""
    run = run.take(_order(run, keys))
    block_rows = math.ceil(run.num_rows / _BLOCKS_PER_RUN)
    starts = np.arange(0, run.num_rows, block_rows)
    for start in starts:
        blocks.add(run.slice(start, block_rows))
    return run.select(keys).take(starts)


def _merge(blocks: Iterator[pa.Table], keys: Sequence[str], budget: int) -> Iterator[pa.Table]:
    """Blocks come in the order of their first rows, so all that sorts before the newest block's first row is final."""
    held: list[pa.Table] = []
    fresh = 0
    for block in blocks:
        held.append(block)
        fresh += working_bytes(block)
        if fresh >= budget:
            rows = pa.concat_tables(held).combine_chunks()
            order = _order(rows, keys)
            final = pc.index(order, rows.num_rows - block.num_rows).as_py()
            held, fresh = [rows.take(order[final:])], 0
            if final:
                yield rows.take(order[:final])
    rows = pa.concat_tables(held)
    yield rows.take(_order(rows, keys))


def _gather(tables: Iterable[pa.Table], budget: int) -> Iterator[pa.Table]:
    held: list[pa.Table] = []
    size = 0
    for table in tables:
        if table.num_rows:
            held.append(table)
            size += working_bytes(table)
        if size >= budget:
            yield pa.concat_tables(held)
            held, size = [], 0
    if held:
        yield pa.concat_tables(held)


def _order(table: pa.Table, keys: Sequence[str]) -> pa.Array:
    columns = []
    for key in keys:
        column = decoded(table[key]).combine_chunks()
        # Shorter text first, so that the id '2' comes before '10', as it would in a file in order.
        columns += [pc.binary_length(column), column] if column.type == pa.string() else [column]
    batch = pa.record_batch(columns, names=[str(index) for index in range(len(columns))])
    return pc.sort_indices(batch, [(name, "ascending") for name in batch.schema.names])
