"""What a panel answers with. All text in these is plain; the page shows it as text, and as code between backticks."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec

from rollscope.notices import Notice
from rollscope.plaintext import for_terminal

_LONGEST_LABEL = 160
_LONGEST_TEXT = 1000
# A view of the page, as its address has it, such as {"page": "rollout", "id": "12"}.
Link = dict[str, str]
Tone = Literal["good", "bad", "doubtful", "plain"]


class Cell(msgspec.Struct, frozen=True, omit_defaults=True):
    # None is unknown.
    text: str | None
    # number, name, text or prose.
    style: str
    # What its column is sorted by, if not the text.
    order: float | None = None
    link: Link | None = None
    tone: Tone = "plain"


class Table(msgspec.Struct, frozen=True, tag="table"):
    title: str
    caption: str
    header: list[str]
    rows: list[list[Cell]]
    wide: bool = True
    # For each row, if any stands out.
    tones: Sequence[Tone] = ()
    # For each row, if rows can be ticked: the keys of the trials whose curves that shows.
    picks: Sequence[str] = ()
    # It is neither sorted nor filtered.
    is_in_order: bool = False


class Chart(msgspec.Struct, frozen=True, tag="chart"):
    title: str
    caption: str
    # The file of assets/charts that draws `data`.
    kind: str
    data: dict[str, Any]
    wide: bool = False


class Statement(msgspec.Struct, frozen=True, tag="statement"):
    """An answer in one line."""

    tone: Tone
    text: str
    details: Sequence[str] = ()
    link: Link | None = None


class Told(msgspec.Struct, frozen=True, tag="told"):
    """A finding."""

    tone: Tone
    severity: str
    heading: str
    # Each with its label, such as "Seen".
    paragraphs: dict[str, str]
    episode_ids: list[int]
    links: dict[str, Link]
    command: str
    chart: Chart | None


Block = Table | Chart | Statement | Told


@dataclass
class Section:
    title: str = ""
    subtitle: str = ""
    blocks: list[Block] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)


@dataclass
class Answer:
    sections: list[Section] = field(default_factory=list)
    # What a page with a layout of its own needs.
    data: dict[str, Any] = field(default_factory=dict)


def table(
    title: str,
    caption: str,
    columns: Mapping[str, Sequence[Any]],
    *,
    wide: bool = True,
    tones: Sequence[Tone] = (),
    picks: Sequence[str] = (),
) -> Table:
    """From each heading and its values."""
    rows = [[cell(value) for value in row] for row in zip(*columns.values(), strict=True)]
    return Table(title, caption, [shortened(name) for name in columns], rows, wide, tones, picks)


def cell(value: Any) -> Cell:
    if isinstance(value, Cell):
        return value
    if isinstance(value, int | float) and not isinstance(value, bool):
        return Cell(figure(value), "number", plotted(value))
    return Cell(None if value is None else shortened(value), "name")


def text_cell(text: str) -> Cell:
    """One that may wrap."""
    return Cell(shortened(text, _LONGEST_TEXT), "text")


def setting(value: Any) -> Cell:
    """A param is a name, and keeps all its digits."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return Cell(str(value), "number", plotted(value))
    return cell(value)


def identifier(value: int | None) -> Cell:
    """A number that names something, and so has no separators."""
    return Cell(None if value is None else str(value), "number", value)


def episode_link(episode_id: int) -> Cell:
    return Cell(str(episode_id), "number", episode_id, {"page": "rollout", "id": str(episode_id)})


def percent(share: float | None) -> Cell:
    """Only none is 0%, and only all is 100%."""
    if share is None:
        return Cell(None, "number")
    if 0 < share < 0.001:
        return Cell("<0.1%", "number", share)
    if 0.999 < share < 1:
        return Cell(">99.9%", "number", share)
    return Cell(f"{share:.1%}", "number", plotted(share))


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
