"""Stable-Baselines3's monitor.csv: a line of JSON, then `r,l,t` and one row per finished episode."""

import re
from typing import Any

import pyarrow as pa

from rollscope.readers.base import Batch, Batches, NoOptions
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.readers.tables import table_batches
from rollscope.readers.text.csv_rows import read_csv
from rollscope.readers.text.dialect import Dialect, sniff
from rollscope.schema.arrow import constant, with_columns
from rollscope.sources.cursor import Cursor
from rollscope.sources.source import Source

_ROLES = {"total_reward": "r", "length": "l"}


name = "sb3-monitor"
version = 1
Options = NoOptions


def find(probe: Probe) -> Source | None:
    return probe.source() if _is_mine(probe) else None


def _is_mine(probe: Probe) -> bool:
    return _dialect(probe) is not None or bool(re.match(r'#\s*\{[^\n]*"t_start"', probe.text))


def read(reading: Reading, options: NoOptions, since: Cursor | None) -> Batches:
    probe = Probe(reading.path, reading.options)
    dialect = _dialect(probe)
    if dialect is None:
        if len(probe.text.strip().splitlines()) > 1:
            raise reading.error("the header 'r,l,t' is missing, or fused with a row. Put it on a line of its own.", 2)
        return
    header = _header(probe.text)
    with read_csv(reading, dialect) as table:
        for batch in table_batches(table.schema, table.read, reading, _ROLES):
            rows = batch.data.num_rows
            known = {"done": constant(True, rows)}
            if header.get("env_id") not in (None, "None") and "env" not in batch.data.column_names:
                known["env"] = constant(str(header["env_id"]), rows)
            if isinstance(header.get("t_start"), int | float):
                known["t_start"] = constant(float(header["t_start"]), rows, pa.float64())
            yield Batch("episodes", with_columns(batch.data, known))


def _dialect(probe: Probe) -> Dialect | None:
    if not re.search(r'(?i)t_start"|\br[", ;\t|]+l[", ;\t|]+t\b', probe.text[:4096]):
        return None
    return sniff(probe.text, lambda names: {"r", "l"} <= set(map(str.lower, names)))


def _header(text: str) -> dict[str, Any]:
    """The first line's JSON. A spreadsheet splits that line at its commas and doubles its quotes."""
    fields = {}
    for key, value in re.findall(r'"+(env_id|t_start)"+: *("+[^"]*"|\d+(?:\.\d+)?)', text[:4096]):
        fields[key] = value.strip('"') if value.startswith('"') else float(value)
    return fields
