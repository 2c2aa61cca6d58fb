"""Results as text for people: tables, cards and bars."""

import math
import sys
from collections.abc import Callable, Collection, Sequence
from itertools import groupby
from typing import Any

import click

from rollscope.cli.messages import styled
from rollscope.plaintext import for_markdown, for_terminal
from rollscope.query.result import Result, Row

UNKNOWN = "-"
_BAR_WIDTH = 40
# Whole numbers that name something get no separators.
_NAMES = ("_id", "seed", "iteration", "rank", "pid", "_ns", "step", "_key", "_window")


def draw_table(result: Result, widest: int = 100) -> str:
    rows = list(result)
    lines = _tabulate(list(result.columns), rows, "simple", lambda text: _shortened(for_terminal(text), widest)).split(
        "\n"
    )
    return "\n".join([styled(lines[0], bold=True), styled(lines[1], dim=True), *lines[2:]])


def draw_markdown(result: Result) -> str:
    return _tabulate(list(result.columns), list(result), "pipe", for_markdown)


def draw_known(result: Result, quiet: Collection[str] = ()) -> str:
    """A table without the columns that are unknown on every row. Those are named below it, unless `quiet`."""
    rows = list(result)
    empty = [name for index, name in enumerate(result.columns) if rows and all(row[index] is None for row in rows)]
    table = draw_table(without(Result(result.columns, rows), empty))
    named = [for_terminal(name) for name in empty if name not in quiet]
    return table + (styled(f"\nUnknown: {', '.join(named)}.", dim=True) if named else "")


def draw_folded(result: Result, keys: int, width: int | None) -> str:
    """As `draw_known`, but in as many tables as it takes to fit the width. Each has the first `keys` columns."""
    names = list(result.columns)
    known = [name for name in names[keys:] if any(value is not None for value in result.column(name))]
    if width is None or not known:
        return draw_known(result)
    rule = click.unstyle(draw_table(result)).split("\n")[1]
    widths = {name: len(dashes) + 2 for name, dashes in zip(names, rule.split(), strict=True)}
    folds: list[list[str]] = [[]]
    for name in known:
        if folds[-1] and sum(map(widths.__getitem__, [*names[:keys], *folds[-1], name])) - 2 > width:
            folds.append([])
        folds[-1].append(name)
    tables = [without(result, set(names[keys:]) - set(fold)) for fold in folds[:-1]]
    return "\n\n".join([*map(draw_table, tables), draw_known(without(result, set(known) - set(folds[-1])))])


def draw_card(result: Result, *, skip_unknown: bool = False) -> str:
    """One row, a line per column."""
    (record,) = result.records()
    shown = {for_terminal(name): value for name, value in record.items() if value is not None or not skip_unknown}
    width = max(map(len, shown))
    return "\n".join(
        f"{styled(name.ljust(width), bold=True)}  "
        + (styled("unknown", dim=True) if value is None else for_terminal(cell(value, name)))
        for name, value in shown.items()
    )


def draw_histogram(result: Result, *, whole_numbers: bool = False) -> str:
    rows = list(result)
    keys = list(result.columns)[:-4]
    if whole_numbers:
        ranges = [_span(lower, upper) for *_, lower, upper, _ in rows]
    else:
        edges = [_edges([row[index] for row in rows], rows) for index in (-3, -2)]
        ranges = [f"{lower} to {upper}" for lower, upper in zip(*edges, strict=True)]
    most = max((row[-1] for row in rows), default=0)
    width, count_width = max(map(len, ranges), default=0), len(f"{most:,}")
    blocks = []
    for values, members in groupby(zip(rows, ranges, strict=True), lambda pair: pair[0][: len(keys)]):
        title = "  ".join(f"{key}={cell(value, key)}" for key, value in zip(keys, values, strict=True))
        lines = [f"{text:>{width}}  {row[-1]:>{count_width},}  {bar(row[-1], most)}".rstrip() for row, text in members]
        blocks.append("\n".join([styled(for_terminal(title), bold=True)] * bool(keys) + lines))
    return "\n\n".join(blocks)


def bar(value: float, most: float, width: int = _BAR_WIDTH) -> str:
    """Any value above zero shows."""
    if not value:
        return ""
    eighths = max(1, round(8 * width * value / most))
    if "utf" not in (sys.stdout.encoding or "").lower():
        return "#" * max(1, eighths // 8)
    return styled("█" * (eighths // 8) + " ▏▎▍▌▋▊▉"[eighths % 8].strip(), fg="cyan")


def without(result: Result, names: Collection[str]) -> Result:
    kept = [index for index, name in enumerate(result.columns) if name not in names]
    columns = {name: kind for name, kind in result.columns.items() if name not in names}
    return Result(columns, [tuple(row[index] for index in kept) for row in result], result.warnings)


def cell(value: Any, column: str = "", decimals: int | None = None) -> str:
    if value is None:
        return UNKNOWN
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return str(value) if column.endswith(_NAMES) else f"{value:,}"
    if isinstance(value, float):
        if not math.isfinite(value) or (value and not 1e-5 <= abs(value) < 1e15):
            return f"{value:.4g}"
        return f"{value:,.{_decimals([value]) if decimals is None else decimals}f}"
    if isinstance(value, list | tuple):
        items = (cell(each).replace(",", "") if isinstance(each, int | float) else cell(each) for each in value)
        return f"[{', '.join(items)}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key}: {cell(each)}' for key, each in value.items())}}}"
    return f"<{len(value):,} bytes>" if isinstance(value, bytes) else str(value)


def _decimals(values: Sequence[float]) -> int:
    """Three decimals, or more to give a small value three digits; fewer where the rest are zeros."""
    sizes = [abs(value) for value in values if 1e-5 <= abs(value) < 1e15]
    most = max([3, *(2 - math.floor(math.log10(size)) for size in sizes)])
    if len(sizes) > 1:
        most = min(most, max(4, 4 - math.floor(math.log10(max(sizes)))))
    return next(
        (fewer for fewer in range(1, most) if all(round(size, fewer) == round(size, most) for size in sizes)), most
    )


def _tabulate(names: list[str], rows: list[Row], style: str, escape: Callable[[str], str]) -> str:
    from tabulate import tabulate

    columns, alignment = [], []
    for index, name in enumerate(names):
        values = [row[index] for row in rows]
        decimals = _decimals([value for value in values if isinstance(value, float)])
        is_numeric = all(value is None or type(value).__name__ in ("int", "float", "Decimal") for value in values)
        columns.append([escape(cell(value, name, decimals)) for value in values])
        alignment.append("right" if is_numeric else "left")
    headers = [escape(name) for name in names]
    return tabulate(
        zip(*columns, strict=True), headers, style, disable_numparse=True, colalign=alignment if rows else None
    )


def _shortened(text: str, widest: int) -> str:
    return text if len(text) <= widest else f"{text[: widest - 3]}..."


def _span(lower: int, upper: int | None) -> str:
    if upper is None:
        return f"{lower:,} or more"
    return f"{lower:,}" if upper == lower + 1 else f"{lower:,} to {upper - 1:,}"


def _edges(values: list[float], rows: list[Row]) -> list[str]:
    width = abs(rows[0][-2] - rows[0][-3]) if rows else 0
    decimals = max(0, 2 - math.floor(math.log10(width))) if 0 < width < math.inf else 1
    every = [row[index] for row in rows for index in (-3, -2)]
    decimals = next(fewer for fewer in range(decimals + 1) if all(round(x, fewer) == round(x, decimals) for x in every))
    texts = [cell(round(value, decimals) + 0.0, decimals=decimals) for value in values]
    widest = max(map(len, texts), default=0)
    return [text.rjust(widest) for text in texts]
