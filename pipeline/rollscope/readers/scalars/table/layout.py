"""Decides from a log's rows which column is the x, and which tell its runs and its kinds of rows apart.

Rows that go on with a known run at later steps must not change any of this, since `growth.py` relies on that.
"""

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rollscope.readers.columns import normal
from rollscope.readers.scalars.secrets import redacted
from rollscope.readers.scalars.table import names
from rollscope.readers.scalars.table.cells import Cells
from rollscope.readers.scalars.table.trainers import Trainer

Indices = NDArray[np.int64]

_LARGEST_STEP = 2**53
_EVALUATION = re.compile(r"val|test")
# A table is out of order if its step falls between more than this share of its rows. Restarts are much rarer.
_MOST_FALLS_WITHOUT_REPEATS = 0.05
_MOST_FALLS = 1 / 3
# So many falls can be restarts even in a short log.
_FEW_FALLS_WITHOUT_REPEATS = 2
_FEW_FALLS = 10
# A job that is resumed may be given more steps.
_MOST_RAISED_BUDGETS = 3


@dataclass(frozen=True)
class Layout:
    """
    Attributes:
        step: The column of the x.
        rivals: Other columns whose names make them just as likely to be it.
        is_step_outer: It was chosen over a likelier column, which starts again whenever this one goes up.
        has_budget: It was chosen over a column such as `total_steps`, which says how long the job is to be.
        metric: In a table such as `step, tag, value`, the column that names each row's figure.
        kinds: The columns that say what kind a row is of, such as `train` or `eval`.
        plain_kind: The kind whose figures keep their names. Those of the others get their kind as a prefix.
        runs: The columns that say which run a row is of.
        has_several_runs: Whether those have more than one value.
    """

    step: str
    rivals: tuple[str, ...] = ()
    is_step_outer: bool = False
    has_budget: bool = False
    metric: str | None = None
    kinds: tuple[str, ...] = ()
    plain_kind: str = ""
    runs: tuple[str, ...] = ()
    has_several_runs: bool = False

    def with_steps(self, cells: Cells) -> Cells:
        """The rows whose step is a whole number."""
        steps = cells.floats(self.step)
        has_step = (np.abs(steps) < _LARGEST_STEP) & (steps == np.floor(steps))
        return cells if has_step.all() else cells.take(np.flatnonzero(has_step))

    def kind_of_rows(self, cells: Cells) -> pa.Array:
        joined = _joined([cells.labels(name) for name in self.kinds], "/", len(cells))
        return pc.utf8_lower(pc.utf8_trim(joined, "/"))

    def run_of_rows(self, cells: Cells) -> pa.Array:
        """Names such as `algo=ppo,seed=1`."""
        return _joined([_as_assignments(name, cells.labels(name)) for name in self.runs], ",", len(cells))

    def strand_of_rows(self, cells: Cells) -> pa.Array:
        """A strand is the rows of one run, kind and metric. Its steps rise, unless the job restarts."""
        return _joined([self.run_of_rows(cells), self.kind_of_rows(cells), cells.labels(self.metric)], "\n", len(cells))


def decide(cells: Cells, trainer: Trainer | None, step: str | None, runs: tuple[str, ...] | None) -> Layout | None:
    """None if no row has a step. `step` and `runs` are the user's choices."""
    tiers = [[name] for name in trainer.steps] if trainer else names.step_tiers(cells.number_names)
    if step:
        tiers = [[step]]
    tiers = [tier for tier in tiers if tier[0] in cells.number_names]
    if not tiers:
        return None
    best, *rivals = tiers[0]
    layout = Layout(best, tuple(rivals))
    cells = layout.with_steps(cells)
    if not len(cells):
        return layout

    layout = _with_kinds(layout, cells, runs or ())
    if runs is not None:
        layout = replace(layout, runs=runs)
    else:
        layout = replace(layout, runs=_named_runs(layout, cells))
        layout = replace(layout, runs=layout.runs + _settings_side_by_side(layout, cells))
    layout = replace(layout, has_several_runs=len(pc.unique(layout.run_of_rows(cells))) > 1)
    for outer in (tier[0] for tier in tiers[1:]):
        if not trainer and _is_budget_of(outer, layout, cells):
            return replace(decide(cells, None, outer, runs) or layout, has_budget=True)
        if not trainer and _starts_again_within(outer, layout, cells):
            return replace(layout, step=outer, rivals=(), is_step_outer=True)
    return layout


def is_out_of_order(layout: Layout, cells: Cells) -> bool:
    """Whether the rows were sorted by something else, so that a step that falls is no restart."""
    strands = codes(layout.strand_of_rows(cells))
    steps = cells.floats(layout.step)
    earlier, later = _neighbours(strands)
    falls = int(np.count_nonzero(steps[later] < steps[earlier]))
    if not falls:
        return False
    if _has_repeats(strands, steps):
        return falls > max(_FEW_FALLS, _MOST_FALLS * len(later))
    return falls == len(later) or falls > max(_FEW_FALLS_WITHOUT_REPEATS, _MOST_FALLS_WITHOUT_REPEATS * len(later))


def codes(labels: pa.Array) -> Indices:
    """A number for each distinct label, counted in the order in which they first occur."""
    return np.asarray(labels.dictionary_encode().indices.to_numpy(), np.int64)


def _with_kinds(layout: Layout, cells: Cells, runs: tuple[str, ...]) -> Layout:
    texts = sorted(name for name in cells.text_names if name not in runs)
    has_values = any(normal(name) == "value" for name in cells.number_names)
    metric = next((name for name in texts if has_values and names.is_metric(name)), None)
    layout = replace(layout, metric=metric, kinds=tuple(name for name in texts if names.is_kind(name)))
    kinds = pc.unique(layout.kind_of_rows(cells)).to_pylist()
    training = [kind for kind in kinds if kind in ("", "train", "training")]
    others = [kind for kind in kinds if not _EVALUATION.search(kind)]
    return replace(layout, plain_kind=next(iter(training + others), ""))


def _named_runs(layout: Layout, cells: Cells) -> tuple[str, ...]:
    """Columns such as `seed` and `algo`, unless they have a new value at every step, as the seed of an evaluation."""
    steps = cells.floats(layout.step)
    is_one_step = steps.min() == steps.max()
    found = []
    for name in sorted(filter(names.is_run, cells.text_names)):
        labels = cells.labels(name)
        is_given = pc.not_equal(labels, "").to_numpy(zero_copy_only=False)
        values = codes(labels)
        earlier, later = _neighbours(values)
        if is_given.all() and (is_one_step or (steps[earlier] != steps[later]).any()):
            found.append(name)
    return tuple(found)


def _settings_side_by_side(layout: Layout, cells: Cells) -> tuple[str, ...]:
    """Other columns that explain why the first two steps each occur several times, as `lr` does in a sweep's table.

    All of such a column's values occur at both steps, which is not so for a learning rate that follows a schedule.
    """
    steps = cells.floats(layout.step)
    first_steps = np.unique(steps)[:2]
    start = cells.take(np.flatnonzero(np.isin(steps, first_steps)))
    start_steps = start.floats(layout.step)
    if len(first_steps) < 2 or not _has_repeats(codes(layout.strand_of_rows(start)), start_steps):
        return ()
    possible = {*cells.text_names, *filter(names.is_setting, cells.number_names)}
    found = []
    for name in sorted(possible - {layout.step, layout.metric, *layout.kinds, *layout.runs}):
        values = codes(start.labels(name))
        counts = {len(np.unique(values[start_steps == step])) for step in first_steps}
        if min(counts) > 1 and counts == {len(pc.unique(cells.labels(name)))} and not names.is_part(name):
            found.append(name)
    told_apart = replace(layout, runs=(*layout.runs, *found))
    return () if _has_repeats(codes(told_apart.strand_of_rows(start)), start_steps) else tuple(found)


def _is_budget_of(counter: str, layout: Layout, cells: Cells) -> bool:
    """Whether the step is no step, but the total that the other column counts towards, as in 'step 3 of 500'."""
    if not names.may_be_budget(layout.step):
        return False
    earlier, later = _neighbours(codes(layout.strand_of_rows(cells)))
    totals, counts = cells.floats(layout.step), cells.floats(counter)
    stands_still = totals[later] == totals[earlier]
    counts_on = stands_still & (counts[later] > counts[earlier]) & (totals[earlier] == totals[0])
    return bool(counts_on.any() and np.count_nonzero(~stands_still) <= _MOST_RAISED_BUDGETS)


def _starts_again_within(outer: str, layout: Layout, cells: Cells) -> bool:
    """Whether the step falls just where the other column goes up, as a step within an epoch does."""
    earlier, later = _neighbours(codes(layout.strand_of_rows(cells)))
    steps, counter = cells.floats(layout.step), cells.floats(outer)
    falls = steps[later] < steps[earlier]
    return bool(falls.any() and np.array_equal(falls, counter[later] > counter[earlier]))


def _neighbours(groups: Indices) -> tuple[Indices, Indices]:
    """Each pair of rows that follow each other within a group: the earlier rows, and the later ones."""
    order = np.argsort(groups, kind="stable")
    earlier, later = order[:-1], order[1:]
    is_pair = groups[earlier] == groups[later]
    return earlier[is_pair], later[is_pair]


def _has_repeats(strands: Indices, steps: NDArray[np.float64]) -> bool:
    order = np.lexsort((steps, strands))
    return bool(((np.diff(strands[order]) == 0) & (np.diff(steps[order]) == 0)).any())


def _as_assignments(name: str, labels: pa.Array) -> pa.Array:
    coded = labels.dictionary_encode()
    assignments = [f"{name}={redacted(name, label)}" for label in coded.dictionary.to_pylist()]
    return pa.array(assignments, pa.string()).take(coded.indices)


def _joined(columns: list[pa.Array], separator: str, rows: int) -> pa.Array:
    return pc.binary_join_element_wise(*columns, separator) if columns else pa.repeat("", rows)
