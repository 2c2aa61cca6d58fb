"""A short cut for a small CSV file in which nothing needs tidying or judging.

The usual way takes a dozen Arrow calls for each column, which in a small file cost more than its rows. Here one pattern
shows that each cell has the type of the one above it. The rows and the types are those that the usual way gives.
"""

import re
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pyarrow as pa

from rollscope.readers.base import ROW
from rollscope.readers.text.cell_types import CellTypes, id_columns
from rollscope.readers.text.dialect import Dialect
from rollscope.readers.text.stream import Block
from rollscope.readers.values import BLANKS

# Above this many bytes, Arrow's calls are quicker than the pattern.
SMALL_FILE = 1 << 16
# With more columns, compiling the pattern could take longer than it saves.
_MOST_COLUMNS = 32
# The plain cells of each type, from the narrowest on. A number has no leading zero, and fits in a float.
_CELLS = {
    "int64": re.compile(rb"0|-?[1-9]\d{0,14}+"),
    "double": re.compile(rb"-?(?:0|[1-9]\d{0,14}+)(?:\.\d++)?+(?:[eE][-+]?\d\d?)?+"),
    "bool": re.compile(rb"False|True|false|true|FALSE|TRUE"),
    "string": re.compile(rb"[A-Za-z][\w./-]*+"),
}
# A column that starts with one of these words need not be text.
_NOT_ONLY_TEXT = {word.lower().encode() for word in ("true", "false", "nan", "inf", "infinity", *BLANKS)}


@dataclass(frozen=True)
class PlainRows:
    # With its final types, and the line of each row.
    table: pa.Table
    types: CellTypes
    end_line: int


def plain_rows(blocks: list[Block], dialect: Dialect, unjudged: CellTypes) -> PlainRows | None:
    """None unless the file is one block of whole lines, with commas between plain cells."""
    if len(blocks) != 1 or blocks[0].is_open or dialect.separator != "," or unjudged.chosen_decimal:
        return None
    block = blocks[0].from_line(dialect.header_line + 1)
    types = _types_of_first_row(block, list(unjudged.types))
    if types is None:
        return None
    rows = _rows_of(tuple(types.values()))
    # A header that is repeated among the rows is dropped, so the pattern must not take it for one.
    header = ",".join(dialect.names).encode(errors="replace") + b"\n"
    if rows.fullmatch(header) or not rows.fullmatch(block.data):
        return None
    table = pa.table(_columns(block, types) | {ROW: np.arange(block.first_line, block.end_line)})
    return PlainRows(table, replace(unjudged, written=types, types=types), block.end_line)


def _columns(block: Block, types: dict[str, str]) -> dict[str, pa.Array]:
    """Arrow's CSV reader would wait for a thread of its own, for longer than this takes."""
    cells = block.data[:-1].replace(b"\n", b",").split(b",")
    columns = {}
    for place, (name, kind) in enumerate(types.items()):
        columns[name] = pa.array(cells[place :: len(types)], pa.string()).cast(kind)
    return columns


def _types_of_first_row(block: Block, names: list[str]) -> dict[str, str] | None:
    cells = block.data.partition(b"\n")[0].split(b",")
    if len(cells) != len(names) or len(names) > _MOST_COLUMNS or ROW in names:
        return None
    types = {}
    for name, cell in zip(names, cells, strict=True):
        kind = next((kind for kind, pattern in _CELLS.items() if pattern.fullmatch(cell)), None)
        if kind is None or (kind == "string" and cell.lower() in _NOT_ONLY_TEXT):
            return None
        types[name] = kind
    # Ids with a point in them are tidied, and kept as text.
    if any(types[name] == "double" for name in id_columns(names)):
        return None
    return types


@lru_cache(maxsize=64)
def _rows_of(types: tuple[str, ...]) -> re.Pattern[bytes]:
    row = b",".join(b"(?:" + _CELLS[kind].pattern + b")" for kind in types)
    return re.compile(b"(?:" + row + b"\n)++")
