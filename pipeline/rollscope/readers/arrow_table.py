"""Step and episode tables in Parquet or Arrow IPC."""

from functools import partial

from rollscope.readers import arrow_files
from rollscope.readers.base import Batches, Context
from rollscope.readers.columns import candidates, role_count
from rollscope.readers.probe import Probe
from rollscope.readers.tables import field_paths, table_batches
from rollscope.schema.arrow import is_text

_REPEATING = ("env", "policy", "split", "task", "micro_batch", "source_run")


def find(probe: Probe) -> bool:
    if probe.schema is None:
        return False
    nested = [name for name in field_paths(probe.schema) if name in probe.options.columns.values()]
    return role_count([*probe.schema.names, *nested], probe.options.columns) > 0


def read(context: Context) -> Batches:
    schema = arrow_files.read_schema(context.path)
    texts = [field.name for field in schema if is_text(field.type)]
    coded = [name for role in _REPEATING for name in candidates(role, texts)]
    return table_batches(
        schema,
        partial(
            arrow_files.read_tables, context.path, coded=coded, batch_bytes=context.options.resources.buffer_bytes // 4
        ),
        context,
    )
