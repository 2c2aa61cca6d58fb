"""The list of readers. A reader is a module with two functions:

- `find(probe) -> bool`: is this file, or this folder as a whole, a source of the format? It goes by content.
- `read(context) -> Batches`: the source's rows.
"""

from typing import Protocol

from rollscope.errors import UsageError, did_you_mean
from rollscope.readers import arrow_table, csv_table, jsonl_table, sb3_monitor
from rollscope.readers.base import Batches, Context
from rollscope.readers.control import d4rl, lerobot, minari, rllib, robomimic, sb3_evaluations
from rollscope.readers.llm import areal, trl, unsupported, verifiers, verl
from rollscope.readers.logs import mindspeed_console, verl_console, verl_metrics
from rollscope.readers.probe import Probe
from rollscope.readers.traces import ascend_db, ascend_json, kineto, nsys_jsonl, nsys_sqlite


class Reader(Protocol):
    def find(self, probe: Probe) -> bool: ...

    def read(self, context: Context) -> Batches: ...


# The first reader to find a source gets it, so the general ones come last.
READERS: dict[str, Reader] = {
    # An Ascend capture can hold both forms of one recording. The database comes first.
    "ascend-db": ascend_db,
    "ascend-json": ascend_json,
    "torch": kineto,
    "nsys-sqlite": nsys_sqlite,
    "nsys-jsonl": nsys_jsonl,
    "verl-metrics": verl_metrics,
    "verl-console": verl_console,
    "mindspeed-console": mindspeed_console,
    "minari": minari,
    "robomimic": robomimic,
    "d4rl": d4rl,
    "lerobot": lerobot,
    "rllib": rllib,
    "sb3-evaluations": sb3_evaluations,
    "verl": verl,
    "trl": trl,
    "areal": areal,
    "verifiers": verifiers,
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
    found = next((name for name in names if READERS[name].find(probe)), None)
    return None if found == "jsonl" and not probe.options.reader and unsupported.refusal(probe.keys) else found


def read(reader: str, context: Context) -> Batches:
    return READERS[reader].read(context)
