"""One event file as one source."""

from collections.abc import Iterator
from copy import deepcopy

import pyarrow as pa
import pyarrow.compute as pc

from rollscope.readers.base import Batch, Batches
from rollscope.readers.reading import Reading
from rollscope.readers.scalars.batches import log_batch, params_batch
from rollscope.readers.scalars.damage import report_bad_checksums
from rollscope.readers.scalars.tensorboard.events import SCALARS, Events
from rollscope.readers.scalars.tensorboard.records import Records
from rollscope.readers.scalars.tensorboard.subfolders import Placement, placement_of
from rollscope.schema.arrow import with_columns
from rollscope.sources.cursor import CannotContinueError, Cursor

_BATCH_ROWS = 250_000
_NO_SCALARS = SCALARS.empty_table()
# rsl_rl logs these two a second time, with the seconds since its start as the step.
_OVER_SECONDS = ("Train/mean_reward/time", "Train/mean_episode_length/time")


def read_event_file(reading: Reading, since: Cursor | None) -> Batches:
    events = Events(**deepcopy(since.state["events"])) if since else Events()
    placement: Placement | None = None
    with reading.open() as file:
        records = Records(file, reading.main.size, since.position if since else 0)
        for scalars in _large_tables(records, events):
            if placement is None:
                has_one_step = not since and len(pc.unique(scalars["iteration"])) <= 1
                placement = placement_of(reading.path, events, has_one_step)
            if since and vars(placement) != since.state["placement"]:
                raise CannotContinueError("its new tags show whose file it is")
            scalars = _without_seconds(scalars, events, reading)
            if scalars.num_rows:
                yield Batch("scalars", _named(scalars, placement))
    assert placement

    if since and (records.damaged or events.params):
        raise CannotContinueError("damage and params are told once for the whole file")
    if events.params:
        yield params_batch(events.params)
    report_bad_checksums(reading, records.damaged)
    if events.scalar_tags and not records.damaged:
        # The params are stored by now, and would not be redacted here.
        state = {"events": vars(events) | {"params": {}}, "placement": vars(placement)}
        yield Cursor(records.position, state)
    yield log_batch(folder=placement.folder, resumes_at=events.resumes_at)


def _large_tables(records: Records, events: Events) -> Iterator[pa.Table]:
    """Blocks are small enough for the processor's cache, and ingest is faster on more. The last may have no rows."""
    tables = [_NO_SCALARS]
    rows = 0
    for block in records.blocks():
        tables.append(events.decode(block))
        rows += tables[-1].num_rows
        if rows >= _BATCH_ROWS:
            yield pa.concat_tables(tables)
            tables, rows = [_NO_SCALARS], 0
    yield pa.concat_tables(tables)


def _named(scalars: pa.Table, placement: Placement) -> pa.Table:
    names = []
    for tags in scalars["name"].chunks:
        distinct = [placement.name_of(tag) for tag in tags.dictionary.to_pylist()]
        names.append(pa.array(distinct, pa.string()).take(tags.indices))
    return with_columns(scalars, {"name": pa.chunked_array(names)})


def _without_seconds(scalars: pa.Table, events: Events, reading: Reading) -> pa.Table:
    if set(_OVER_SECONDS).isdisjoint(events.scalar_tags):
        return scalars
    kept = scalars.filter(~pc.field("name").isin(_OVER_SECONDS))
    message = "left out Train/*/time, which repeats Train/* with seconds in place of iterations"
    reading.inform("seconds-as-steps", message, scalars.num_rows - kept.num_rows)
    return kept
