"""One .wandb file as one source. It takes two passes, since the whole history decides what the step is."""

import msgspec
import pyarrow.compute as pc

from rollscope.options import MB
from rollscope.readers.base import Batch, Batches
from rollscope.readers.reading import Reading
from rollscope.readers.scalars.batches import Status, log_batch, params_batch
from rollscope.readers.scalars.damage import report_bad_checksums
from rollscope.readers.scalars.protobuf import Messages
from rollscope.readers.scalars.wandb.axes import Axes
from rollscope.readers.scalars.wandb.history import values_of
from rollscope.readers.scalars.wandb.records import Records
from rollscope.readers.scalars.wandb.run import Run
from rollscope.readers.spool import Spool
from rollscope.sources.cursor import CannotContinueError, Cursor
from rollscope.sources.location import printable

# The field of Record.
_HISTORY = 2
_VALUES_IN_MEMORY = 64 * MB


class _State(msgspec.Struct):
    """What the cursor keeps."""

    axes: Axes
    rows: int = 0
    job: str | None = None
    title: str | None = None
    status: Status | None = None


def read_run_file(reading: Reading, since: Cursor | None) -> Batches:
    state = msgspec.convert(since.state, _State) if since else _State(Axes())
    run, axes = Run(state.job, state.title, state.status), state.axes
    chosen_before = axes.chosen()
    with reading.open() as file, Spool(reading.scratch, _VALUES_IN_MEMORY) as spool:
        records = Records(file, since.position if since else 0)
        for block in map(Messages, records.blocks()):
            run.take(block)
            if history := block.children(_HISTORY):
                spool.add(values_of(history, state.rows))
                state.rows += len(history)
        if since and (run.was_described or records.damaged):
            raise CannotContinueError("its config, its step metrics and its damage are told once for the whole file")

        axes.declared |= run.step_metrics
        names_before = set(axes.names)
        for values in spool:
            axes.observe(values)
        chosen = axes.chosen()
        if any(chosen.get(name) != chosen_before.get(name) for name in names_before):
            raise CannotContinueError("its new rows show that another metric is the step")
        for values in spool:
            scalars = axes.placed(values, chosen)
            message = "values from before the first value of their step metric were left out: {n}"
            reading.inform("no-step-yet", message, scalars["iteration"].null_count)
            yield Batch("scalars", scalars.filter(pc.is_valid(scalars["iteration"])))

    yield params_batch(run.config)
    report_bad_checksums(reading, records.damaged)
    if not records.damaged:
        state.job, state.title, state.status = run.job, run.title, run.status
        yield Cursor(records.position, msgspec.to_builtins(state, order="deterministic"))
    # The file's name has the id too, should the record with it be damaged or not yet written.
    job = run.job or printable(reading.path.pure.stem).removeprefix("run-")
    yield log_batch(job=job, title=run.title, status=run.status)
