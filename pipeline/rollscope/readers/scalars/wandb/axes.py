"""Gives each value its iteration: the step metric that is declared for its name, or a usual one, or W&B's own step."""

import re
from fnmatch import fnmatchcase

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rollscope.readers.scalars.table.names import step_tiers

# W&B's own step. It counts the rows, unless the caller passes a step.
_COUNTER = "_step"
_LARGEST_STEP = 2**53
# A step falls only at a restart. One that falls more than once for so many rises is some other figure.
_RISES_FOR_A_FALL = 4
_MOST_FALLS_IF_UNDECLARED = 2
# These are a step only if most rows have a new one. An epoch may last a thousand rows.
_COARSE = re.compile(r"(?i)epoch|generation|round|episodes?|steps")


class Course(msgspec.Struct):
    """How the values of a name that may be a step have moved."""

    points: int = 0
    rises: int = 0
    # Rises by more than one.
    leaps: int = 0
    falls: int = 0
    is_whole: bool = True
    equals_counter: bool = True
    last: float | None = None

    def extend(self, values: NDArray[np.float64], counters: NDArray[np.int64]) -> None:
        if not len(values):
            return
        changes = np.diff(values, prepend=values[0] if self.last is None else self.last)
        self.points += len(values)
        self.rises += int(np.count_nonzero(changes > 0))
        self.leaps += int(np.count_nonzero(changes > 1))
        self.falls += int(np.count_nonzero(changes < 0))
        self.is_whole = self.is_whole and bool((values == np.round(values)).all())
        self.equals_counter = self.equals_counter and bool((values == counters).all())
        self.last = float(values[-1])

    @property
    def can_be_step(self) -> bool:
        return self.points > 0 and self.is_whole and self.falls * _RISES_FOR_A_FALL <= self.rises


class Axis(msgspec.Struct, frozen=True):
    metric: str
    # Rows before the metric's first value take W&B's own step, since the caller passed that as the step too.
    starts_as_counter: bool = False


class Axes(msgspec.Struct):
    """All values are first observed, and then placed."""

    # From `define_metric`: the step metric of each name or pattern, in the order of their definition.
    declared: dict[str, str] = {}
    names: set[str] = set()
    courses: dict[str, Course] = {}
    # Each step metric's latest value among the rows that have been placed.
    current: dict[str, float] = {}

    def observe(self, values: pa.Table) -> None:
        names = pc.unique(values["name"]).to_pylist()
        self.names.update(names)
        counters = values["counter"].to_numpy()[np.diff(values["row"].to_numpy(), prepend=-1) > 0]
        self.courses.setdefault(_COUNTER, Course()).extend(counters.astype(np.float64), counters)
        declared = set(self.declared.values())
        for name in names:
            if name in declared or step_tiers([name, name.rpartition("/")[2]]):
                steps = _steps_among(values, name)
                course = self.courses.setdefault(name, Course())
                course.extend(steps["value"].to_numpy(), steps["counter"].to_numpy())

    def chosen(self) -> dict[str, Axis]:
        """The axis of each name so far. A step metric is an axis and no curve, so it has none."""
        usual = self._usual_step()
        metrics = {name: self._step_of(name, usual) for name in self.names}
        steps = set(metrics.values())
        return {
            name: Axis(metric, self.courses[metric].equals_counter)
            for name, metric in metrics.items()
            if name not in steps
        }

    def placed(self, values: pa.Table, chosen: dict[str, Axis]) -> pa.Table:
        """The values of the chosen names with their `iteration`, which is NULL if no step had been logged yet."""
        iterations = np.full(values.num_rows, np.nan)
        is_chosen = np.zeros(values.num_rows, np.bool_)
        for axis in set(chosen.values()):
            names = pa.array([name for name, own in chosen.items() if own == axis])
            is_on_axis = pc.is_in(values["name"], names).to_numpy()
            iterations[is_on_axis] = self._steps_at_rows(values, axis)[is_on_axis]
            is_chosen |= is_on_axis
        column = pa.array(iterations, from_pandas=True).cast(pa.int64(), safe=False)
        return values.drop_columns(["row", "counter"]).append_column("iteration", column).filter(is_chosen)

    def _steps_at_rows(self, values: pa.Table, axis: Axis) -> NDArray[np.float64]:
        """A row without the step metric has its last value, as with W&B's `step_sync`."""
        counters: NDArray[np.float64] = values["counter"].to_numpy().astype(np.float64)
        if axis.metric == _COUNTER:
            return counters
        steps = _steps_among(values, axis.metric)
        known = np.append(self.current.get(axis.metric, np.nan), steps["value"].to_numpy())
        if steps.num_rows:
            self.current[axis.metric] = float(known[-1])
        latest = known[np.searchsorted(steps["row"].to_numpy(), values["row"].to_numpy(), side="right")]
        return np.where(np.isnan(latest) & axis.starts_as_counter, counters, latest)

    def _step_of(self, name: str, usual: str) -> str:
        patterns = [pattern for pattern in self.declared if fnmatchcase(name, pattern)]
        declared = self.declared.get(name if name in self.declared else max(patterns, key=len, default=name))
        if declared in self.courses and self.courses[declared].can_be_step:
            return declared
        # `eval/reward` goes with `eval/global_step`, where the rest goes with `train/global_step`.
        sibling = f"{name.partition('/')[0]}/{usual.rpartition('/')[2]}"
        return sibling if self._looks_like_step(sibling) else usual

    def _usual_step(self) -> str:
        counter = self.courses.get(_COUNTER, Course())
        was_passed = 2 * counter.leaps > counter.rises
        if was_passed:
            return _COUNTER
        steps = sorted(name for name in self.courses if name != _COUNTER and self._looks_like_step(name))
        tiers = step_tiers(steps)
        # One that is declared for some names will do for the others, if most rows have it.
        declared = [name for name in steps if name in self.declared.values()]
        frequent = [name for name in declared if 2 * self.courses[name].points > counter.points]
        return max(tiers[0] if tiers else frequent, key=lambda name: self.courses[name].points, default=_COUNTER)

    def _looks_like_step(self, name: str) -> bool:
        course = self.courses.get(name, Course())
        if not course.can_be_step or course.falls > _MOST_FALLS_IF_UNDECLARED:
            return False
        if _COARSE.fullmatch(name):
            return 2 * course.rises >= course.points
        return course.rises > 0 or course.points == 1


def _steps_among(values: pa.Table, name: str) -> pa.Table:
    steps = values.filter(pc.equal(values["name"], name))
    return steps.filter(pc.less(pc.abs(steps["value"]), float(_LARGEST_STEP)))
