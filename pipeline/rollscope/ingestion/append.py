"""Adds rows to a run as new sources. It replaces no row, so it needs no run lock, and never waits for one."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import count
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from rollscope.errors import InputError
from rollscope.ingestion.execute.driver import Driver
from rollscope.ingestion.jobs import Job
from rollscope.ingestion.plan.labels import Labeller
from rollscope.options import IngestOptions, StoreRoot
from rollscope.readers.base import Batch, Batches
from rollscope.readers.reading import Reading
from rollscope.sources.stamp import Stamp
from rollscope.store.races import OvertakenError, until_not_overtaken
from rollscope.store.runs import Naming
from rollscope.store.writer import StoreWriter, open_writer, writing_to


class Appender:
    def __init__(self, writer: StoreWriter, options: IngestOptions) -> None:
        self._writer = writer
        self._options = options
        self._name = os.urandom(6).hex()
        self._numbers = count()
        self._last_source = ""
        self._labels = Labeller(options).labels("")

    @classmethod
    @contextmanager
    def open(cls, root: StoreRoot, options: IngestOptions) -> Iterator[Self]:
        Labeller(options)  # Refuses a wrong label before a store is made.
        with open_writer(root) as writer:
            yield cls(writer, options)

    def append(self, tables: Mapping[str, pa.Table]) -> None:
        """Commit whole episodes, as steps or as totals, under the names of their columns' roles."""
        self._last_source = name = f"recorded-{self._name}/{next(self._numbers)}"
        stamp = Stamp(name, 0, time.time_ns())
        batches = partial(_batches, tables)
        job = Job.in_memory(self._options.run or "", name, "recorded", batches, self._labels, stamp, self._options)

        def attempt() -> None:
            try:
                self._commit(job)
            except OvertakenError:
                if not self.has_last_landed():
                    raise

        until_not_overtaken(attempt)

    def has_last_landed(self) -> bool:
        """Whether an append that failed was committed all the same, as when a bucket's answer was lost."""

        def look() -> bool:
            self._writer.committer.settle()
            with self._writer.committer.explaining():
                stored = self._writer.sources(self._options.run or "")["source"]
            return bool(pc.any(pc.equal(stored, self._last_source)).as_py())

        return until_not_overtaken(look)

    def _commit(self, job: Job) -> None:
        driver = Driver(self._writer, self._options, Naming())
        with writing_to(self._writer.root), self._writer.committer.explaining():
            uncommitted = driver.read(driver.numbered([job]))
            if driver.refused:
                raise InputError("\n".join(problem for _, problem in driver.refused.values()))
            driver.commit(uncommitted)


def _batches(tables: Mapping[str, pa.Table], reading: Reading) -> Batches:
    return (Batch(table, data) for table, data in tables.items())
