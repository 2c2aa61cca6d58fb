"""One pass over a file or dataset: its reader's batches become finished rows, in whatever order the tables come."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace

import pyarrow as pa

from rollscope.executors.prefetch import prefetched
from rollscope.ingestion.episodes.checked import checked_batches
from rollscope.ingestion.episodes.growing import StepsState
from rollscope.ingestion.episodes.steps import StepStage
from rollscope.ingestion.execute.continuation import Continuation, FinalEpisodes
from rollscope.ingestion.execute.keyed_rows import EpisodeKeys
from rollscope.ingestion.execute.rows import SourceRows
from rollscope.ingestion.jobs import Job, Part, Task
from rollscope.ingestion.plan.labels import number_problem
from rollscope.options import MB
from rollscope.readers.base import Batch
from rollscope.readers.reading import Reading
from rollscope.readers.spool import Spool
from rollscope.schema.arrow import without_columns
from rollscope.schema.tables import SPECS
from rollscope.sources.cursor import CannotContinueError, Cursor

# Below this, threads cost more than they save.
_WORTH_THREADS = 4 * MB
_KEYS_IN_MEMORY = 4 * MB


@dataclass(frozen=True)
class Start:
    """Where a pass goes on from."""

    continuation: Continuation
    final_episodes: FinalEpisodes


def reading_of(part: Part, job: Job, task: Task, size: int | None = None) -> Reading:
    """With `size`, the reader sees only that many bytes of a file."""
    resources = task.resources
    reading = Reading.of(
        part.path,
        replace(job.options, threads=resources.threads, memory_limit=resources.memory_limit),
        task.destination.scratch,
        size=size,
        sidecars=tuple(sidecar.info() for sidecar in part.sidecars),
        labels=part.labels,
        wanted=task.wanted,
        name=job.source,
        decision=part.decision,
        memory_limit=job.options.resources.memory_bytes,
    )
    if problem := number_problem(part.labels):
        raise reading.error(f"in the labels from its path, {problem}")
    return reading


class Pass:
    """Reads the first `size` bytes of a source of one part into `rows`, from `start` if that is given."""

    def __init__(self, job: Job, task: Task, rows: SourceRows, size: int, start: Start | None = None) -> None:
        self._part = job.parts[0]
        self._start = start
        self._is_threaded = job.unread_bytes > _WORTH_THREADS and task.resources.cores > 1
        self.rows = rows
        self.reading = reading_of(self._part, job, task, size)
        if start:
            self.reading.earlier = start.final_episodes.read
        # After `run`: where reading can go on from, and for a step log how.
        self.cursor: Cursor | None = None
        self.steps_state: StepsState | None = None

        self._has_other_tables = False
        self._keys = EpisodeKeys(spool=Spool(self.reading.scratch, _KEYS_IN_MEMORY), reading=self.reading)
        self._waiting = _Waiting(Spool(self.reading.scratch, task.resources.buffer_bytes))

    def run(self, *, sort: bool) -> None:
        """Raises OutOfOrderError if `sort` was needed."""
        since = self._start.continuation.cursor if self._start else None
        items = checked_batches(self._part, self.reading, since)
        # Reading, splitting and rolling up then each have a thread, and the packer writes on others.
        items = prefetched(items) if self._is_threaded else items
        with closing(items), self._keys.spool, self._waiting.spool:
            batches = self._without_cursor(items)
            for batch in batches:
                if batch.table == "steps":
                    self._add_steps(self._steps_among(batch.data, batches), sort)
                elif batch.table != "episodes" and SPECS[batch.table].parent == "episode":
                    self._waiting.add(batch, is_open=self.cursor is not None)
                else:
                    self._add(batch, is_open=self.cursor is not None)
            for batch, is_open in self._waiting.in_order():
                self._add(batch, is_open=is_open)

    def _without_cursor(self, items: Iterator[Batch | Cursor]) -> Iterator[Batch]:
        for item in items:
            if isinstance(item, Batch):
                self._has_other_tables = self._has_other_tables or item.table != "steps"
                yield item
            elif self.cursor is None:
                self.cursor = item
            else:
                raise self.reading.error("its reader gives a second Cursor, and may give only one.")

    def _steps_among(self, first: pa.Table, rest: Iterator[Batch]) -> Iterator[pa.Table]:
        """All steps as one stream, so that no episode is cut. Batches of other tables wait until it has ended."""
        yield first
        del first
        for batch in rest:
            if batch.table == "steps":
                yield batch.data
            else:
                self._waiting.add(batch, is_open=False)

    def _add_steps(self, tables: Iterator[pa.Table], sort: bool) -> None:
        earlier = self._start.continuation.steps if self._start else None
        if self._start and not earlier:
            raise CannotContinueError("it had no steps before")
        stage = StepStage(
            self.reading,
            self._cursor_for_steps,
            sort=sort,
            sets_apart=self.rows.can_be_replaced,
            episodes_before=self.rows.episode_count,
            earlier=earlier,
        )
        for rolled, is_open in stage.run(tables, self._has_stored_key, is_threaded=self._is_threaded):
            if (episodes := self.rows.add_steps(rolled, is_open=is_open)) is not None:
                self._keys.add(episodes)
        self.cursor, self.steps_state = stage.continuation() or (None, None)

    def _cursor_for_steps(self) -> Cursor | None:
        """None if there are other tables too, whose rows would be read twice from an earlier cursor."""
        return None if self._has_other_tables else self.cursor

    def _has_stored_key(self, keys: pa.Table) -> bool:
        assert self._start
        # A label takes the place of the column of its name, which can then no longer be compared.
        labelled = {name.lower() for name in self.reading.labels}
        if labelled.issuperset(keys.column_names):
            return True
        return self._start.final_episodes.has_any(without_columns(keys, labelled))

    def _add(self, batch: Batch, *, is_open: bool) -> None:
        if batch.table == "episodes":
            episodes = self.rows.add_episodes(batch.data, batch.attached, is_open=is_open)
            self._keys.add(episodes)
            self._check_for_repeats(episodes)
        elif SPECS[batch.table].parent == "episode":
            ids = self._keys.ids_of(batch.table, batch.data["episode_key"])
            self.rows.add_to_episodes(batch.table, batch.data.drop_columns("episode_key"), ids, is_open=is_open)
        else:
            self.rows.add_to_source(batch.table, batch.data, is_open=is_open)

    def _check_for_repeats(self, episodes: pa.Table) -> None:
        """A reader of plain tables warns of rows that repeat others, which it can see only in a whole read."""
        if self._start and self.reading.is_plain_table and "episode_key" in episodes.column_names:
            scalars = [field.name for field in episodes.schema if not pa.types.is_nested(field.type)]
            if self._start.final_episodes.has_any(episodes.select(scalars).drop_columns("episode_id")):
                raise CannotContinueError("a new row repeats an earlier one")


class _Waiting:
    """Batches that cannot be added yet."""

    def __init__(self, spool: Spool) -> None:
        self.spool = spool
        # For each batch: its table, whether it is open, and the spool's index of its rows and of those attached.
        self._batches: list[tuple[str, bool, int, dict[str, int]]] = []

    def add(self, batch: Batch, *, is_open: bool) -> None:
        attached = {table: self._spooled(rows) for table, rows in batch.attached.items()}
        self._batches.append((batch.table, is_open, self._spooled(batch.data), attached))

    def in_order(self) -> Iterator[tuple[Batch, bool]]:
        """Episodes come first, since other rows may name them."""
        for table, is_open, index, attached in sorted(self._batches, key=lambda batch: batch[0] != "episodes"):
            yield Batch(table, self.spool[index], {name: self.spool[each] for name, each in attached.items()}), is_open

    def _spooled(self, rows: pa.Table) -> int:
        self.spool.add(rows)
        return len(self.spool) - 1
