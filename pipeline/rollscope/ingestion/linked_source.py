"""Reads a source whose episodes run across several files."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
import pyarrow as pa

from rollscope.ingestion.episodes_of_steps import EPISODE, OutOfOrderError, Splitter
from rollscope.ingestion.jobs import Job, Part, Task
from rollscope.ingestion.rollup import FRAGMENT_COLUMNS, RollUp
from rollscope.ingestion.rows import PART_SHIFT, SourceRows, with_end_flags
from rollscope.ingestion.source import reading_for, validated_batches
from rollscope.ingestion.stitch import episode_numbers
from rollscope.readers.base import ROW
from rollscope.readers.reading import Reading
from rollscope.readers.spool import Spool, TypedSpool
from rollscope.schema.arrow import with_columns


@dataclass
class _Whole(Reading):
    """Sends a bad row back to the file that it came from."""

    parts: list[Reading] = field(default_factory=list)

    def bad_rows(self, row: int, problem: str, column: str | None = None, count: int = 1) -> None:
        number, row = divmod(row, 1 << PART_SHIFT)
        self.parts[number].bad_rows(row, problem, column, count)


@dataclass(frozen=True)
class _ReadPart:
    reading: Reading
    spooled: range
    fragments: list[pl.DataFrame]


def read_linked(job: Job, task: Task, rows: SourceRows) -> list[Reading]:
    """Read each file by itself, link the fragments that they hold, and sort all steps by linked episode."""
    with Spool(task.destination.scratch, task.options.resources.buffer_bytes) as spool:
        parts = []
        for number, part in enumerate(job.parts):
            try:
                parts.append(_read_part(part, number, task, spool, sort=False))
            except OutOfOrderError:
                parts.append(_read_part(part, number, task, spool, sort=True))
        readings = [part.reading for part in parts]
        whole = _Whole.of(readings[0].path.parent, task.options, task.destination.scratch, parts=readings)
        rollup = RollUp(whole)
        for piece in Splitter(whole, sort=True).pieces(_renumbered(parts, TypedSpool.unified(spool))):
            rows.add_steps(rollup.roll(piece))
    return [*readings, whole]


def _read_part(part: Part, number: int, task: Task, spool: Spool, *, sort: bool) -> _ReadPart:
    reading, first, fragments, episodes = reading_for(part, task), len(spool), [], 0
    rollup = RollUp(replace(reading, raised=Counter()))  # Its warnings are given again, for the whole episodes.
    tables = (batch.data for batch in validated_batches(part, reading) if batch.table == "steps")
    for piece in Splitter(reading, sort=sort).pieces(tables):
        rolled = rollup.roll(piece).episodes
        numbers = np.repeat(np.arange(len(piece.starts)) + episodes, piece.ends - piece.starts)
        spool.add(
            with_columns(piece.data, {EPISODE: numbers, ROW: piece.data[ROW].to_numpy() + (number << PART_SHIFT)})
        )
        episodes += rolled.num_rows
        columns = with_end_flags(dict(zip(rolled.column_names, rolled.columns, strict=True)))
        fragment = pl.DataFrame(pa.table({name: columns[name] for name in FRAGMENT_COLUMNS if name in columns}))
        fragments.append(fragment.with_columns(file=number))
    if fragments and "episode_key" not in fragments[0].columns:
        raise reading.error("its episodes ran across files, and it now has no episode ids. Ingest it as a new --run.")
    return _ReadPart(reading, range(first, len(spool)), fragments)


def _renumbered(parts: list[_ReadPart], typed: TypedSpool) -> Iterator[pa.Table]:
    if not (fragments := [fragment for part in parts for fragment in part.fragments]):
        return
    numbers = episode_numbers(pl.concat(fragments, how="diagonal_relaxed"), parts[0].reading.path.parent).to_numpy()
    for part in parts:
        for table in typed.read(indices=part.spooled):
            yield with_columns(table, {EPISODE: numbers[table[EPISODE].to_numpy()]})
        numbers = numbers[sum(map(len, part.fragments)) :]
