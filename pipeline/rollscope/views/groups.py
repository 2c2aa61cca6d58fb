"""A scope's zero-advantage share and length drift."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from rollscope.errors import counted, listing
from rollscope.metrics.groups import GROUPS, LENGTHS
from rollscope.notices import Notice
from rollscope.query.result import Record, Result
from rollscope.query.scopes import Scope, equals
from rollscope.query.selection import WINDOW
from rollscope.query.session import Session
from rollscope.views.blocks import Chart, Table, figure, percent, plotted, table
from rollscope.views.context import Settings
from rollscope.views.returns import windows_note
from rollscope.views.series import each_series

_ZERO = "Groups whose responses all earned the same, and so teach nothing, among groups of two or more."


def group_blocks(
    session: Session, scope: Scope, window: int | None, settings: Settings, notices: list[Notice]
) -> Iterator[Chart | Table]:
    rows, parameters = session.selected(scope.selection)
    query = f"SELECT DISTINCT length_unit FROM ({rows}) WHERE group_id IS NOT NULL ORDER BY ALL"
    units = session.fetch(query, parameters).column("length_unit")
    if not units:
        return
    threshold, tolerance = settings.success_threshold, settings.tolerance
    totals = GROUPS.compute(session, scope.selection, success_threshold=threshold, tolerance=tolerance)
    notices += totals.notices
    if window:
        windowed = replace(scope.selection.narrowed("iteration IS NOT NULL"), window=window)
        by_window = GROUPS.compute(session, windowed, success_threshold=threshold, tolerance=tolerance)
        yield from _zero_advantage(scope, by_window, window)
        for unit in units:
            in_unit = windowed.narrowed(equals("length_unit", unit))
            lengths = LENGTHS.compute(session, in_unit, success_threshold=threshold)
            yield from _length_drift(scope, lengths, unit, window)
    yield from _totals(scope, totals)


def _totals(scope: Scope, result: Result) -> Iterator[Table]:
    found = [(series["name"], row) for series, (row,) in each_series(scope, result) if row["groups"]]
    if not found:
        return
    columns: dict[str, list[Any]] = {}
    if scope.selection.by:
        columns["Series"] = [name for name, _ in found]
    for each in GROUPS.figures:
        values = [row[each.name] for _, row in found]
        columns[each.title] = [percent(value) for value in values] if each.name.endswith("_share") else values
    yield table("Groups", f"{_ZERO} {_success(result)}", columns)


def _zero_advantage(scope: Scope, result: Result, window: int) -> Iterator[Chart]:
    lines = []
    for series, rows in each_series(scope, result):
        shares = [plotted(row["zero_advantage_share"]) for row in rows]
        if any(share is not None for share in shares):
            notes = [_wrong_and_right(row) for row in rows]
            lines.append(series | {"x": [row[WINDOW] for row in rows], "y": shares, "notes": notes})
    if lines:
        data = {"series": lines, "x": "Iteration", "y": "Share of groups", "share": True, "window": window}
        yield Chart("Zero-advantage share", _ZERO + windows_note(window), "lines", data)


def _wrong_and_right(row: Record) -> str:
    groups = counted(row["groups"] - row["singletons"], "group")
    return f"{row['all_wrong']:,} all wrong, {row['all_right']:,} all right, of {groups}"


def _length_drift(scope: Scope, result: Result, unit: str | None, window: int) -> Iterator[Chart]:
    lines = []
    for series, both_answers in each_series(scope, result):
        for answer in ("right", "wrong"):
            rows = [row for row in both_answers if row["answer"] == answer]
            if not rows:
                continue
            line = {
                "name": f"{series['name']} · {answer}" if scope.selection.by else answer,
                "dashed": answer == "wrong",
                "x": [row[WINDOW] for row in rows],
                "y": [plotted(row["mean"]) for row in rows],
                "notes": [
                    f"median {figure(row['p50'])}, p90 {figure(row['p90'])}, of {row['responses']:,}" for row in rows
                ],
            }
            lines.append(series | line)
    if lines:
        caption = f"Right answers are solid and wrong ones dotted. {_success(result)}{windows_note(window)}"
        data = {"series": lines, "x": "Iteration", "y": f"Mean length in {unit or 'an unknown unit'}", "window": window}
        yield Chart("Length drift", caption, "lines", data)


def _success(result: Result) -> str:
    bases = {basis for basis in result.column("success_basis") if basis}
    return f"Right means: {listing(sorted(bases))}."
