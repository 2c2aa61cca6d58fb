"""Step and episode tables in JSON Lines, an object per row."""

from rollscope.readers.base import Batches, Context
from rollscope.readers.columns import role_count
from rollscope.readers.probe import Probe
from rollscope.readers.tables import table_batches
from rollscope.readers.text.json_rows import read_json_lines


def find(probe: Probe) -> bool:
    nested = [name for name in probe.options.columns.values() if name.partition(".")[0] in probe.keys]
    roles = role_count([*probe.keys, *nested], probe.options.columns)
    # A lone object in a .json file is far more often a summary or a config than a log of one row.
    is_document = len(probe.records) == 1 and probe.path.suffix == ".json" and not probe.named
    return roles > 0 and not is_document


def read(context: Context) -> Batches:
    with read_json_lines(context) as table:
        if table.rows:
            yield from table_batches(table.schema, table.read, context)
