"""The list of readers. A reader is a module with two functions:

- `find(probe) -> bool`: is this file, or this folder as a whole, a source of the format? It goes by content.
- `read(context) -> Batches`: the source's rows.
"""

from typing import Protocol

from rollscope.errors import UsageError, did_you_mean
from rollscope.readers import arrow_table, control, csv_table, jsonl_table, llm, logs, sb3_monitor, traces
from rollscope.readers.base import Batches, Context
from rollscope.readers.probe import Probe


class Reader(Protocol):
    def find(self, probe: Probe) -> bool: ...

    def read(self, context: Context) -> Batches: ...


# The first reader to find a source gets it, so the general ones come last.
READERS: dict[str, Reader] = {
    **traces.READERS,
    **logs.READERS,
    **control.READERS,
    **llm.READERS,
    "sb3-monitor": sb3_monitor,
    "arrow": arrow_table,
    "jsonl": jsonl_table,
    "csv": csv_table,
}
_OTHER_NAMES = {"parquet": "arrow"}


def reader_name(name: str) -> str:
    if (name := _OTHER_NAMES.get(name, name)) not in READERS:
        raise UsageError(f"There is no reader '{name}'. {did_you_mean(name, [*READERS, *_OTHER_NAMES])}")
    return name


def detect(probe: Probe) -> str | None:
    """The reader for a file or folder, among those that --reader allows."""
    names = [reader_name(probe.options.reader)] if probe.options.reader else READERS
    return next((name for name in names if READERS[name].find(probe)), None)


def read(reader: str, context: Context) -> Batches:
    return READERS[reader].read(context)
