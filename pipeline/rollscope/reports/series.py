"""Hands the rows of a result out to a scope's series, so that each has one name and colour in every chart."""

from collections.abc import Iterator
from typing import Any

from rollscope.query.result import Result
from rollscope.query.scopes import Scope
from rollscope.reports.blocks import shortened

_SELF_EXPLAINING = ("run", "policy", "split", "length_unit")


def name_of(scope: Scope, values: tuple[Any, ...]) -> str:
    parts = [
        f"{key} unknown"
        if value is None
        else shortened(value if key in _SELF_EXPLAINING else f"{key} {shortened(value)}", 60)
        for key, value in zip(scope.selection.by, values, strict=True)
    ]
    return " · ".join(parts) or "all"


def each_series(scope: Scope, result: Result) -> Iterator[tuple[dict[str, Any], list[dict[str, Any]]]]:
    """The name and colour of each series that has rows, and those. The result's first columns are the scope's keys."""
    rows: dict[str, list[dict[str, Any]]] = {}
    for row, record in zip(result, result.records(), strict=True):
        # By repr, since a key can be NaN or a list.
        rows.setdefault(repr(row[: len(scope.selection.by)]), []).append(record)
    for colour, values in enumerate(scope.series):
        if repr(values) in rows:
            yield {"name": name_of(scope, values), "colour": colour}, rows[repr(values)]
