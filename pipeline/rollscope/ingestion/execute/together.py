"""Checks and rolls up small sources of one shape in one go, since each of those calls costs more than a few rows do.

The sources go through the usual stages as the parts of one job, and are then given their own ids and totals. The result
is what reading each alone gives. A notice or an error is left to that reading, which knows its place.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa

from rollscope.errors import InputError
from rollscope.ingestion.episodes.autoreset import can_show_resets, signs_of_resets
from rollscope.ingestion.episodes.pieces import OutOfOrderError
from rollscope.ingestion.episodes.rollup import Rolled, RollUp, tally_lengths
from rollscope.ingestion.episodes.splitting import Splitter
from rollscope.ingestion.episodes.step_columns import Indices, Mask
from rollscope.ingestion.episodes.validate import IDENTITY, validate
from rollscope.ingestion.execute.continuation import Continuation, Totals
from rollscope.ingestion.execute.output import TaskOutput
from rollscope.ingestion.execute.rows import PART_SHIFT, Rows, SourceRows, fragments_among, note_episodes
from rollscope.ingestion.execute.small_source import SmallSource
from rollscope.ingestion.execute.source_record import digest_of_file, record_of
from rollscope.ingestion.inspection.inspector import Inspector
from rollscope.ingestion.inspection.leaves import has_payload
from rollscope.ingestion.jobs import Outcome, Task
from rollscope.ingestion.records import SourceRecord
from rollscope.readers.base import ROW
from rollscope.readers.reading import Reading
from rollscope.schema.arrow import with_columns
from rollscope.schema.tables import IDS_PER_SOURCE

# While steps are split, this column holds the place of each row's source among the others.
_SOURCE = "_place_of_source"


class _NotTogetherError(Exception):
    """The sources would not be treated as each is alone."""


def read_together(sources: Sequence[SmallSource], task: Task, output: TaskOutput) -> list[Outcome] | None:
    """None, and no rows, if the sources have to be read one by one."""
    try:
        joint = _Joint(sources, keep_steps=task.wanted is None)
        totals = joint.totals()
        records = [_record(*each, is_durable=output.is_durable) for each in zip(sources, totals, strict=True)]
    except (_NotTogetherError, OutOfOrderError, InputError, pa.ArrowException):
        return None
    if any(source.job.current_stamp() != source.job.stamp for source in sources):
        return None
    output.add_finished(joint.rows())
    return [Outcome(record.source_id, record.files_stamp, record) for record in records]


class _Joint:
    def __init__(self, sources: Sequence[SmallSource], *, keep_steps: bool) -> None:
        self._sources = sources
        first = sources[0]
        self._has_steps = first.table == "steps"
        if first.job.options.drop_autoreset or _has_rival_names(first) or _has_bytes(first.data):
            raise _NotTogetherError
        # It has the options and the columns' names, and collects what the stages raise.
        self._reading: Reading = first.reading.anew()
        self._emitted: list[Rows] = []
        job = replace(first.job, source_id=0, parts=tuple(source.job.parts[0] for source in sources))
        rows = SourceRows(job, self._emitted.append, keep_steps=keep_steps, can_be_replaced=False, inspects=False)

        data = self._validated()
        if self._has_steps:
            rolled = self._rolled_up(data)
            self._places = _places_of(rolled.episodes)
            episodes = rows.add_steps(rolled)
        else:
            self._places = _places_of(data)
            episodes = rows.add_episodes(data)
        if self._reading.notices or episodes is None:
            raise _NotTogetherError
        self._episodes = episodes
        # Where each source's episodes begin, and where the last one's end.
        self._edges = self._places.searchsorted(np.arange(len(sources) + 1))
        if self._has_steps and keep_steps:
            self._inspect_each()

    def rows(self) -> list[Rows]:
        """The finished rows, with each source's own name and ids."""
        first_ids = np.array([source.job.source_id * IDS_PER_SOURCE for source in self._sources])
        ids = pa.array(np.arange(len(self._places)) + (first_ids - self._edges[:-1])[self._places])
        names = pa.array([source.job.source for source in self._sources]).take(self._places)
        finished = []
        for rows in self._emitted:
            own = {"episode_id": ids.take(rows.data["episode_id"])}
            if rows.table == "episodes":
                own["source"] = names
            finished.append(replace(rows, data=with_columns(rows.data, own)))
        return finished

    def totals(self) -> list[Totals]:
        episodes = self._episodes
        all_totals = []
        for start, end in pairwise(self._edges.tolist()):
            totals = Totals(rows={"episodes": end - start})
            note_episodes(totals, episodes.slice(start, end - start))
            all_totals.append(totals)
        if not self._has_steps:
            return all_totals

        lengths, is_fragment = episodes["length"].to_numpy(), fragments_among(episodes)
        for source, totals, (start, end) in zip(self._sources, all_totals, pairwise(self._edges), strict=True):
            if steps := int(lengths[start:end].sum()):
                totals.rows["steps"] = steps
            totals.has_fragments = bool(is_fragment[start:end].any())
            totals.has_step_numbers = "first_step" in episodes.column_names
            tally_lengths(source.reading, lengths[start:end])
        return all_totals

    def _validated(self) -> pa.Table:
        tables = [source.data for source in self._sources]
        places = np.repeat(np.arange(len(tables)), [table.num_rows for table in tables])
        numbers = pa.array((places << PART_SHIFT) + np.arange(len(places)))
        data = with_columns(pa.concat_tables(tables).combine_chunks(), {ROW: numbers})
        data = validate(self._sources[0].table, data, self._reading, rows_before=0)
        if self._reading.notices:
            raise _NotTogetherError
        return data

    def _rolled_up(self, steps: pa.Table) -> Rolled:
        scope = [name for name in IDENTITY if name in steps.column_names]
        # Whether such a column tells episodes apart would have to be decided for each source.
        if any(0 < steps[name].null_count < steps.num_rows for name in scope):
            raise _NotTogetherError
        places = _places_of(steps)
        steps = steps.append_column(_SOURCE, pa.array(places))
        streams = [_SOURCE, *scope]
        keys = [*streams, "episode_key"] if "episode_key" in steps.column_names else streams
        piece = Splitter(self._reading, sort=False, keys=keys).piece_of(steps)
        if self._reading.notices:
            raise _NotTogetherError
        if can_show_resets(steps):
            self._tally(signs_of_resets(steps, None, streams), places)

        piece = replace(piece, data=piece.data.drop_columns(_SOURCE))
        rollup = RollUp(self._reading)
        rolled = rollup.roll(piece)
        return replace(rolled, constants=rollup.constants.of_sources(piece, places[piece.starts]))

    def _inspect_each(self) -> None:
        """What is measured depends on whether all steps have observations, and of one size."""
        (steps,) = (rows.data for rows in self._emitted if rows.table == "steps")
        if not has_payload(steps):
            return
        lengths = self._episodes["length"].to_numpy()
        first_row = 0
        for start, end in pairwise(self._edges):
            sizes = lengths[start:end]
            own_steps = steps.slice(first_row, sizes.sum())
            first_row += own_steps.num_rows
            if inspections := Inspector().inspect(own_steps, sizes[sizes > 0], is_unfinished=False):
                self._emitted.append(Rows("inspections", inspections))

    def _tally(self, signs: dict[str, Mask], places: Indices) -> None:
        """Counts the marked steps of each source."""
        for name, is_marked in signs.items():
            counts = np.bincount(places[is_marked], minlength=len(self._sources))
            for source, count in zip(self._sources, counts.tolist(), strict=True):
                source.reading.tallies[name] += count


def _places_of(data: pa.Table) -> Indices:
    """For each row, the place of its source among the others."""
    return np.asarray(data[ROW].to_numpy() >> PART_SHIFT)


def _has_rival_names(source: SmallSource) -> bool:
    """Which of two columns or labels is kept, and under what name, depends on their values in that one source."""
    names = [*source.job.parts[0].labels, *source.data.column_names, _SOURCE]
    stems = {re.sub("^(source_)+", "", name.lower()) for name in names}
    return len(stems) < len(names)


def _has_bytes(data: pa.Table) -> bool:
    """Binary ids are spelled as text, or in hex if any of them is no text."""
    return any("binary" in str(kind) for kind in data.schema.types)


def _record(source: SmallSource, totals: Totals, *, is_durable: bool) -> SourceRecord:
    record = record_of(source.job, totals, [source.reading])
    # A small step log that grows is read whole once more, and only then are its open episodes set apart.
    if source.cursor and source.table == "episodes" and is_durable:
        digest = digest_of_file(source.job)
        record.continuation = Continuation.of(source.cursor, None, {}, totals, source.reading, digest).to_json()
    return record
