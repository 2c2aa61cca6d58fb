"""The narrowest type that loses nothing of a CSV column, judged on every cell rather than on a sample."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import pyarrow as pa
import pyarrow.compute as pc

from rollscope.readers.base import ROW
from rollscope.readers.columns import candidates
from rollscope.readers.text.decimal_marks import Evidence, has_marks, is_in_style, proven_marks, without_marks
from rollscope.readers.values import BLANKS, blank_to_null
from rollscope.schema.arrow import with_columns

_IDS = ("episode_key", "group_id", "prompt_id")
_LABELS = ("env", "policy", "split", "task", "micro_batch")
# 007 is a name, and a whole number of 16 digits may not survive as a float.
_NOT_FLOAT = r"^[-+]?(0\d|\d{16,}(\.0*)?$)"
# The words that a column of numbers or flags can hold.
_WORDS = ("true", "false", "nan", "infinity", *BLANKS)


@dataclass(frozen=True)
class CellTypes:
    """What the rows so far say about each column. Types go by Arrow's names, so that all of it can be stored."""

    separator: str
    chosen_decimal: str | None
    # The types of the cells as they are written, and their types once `decimal` is applied.
    written: dict[str, str]
    types: dict[str, str]
    # The text columns that have cells such as 1,5 or 1 000.
    marked: frozenset[str] = frozenset()
    evidence: dict[str, Evidence] = field(default_factory=dict)
    # None if numbers are taken as they are written.
    decimal: str | None = None

    @classmethod
    def before_any_row(cls, names: list[str], separator: str, chosen_decimal: str | None) -> "CellTypes":
        return cls(separator, chosen_decimal, dict.fromkeys(names, "null"), dict.fromkeys(names, "null"))

    @property
    def schema(self) -> pa.Schema:
        return pa.schema(self.types.items())

    @property
    def decisions(self) -> tuple[object, ...]:
        """If more rows change any of these, the earlier rows have to be judged again."""
        return self.written, self.types, self.marked, self.decimal

    @property
    def is_point_a_guess(self) -> bool:
        """Files with semicolons often have points between thousands, and no number in this one rules that out."""
        has_numbers = any(each.is_numeric for each in self.evidence.values())
        return has_numbers and not self.marked and not proven_marks(self.evidence.values())

    def after(self, tables: Iterable[pa.Table]) -> "CellTypes":
        """The judgement with these rows too. They are gone through several times."""
        written, marked = _narrowest_types(tables, self.written, self.marked, decimal=None)
        decimal, evidence = self.chosen_decimal, {}
        if decimal is None and (marked or self.separator == ";"):
            names = [name for name, kind in written.items() if name in marked or kind == "double"]
            evidence = {name: self.evidence.get(name, Evidence()) for name in names}
            for table in tables:
                evidence = {name: known.after(table[name]) for name, known in evidence.items()}
            proven = proven_marks(evidence.values())
            decimal = proven[0] if len(proven) == 1 else None
        if decimal == "." and not marked:
            decimal = None
        types = written
        if decimal:
            known = self.types if decimal == self.decimal else dict.fromkeys(written, "null")
            types, _ = _narrowest_types(tables, known, marked, decimal)
        return replace(self, written=written, types=types, marked=marked, evidence=evidence, decimal=decimal)

    def is_cut_short(self, name: str, cell: str) -> bool:
        """Whether the cell is no number or flag like those of its column, but the start of one, as `Fal` and `1e-`."""
        if self.types[name] in ("null", "string") or self._takes(name, cell):
            return False
        cell = cell.strip()
        numbers = [cell + digits for digits in ("1", "11", "111")]
        words = [word for word in _WORDS if word.lower().startswith(cell.lower().lstrip("+-"))]
        return any(self._takes(name, whole) for whole in numbers + words)

    def convert(self, column: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
        if column.type != pa.string():
            return column
        if kind == pa.null():
            return pa.chunked_array([pa.nulls(len(column))])
        if kind != pa.string():
            return _cells(column, self.decimal).cast(kind)
        text = pc.if_else(pc.equal(column, ""), pa.scalar(None, pa.string()), column)
        if self.decimal is None:
            return text
        # One bad cell leaves a column as text. Its other numbers must still read as they were meant.
        return pc.if_else(is_in_style(text, self.decimal), _cells(text, self.decimal), text)

    def _takes(self, name: str, cell: str) -> bool:
        judged = self.after([pa.table({other: [""] for other in self.types} | {name: [cell]})])
        return judged.types[name] != "string" and (self.decimal is None or judged.decimal == self.decimal)


def tidied(table: pa.Table, is_padded: bool) -> pa.Table:
    """Ids and labels without the padding, or the .0, that would set some of their cells apart."""
    names = [name for name in table.column_names if name != ROW]
    columns = {name: pc.utf8_ltrim(table[name], " ") for name in names} if is_padded else {}
    columns |= {name: pc.utf8_trim_whitespace(table[name]) for name in _named_as(_IDS + _LABELS, names)}
    for name in id_columns(names):
        if pc.any(pc.ends_with(columns[name], ".0")).as_py():
            columns[name] = pc.replace_substring_regex(columns[name], r"^(\d+)\.0$", r"\1")
    return with_columns(table, columns)


def id_columns(names: list[str]) -> list[str]:
    return _named_as(_IDS, names)


def _named_as(roles: Iterable[str], names: list[str]) -> list[str]:
    return [name for role in roles for name in candidates(role, names)]


def _cells(column: pa.ChunkedArray, decimal: str | None) -> pa.ChunkedArray:
    cells = blank_to_null(column)
    return without_marks(cells, decimal) if decimal else cells


def _narrowest_types(
    tables: Iterable[pa.Table], known: dict[str, str], marked: frozenset[str], decimal: str | None
) -> tuple[dict[str, str], frozenset[str]]:
    """The known types widened to fit the tables, and the marked columns with those that the tables add."""
    types = dict(known)
    ids = id_columns(list(types))
    for table in tables:
        for name, kind in types.items():
            if kind == "string" and name in marked:
                continue
            cells = _cells(table[name], decimal).drop_null()
            if len(cells):
                types[name] = _narrowest(cells, kind)
            if name in ids and types[name] == "double":
                types[name] = "string"  # As floats, the ids 1.1 and 1.10 would be one.
            if types[name] == "string" and has_marks(cells):
                marked |= {name}
            if (kind, types[name]) == ("int64", "double") and _has_long_whole_numbers(tables, name, decimal):
                types[name] = "string"
    return types, marked


def _has_long_whole_numbers(tables: Iterable[pa.Table], name: str, decimal: str | None) -> bool:
    return any(pc.any(pc.match_substring_regex(_cells(table[name], decimal), _NOT_FLOAT)).as_py() for table in tables)


def _narrowest(cells: pa.ChunkedArray, known: str) -> str:
    if known in ("null", "int64") and _casts(cells, pa.int64(), exactly=True):
        return "int64"
    if known in ("null", "int64", "double") and _casts(cells, pa.float64()):
        return "string" if pc.any(pc.match_substring_regex(cells, _NOT_FLOAT)).as_py() else "double"
    if known in ("null", "bool") and pc.all(pc.is_in(pc.utf8_lower(cells), pa.array(["true", "false"]))).as_py():
        return "bool"
    return "string"


def _casts(cells: pa.ChunkedArray, kind: pa.DataType, *, exactly: bool = False) -> bool:
    try:
        cells.slice(0, 64).cast(kind)  # A failing cast does not stop at the first failure, and is slow.
        values = cells.cast(kind)
    except pa.ArrowInvalid:
        return False
    return not exactly or bool(values.cast(pa.string()).equals(cells))
