"""Reads a column as numbers, whole numbers, flags or text. What does not convert exactly is marked, never rounded."""

from collections.abc import Callable
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from rollscope.schema.arrow import is_list, is_text

BLANKS = ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "null", "NULL", "None"]
_NUMBER = r"^[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|(?i:nan|inf|infinity))$"
_TRUE = ["true", "t", "yes", "y", "1"]
_FALSE = ["false", "f", "no", "n", "0"]
_RANGES = {pa.int64(): (-(2**63), 2**63 - 1), pa.uint64(): (0, 2**64 - 1)}


@dataclass(frozen=True)
class Converted:
    """`values` is null where `bad` is true. `bad` is None if every value converted."""

    values: pa.ChunkedArray
    bad: pa.ChunkedArray | None = None


def convert(column: pa.ChunkedArray, kind: pa.DataType) -> Converted:
    """The column as float64, int64, uint64, bool or string."""
    if column.type == kind:
        return Converted(column)
    plain = _scalars(column)
    if is_text(plain.type) and kind != pa.string():
        cells = blank_to_null(plain.cast(pa.string()))
        # A blank cell is a missing value, whereas a list of several values is a bad one.
        given = pc.if_else(pc.is_null(plain), pc.is_valid(column), pc.is_valid(cells))
        return _marked(_PARSERS[kind](cells, kind), given)

    if pa.types.is_floating(plain.type) and kind not in (pa.float64(), pa.string()):
        # NaN is pandas' only way to say that a whole number or a flag is missing.
        is_nan = pc.fill_null(pc.is_nan(plain), False)
        return _marked(_from_number(_where(pc.invert(is_nan), plain), kind), pc.and_not(pc.is_valid(column), is_nan))

    if pa.types.is_null(plain.type) or plain.type == kind:
        values = plain.cast(kind)
    elif kind == pa.string():
        values = _to_text(plain)
    elif pa.types.is_boolean(plain.type) or pa.types.is_integer(plain.type) or pa.types.is_floating(plain.type):
        values = _from_number(plain, kind)
    else:
        values = pa.chunked_array([pa.nulls(len(column), kind)])
    if values.null_count == column.null_count:
        return Converted(values)
    return _marked(values, pc.is_valid(column))


def blank_to_null(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    cells = pc.utf8_trim_whitespace(cells)
    blank = pc.is_in(cells, pa.array(BLANKS))
    return _where(pc.invert(blank), cells) if pc.any(blank).as_py() else cells


def _marked(values: pa.ChunkedArray, given: pa.ChunkedArray) -> Converted:
    bad = pc.and_(pc.is_null(values), given)
    return Converted(values, bad if pc.any(bad).as_py() else None)


def _where(keep: pa.ChunkedArray, values: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(keep, values, pa.scalar(None, values.type))


def _scalars(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Undo dictionary encoding, and take the value out of lists of one."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    while is_list(column.type):
        column = pc.list_element(_where(pc.equal(pc.list_value_length(column), 1), column), 0)
    if pa.types.is_decimal(column.type):
        return column.cast(pa.string())
    return column.cast(pa.float32()) if pa.types.is_float16(column.type) else column


def _to_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_floating(column.type):
        whole = _from_number(column, pa.int64()).cast(pa.string())
        return pc.coalesce(whole, column.cast(pa.string()))
    try:
        return column.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        # Binary ids, such as UUIDs.
        return pa.chunked_array([[_spelled(value) for value in column.to_pylist()]], pa.string())


def _spelled(value: object) -> str | None:
    if value is None:
        return None
    return value.hex() if isinstance(value, bytes) else str(value)


def _from_number(column: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    if kind == pa.float64() or pa.types.is_boolean(column.type):
        return column.cast(kind, safe=False)
    if kind == pa.bool_():
        numbers = column.cast(pa.float64(), safe=False)
        return _where(pc.or_(pc.equal(numbers, 0), pc.equal(numbers, 1)), numbers).cast(kind)
    try:
        return column.cast(kind)
    except pa.ArrowInvalid:
        if pa.types.is_integer(column.type):
            return _parse_whole(column.cast(pa.string()), kind)
    low, high = _RANGES[kind]
    numbers = column.cast(pa.float64())
    fits = pc.and_(pc.greater_equal(numbers, float(low)), pc.less(numbers, float(high + 1)))
    return _where(pc.and_(fits, pc.equal(pc.floor(numbers), numbers)), numbers).cast(kind)


def _parse_number(cells: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    cells = pc.replace_substring(cells, "\N{MINUS SIGN}", "-")
    numbers = _where(pc.match_substring_regex(cells, _NUMBER), cells).cast(kind)
    # A key that mixes true and 1.0 arrives as text.
    words = _where(pc.is_in(pc.utf8_lower(cells), pa.array(["true", "false"])), cells)
    return pc.coalesce(numbers, words.cast(pa.bool_()).cast(kind))


def _parse_whole(cells: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    digits = pc.replace_substring_regex(pc.replace_substring(cells, "\N{MINUS SIGN}", "-"), r"^\+|\.0*$", "")
    wide = _where(pc.match_substring_regex(digits, r"^-?\d{1,30}$"), digits).cast(pa.decimal128(38, 0))
    # 1e+03, as NumPy and spreadsheets write, is taken up to where a spreadsheet starts to round.
    floats = _parse_number(_where(pc.match_substring(cells, "e", ignore_case=True), cells), pa.float64())
    exact = pc.and_(pc.equal(pc.floor(floats), floats), pc.less(pc.abs(floats), 1e11))
    wide = pc.coalesce(wide, _where(exact, floats).cast(pa.int64()).cast(wide.type))
    low, high = _RANGES[kind]
    fits = pc.and_(pc.greater_equal(wide, pa.scalar(low, wide.type)), pc.less_equal(wide, pa.scalar(high, wide.type)))
    return _where(fits, wide).cast(kind)


def _parse_flag(cells: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    lower = pc.utf8_lower(cells)
    words = _where(pc.is_in(lower, pa.array(_TRUE + _FALSE)), pc.is_in(lower, pa.array(_TRUE)))
    if words.null_count == cells.null_count:
        return words
    return pc.coalesce(words, _from_number(_parse_number(cells, pa.float64()), kind))


_PARSERS: dict[pa.DataType, Callable[[pa.ChunkedArray, pa.DataType], pa.ChunkedArray]] = {
    pa.float64(): _parse_number,
    pa.int64(): _parse_whole,
    pa.uint64(): _parse_whole,
    pa.bool_(): _parse_flag,
}
