"""A curve as a line chart in a terminal."""

import math
import os
import textwrap
from dataclasses import dataclass, replace
from itertools import pairwise

from rollscope.cli.drawing import can_print_unicode, cell, decimals_of
from rollscope.cli.estimates import Estimate
from rollscope.cli.messages import styled
from rollscope.errors import counted
from rollscope.figures.lines import Chart, Line, Point

NARROWEST = 30
_WIDEST = 110
_ROWS = 17
_ROWS_PER_TICK = 4
# Each line has one of the terminal's 256 colours. Where there is no colour, it has a mark.
_COLOURS = (33, 208, 35, 170, 178, 44, 160, 99, 106, 245)
_MARKS = "*o+x#@%&=~"
# A Braille character has two columns of four dots, each a bit of its code.
_BRAILLE = 0x2800
_DOT_BITS = ((0x01, 0x02, 0x04, 0x40), (0x08, 0x10, 0x20, 0x80))


@dataclass(frozen=True)
class _Span:
    """The values from one end of an axis to the other."""

    low: float
    high: float

    def share_of(self, value: float) -> float:
        """From 0 to 1. Values that are all equal lie in the middle."""
        if self.low == self.high:
            return 0.5
        # Halved, since the difference of two huge numbers can overflow.
        return (value / 2 - self.low / 2) / (self.high / 2 - self.low / 2)

    def ticks(self, places: list[int], length: int) -> dict[int, float]:
        """The value at each of these places, on an axis of so many characters."""
        if self.low == self.high:
            return {round((length - 1) / 2): self.low}
        shares = {place: place / (length - 1) for place in places}
        return {place: self.low * (1 - share) + self.high * share for place, share in shares.items()}


class _Canvas:
    """Characters to draw on: Braille dots in colour, or else a mark for each line."""

    def __init__(self, width: int, xs: _Span, ys: _Span) -> None:
        self._width, self._xs, self._ys = width, xs, ys
        self._has_dots = can_print_unicode() and not os.environ.get("NO_COLOR")
        self._dots_across, self._dots_down = (2, 4) if self._has_dots else (1, 1)
        # For each row and column, the number of the last line through it, and that line's dots.
        self._cells: dict[tuple[int, int], tuple[int, int]] = {}

    def draw(self, line: Line, number: int) -> None:
        for stretch in line.stretches():
            places = [self._place(point) for point in stretch]
            self._set(*places[0], number)
            for (x0, y0), (x1, y1) in pairwise(places):
                steps = max(abs(x1 - x0), abs(y1 - y0))
                for step in range(1, steps + 1):
                    self._set(round(x0 + (x1 - x0) * step / steps), round(y0 + (y1 - y0) * step / steps), number)

    def row(self, row: int) -> str:
        return "".join(self._character(row, column) for column in range(self._width)).rstrip()

    def sample(self, number: int) -> str:
        """How a legend shows a line."""
        return styled("━━" if self._has_dots else _MARKS[number] * 2, fg=_COLOURS[number])

    def _place(self, point: Point) -> tuple[int, int]:
        """In dots from the top left. The ends of each axis are in the middle of a character, as their ticks are."""
        column = self._xs.share_of(point.x) * (self._width - 1)
        row = (1 - self._ys.share_of(point.mean)) * (_ROWS - 1)
        return int((column + 0.5) * self._dots_across), int((row + 0.5) * self._dots_down)

    def _set(self, x: int, y: int, number: int) -> None:
        column, dot_column = divmod(x, self._dots_across)
        row, dot_row = divmod(y, self._dots_down)
        owner, dots = self._cells.get((row, column), (number, 0))
        if owner != number:  # A character has one colour, so another line's dots would pass for this one's.
            dots = 0
        self._cells[row, column] = (number, dots | _DOT_BITS[dot_column][dot_row])

    def _character(self, row: int, column: int) -> str:
        if (row, column) not in self._cells:
            return " "
        number, dots = self._cells[row, column]
        return styled(chr(_BRAILLE + dots) if self._has_dots else _MARKS[number], fg=_COLOURS[number])


def draw_chart(chart: Chart, width: int) -> str:
    """The chart needs a finite value, and a width of NARROWEST or more."""
    # A line with nothing to draw must not take the place of one that has something.
    lines = sorted(chart.lines, key=lambda line: not line.stretches())
    shown = replace(chart, lines=lines[: len(_COLOURS)])
    means = [point.mean for point in shown.drawn_points()]
    positions = [point.x for line in shown.lines for point in line.points]
    xs, ys = _Span(min(positions), max(positions)), _Span(min(means), max(means))

    y_labels = _y_labels(ys)
    margin = max(map(len, y_labels.values()))
    canvas_width = min(width, _WIDEST) - margin - len(" |")
    canvas = _Canvas(canvas_width, xs, ys)
    for number, line in enumerate(shown.lines):
        canvas.draw(line, number)

    upright, y_tick, corner, level, x_tick = "│┤└─┬" if can_print_unicode() else "|++-+"
    rows = [styled(text, bold=True) for text in textwrap.wrap(f"{chart.y_title} by {chart.x_title}", width)]
    for row in range(_ROWS):
        axis = y_tick if row in y_labels else upright
        rows.append(f"{y_labels.get(row, ''):>{margin}} {styled(axis, dim=True)}{canvas.row(row)}")
    x_labels = _x_labels(xs, canvas_width)
    axis = "".join(x_tick if column in x_labels else level for column in range(canvas_width))
    rows.append(f"{'':{margin}} {styled(corner + axis, dim=True)}")
    rows.append(f"{'':{margin}}  {_placed(x_labels, canvas_width)}")

    for number, entry in enumerate(_legend(shown.lines)):
        first, *rest = textwrap.wrap(entry, width - len("** "))
        rows += [f"{canvas.sample(number)} {first}", *(f"   {text}" for text in rest)]
    if len(lines) > len(shown.lines):
        note = f"The chart has {len(shown.lines)} of {len(lines):,} groups; other formats have all."
        rows += textwrap.wrap(note, width)
    return "\n".join(rows)


def _y_labels(ys: _Span) -> dict[int, str]:
    """By row, from the top."""
    ticks = ys.ticks(list(range(0, _ROWS, _ROWS_PER_TICK)), _ROWS)
    return {_ROWS - 1 - height: text for height, text in zip(ticks, _numbers(list(ticks.values())), strict=True)}


def _x_labels(xs: _Span, width: int) -> dict[int, str]:
    """By column: as many as fit with room between them."""
    for count in (5, 3, 2):
        ticks = xs.ticks([round(index * (width - 1) / (count - 1)) for index in range(count)], width)
        texts = _numbers(list(ticks.values()))
        if 2 * count * max(map(len, texts)) <= width:
            break
    return dict(zip(ticks, texts, strict=True))


def _numbers(ticks: list[float]) -> list[str]:
    """With enough digits to give the step between two ticks two of its own."""
    largest = max(map(abs, ticks))
    step = abs(ticks[1] - ticks[0]) if len(ticks) > 1 else 0
    if not 0 < step < math.inf:
        return [f"{tick:g}" for tick in ticks]
    decimals = 1 - math.floor(math.log10(step))
    if largest < 1e9 and decimals <= 6:
        return [f"{tick:z,.{max(0, decimals)}f}" for tick in ticks]
    digits = min(8, math.floor(math.log10(largest)) + decimals)
    return [f"{tick:z.{max(1, digits)}e}" for tick in ticks]


def _placed(labels: dict[int, str], width: int) -> str:
    """Each centred on its column, but within the width. One that would touch the last is left out."""
    row = ""
    for column, text in labels.items():
        start = max(0, min(column - len(text) // 2, width - len(text)))
        if not row or start > len(row):
            row = row.ljust(start) + text
    return row


def _legend(lines: list[Line]) -> list[str]:
    """The chart has no room for bands, so each line's last interval is given here."""
    decimals = decimals_of(line.points[-1].mean for line in lines)
    width = max(len(line.label) for line in lines)
    return [f"{line.label:{width}}  {_ending(line, decimals)}".strip() for line in lines]


def _ending(line: Line, decimals: int) -> str:
    last = line.points[-1]
    trials = counted(last.trials, "trial")
    if math.isnan(last.mean):
        return f"ends without a finite value, {trials}"
    has_interval = not math.isnan(last.low) and not math.isnan(last.high)
    value = Estimate(last.mean, last.low, last.high) if has_interval else last.mean
    return f"ends at {cell(value, decimals=decimals)}, {trials}"
