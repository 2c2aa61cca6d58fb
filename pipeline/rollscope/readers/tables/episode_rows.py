"""Rows of an episode table that may be no episodes: totals, repeats, and steps with a running total."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from rollscope.readers.base import ROW
from rollscope.readers.columns import ColumnMap, candidates
from rollscope.readers.reading import Reading
from rollscope.readers.values import convert
from rollscope.schema.arrow import is_text
from rollscope.sources.cursor import CannotContinueError

_TOTALS = ("total", "totals", "grand total", "sum", "mean", "average")
_IDENTITY = ("episode_key", "env", "policy", "seed", "split", "iteration", "source_run", "env_index")


def without_totals(data: pa.Table, reading: Reading) -> pa.Table:
    """A spreadsheet's closing row of totals is no episode."""
    if "episode_key" not in data.column_names or not is_text(data["episode_key"].type):
        return data
    is_total = pc.is_in(pc.utf8_lower(data["episode_key"].cast(pa.string())), pa.array(_TOTALS))
    reading.inform("total-rows", "left out {n} rows that hold a total or an average", pc.sum(is_total).as_py() or 0)
    return data.filter(pc.invert(is_total))


def note_repeats(data: pa.Table, comparable: list[str], reading: Reading) -> None:
    names = [name for name in comparable if name != ROW and data[name].type != pa.null()]
    if "episode_key" not in names or len(pc.unique(data["episode_key"])) == len(data):
        return
    keyed = data.select(names).filter(pc.is_valid(data["episode_key"]))
    message = "{n} rows repeat another row, id and all, and count as episodes of their own"
    reading.warn("repeated-rows", message, len(keyed) - len(_distinct(keyed)))


@dataclass
class RunningTotals:
    """Refuses a table with an id, a step and a return in which an episode has several rows."""

    mapping: ColumnMap
    step_column: str
    reading: Reading
    _keys: list[pa.Table] = field(default_factory=list)

    @classmethod
    def suspected(
        cls, mapping: ColumnMap, names: list[str], chosen: Mapping[str, str], reading: Reading
    ) -> "RunningTotals | None":
        """None if the table has no such columns, or the user has said what its rows are."""
        steps = candidates("step", names)
        is_settled = bool(chosen.keys() & {"total_reward", "iteration"})
        if mapping.table == "episodes" and "episode_key" in mapping.roles and steps and not is_settled:
            return cls(mapping, steps[0], reading)
        return None

    def add(self, data: pa.Table) -> None:
        self._keys.append(data.select([role for role in _IDENTITY if role in self.mapping.roles]))

    def check(self) -> None:
        if not self._keys:
            return
        keys = pa.concat_tables(self._keys)
        if len(_distinct(keys)) < len(keys):
            total = self.mapping.roles["total_reward"]
            raise self.reading.error(
                f"an episode has several rows, so '{total}' may be a running total. If each row is a step's reward, "
                f"pass --column reward={total}; if each is a whole episode, pass --column total_reward={total} "
                f"(and perhaps --column iteration={self.step_column})."
            )
        # Where a label has the name of a column, the stored values may be the label's.
        comparable = [name for name in keys.column_names if name not in self.reading.labels]
        if _may_share_a_row(self.reading.earlier(comparable), keys):
            raise CannotContinueError("a new row may belong to an earlier episode")


def _may_share_a_row(stored: pa.Table, new: pa.Table) -> bool:
    """Stored columns have other types, and some may be missing, so only a whole read can tell for certain."""
    if not stored.num_rows:
        return False
    if new["episode_key"].null_count:
        return True
    names = stored.column_names
    new = _as_text(new.select(names))
    for name in names:
        stored = stored.filter(pc.is_in(convert(stored[name], pa.string()).values, new[name]))
    stored, new = _distinct(_as_text(stored)), _distinct(new)
    return len(_distinct(pa.concat_tables([stored, new]))) < len(stored) + len(new)


def _as_text(table: pa.Table) -> pa.Table:
    return pa.table({name: convert(table[name], pa.string()).values for name in table.column_names})


def _distinct(table: pa.Table) -> pa.Table:
    return table.unify_dictionaries().group_by(table.column_names, use_threads=False).aggregate([])
