"""Gives one source's rows their final columns: run, source, ids and labels."""

from collections import Counter
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rollscope.errors import InputError
from rollscope.ingestion.episodes_of_steps import EPISODE
from rollscope.ingestion.jobs import Job
from rollscope.ingestion.labels import Labels
from rollscope.ingestion.rollup import Rolled
from rollscope.readers.base import ROW
from rollscope.readers.columns import candidates, spare_name
from rollscope.readers.values import convert
from rollscope.schema.arrow import ARROW_TYPES, constant, decoded, without_columns
from rollscope.schema.tables import IDS_PER_SOURCE, LABELLED, RESERVED, TABLES

# In a source of several parts, ROW holds the part's number above this bit.
PART_SHIFT = 40

# A column `reward` that only some runs have would be taken for the return, and select the wrong episodes.
_NOT_FOR_EXTRAS = (*RESERVED, "reward")

Emit = Callable[[str, pa.Table, bool], None]


class SourceRows:
    """Passes finished rows to `emit`, and keeps the counts and names that the sources table needs."""

    def __init__(self, job: Job, emit: Emit, *, keep_steps: bool) -> None:
        self._job, self._emit, self._keep_steps = job, emit, keep_steps
        self._first_id = job.source_id * IDS_PER_SOURCE
        self.counts: Counter[str] = Counter()
        self.names: set[str] = set()
        self.reward_sum = 0.0
        self.splits: set[str] = set()
        self.length_units: set[str] = set()
        # Some episode may have begun in another file, or may go on in one.
        self.has_fragments = False
        self.has_step_numbers = False

    def add_steps(self, rolled: Rolled) -> None:
        self.counts["steps"] += rolled.step_count
        if self._keep_steps:
            steps = without_columns(rolled.steps(self._first_id), (ROW, EPISODE, "episode_key"))
            run = pa.DictionaryArray.from_arrays(np.zeros(steps.num_rows, np.int8), [self._job.run], safe=False)
            self._emit("steps", steps.add_column(0, "run", run), rolled.piece.unfinished)
        if rolled.episodes.num_rows:
            episodes = self.add_episodes(rolled.episodes)
            self.has_fragments = self.has_fragments or _has_fragments(episodes)
            self.has_step_numbers = "first_step" in episodes.column_names

    def add_episodes(self, data: pa.Table, texts: pa.Table | None = None) -> pa.Table:
        rows, before = data.num_rows, self.counts["episodes"]
        if before + rows > IDS_PER_SOURCE:
            raise InputError(f"{self._job.source}: a source is limited to {IDS_PER_SOURCE:,} episodes. Split it.")
        self.counts["episodes"] += rows
        ids = pa.array(np.arange(rows) + (self._first_id + before))
        columns = {"run": constant(self._job.run, rows), "source": constant(self._job.source, rows), "episode_id": ids}
        own = {name: data[name] for name in data.column_names if name in TABLES["episodes"] and name not in columns}
        columns |= with_end_flags(own)
        if "episode_key" in columns:
            columns["episode_key"] = columns["episode_key"].cast(pa.string())
        if "length" in columns and "length_unit" not in columns:
            columns["length_unit"] = constant("steps", rows)
        for name in data.column_names:
            if name not in own and name != ROW:
                columns[spare_name(name.removeprefix("="), [*columns, *_NOT_FOR_EXTRAS])] = decoded(data[name])
        self._label(columns, data)

        episodes = pa.table(columns)
        noted = {"task": self.names, "micro_batch": self.names, "split": self.splits, "length_unit": self.length_units}
        for name in noted.keys() & columns.keys():
            noted[name].update(pc.unique(episodes[name]).drop_null().to_pylist())
        if "split" not in columns or episodes["split"].null_count:
            self.splits.add("")
        if "total_reward" in columns:
            self.reward_sum += pc.sum(episodes["total_reward"]).as_py() or 0
        self._emit("episodes", episodes, False)
        if texts is not None:
            self._emit("texts", texts.add_column(0, "episode_id", ids), False)
        return episodes

    def add_other(self, table: str, data: pa.Table) -> None:
        """Rows of a table without episodes, whose reader gives the exact types."""
        rows, job = data.num_rows, self._job
        self.counts[table] += rows
        own = {
            "run": constant(job.run, rows),
            "source": constant(job.source, rows),
            "source_id": constant(job.source_id, rows),
        }
        given = {name: data[name].cast(ARROW_TYPES[TABLES[table][name]]) for name in data.column_names}
        if "name" in given:
            self.names.update(pc.unique(given["name"]).drop_null().to_pylist())
        self._emit(table, pa.table(own | given), False)

    def _label(self, columns: dict[str, pa.ChunkedArray], data: pa.Table) -> None:
        """A label wins over a column of its name, which stays as `source_<name>` if it said otherwise."""
        labels: list[Labels] = [part.labels for part in self._job.parts]
        part = data[ROW].to_numpy() >> PART_SHIFT
        for name in dict.fromkeys(name for each in labels for name in each):
            if candidates("episode_key", [name]) or name in ("step", "terminated", "truncated", "done", "success"):
                continue  # The reader made these columns from their folders.
            values = pa.chunked_array([[each.get(name) for each in labels]], pa.string())
            if name in LABELLED:
                values = convert(values, ARROW_TYPES[TABLES["episodes"][name]]).values
            elif name in RESERVED:
                name = f"source_{name}"
            values = values.take(part)
            if held := next((key for key in columns if key.lower() == name.lower()), None):
                displaced = pa.chunked_array(columns.pop(held))
                if pc.any(pc.not_equal(*(convert(each, pa.string()).values for each in (displaced, values)))).as_py():
                    columns[spare_name(name, [name, *columns])] = displaced
            columns[name] = values


def with_end_flags(columns: dict[str, pa.ChunkedArray]) -> dict[str, pa.ChunkedArray]:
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


def _has_fragments(episodes: pa.Table) -> bool:
    names = episodes.column_names
    if "episode_key" not in names:
        return False
    if "first_step" not in names or "done" not in names:
        return True
    from_zero = pc.and_(
        pc.equal(episodes["first_step"], 0), pc.equal(pc.add(episodes["last_step"], 1), episodes["length"])
    )
    return not pc.all(pc.and_(from_zero, pc.fill_null(episodes["done"], False)), min_count=0).as_py()
