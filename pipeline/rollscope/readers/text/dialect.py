"""Finds a CSV file's header line and separator."""

import csv
import re
from collections.abc import Callable
from dataclasses import dataclass

_SEPARATORS = ",;\t|"
_MOST_TITLE_LINES = 50


@dataclass(frozen=True)
class Dialect:
    separator: str
    header_line: int
    names: tuple[str, ...]
    # A row with as many fields, and a number among them, follows the header.
    has_rows: bool


def sniff(text: str, score: Callable[[list[str]], int]) -> Dialect | None:
    """The line and separator that give the names with the best score, if any scores at all."""
    lines = re.split(r"\r\r\n|\r\n|\r|\n", text, maxsplit=_MOST_TITLE_LINES + 8)
    best, best_score = None, (False, 0, 0)
    for index, line in enumerate(lines[:_MOST_TITLE_LINES]):
        if line.lstrip().startswith("{"):
            continue
        for separator in [each for each in _SEPARATORS if each in line] or ",":
            names = [name.strip() for name in _fields(line.removeprefix("#"), separator)]
            if not (points := score(names)):
                continue
            following = [_fields(each, separator) for each in lines[index + 1 : index + 8]]
            has_rows = any(_is_row(fields, len(names)) for fields in following)
            if (has_rows, points, len(names)) > best_score:
                best, best_score = Dialect(separator, index + 1, tuple(names), has_rows), (has_rows, points, len(names))
        # A title that happens to hold a column's name has few. A line with several, and rows below, is the header.
        if best and best.has_rows and best_score[1] > 1:
            break
    return best


def _fields(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []


def _is_row(fields: list[str], width: int) -> bool:
    return len(fields) == width and any(re.fullmatch(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?", each.strip()) for each in fields)
