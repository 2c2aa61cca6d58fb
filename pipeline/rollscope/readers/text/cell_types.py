"""The narrowest type that loses nothing of a CSV column, judged on every cell rather than on a sample."""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from rollscope.readers.columns import candidates
from rollscope.readers.reading import Reading
from rollscope.readers.values import blank_to_null
from rollscope.schema.arrow import with_columns

_GROUPS = r"[-+]?[1-9]\d{0,2}"
_SPECIAL = r"(?i:[-+]?(nan|inf|infinity))"
# Numbers with a decimal point, and with a decimal comma. Either may have marks between its thousands.
_STYLES = {
    ".": rf"^({_GROUPS}([,' \x{{a0}}\x{{202f}}]\d{{3}})+(\.\d*)?|[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|{_SPECIAL})$",
    ",": rf"^({_GROUPS}([.' \x{{a0}}\x{{202f}}]\d{{3}})+(,\d*)?|[-+]?(\d+,?\d*|,\d+)([eE][-+]?\d+)?|{_SPECIAL})$",
}
# 007 is a name, and a whole number of 16 digits may not survive as a float.
_NOT_FLOAT = r"^[-+]?(0\d|\d{16,}(\.0*)?$)"


class CellTypes:
    def __init__(self, names: list[str]) -> None:
        self._types = dict.fromkeys(names, pa.null())
        # As floats, the ids 1.1 and 1.10 would be one.
        self._ids = {name for role in ("episode_key", "group_id", "prompt_id") for name in candidates(role, names)}
        self._labels = {
            name for role in ("env", "policy", "split", "task", "micro_batch") for name in candidates(role, names)
        }
        self._marked: set[str] = set()
        self._decimal: str | None = None

    @property
    def schema(self) -> pa.Schema:
        return pa.schema(self._types.items())

    def see(self, table: pa.Table) -> None:
        for name, known in self._types.items():
            if known == pa.string() and name in self._marked:
                continue
            cells = self._cells(table[name]).drop_null()
            kind = _narrowest(cells, known) if len(cells) else known
            self._types[name] = pa.string() if name in self._ids and kind == pa.float64() else kind
            if (
                kind == pa.string()
                and pc.any(pc.match_substring_regex(cells, r"^[-+]?\d[\d.]*[,' \x{a0}\x{202f}.]\d")).as_py()
            ):
                self._marked.add(name)

    def settle(self, tables: Iterable[pa.Table], separator: str, reading: Reading) -> None:
        """Decide whether commas in numbers are decimal, and if there are any, judge the columns again."""
        decimal: str | None = reading.options.decimal
        if decimal is None and (self._marked or separator == ";"):
            decimal = self._decimal_mark(tables, separator, reading)
        if decimal == "," or (decimal and self._marked):
            self._decimal, self._marked = decimal, set()
            self._types = dict.fromkeys(self._types, pa.null())
            for table in tables:
                self.see(table)

    def tidied(self, table: pa.Table) -> pa.Table:
        """Ids and labels without the padding, or the .0, that would set some of their cells apart."""
        trimmed = {name: pc.utf8_trim_whitespace(table[name]) for name in self._ids | self._labels}
        for name in self._ids:
            if pc.any(pc.ends_with(trimmed[name], ".0")).as_py():
                trimmed[name] = pc.replace_substring_regex(trimmed[name], r"^(\d+)\.0$", r"\1")
        return with_columns(table, trimmed)

    def convert(self, column: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
        if column.type != pa.string():
            return column
        if kind == pa.null():
            return pa.chunked_array([pa.nulls(len(column))])
        if kind == pa.string():
            text = pc.if_else(pc.equal(column, ""), pa.scalar(None, pa.string()), column)
            # One bad cell leaves a column as text. Its other numbers must still read as they were meant.
            return pc.if_else(self._in_style(text), self._cells(text), text) if self._decimal else text
        return self._cells(column).cast(kind)

    def _in_style(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        return pc.match_substring_regex(cells, _STYLES[self._decimal or "."])

    def _cells(self, column: pa.ChunkedArray) -> pa.ChunkedArray:
        cells = blank_to_null(column)
        if self._decimal is None:
            return cells
        marks = r"[,' \x{a0}\x{202f}]" if self._decimal == "." else r"[.' \x{a0}\x{202f}]"
        plain = pc.replace_substring(pc.replace_substring_regex(cells, marks, ""), ",", ".")
        return pc.if_else(self._in_style(cells), plain, cells)

    def _decimal_mark(self, tables: Iterable[pa.Table], separator: str, reading: Reading) -> str | None:
        """The mark that the file's numbers prove. 1,234 proves nothing; 1,5 and 1,234.5 do."""
        names = [name for name, kind in self._types.items() if name in self._marked or kind == pa.float64()]
        proofs = {name: {".": 0, ",": 0, "neither": 0} for name in names}
        for table in tables:
            for name, proof in proofs.items():
                cells = blank_to_null(table[name]).drop_null()
                point, comma = (pc.match_substring_regex(cells, _STYLES[mark]) for mark in ".,")
                proof["."] += pc.sum(pc.and_not(point, comma)).as_py() or 0
                proof[","] += pc.sum(pc.and_not(comma, point)).as_py() or 0
                proof["neither"] += len(cells) - (pc.sum(pc.or_(point, comma)).as_py() or 0)
        numeric = [proof for proof in proofs.values() if proof["neither"] <= proof["."] + proof[","]]
        proven = [mark for mark in ".," if any(proof[mark] for proof in numeric)]
        if len(proven) == 1:
            return proven[0]
        if not proven and separator == ";" and numeric and not self._marked:
            reading.warn(
                "TODO", "numbers such as 1.234 were read with a decimal point; for thousands, pass --decimal ,"
            )
        return None


def _narrowest(cells: pa.ChunkedArray, known: pa.DataType) -> pa.DataType:
    if known in (pa.null(), pa.int64()) and _casts(cells, pa.int64(), exactly=True):
        return pa.int64()
    if known in (pa.null(), pa.int64(), pa.float64()) and _casts(cells, pa.float64()):
        return pa.string() if pc.any(pc.match_substring_regex(cells, _NOT_FLOAT)).as_py() else pa.float64()
    if known in (pa.null(), pa.bool_()) and pc.all(pc.is_in(pc.utf8_lower(cells), pa.array(["true", "false"]))).as_py():
        return pa.bool_()
    return pa.string()


def _casts(cells: pa.ChunkedArray, kind: pa.DataType, *, exactly: bool = False) -> bool:
    try:
        cells.slice(0, 64).cast(kind)  # A failing cast does not stop at the first failure, and is slow.
        values = cells.cast(kind)
    except pa.ArrowInvalid:
        return False
    return not exactly or bool(values.cast(pa.string()).equals(cells))
