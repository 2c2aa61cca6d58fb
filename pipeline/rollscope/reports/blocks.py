"""What a page is made of. All text in these is plain; it is escaped where it is shown."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rollscope.notices import Notice
from rollscope.plaintext import for_terminal
from rollscope.query.result import messages_of

_LONGEST_LABEL = 160


@dataclass(frozen=True)
class Cell:
    # None is unknown.
    text: str | None
    # number, name or prose.
    style: str


@dataclass(frozen=True)
class Table:
    title: str
    caption: str
    header: list[str]
    rows: list[list[Cell]]
    wide: bool = True

    @property
    def alignments(self) -> list[str]:
        """The style of each column's heading and unknowns."""
        columns = zip(*self.rows, strict=True)
        return ["number" if any(each.style == "number" for each in column) else "name" for column in columns]


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    # The function of assets/charts.js that draws `data`.
    kind: str
    data: dict[str, Any]
    wide: bool = False


@dataclass
class Section:
    title: str
    subtitle: str = ""
    blocks: list[Chart | Table] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)

    @property
    def warnings(self) -> list[str]:
        return list(messages_of(self.notices))


def table(title: str, caption: str, columns: Mapping[str, Sequence[Any]], *, wide: bool = True) -> Table:
    """From each heading and its values."""
    rows = [[cell(value) for value in row] for row in zip(*columns.values(), strict=True)]
    return Table(title, caption, [shortened(name) for name in columns], rows, wide)


def cell(value: Any) -> Cell:
    if isinstance(value, Cell):
        return value
    if isinstance(value, int | float) and not isinstance(value, bool):
        return Cell(figure(value), "number")
    return Cell(None if value is None else shortened(value), "name")


def identifier(value: int | None) -> Cell:
    """A number that names something, and so has no separators."""
    return Cell(None if value is None else str(value), "number")


def percent(share: float | None) -> Cell:
    """Only none is 0%, and only all is 100%."""
    if share is None:
        return Cell(None, "number")
    if 0 < share < 0.001:
        return Cell("<0.1%", "number")
    if 0.999 < share < 1:
        return Cell(">99.9%", "number")
    return Cell(f"{share:.1%}", "number")


def figure(value: float) -> str:
    """Four significant digits, or two decimals where that is more."""
    if isinstance(value, int):
        return f"{value:,}"
    if 100 <= abs(value) < 1e15:
        return f"{value:,.2f}".rstrip("0").rstrip(".")
    return f"{value:z.4g}"  # z turns -0 into 0.


def plotted(value: float | None) -> float | None:
    """With fewer digits, to keep the page small. JSON has no NaN."""
    return float(f"{value:.9g}") if value is not None and math.isfinite(value) else None


def shortened(value: object, most: int = _LONGEST_LABEL, keep: str = "") -> str:
    """Cut in the middle, since names differ and answers stand at the end. Control characters are spelled out."""
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if len(text) > most:
        half = most // 2
        text = f"{text[:half]} […] {text[-half:]}"
    return for_terminal(text, keep)
