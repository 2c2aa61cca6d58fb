"""Hands the rows of a result out to a scope's series, so that each has one name and colour in every chart."""

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any

from rollscope.query.result import Result
from rollscope.query.scopes import Scope
from rollscope.views.blocks import shortened

_SELF_EXPLAINING = ("run", "policy", "split", "length_unit", "family", "setting")
_LONGEST_PART = 60


def name_of(scope: Scope, values: tuple[Any, ...], without: str | None = None) -> str:
    parts = [_part(key, value) for key, value in zip(scope.selection.by, values, strict=True) if key != without]
    return " · ".join(parts) or "all"


def _part(key: str, value: Any) -> str:
    if value is None:
        return f"{key} unknown"
    if key in _SELF_EXPLAINING:
        return shortened(value, _LONGEST_PART)
    return shortened(f"{key} {shortened(value)}", _LONGEST_PART)


def with_partial_apart(line: dict[str, Any], is_complete: Sequence[bool]) -> dict[str, Any]:
    """A line through only the points that have all its trials, so that it cannot jump. The others are in `partial`."""
    if all(is_complete):
        return line
    lists = [name for name in ("x", "y", "low", "high", "first", "last", "notes") if name in line]
    is_partial = [not each for each in is_complete]
    partial = {name: list(compress(line[name], is_partial)) for name in lists if name not in ("low", "high")}
    return line | {name: list(compress(line[name], is_complete)) for name in lists} | {"partial": partial}


def partial_note(lines: Sequence[dict[str, Any]]) -> str:
    if not any("partial" in line for line in lines):
        return ""
    return " A ring is a point that lacks some of its series' trials, and so is no part of the line."


def each_series(scope: Scope, result: Result) -> Iterator[tuple[dict[str, Any], list[dict[str, Any]]]]:
    """Each series that has rows, as a chart names it, and those. The result's first columns are the scope's keys."""
    rows: dict[str, list[dict[str, Any]]] = {}
    for row, record in zip(result, result.records(), strict=True):
        # By repr, since a key can be NaN or a list.
        rows.setdefault(repr(row[: len(scope.selection.by)]), []).append(record)
    for colour, (values, digest) in enumerate(zip(scope.series, scope.digests, strict=True)):
        if repr(values) in rows:
            link = {"scope": scope.id, "series": str(digest)}
            yield {"name": name_of(scope, values), "colour": colour, "link": link}, rows[repr(values)]
