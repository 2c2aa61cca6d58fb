"""The start of a table, by which it is known as a log."""

import csv
import io
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from rollscope.readers.probe import Probe
from rollscope.readers.scalars.table.names import step_tiers
from rollscope.readers.scalars.table.trainers import trainer_of
from rollscope.readers.text.dialect import Dialect, sniff
from rollscope.readers.unify import MAX_DEPTH

_FIRST_ROWS = 8


@dataclass(frozen=True)
class Head:
    # For JSON Lines, both the keys and the nested keys joined by slashes.
    names: list[str]
    rows: list[dict[str, Any]]
    # None for JSON Lines.
    dialect: Dialect | None = None
    # The first object of JSON Lines, as it is nested.
    first_record: dict[str, Any] = field(default_factory=dict)


def head_of(probe: Probe, step_column: str | None) -> Head | None:
    """None if it is neither JSON Lines nor a table whose header names a step."""
    if probe.records:
        rows = [flattened(record) for record in probe.records]
        names = list(dict.fromkeys([*probe.keys, *(key for row in rows for key in row)]))
        return Head(names, rows, first_record=probe.records[0])
    dialect = sniff(probe.text, lambda names: _header_points(names, step_column))
    if dialect is None:
        return None
    lines = islice(io.StringIO(probe.text.replace("\r\r\n", "\n"), newline=None), dialect.header_line, None)
    rows = []
    with suppress(csv.Error):
        cells = filter(any, csv.reader(lines, delimiter=dialect.separator, skipinitialspace=True))
        rows = [dict(zip(dialect.names, row, strict=False)) for row in islice(cells, _FIRST_ROWS)]
    return Head(list(dialect.names), rows, dialect)


def flattened(record: Mapping[str, Any], prefix: str = "", depth: int = 0) -> dict[str, Any]:
    """The plain values of a JSON object, with nested keys joined by slashes."""
    flat: dict[str, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict) and depth < MAX_DEPTH:
            flat |= flattened(value, f"{prefix}{key}/", depth + 1)
        elif not isinstance(value, dict | list):
            flat[prefix + key] = value
    return flat


def _header_points(names: list[str], step_column: str | None) -> int:
    has_step = step_column in names or trainer_of(names) or step_tiers(names)
    return len(names) if has_step and len(names) > 1 else 0
