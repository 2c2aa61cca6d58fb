"""Stable-Baselines3's monitor.csv: a line of JSON, then `r,l,t` and one row per finished episode."""

import csv
import re

import pyarrow as pa

from rollscope.errors import listing
from rollscope.readers.base import Batch, Batches, NoOptions
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.readers.tables.batches import table_batches
from rollscope.readers.tables.monitor_names import is_named_as_evaluation
from rollscope.readers.text.csv_rows import read_csv
from rollscope.readers.text.dialect import Dialect, sniff
from rollscope.schema.arrow import constant, with_columns
from rollscope.schema.splits import TRAIN, VALIDATION
from rollscope.sources.cursor import Cursor
from rollscope.sources.location import Location
from rollscope.sources.source import Source

_ROLES = {"total_reward": "r", "length": "l"}
_COLUMNS = "r,l,t"
# How far into the file its two header lines are looked for.
_HEAD = 4096
_FILE_NAME = re.compile(r"(?i)monitor\.csv(\.gz|\.zst)?$")
# The words r, l and t. A pattern that starts with a letter is found much faster than one that starts with \b.
_NAMES = re.compile(r'r(?<!\wr)[", ;\t|]+l[", ;\t|]+t\b')
# A return, a length and a time.
_ROW = re.compile(r"(-?[\d.]+(e[-+]?\d+)?|nan|-?inf),\d+,[\d.]+(e-\d+)?(,|\r|\n|$)")

Header = dict[str, str | float]

name = "sb3-monitor"
version = 3
Options = NoOptions


def find(probe: Probe) -> Source | None:
    starts_as_monitor = re.match(r'#\s*\{[^\n]*"t_start"', probe.text)
    if starts_as_monitor or _dialect(probe):
        return probe.source()
    if _lacks_header(probe):
        return probe.source(*_other_workers(probe.path))
    return None


def read(reading: Reading, options: NoOptions, since: Cursor | None) -> Batches:
    probe = Probe(reading.path, reading.options)
    dialect, header = _dialect(probe), _header(probe.text)
    if dialect is None and _lacks_header(probe):
        dialect, header = _borrowed_header(probe, reading)
    if dialect is None:
        after_first_line = "\n".join(probe.text.strip().splitlines()[1:])
        if _COLUMNS.startswith(after_first_line):
            return  # The writer has not finished the header yet.
        raise reading.error(f"the header '{_COLUMNS}' is missing, or fused with a row. Put it on a line of its own.", 2)
    with read_csv(reading, dialect, since) as table:
        for item in table_batches(table.schema, table.read_with_cursor, reading, _ROLES):
            yield item if isinstance(item, Cursor) else Batch("episodes", _completed(item.data, header, reading))


def _completed(episodes: pa.Table, header: Header, reading: Reading) -> pa.Table:
    """With what the header and the path say of all episodes."""
    rows = episodes.num_rows
    known = {"done": constant(True, rows)}
    if header.get("env_id") not in (None, "None") and "env" not in episodes.column_names:
        known["env"] = constant(str(header["env_id"]), rows)
    if isinstance(header.get("t_start"), float):
        known["t_start"] = constant(header["t_start"], rows, pa.float64())
    if "split" not in episodes.column_names and "split" not in reading.labels:
        is_evaluation = is_named_as_evaluation(reading.name or reading.path.name, reading.path.parent.name)
        known["split"] = constant(VALIDATION if is_evaluation else TRAIN, rows)
    return with_columns(episodes, known)


def _lacks_header(probe: Probe) -> bool:
    """With override_existing=False, a Monitor writes no header, even into a new file."""
    is_meant = _FILE_NAME.search(probe.path.name) or probe.options.reader == name
    return bool(is_meant and _ROW.match(probe.text))


def _other_workers(path: Location) -> list[Location]:
    """The files beside it whose names differ only in numbers."""
    team = re.sub(r"\d+", "", path.name)
    return [other for other in path.parent.iterdir() if other != path and re.sub(r"\d+", "", other.name) == team]


def _borrowed_header(probe: Probe, reading: Reading) -> tuple[Dialect, Header]:
    """The env and the names of further columns are those of the other workers, where those agree."""
    width = len(next(csv.reader(probe.text.splitlines()[:1])))
    others = [Probe(path, reading.options) for path in reading.sidecar_paths if path.is_file()]
    namings = {dialect.names for other in others if (dialect := _dialect(other)) and len(dialect.names) == width}
    envs = {_header(other.text).get("env_id") for other in others} - {None}
    header: Header = {"env_id": str(envs.pop())} if len(envs) == 1 else {}
    if len(namings) == 1:
        names = namings.pop()
    else:
        known = _COLUMNS.split(",")
        unknown = [f"column_{number}" for number in range(len(known) + 1, width + 1)]
        names = (*known, *unknown)
        if unknown and not set(unknown) & set(reading.options.columns.values()):
            message = (
                f"it has no header, so the columns after {_COLUMNS} are called {listing(unknown, 3)}. "
                f"If that is is_success, pass --column success={unknown[0]}"
            )
            reading.inform("unnamed-columns", message)
    return Dialect(",", header_line=0, names=names, is_padded=False, has_rows=True), header


def _dialect(probe: Probe) -> Dialect | None:
    head = probe.text[:_HEAD].lower()
    if 't_start"' not in head and not _NAMES.search(head):
        return None
    return sniff(probe.text, lambda names: 1 if {"r", "l"} <= set(map(str.lower, names)) else 0, letter="l")


def _header(text: str) -> Header:
    """The first line's JSON. A spreadsheet splits that line at its commas and doubles its quotes."""
    fields: Header = {}
    for key, value in re.findall(r'"+(env_id|t_start)"+: *("+[^"]*"|\d+(?:\.\d+)?)', text[:_HEAD]):
        fields[key] = value.strip('"') if value.startswith('"') else float(value)
    return fields
