"""Step and episode tables in Parquet or Arrow IPC."""

from functools import partial

from rollscope.readers import arrow_files
from rollscope.readers.base import Batches, NoOptions
from rollscope.readers.columns import candidates, role_count
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.readers.tables import field_paths, table_batches
from rollscope.schema.arrow import is_text
from rollscope.sources.cursor import Cursor
from rollscope.sources.source import Source

_REPEATING = ("env", "policy", "split", "task", "micro_batch", "source_run")


name = "arrow"
version = 1
Options = NoOptions


def find(probe: Probe) -> Source | None:
    return probe.source() if _is_mine(probe) else None


def _is_mine(probe: Probe) -> bool:
    if probe.schema is None:
        return False
    nested = [name for name in field_paths(probe.schema) if name in probe.options.columns.values()]
    return role_count([*probe.schema.names, *nested], probe.options.columns) > 0


def read(reading: Reading, options: NoOptions, since: Cursor | None) -> Batches:
    schema = arrow_files.read_schema(reading.path)
    texts = [field.name for field in schema if is_text(field.type)]
    coded = [name for role in _REPEATING for name in candidates(role, texts)]
    return table_batches(
        schema,
        partial(
            arrow_files.read_tables, reading.path, coded=coded, batch_bytes=reading.options.resources.buffer_bytes // 4
        ),
        reading,
    )
