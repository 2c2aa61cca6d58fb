"""Numbers with a decimal point or a decimal comma, and marks between their thousands."""

from collections.abc import Iterable
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from rollscope.readers.values import blank_to_null

_SPACERS = r"' \x{a0}\x{202f}"
# By decimal mark, what may stand between thousands.
_THOUSANDS = {".": f"[,{_SPACERS}]", ",": f"[.{_SPACERS}]"}


class Evidence(NamedTuple):
    """How many cells of a column are numbers only with a point, only with a comma, and with neither.

    1,234 can be read either way and proves nothing. 1,5 proves a comma, and 1,234.5 a point.
    """

    point: int = 0
    comma: int = 0
    neither: int = 0

    @property
    def is_numeric(self) -> bool:
        return self.neither <= self.point + self.comma

    def after(self, column: pa.ChunkedArray) -> "Evidence":
        cells = blank_to_null(column).drop_null()
        point, comma = is_in_style(cells, "."), is_in_style(cells, ",")
        return Evidence(
            self.point + _count(pc.and_not(point, comma)),
            self.comma + _count(pc.and_not(comma, point)),
            self.neither + len(cells) - _count(pc.or_(point, comma)),
        )


def proven_marks(columns: Iterable[Evidence]) -> list[str]:
    numeric = [column for column in columns if column.is_numeric]
    proofs = {".": sum(column.point for column in numeric), ",": sum(column.comma for column in numeric)}
    return [mark for mark, count in proofs.items() if count]


def has_marks(cells: pa.ChunkedArray) -> bool:
    """Whether any cell starts with digits that have a mark between them."""
    return bool(_count(pc.match_substring_regex(cells, rf"^[-+]?\d[\d.]*[,.{_SPACERS}]\d")))


def is_in_style(cells: pa.ChunkedArray, decimal: str) -> pa.ChunkedArray:
    grouped = rf"[1-9]\d{{0,2}}({_THOUSANDS[decimal]}\d{{3}})+([{decimal}]\d*)?"
    ungrouped = rf"(\d+[{decimal}]?\d*|[{decimal}]\d+)([eE][-+]?\d+)?"
    return pc.match_substring_regex(cells, rf"^[-+]?({grouped}|{ungrouped}|(?i:nan|inf|infinity))$")


def without_marks(cells: pa.ChunkedArray, decimal: str) -> pa.ChunkedArray:
    """Numbers in that style as Arrow reads them. Other cells stay as they are."""
    plain = pc.replace_substring(pc.replace_substring_regex(cells, _THOUSANDS[decimal], ""), ",", ".")
    return pc.if_else(is_in_style(cells, decimal), plain, cells)


def _count(mask: pa.ChunkedArray) -> int:
    return int(pc.sum(mask, min_count=0).as_py())
