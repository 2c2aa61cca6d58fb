"""Takes the rows of a task's sources to files, in such a way that those of a refused source can be taken back."""

from collections.abc import Callable, Iterable

import pyarrow as pa

from rollscope.ingestion.execute.continuation import Continuation
from rollscope.ingestion.execute.rows import Rows, SourceRows
from rollscope.ingestion.execute.tally import TallyingPacker
from rollscope.ingestion.jobs import Job, Task
from rollscope.store.manifest import DataFile
from rollscope.store.packer import Packer


class TaskOutput:
    """A small source waits in memory until it is known to be good. A large one has its files to itself."""

    def __init__(self, task: Task, on_rows: Callable[[int], None] | None) -> None:
        self._task = task
        self._on_rows = on_rows
        self._is_shared = len(task.jobs) > 1
        run = task.jobs[0].run
        self._final = TallyingPacker(Packer(task.destination, run, task.resources))
        self._open = TallyingPacker(Packer(task.destination, run, task.resources, is_open=True))
        self._held: list[Rows] = []
        self.is_durable = task.destination.durable
        self._keeps_open_rows_apart = False

    def start(self, job: Job, earlier: Continuation | None = None) -> SourceRows:
        """Begin a source, or begin it again. `earlier` is what the store has of it, if reading goes on from there."""
        self.take_back()
        # Small sources are mostly finished ones, whose episodes are better kept together and in order.
        may_grow = not self._is_shared or job.has_grown or earlier is not None
        self._keeps_open_rows_apart = self.is_durable and may_grow
        return SourceRows(
            job,
            self._emit,
            keep_steps=self._task.wanted is None,
            can_be_replaced=self._keeps_open_rows_apart,
            stored=earlier.final_totals if earlier else None,
            attempts=earlier.attempts if earlier else None,
        )

    def take_back(self) -> None:
        """Drop all rows of the present source."""
        if self._is_shared:
            self._held = []
        else:
            self.discard()

    def accept(self) -> None:
        """The present source is good."""
        for rows in self._held:
            self._pack(rows)
        self._held = []

    def add_finished(self, finished: Iterable[Rows]) -> None:
        """The rows of sources that are known to be good."""
        for rows in finished:
            self._emit(rows)
        self.accept()

    def finish(self, sources: pa.Table) -> list[DataFile]:
        self._final.add("sources", sources)
        return self._final.finish() + self._open.finish()

    def discard(self) -> None:
        """Delete all that was written."""
        self._final.discard()
        self._open.discard()

    def _emit(self, rows: Rows) -> None:
        if self._on_rows and rows.table not in ("texts", "reward_parts", "series", "logs", "inspections"):
            self._on_rows(rows.data.num_rows)
        if self._is_shared:
            self._held.append(rows)
        else:
            self._pack(rows)

    def _pack(self, rows: Rows) -> None:
        packer = self._open if rows.is_open and self._keeps_open_rows_apart else self._final
        packer.add(rows.table, rows.data, unfinished=rows.is_unfinished)
