"""Step and episode tables in JSON Lines or a JSON array, an object per row."""

from rollscope.readers.base import Batches, NoOptions
from rollscope.readers.columns import role_count
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.readers.tables.batches import table_batches
from rollscope.readers.text.json_array import read_json_array
from rollscope.readers.text.json_rows import read_json_lines
from rollscope.sources.cursor import Cursor
from rollscope.sources.source import Source

name = "jsonl"
version = 5
Options = NoOptions


def find(probe: Probe) -> Source | None:
    keys = probe.row_keys
    nested = [path for path in probe.options.columns.values() if path.partition(".")[0] in keys]
    roles = role_count([*keys, *nested], probe.options.columns)
    # A lone object in a .json file is far more often a summary or a config than a log of one row.
    is_document = len(probe.records) == 1 and probe.path.suffix == ".json" and not probe.named
    return probe.source() if roles and not is_document else None


def read(reading: Reading, options: NoOptions, since: Cursor | None) -> Batches:
    is_array = since is None and Probe(reading.path, reading.options).array_records
    with read_json_array(reading) if is_array else read_json_lines(reading, since) as table:
        if table.schema.names:
            yield from table_batches(table.schema, table.read_with_cursor, reading)
