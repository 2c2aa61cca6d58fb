"""Adds rows to a run as new sources. It replaces no row, so it needs no run lock, and never waits for one."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from typing import Self

import pyarrow as pa

from rollscope.errors import InputError
from rollscope.ingestion.execute.driver import Driver
from rollscope.ingestion.jobs import Job
from rollscope.ingestion.plan.labels import Labeller
from rollscope.options import IngestOptions
from rollscope.readers.base import Batch, Batches
from rollscope.readers.reading import Reading
from rollscope.sources.stamp import Stamp
from rollscope.store.runs import Naming
from rollscope.store.writer import StoreWriter, open_writer, writing_to


class Appender:
    def __init__(self, writer: StoreWriter, options: IngestOptions) -> None:
        self._writer = writer
        self._options = options
        self._numbers = count()
        self._labels = Labeller(options).labels("")

    @classmethod
    @contextmanager
    def open(cls, root: Path, options: IngestOptions) -> Iterator[Self]:
        Labeller(options)  # Refuses a wrong label before a store is made.
        with open_writer(root) as writer:
            yield cls(writer, options)

    def append(self, tables: Mapping[str, pa.Table]) -> None:
        """Commit whole episodes, as steps or as totals, under the names of their columns' roles."""
        name = f"recorded-{self._writer.destination.token}/{next(self._numbers)}"
        stamp = Stamp(name, 0, time.time_ns())
        batches = partial(_batches, tables)
        job = Job.in_memory(self._options.run or "", name, "recorded", batches, self._labels, stamp, self._options)
        driver = Driver(self._writer, self._options, Naming())
        with writing_to(self._writer.root):
            uncommitted = driver.read(driver.numbered([job]))
            if driver.refused:
                raise InputError("\n".join(problem for _, problem in driver.refused.values()))
            driver.commit(uncommitted)


def _batches(tables: Mapping[str, pa.Table], reading: Reading) -> Batches:
    return (Batch(table, data) for table, data in tables.items())
