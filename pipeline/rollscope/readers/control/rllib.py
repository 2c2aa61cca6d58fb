"""RLlib's offline data: the old stack's JSON batches, and the new stack's folders of Parquet files.

A columnar Parquet file by itself is an ordinary step table, which the `arrow` reader takes.
"""

import re
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from rollscope.errors import listing
from rollscope.plaintext import natural_key
from rollscope.readers import arrow_files
from rollscope.readers.base import Batches, NoOptions
from rollscope.readers.control import rllib_json
from rollscope.readers.control.dataset_files import ParquetFiles, parquet_files
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.readers.tables import table_batches
from rollscope.sources.cursor import Cursor
from rollscope.sources.source import Source

# Each write of each worker makes one such folder, and an episode goes on from one into the next.
_WRITE = re.compile(r"run-[0-9]+-[0-9]+")


name = "rllib"
version = 1
Options = NoOptions


def find(probe: Probe) -> Source | None:
    return probe.source() if _is_mine(probe) else None


def _is_mine(probe: Probe) -> bool:
    if not probe.is_folder:
        return _holds_packed_episodes(probe) or rllib_json.has_batches(probe)
    for name in sorted(filter(_WRITE.fullmatch, probe.entries)):
        for path in parquet_files(probe.path / name):
            if (first := Probe(path, probe.options)).schema is not None:
                return "eps_id" in first.schema.names or _holds_packed_episodes(first)
    return False


def read(reading: Reading, options: NoOptions, since: Cursor | None) -> Batches:
    paths = _written_files(reading) if reading.path.is_dir() else [reading.path]
    if any(_holds_packed_episodes(Probe(path, reading.options)) for path in paths[:1]):
        raise reading.error(
            "it holds RLlib episodes packed with msgpack, which rollscope does not read. "
            "Record them as columns, with config.offline_data(output_write_episodes=False)."
        )
    if not reading.path.is_dir():
        return rllib_json.read(reading)
    files = ParquetFiles(paths, reading)
    return table_batches(files.schema, files.read, reading, rllib_json.fixed_roles(files.schema))


def _written_files(reading: Reading) -> list[Path]:
    names = sorted((path.name for path in reading.path.iterdir() if not path.name.startswith(".")), key=natural_key)
    if others := [name for name in names if not _WRITE.fullmatch(name)]:
        reading.warn("TODO", f"these are not RLlib's folders, and were left out: {listing(others, 4)}")
    return [path for name in filter(_WRITE.fullmatch, names) for path in parquet_files(reading.path / name)]


def _holds_packed_episodes(probe: Probe) -> bool:
    if probe.schema is None or probe.schema.names != ["item"]:
        return False
    with suppress(OSError, pa.ArrowException):
        for table in arrow_files.read_tables(probe.path, ["item"]):
            first = table["item"][0].as_py()
            return isinstance(first, bytes) and b"is_terminated" in first
    return False
