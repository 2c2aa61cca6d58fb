"""A scope's zero-advantage share and length drift."""

from collections.abc import Iterator
from dataclasses import replace

from rollscope.errors import counted, listing
from rollscope.metrics import groups
from rollscope.query.result import Result
from rollscope.query.scopes import Scope, equals
from rollscope.query.selection import WINDOW
from rollscope.query.session import Session
from rollscope.reports.blocks import Chart, Table, figure, percent, plotted, table
from rollscope.reports.returns import windows_note
from rollscope.reports.series import each_series

_ZERO = "Groups whose responses all earned the same, and so teach nothing, among groups of two or more."


def group_blocks(
    session: Session, scope: Scope, window: int | None, rules: groups.Rules, warnings: list[str]
) -> Iterator[Chart | Table]:
    rows, parameters = session.selected(scope.selection)
    query = f"SELECT DISTINCT length_unit FROM ({rows}) WHERE group_id IS NOT NULL ORDER BY ALL"
    if not (units := session.fetch(query, parameters).column("length_unit")):
        return
    totals = groups.groups(session, scope.selection, rules)
    warnings += totals.warnings
    if window:
        windowed = replace(scope.selection.narrowed("iteration IS NOT NULL"), window=window)
        yield from _zero_advantage(scope, groups.groups(session, windowed, rules), window)
        for unit in units:
            lengths = groups.lengths(session, windowed.narrowed(equals("length_unit", unit)), rules)
            yield from _length_drift(scope, lengths, unit, window)
    if found := [(series["name"], row) for series, (row,) in each_series(scope, totals) if row["groups"]]:
        columns = {"Series": [name for name, _ in found]} if scope.selection.by else {}
        for name in ("groups", "singletons", "zero_advantage", "all_wrong", "all_right"):
            columns[name.replace("_", " ").capitalize()] = [row[name] for _, row in found]
        columns["Zero-advantage share"] = [percent(row["zero_advantage_share"]) for _, row in found]
        yield table("Groups", f"{_ZERO} {_success(totals)}", columns)


def _zero_advantage(scope: Scope, result: Result, window: int) -> Iterator[Chart]:
    lines = [
        series
        | {"x": [row[WINDOW] for row in rows], "y": [plotted(row["zero_advantage_share"]) for row in rows]}
        | {
            "notes": [
                f"{row['all_wrong']:,} all wrong, {row['all_right']:,} all right, "
                f"of {counted(row['groups'] - row['singletons'], 'group')}"
                for row in rows
            ]
        }
        for series, rows in each_series(scope, result)
        if any(row["zero_advantage_share"] is not None for row in rows)
    ]
    if lines:
        data = {"series": lines, "x": "Iteration", "y": "Share of groups", "share": True}
        yield Chart("Zero-advantage share", _ZERO + windows_note(window), "lines", data)


def _length_drift(scope: Scope, result: Result, unit: str | None, window: int) -> Iterator[Chart]:
    lines = [
        series
        | {"name": f"{series['name']} · {answer}" if scope.selection.by else answer, "dashed": answer == "wrong"}
        | {"x": [row[WINDOW] for row in rows], "y": [plotted(row["mean"]) for row in rows]}
        | {"notes": [f"median {figure(row['p50'])}, p90 {figure(row['p90'])}, of {row['responses']:,}" for row in rows]}
        for series, both in each_series(scope, result)
        for answer in ("right", "wrong")
        if (rows := [row for row in both if row["answer"] == answer])
    ]
    if lines:
        caption = f"Right answers are solid and wrong ones dotted. {_success(result)}{windows_note(window)}"
        data = {"series": lines, "x": "Iteration", "y": f"Mean length in {unit or 'an unknown unit'}"}
        yield Chart("Length drift", caption, "lines", data)


def _success(result: Result) -> str:
    return f"Right means: {listing(sorted(set(filter(None, result.column('success_basis')))))}."
