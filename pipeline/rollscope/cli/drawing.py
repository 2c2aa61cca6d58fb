"""Results as text for people: tables, cards and bars."""

import math
import sys
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

import click

from rollscope.cli.estimates import Estimate
from rollscope.cli.messages import styled
from rollscope.plaintext import for_markdown, for_terminal
from rollscope.query.result import Result, Row

UNKNOWN = "-"
_BAR_WIDTH = 40
_EIGHTHS = ("", "▏", "▎", "▍", "▌", "▋", "▊", "▉")
# Whole numbers that name something get no separators.
_NAMES = ("_id", "seed", "iteration", "rank", "pid", "_ns", "step", "_key", "_window")
# Numbers of a size outside this range are written with an exponent.
_SMALLEST, _LARGEST = 1e-5, 1e15
_GAP = 2  # The spaces between two columns.


class AllDigits(float):
    """A number that names something, such as a learning rate. Rounding could make two of them look alike."""


def with_all_digits(result: Result, names: Collection[str]) -> Result:
    """The result, with the numbers of these columns marked to be drawn unrounded. It must not be a stream."""
    records = result.records()
    for record in records:
        record |= {name: AllDigits(record[name]) for name in names if isinstance(record[name], float)}
    return replace(result, rows=[tuple(record.values()) for record in records])


def draw_table(result: Result, widest: int = 100) -> str:
    table = _tabulate(list(result.columns), list(result), "simple", lambda text: _shortened(for_terminal(text), widest))
    heading, rule, *rows = table.split("\n")
    return "\n".join([styled(heading, bold=True), styled(rule, dim=True), *rows])


def draw_markdown(result: Result) -> str:
    return _tabulate(list(result.columns), list(result), "pipe", for_markdown)


def draw_known(result: Result, *, name_unknown: bool = False) -> str:
    """A table without the columns that are unknown on every row. `name_unknown` lists those below it."""
    result = Result(result.columns, list(result))  # A stream is read only once.
    unknown = [name for name in result.columns if result.rows and _is_unknown(result, name)]
    table = draw_table(result.without(unknown))
    if name_unknown and unknown:
        table += styled(f"\nUnknown: {for_terminal(', '.join(unknown))}.", dim=True)
    return table


def draw_folded(result: Result, width: int | None) -> str:
    """The known columns, in as many tables as it takes to fit the width. Each starts with the keys."""
    figures = [name for name in result.columns if name not in result.keys]
    known = [name for name in figures if not _is_unknown(result, name)]
    if width is None or not known:
        return draw_known(result, name_unknown=True)
    # The rule below the heading has a run of dashes as wide as each column.
    rule = click.unstyle(draw_table(result)).split("\n")[1]
    widths = {name: len(dashes) for name, dashes in zip(result.columns, rule.split(), strict=True)}

    def fits(names: list[str]) -> bool:
        shown = [*result.keys, *names]
        return sum(widths[name] for name in shown) + _GAP * (len(shown) - 1) <= width

    full_folds: list[list[str]] = []
    fold: list[str] = []
    for name in known:
        if fold and not fits([*fold, name]):
            full_folds.append(fold)
            fold = []
        fold.append(name)
    tables = [draw_table(result.without(set(figures) - set(names))) for names in full_folds]
    tables.append(draw_known(result.without(set(known) - set(fold)), name_unknown=True))
    return "\n\n".join(tables)


def draw_card(result: Result, *, skip_unknown: bool = False) -> str:
    """One row, a line per column."""
    (record,) = result.records()
    shown = {for_terminal(name): value for name, value in record.items() if value is not None or not skip_unknown}
    width = max(map(len, shown))
    lines = []
    for name, value in shown.items():
        text = styled("unknown", dim=True) if value is None else for_terminal(cell(value, name))
        lines.append(f"{styled(name.ljust(width), bold=True)}  {text}")
    return "\n".join(lines)


def bar(value: float, most: float, width: int = _BAR_WIDTH) -> str:
    """Any value above zero shows."""
    if not value:
        return ""
    eighths = max(1, round(8 * width * value / most))
    blocks, rest = divmod(eighths, 8)
    if not can_print_unicode():
        return "#" * max(1, blocks)
    return styled("█" * blocks + _EIGHTHS[rest], fg="cyan")


def can_print_unicode() -> bool:
    return "utf" in (sys.stdout.encoding or "").lower()


def cell(value: Any, column: str = "", decimals: int | None = None) -> str:
    if value is None:
        return UNKNOWN
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return str(value) if column.endswith(_NAMES) else f"{value:,}"
    if isinstance(value, AllDigits):
        return repr(value)
    if isinstance(value, float):
        if not math.isfinite(value) or (value and not _SMALLEST <= abs(value) < _LARGEST):
            return f"{value:.4g}"
        if decimals is None:
            decimals = _decimals([value])
        return f"{value:,.{decimals}f}"
    if isinstance(value, Estimate):
        if decimals is None:
            decimals = decimals_of([value])
        middle, low, high = (cell(part, column, decimals) for part in value.parts)
        return f"{middle} [{low}, {high}]"
    if isinstance(value, list | tuple):
        # Commas part the items, so the numbers go without theirs.
        items = (cell(each).replace(",", "") if isinstance(each, int | float) else cell(each) for each in value)
        return f"[{', '.join(items)}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key}: {cell(each)}' for key, each in value.items())}}}"
    return f"<{len(value):,} bytes>" if isinstance(value, bytes) else str(value)


def is_number(value: Any) -> bool:
    return type(value) in (int, float, Decimal, Estimate)


def decimals_of(values: Iterable[Any]) -> int:
    """The decimals that the numbers of one column share."""
    numbers: list[Any] = []
    for value in values:
        numbers.extend(value.parts if isinstance(value, Estimate) else [value])
    return _decimals([number for number in numbers if isinstance(number, float)])


def fewest_decimals(values: Sequence[float], least: int, most: int) -> int:
    """The fewest that say as much as `most` would."""
    for decimals in range(least, most):
        if all(round(value, decimals) == round(value, most) for value in values):
            return decimals
    return most


def _decimals(values: Sequence[float]) -> int:
    """Three decimals, or more to give a small value three digits; fewer where the rest are zeros."""
    sizes = [abs(value) for value in values if _SMALLEST <= abs(value) < _LARGEST]
    most = max([3, *(_decimals_for(size, digits=3) for size in sizes)])
    if len(sizes) > 1:  # One tiny value must not give the column's largest more than five digits, past four decimals.
        most = min(most, max(4, _decimals_for(max(sizes), digits=5)))
    return fewest_decimals(sizes, least=1, most=most)


def _decimals_for(size: float, digits: int) -> int:
    """The decimals that show this many significant digits."""
    return digits - 1 - math.floor(math.log10(size))


def _is_unknown(result: Result, column: str) -> bool:
    return all(value is None for value in result.column(column))


def _tabulate(names: list[str], rows: list[Row], style: str, escape: Callable[[str], str]) -> str:
    from tabulate import tabulate

    columns, alignment = [], []
    for index, name in enumerate(names):
        values = [row[index] for row in rows]
        decimals = decimals_of(values)
        is_numeric = all(value is None or is_number(value) for value in values)
        columns.append([escape(cell(value, name, decimals)) for value in values])
        alignment.append("right" if is_numeric else "left")
    headers = [escape(name) for name in names]
    return tabulate(
        zip(*columns, strict=True), headers, style, disable_numparse=True, colalign=alignment if rows else None
    )


def _shortened(text: str, widest: int) -> str:
    return text if len(text) <= widest else f"{text[: widest - 3]}..."
