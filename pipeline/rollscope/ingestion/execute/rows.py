"""Gives one source's rows their final columns: run, source, ids and labels."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rollscope.errors import InputError
from rollscope.ingestion.episodes.rollup import Rolled
from rollscope.ingestion.episodes.splitting import EPISODE
from rollscope.ingestion.episodes.step_columns import Mask
from rollscope.ingestion.execute.continuation import Totals
from rollscope.ingestion.inspection.inspector import Inspector
from rollscope.ingestion.jobs import Job
from rollscope.ingestion.trials.series import Attempt, SeriesCutter
from rollscope.readers.base import EXTRA, PARENT, ROW
from rollscope.readers.columns import candidates, spare_name
from rollscope.readers.values import convert
from rollscope.schema.arrow import ARROW_TYPES, constant, decoded, without_columns
from rollscope.schema.tables import IDS_PER_SOURCE, LABELLED, RESERVED, TABLES
from rollscope.store.sql_library import private_columns

# In a source of several parts, ROW holds the part's number above this bit.
PART_SHIFT = 40

# A column `reward` that only some runs have would be taken for the return, and select the wrong episodes.
_NOT_FOR_EXTRAS = (*RESERVED, "reward")
# A reader makes these columns from folders such as `step=3/`, so they are not labels.
_MADE_FROM_FOLDERS = ("step", "terminated", "truncated", "done", "success")

Columns = dict[str, pa.ChunkedArray]


@dataclass(frozen=True)
class Rows:
    """Finished rows of one table."""

    table: str
    data: pa.Table
    # They lie after the source's cursor, and will be replaced if it grows.
    is_open: bool = False
    # The next rows belong to the same episode, and so to the same file.
    is_unfinished: bool = False


class SourceRows:
    """Passes finished rows to `emit`, and keeps the totals that the sources table needs."""

    def __init__(
        self,
        job: Job,
        emit: Callable[[Rows], None],
        *,
        keep_steps: bool,
        can_be_replaced: bool,
        inspects: bool = True,
        stored: Totals | None = None,
        attempts: dict[str, Attempt] | None = None,
    ) -> None:
        self._job = job
        self._emit = emit
        self._keep_steps = keep_steps
        # Whether its open rows get files of their own, without which they cannot be replaced alone.
        self.can_be_replaced = can_be_replaced
        self.first_id = job.source_id * IDS_PER_SOURCE
        self.final = Totals() + (stored or Totals())
        self.open = Totals()
        self.series = SeriesCutter(job.source_id, attempts)
        self._inspects = inspects
        self._inspector = Inspector()

    @property
    def episode_count(self) -> int:
        return self.final.count("episodes") + self.open.count("episodes")

    def add_steps(self, rolled: Rolled, *, is_open: bool = False) -> pa.Table | None:
        """Returns the episodes that end in these steps, as they are stored."""
        totals = self._counted("steps", rolled.step_count, is_open)
        if self._keep_steps:
            self._emit_steps(rolled, is_open)
        if not rolled.episodes.num_rows:
            return None
        episodes = self.add_episodes(rolled.episodes, extras=rolled.constants, is_open=is_open)
        totals.has_fragments = totals.has_fragments or bool(fragments_among(episodes).any())
        totals.has_step_numbers = "first_step" in episodes.column_names
        return episodes

    def add_episodes(
        self,
        data: pa.Table,
        attached: Mapping[str, pa.Table] | None = None,
        *,
        extras: Columns | None = None,
        is_open: bool = False,
    ) -> pa.Table:
        """Returns the episodes as they are stored. `extras` are more of the source's own columns."""
        if self.episode_count + data.num_rows > IDS_PER_SOURCE:
            raise InputError(f"{self._job.source}: a source is limited to {IDS_PER_SOURCE:,} episodes. Split it.")
        ids = pa.array(np.arange(data.num_rows) + (self.first_id + self.episode_count))
        columns = self._episode_columns(data, ids, extras or {})
        self._label(columns, part_numbers=data[ROW].to_numpy() >> PART_SHIFT)
        episodes = pa.table(columns)
        note_episodes(self._counted("episodes", data.num_rows, is_open), episodes)
        self._emit(Rows("episodes", episodes, is_open))
        for table, rows in (attached or {}).items():
            owners = ids.take(rows[PARENT]) if PARENT in rows.column_names else ids
            self.add_to_episodes(table, without_columns(rows, [PARENT]), owners, is_open=is_open)
        return episodes

    def add_to_episodes(self, table: str, data: pa.Table, episode_ids: pa.Array, *, is_open: bool) -> None:
        """Rows of a table that belongs to episodes."""
        self._counted(table, data.num_rows, is_open)
        self._emit(Rows(table, data.add_column(0, "episode_id", episode_ids), is_open))

    def add_to_source(self, table: str, data: pa.Table, *, is_open: bool) -> None:
        """Rows of a table that belongs to the source as a whole."""
        totals = self._counted(table, data.num_rows, is_open)
        if table == "spaces":
            self._inspector.declare(data)
        if table == "scalars":
            # Only a timer can name a task. A logged `reward` is not the time that verl's task of that name took.
            totals.names |= {name for name in _distinct(data["name"]) if name.startswith("timing")}
        elif "name" in data.column_names and table != "params":
            totals.names |= _distinct(data["name"])
        if table in ("scalars", "trainer_metrics"):
            # The readers of trainer_metrics have settled their restarts themselves.
            data, series = self.series.cut(data, is_open=is_open, finds_restarts=table == "scalars")
            self._emit(Rows("series", self._with_owner("series", series), is_open))
        self._emit(Rows(table, self._with_owner(table, data), is_open))

    def _emit_steps(self, rolled: Rolled, is_open: bool) -> None:
        is_unfinished = rolled.piece.unfinished
        steps = without_columns(rolled.steps(self.first_id), (ROW, EPISODE, "episode_key"))
        run = pa.DictionaryArray.from_arrays(np.zeros(steps.num_rows, np.int8), [self._job.run], safe=False)
        self._emit(Rows("steps", steps.add_column(0, "run", run), is_open, is_unfinished))
        if not self._inspects:
            return
        if inspections := self._inspector.inspect(steps, rolled.step_sizes, is_unfinished=is_unfinished):
            self._emit(Rows("inspections", inspections, is_open))

    def _with_owner(self, table: str, data: pa.Table) -> pa.Table:
        owner = {"run": self._job.run, "source": self._job.source, "source_id": self._job.source_id}
        columns = {name: constant(value, data.num_rows) for name, value in owner.items() if name in TABLES[table]}
        return pa.table(columns | dict(zip(data.column_names, data.columns, strict=True)))

    def _counted(self, table: str, rows: int, is_open: bool) -> Totals:
        totals = self.open if is_open else self.final
        totals.rows[table] = totals.count(table) + rows
        return totals

    def _episode_columns(self, data: pa.Table, ids: pa.Array, extras: Columns) -> Columns:
        rows = data.num_rows
        columns = {"run": constant(self._job.run, rows), "source": constant(self._job.source, rows), "episode_id": ids}
        declared = {
            name: data[name] for name in data.column_names if name in TABLES["episodes"] and name not in columns
        }
        columns |= with_end_flags(declared)
        if "episode_key" in columns:
            columns["episode_key"] = columns["episode_key"].cast(pa.string())
        if "length" in columns and "length_unit" not in columns:
            columns["length_unit"] = constant("steps", rows)
        others = [(name.removeprefix(EXTRA), data[name]) for name in data.column_names if name not in (*declared, ROW)]
        for name, column in [*others, *extras.items()]:
            taken = [*columns, *_NOT_FOR_EXTRAS]
            if name.startswith("_"):
                taken += private_columns()
            columns[spare_name(name, taken)] = decoded(column)
        return columns

    def _label(self, columns: Columns, part_numbers: np.ndarray) -> None:
        labels = [part.labels for part in self._job.parts]
        for name in dict.fromkeys(name for of_part in labels for name in of_part):
            if name in _MADE_FROM_FOLDERS or candidates("episode_key", [name]):
                continue
            values = pa.chunked_array([[of_part.get(name) for of_part in labels]], pa.string())
            if name in LABELLED:
                values = convert(values, ARROW_TYPES[TABLES["episodes"][name]]).values
            is_taken = name in RESERVED and name not in LABELLED
            _put_label(columns, f"source_{name}" if is_taken else name, values.take(part_numbers))


def with_end_flags(columns: Columns) -> Columns:
    """Fill in whichever of terminated, truncated and done follows from the others."""
    given = [name for name in ("terminated", "truncated") if name in columns]
    if not given:
        return columns
    unknown = pa.nulls(len(columns[given[0]]), pa.bool_())
    flags = {name: columns.get(name, unknown) for name in ("terminated", "truncated", "done")}
    if given == ["truncated"] and "done" in columns:
        flags["terminated"] = pc.and_kleene(flags["done"], pc.invert(flags["truncated"]))
    either = pc.or_kleene(flags["terminated"], flags["truncated"])
    flags["done"] = pc.coalesce(pc.or_kleene(flags["done"], either), flags["done"], either)
    return columns | flags


def _put_label(columns: Columns, name: str, values: pa.ChunkedArray) -> None:
    """A label wins over a column of its name, which stays as `source_<name>` if it said otherwise."""
    namesake = next((key for key in columns if key.lower() == name.lower()), None)
    if namesake:
        displaced = pa.chunked_array(columns.pop(namesake))
        differs = pc.not_equal(convert(displaced, pa.string()).values, convert(values, pa.string()).values)
        if pc.any(differs).as_py():
            columns[spare_name(name, [name, *columns])] = displaced
    columns[name] = values


def note_episodes(totals: Totals, episodes: pa.Table) -> None:
    present = set(episodes.column_names)
    for name in present & {"task", "micro_batch"}:
        totals.names |= _distinct(episodes[name])
    if "length_unit" in present:
        totals.length_units |= _distinct(episodes["length_unit"])
    if "split" in present:
        totals.splits |= _distinct(episodes["split"])
    if "split" not in present or episodes["split"].null_count:
        totals.splits.add("")
    if "total_reward" in present:
        totals.reward_sum += pc.sum(episodes["total_reward"]).as_py() or 0


def _distinct(column: pa.ChunkedArray) -> set[str]:
    return set(pc.unique(column).drop_null().to_pylist())


def fragments_among(episodes: pa.Table) -> Mask:
    """Which episodes have an id and are not known to be whole: from step 0, without a gap, to an ending."""
    names = episodes.column_names
    if "episode_key" not in names:
        return np.zeros(episodes.num_rows, bool)
    if "first_step" not in names or "done" not in names:
        return np.ones(episodes.num_rows, bool)
    starts_at_zero = pc.equal(episodes["first_step"], 0)
    has_no_gap = pc.equal(pc.add(episodes["last_step"], 1), episodes["length"])
    is_whole = pc.and_(pc.and_(starts_at_zero, has_no_gap), pc.fill_null(episodes["done"], False))
    return ~np.asarray(pc.fill_null(is_whole, True).to_numpy())
