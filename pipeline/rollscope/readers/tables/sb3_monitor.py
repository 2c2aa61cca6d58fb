"""Stable-Baselines3's monitor.csv: a line of JSON, then `r,l,t` and one row per finished episode."""

import re

import pyarrow as pa

from rollscope.readers.base import Batch, Batches, NoOptions
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.readers.tables.batches import table_batches
from rollscope.readers.text.csv_rows import read_csv
from rollscope.readers.text.dialect import Dialect, sniff
from rollscope.schema.arrow import constant, with_columns
from rollscope.sources.cursor import Cursor
from rollscope.sources.source import Source

_ROLES = {"total_reward": "r", "length": "l"}
_COLUMNS = "r,l,t"
# How far into the file its two header lines are looked for.
_HEAD = 4096

name = "sb3-monitor"
version = 2
Options = NoOptions


def find(probe: Probe) -> Source | None:
    starts_as_monitor = re.match(r'#\s*\{[^\n]*"t_start"', probe.text)
    return probe.source() if starts_as_monitor or _dialect(probe) else None


def read(reading: Reading, options: NoOptions, since: Cursor | None) -> Batches:
    probe = Probe(reading.path, reading.options)
    dialect = _dialect(probe)
    if dialect is None:
        after_first_line = "\n".join(probe.text.strip().splitlines()[1:])
        if _COLUMNS.startswith(after_first_line):
            return  # The writer has not finished the header yet.
        raise reading.error(f"the header '{_COLUMNS}' is missing, or fused with a row. Put it on a line of its own.", 2)
    header = _header(probe.text)
    with read_csv(reading, dialect, since) as table:
        for item in table_batches(table.schema, table.read_with_cursor, reading, _ROLES):
            yield item if isinstance(item, Cursor) else Batch("episodes", _with_header(item.data, header))


def _with_header(episodes: pa.Table, header: dict[str, str | float]) -> pa.Table:
    rows = episodes.num_rows
    known = {"done": constant(True, rows)}
    if header.get("env_id") not in (None, "None") and "env" not in episodes.column_names:
        known["env"] = constant(str(header["env_id"]), rows)
    if isinstance(header.get("t_start"), float):
        known["t_start"] = constant(header["t_start"], rows, pa.float64())
    return with_columns(episodes, known)


def _dialect(probe: Probe) -> Dialect | None:
    if not re.search(r'(?i)t_start"|\br[", ;\t|]+l[", ;\t|]+t\b', probe.text[:_HEAD]):
        return None
    return sniff(probe.text, lambda names: 1 if {"r", "l"} <= set(map(str.lower, names)) else 0)


def _header(text: str) -> dict[str, str | float]:
    """The first line's JSON. A spreadsheet splits that line at its commas and doubles its quotes."""
    fields: dict[str, str | float] = {}
    for key, value in re.findall(r'"+(env_id|t_start)"+: *("+[^"]*"|\d+(?:\.\d+)?)', text[:_HEAD]):
        fields[key] = value.strip('"') if value.startswith('"') else float(value)
    return fields
