"""Turns the rows of a log, with a column for each figure, into a row for each logged value."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rollscope.readers.base import Batch
from rollscope.readers.columns import normal
from rollscope.readers.scalars.batches import log_batch, params_batch
from rollscope.readers.scalars.table.cells import Cells
from rollscope.readers.scalars.table.layout import Layout, codes
from rollscope.readers.scalars.table.times import elapsed_times, wall_times
from rollscope.readers.scalars.table.trainers import Trainer

_CELLS_PER_BATCH = 1 << 19
# TensorBoard names the CSV file of a chart in this way.
_TENSORBOARD_EXPORT = re.compile(r"run-(?P<run>.*)-tag-(?P<tag>.+)\.csv")


class Figure(NamedTuple):
    column: str
    name: str
    # Only where the runs lie side by side, each in columns of its own.
    log: str | None = None


def figures_of(cells: Cells, layout: Layout, file_name: str) -> list[Figure]:
    """Names that start with an underscore are W&B's own, such as `_runtime`."""
    figures = []
    for column in cells.number_names:
        if column in (layout.step, *layout.runs, *layout.kinds) or column.startswith(("_", "Unnamed: ")):
            continue
        if layout.metric and normal(column) != "value":
            continue
        figures.append(Figure(column, column))
    if [figure.column for figure in figures] == ["Wall time", "Value"]:
        exported = _TENSORBOARD_EXPORT.fullmatch(file_name)
        return [Figure("Value", exported["tag"] if exported else "Value")]
    return figures


def wandb_figures(cells: Cells, layout: Layout) -> list[Figure]:
    """Beside each line, W&B exports the edges of its band."""
    figures = []
    for column in cells.number_names:
        run, _, name = column.rpartition(" - ")
        if run and column != layout.step and not name.startswith("_") and not name.endswith(("__MIN", "__MAX")):
            figures.append(Figure(column, name, run))
    return figures


def run_batches(cells: Cells, layout: Layout) -> Iterator[Batch]:
    """The title and the params of each run."""
    if not layout.runs:
        return
    runs = layout.run_of_rows(cells)
    _, first_rows = np.unique(codes(runs), return_index=True)
    firsts = cells.take(first_rows)
    params = pa.table({name: firsts.labels(name) for name in layout.runs}).to_pylist()
    for run, values in zip(runs.take(first_rows).to_pylist(), params, strict=True):
        log = run if layout.has_several_runs else None
        yield log_batch(log=log, title=log)
        yield params_batch({name: value or None for name, value in values.items()}, log=log)


def scalar_batches(cells: Cells, layout: Layout, figures: list[Figure], trainer: Trainer | None) -> Iterator[Batch]:
    if not figures:
        return
    rows_per_batch = max(1, _CELLS_PER_BATCH // len(figures))
    for start in range(0, len(cells), rows_per_batch):
        part = Cells(cells.numbers.slice(start, rows_per_batch), cells.texts.slice(start, rows_per_batch))
        yield Batch("scalars", _points(part, layout, figures, trainer))


def _points(cells: Cells, layout: Layout, figures: list[Figure], trainer: Trainer | None) -> pa.Table:
    """Row by row, as they were logged. An empty cell is no point, whereas NaN is one."""
    is_logged = np.column_stack([cells.numbers[figure.column].is_valid().to_numpy() for figure in figures])
    rows, columns = np.nonzero(is_logged)
    if layout.metric:
        names = cells.labels(layout.metric).take(rows)
    else:
        names = pa.array([figure.name for figure in figures]).take(columns)
    if layout.kinds:
        names = _with_kinds(names, layout.kind_of_rows(cells).take(rows), layout.plain_kind)
    points = {
        "iteration": cells.floats(layout.step).astype(np.int64)[rows],
        "name": names,
        "value": np.column_stack([cells.floats(figure.column) for figure in figures])[is_logged],
    }
    for name, seconds in (("wall_time", wall_times(cells)), ("elapsed_s", elapsed_times(cells, trainer))):
        points[name] = pa.array(seconds, from_pandas=True).take(rows)
    if figures[0].log:
        points["log"] = pa.array([figure.log for figure in figures]).take(columns)
    elif layout.has_several_runs:
        points["log"] = layout.run_of_rows(cells).take(rows)
    return pa.table(points)


def _with_kinds(names: pa.Array, kinds: pa.Array, plain_kind: str) -> pa.Array:
    """In a row of the kind `eval`, `reward` becomes `eval/reward`. `eval_reward` says so already, and stays."""
    first_words = pc.list_element(pc.split_pattern_regex(names, "[/_]", max_splits=1), 0)
    stays = pc.or_(pc.is_in(kinds, pa.array(["", plain_kind])), pc.equal(pc.utf8_lower(first_words), kinds))
    return pc.if_else(stays, names, pc.binary_join_element_wise(kinds, names, "/"))
