"""Hands the rows of a result out to a scope's series, so that each has one name and colour in every chart."""

from collections.abc import Iterator
from typing import Any

from rollscope.query.result import Result
from rollscope.query.scopes import Scope
from rollscope.reports.blocks import shortened

_SELF_EXPLAINING = ("run", "policy", "split", "length_unit")
_LONGEST_PART = 60


def name_of(scope: Scope, values: tuple[Any, ...]) -> str:
    parts = [_part(key, value) for key, value in zip(scope.selection.by, values, strict=True)]
    return " · ".join(parts) or "all"


def _part(key: str, value: Any) -> str:
    if value is None:
        return f"{key} unknown"
    if key in _SELF_EXPLAINING:
        return shortened(value, _LONGEST_PART)
    return shortened(f"{key} {shortened(value)}", _LONGEST_PART)


def each_series(scope: Scope, result: Result) -> Iterator[tuple[dict[str, Any], list[dict[str, Any]]]]:
    """The name and colour of each series that has rows, and those. The result's first columns are the scope's keys."""
    rows: dict[str, list[dict[str, Any]]] = {}
    for row, record in zip(result, result.records(), strict=True):
        # By repr, since a key can be NaN or a list.
        rows.setdefault(repr(row[: len(scope.selection.by)]), []).append(record)
    for colour, values in enumerate(scope.series):
        if repr(values) in rows:
            yield {"name": name_of(scope, values), "colour": colour}, rows[repr(values)]
