"""Parses JSON Lines, line by line where a block is untidy, and settles each key's type over the whole file."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
from numpy.typing import NDArray

from rollscope.readers.base import ROW
from rollscope.readers.reading import Reading
from rollscope.readers.spool import Spool, TypedSpool
from rollscope.readers.text.stream import Block, line_blocks
from rollscope.readers.unify import MAX_DEPTH, column_of, is_storable
from rollscope.schema.arrow import is_list

_decode = msgspec.json.Decoder().decode
_decode_objects = msgspec.json.Decoder(dict[str, Any]).decode_lines
_PLAIN_TYPES = {str: pa.string(), bool: pa.bool_(), int: pa.int64(), float: pa.float64()}
_DEEPEST_FOR_ARROW = 500
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


@contextmanager
def read_json_lines(reading: Reading, leave_out: Collection[str] = ()) -> Iterator[TypedSpool]:
    """The file's objects as rows, with their line numbers. A key of mixed types becomes text."""
    with Spool(reading.scratch, reading.options.resources.buffer_bytes) as spool:
        for block in line_blocks(reading):
            if table := _parse_at_once(block) or _parse_by_line(block, reading):
                spool.add(table.select([name for name in table.column_names if name not in leave_out]))
        yield TypedSpool.unified(spool)


def json_lines(block: Block, reading: Reading) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object of a block with its line number. Bare NaN and lone surrogates, which Python writes, are accepted."""
    return zip(*json_objects(block, reading), strict=True)


def json_objects(block: Block, reading: Reading) -> tuple[Sequence[int], list[dict[str, Any]]]:
    """The line numbers and the objects of `json_lines`, apart."""
    with suppress(ValueError, msgspec.MsgspecError, RecursionError):
        if len(records := _decode_objects(block.data)) == block.lines:
            return range(block.first_line, block.first_line + block.lines), records
    numbered = dict(_decode_by_line(block, reading))
    return list(numbered), list(numbered.values())


def flat_objects(block: Block) -> pa.Table | None:
    """The block as a table, if every line has just the keys of the first, with plain values of the same types."""
    with suppress(ValueError, KeyError, msgspec.MsgspecError, RecursionError, pa.ArrowException):
        (first,) = _decode_objects(block.data[: block.data.find(b"\n")])
        schema = pa.schema({key: _PLAIN_TYPES[type(value)] for key, value in first.items()})
        parse = pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error")
        table = pyarrow.json.read_json(pa.BufferReader(block.data), _whole(block), parse)
        table.validate(full=True)
        if table.num_rows == block.lines and not any(
            each.null_count or _may_be_rounded(each) for each in table.columns
        ):
            return table
    return None


def _whole(block: Block) -> pyarrow.json.ReadOptions:
    return pyarrow.json.ReadOptions(use_threads=False, block_size=len(block.data) + 1)


def _decode_by_line(block: Block, reading: Reading) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(block.data.split(b"\n"), block.first_line):
        if not line or line.isspace():
            continue
        try:
            try:
                record = _decode(line)
            except msgspec.MsgspecError:
                record = _decode_leniently(line)
        except RecursionError:
            raise reading.error(f"the JSON is nested deeper than the limit of {MAX_DEPTH}.", number) from None
        except UnicodeDecodeError:
            reading.bad_rows(number, "the text is not UTF-8 (for a file from Windows, try --encoding cp1252)")
        except ValueError as error:
            reading.bad_rows(number, f"the line is not JSON ({getattr(error, 'msg', error)})")
        else:
            if isinstance(record, dict):
                yield number, record
            else:
                reading.bad_rows(number, "the line is not a JSON object")


def _decode_leniently(line: bytes) -> Any:
    record = json.loads(line.decode("utf-8-sig"))
    if re.search(rb"\\u[dD][89a-fA-F]", line):
        text = json.dumps(record, ensure_ascii=False)
        return json.loads(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
    return record


def _parse_by_line(block: Block, reading: Reading) -> pa.Table:
    lines, records = json_objects(block, reading)
    keys = dict.fromkeys(chain.from_iterable(records))
    columns = {key: column_of([record.get(key) for record in records]) for key in keys}
    return pa.table(columns | {ROW: pa.array(lines, pa.int64())})


def _parse_at_once(block: Block) -> pa.Table | None:
    """None unless Arrow's parser reads the block exactly: one object on each line, and no value changed."""
    codes = np.frombuffer(block.data, np.uint8)
    starts = np.append(0, np.flatnonzero(codes[:-1] == ord("\n")) + 1)
    if (codes[starts] != ord("{")).any() or _may_be_deep(block.data, starts):
        return None
    read = _whole(block)
    try:
        table = pyarrow.json.read_json(pa.BufferReader(block.data), read)
        # It takes strings that look like dates for timestamps, so those are read again as what they are.
        if dated := [(field.name, kind) for field in table.schema if (kind := _undated(field.type)) != field.type]:
            parse = pyarrow.json.ParseOptions(explicit_schema=pa.schema(dated))
            table = pyarrow.json.read_json(pa.BufferReader(block.data), read, parse).select(table.column_names)
        table.validate(full=True)
    except (pa.ArrowException, UnicodeDecodeError):
        return None
    exact = all(is_storable(column.type) and not _may_be_rounded(column) for column in table.columns)
    if not exact or table.num_rows != block.lines or ROW in table.column_names:
        return None
    return table.append_column(ROW, pa.array(np.arange(block.lines) + block.first_line))


def _may_be_deep(data: bytes, starts: NDArray[np.intp]) -> bool:
    """Arrow's parser recurses, and would overflow the stack. It does not stop at the end of a line."""
    codes = np.frombuffer(data, np.uint8)
    # `[` and `{` differ in one bit.
    opening = np.flatnonzero((codes | 0x20) == ord("{"))
    per_line = np.diff(np.searchsorted(opening, starts), append=len(opening))
    # A line that ends in `}` cannot be continued by one that starts with `{`.
    if (codes[starts[1:] - 2] != ord("}")).any():
        return True
    if per_line.max() <= _DEEPEST_FOR_ARROW:
        return False
    brackets = np.frombuffer(data.translate(None, _NOT_BRACKETS), np.uint8)
    depths = np.cumsum(np.where((brackets | 0x20) == ord("{"), np.int8(1), np.int8(-1)), dtype=np.int32)
    # Brackets in strings need not balance, so a depth counts from the lowest point before it.
    return bool((depths - np.minimum.accumulate(depths)).max() > _DEEPEST_FOR_ARROW)


def _undated(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_struct(kind):
        return pa.struct([(field.name, _undated(field.type)) for field in kind])
    if is_list(kind):
        return pa.list_(_undated(kind.value_type))
    return pa.string() if pa.types.is_timestamp(kind) else kind


def _may_be_rounded(column: pa.ChunkedArray) -> bool:
    """Whether floats stand for what may have been whole numbers above 2^53."""
    if pa.types.is_struct(column.type):
        return any(map(_may_be_rounded, column.flatten()))
    if is_list(column.type):
        return _may_be_rounded(pc.list_flatten(column))
    return pa.types.is_floating(column.type) and bool(pc.any(pc.greater_equal(pc.abs(column), 2.0**53)).as_py())
