"""Step and episode tables in Parquet or Arrow IPC."""

from functools import partial

import pyarrow as pa

from rollscope.readers import arrow_files
from rollscope.readers.base import ROW, Batches, NoOptions
from rollscope.readers.columns import candidates, role_count
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.readers.tables.arrow_stream import GrowingStream
from rollscope.readers.tables.batches import field_paths, table_batches
from rollscope.schema.arrow import is_text
from rollscope.sources.cursor import Cursor
from rollscope.sources.source import Source

# Roles whose few values repeat, so that Parquet gives them faster as dictionaries.
_REPEATING = ("env", "policy", "split", "task", "micro_batch", "source_run")

name = "arrow"
version = 4
Options = NoOptions


def find(probe: Probe) -> Source | None:
    if probe.schema is None:
        return None
    nested = [path for path in field_paths(probe.schema) if path in probe.options.columns.values()]
    return probe.source() if role_count([*probe.schema.names, *nested], probe.options.columns) else None


def read(reading: Reading, options: NoOptions, since: Cursor | None) -> Batches:
    schema = arrow_files.read_schema(reading.path)
    # A position counts rows, which a `_row` column of the file's own need not do.
    if arrow_files.is_stream(reading.path) and ROW not in schema.names:
        return table_batches(schema.append(pa.field(ROW, pa.int64())), GrowingStream(reading, since).read, reading)
    texts = [field.name for field in schema if is_text(field.type)]
    coded = [column for role in _REPEATING for column in candidates(role, texts)]
    batch_bytes = reading.options.resources.buffer_bytes // 4
    load = partial(
        arrow_files.read_tables, reading.path, coded=coded, batch_bytes=batch_bytes, memory_limit=reading.memory_limit
    )
    return table_batches(schema, load, reading)
