"""Finds a CSV file's header line and separator."""

import csv
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from rollscope.readers.columns import role_count

_SEPARATORS = ",;\t|"
_MOST_TITLE_LINES = 50
_ROWS_TO_CHECK = 7


@dataclass(frozen=True)
class Dialect:
    separator: str
    # The line before the first row. It is 0 if the user gave the names, and the file starts with a row.
    header_line: int
    names: tuple[str, ...]
    # A space follows each separator of the header, so spaces at the start of a cell are no part of it.
    is_padded: bool
    # A row with as many fields, and a number among them, follows the header.
    has_rows: bool


class _Rank(NamedTuple):
    """How much a line looks like the header, with the weightiest sign first."""

    has_rows: bool
    points: int
    columns: int


def sniff(text: str, score: Callable[[list[str]], int], letter: str = "") -> Dialect | None:
    """The line and separator that give the names with the best score, if any scores at all.

    If no header can do without some `letter`, in either case, the lines that lack it are passed over.
    """
    lines = _first_lines(text, _MOST_TITLE_LINES + _ROWS_TO_CHECK + 1)
    best, best_rank = None, _Rank(has_rows=False, points=0, columns=0)
    for number, line in enumerate(lines[:_MOST_TITLE_LINES], 1):
        if line.lstrip().startswith("{") or letter not in line.lower():
            continue
        for separator in [each for each in _SEPARATORS if each in line] or [","]:
            names = [name.strip() for name in _fields(line.removeprefix("#"), separator)]
            points = score(names)
            if not points:
                continue
            following = lines[number : number + _ROWS_TO_CHECK]
            has_rows = any(_is_row(_fields(each, separator), len(names)) for each in following)
            rank = _Rank(has_rows, points, len(names))
            if rank > best_rank:
                is_padded = 0 < line.count(separator + " ") == line.count(separator)
                best, best_rank = Dialect(separator, number, tuple(names), is_padded, has_rows), rank
        # A title that happens to hold a column's name has few. A line with several, and rows below, is the header.
        if best_rank.has_rows and best_rank.points > 1:
            break
    return best


class FirstRow(NamedTuple):
    separator: str
    # Without the empty cells at its end, which `width` counts too.
    cells: list[str]
    width: int
    lines_before: int


def headerless_row(text: str) -> FirstRow | None:
    """The first line after any titles and comments, if it is data: it mostly has numbers where the next row has."""
    lines = _first_lines(text, _MOST_TITLE_LINES)
    if text.lstrip().startswith(("{", "[", "#{")):
        return None
    rows = []
    for number, line in enumerate(lines):
        # With decimal commas, the comma is in every line too.
        separator = next((each for each in "\t;|," if each in line), ",")
        cells = _fields(line.rstrip().rstrip(separator), separator)
        if cells and not line.startswith("#"):
            rows.append(FirstRow(separator, cells, len(_fields(line, separator)), number))
    # A title has one cell, above rows that have several.
    if any(len(row.cells) > 1 for row in rows):
        rows = [row for row in rows if len(row.cells) > 1 or _is_number(row.cells[0])]
    if not rows or not any(map(_is_number, rows[0].cells)) or role_count(rows[0].cells, {}):
        return None
    following = rows[1].cells if len(rows) > 1 else []
    above_numbers = [above for above, cell in zip(rows[0].cells, following, strict=False) if _is_number(cell)]
    return rows[0] if 2 * sum(map(_is_number, above_numbers)) >= len(above_numbers) else None


def with_given_header(text: str, header: str | None) -> Dialect | None:
    """The dialect of a file without a header, if `header` has a name for each of its columns."""
    row = headerless_row(text) if header else None
    if header is None or row is None:
        return None
    names = tuple(name.strip() for name in header.split(","))
    if not len(row.cells) <= len(names) <= row.width:
        return None
    return Dialect(row.separator, row.lines_before, names, is_padded=False, has_rows=True)


def _first_lines(text: str, count: int) -> list[str]:
    with_line_feeds = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return with_line_feeds.split("\n", count)[:count]


def _fields(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []


def _is_row(fields: list[str], width: int) -> bool:
    return len(fields) == width and any(map(_is_number, fields))


def _is_number(cell: str) -> bool:
    return re.fullmatch(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?", cell.strip()) is not None
