"""Parses CSV as text, row by row where a block is untidy, and settles each column's type over the whole file."""

import csv
import io
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from rollscope.readers.base import ROW
from rollscope.readers.reading import Reading
from rollscope.readers.spool import Spool, TypedSpool
from rollscope.readers.text import stream
from rollscope.readers.text.cell_types import CellTypes
from rollscope.readers.text.dialect import Dialect
from rollscope.readers.text.stream import MAX_LINE_BYTES, Block, line_blocks


@contextmanager
def read_csv(reading: Reading, dialect: Dialect) -> Iterator[TypedSpool]:
    """The file's rows, with their line numbers."""
    names = [name or f"column_{index + 1}" for index, name in enumerate(dialect.names)]
    if twice := sorted({name for name in names if names.count(name) > 1}):
        raise reading.error(f"two columns are named '{twice[0]}'. Rename one.", dialect.header_line)
    with Spool(reading.scratch, reading.options.resources.buffer_bytes) as spool:
        types = CellTypes(names)
        for block in _data_blocks(reading, dialect):
            table = _parse_at_once(block, dialect, names) or _parse_by_row(block, dialect, names, reading)
            if table := _without_filler(table, dialect):
                table = types.tidied(table)
                types.see(table)
                spool.add(table)
        types.settle(spool, dialect.separator, reading)
        # A separator at the end of each line, or an empty first column, makes a column with no name and no values.
        unnamed = {name for name, given in zip(names, dialect.names, strict=True) if not given}
        fields = [field for field in types.schema if field.name not in unnamed or not pa.types.is_null(field.type)]
        yield TypedSpool(spool, pa.schema([*fields, (ROW, pa.int64())]), types.convert)


def _data_blocks(reading: Reading, dialect: Dialect) -> Iterator[Block]:
    held = Block(b"", 0, 0)
    for block in line_blocks(reading):
        block = block.from_line(dialect.header_line + 1)
        block = Block(held.data + block.data, block.first_line - held.lines, held.lines + block.lines)
        end = _end_of_last_row(block.data)
        lines = block.data.count(b"\n", 0, end)
        held = block.from_line(block.first_line + lines)
        if end:
            yield Block(block.data[:end], block.first_line, lines)
        if len(held.data) > stream.MAX_LINE_BYTES:
            raise stream.too_long(reading, held.first_line)
    if held.lines:
        yield held


def _end_of_last_row(data: bytes) -> int:
    """The position after the last newline that is outside quotes."""
    end = data.rfind(b"\n") + 1
    quotes = data.count(b'"', 0, end)
    while quotes % 2 and end:
        start = data.rfind(b"\n", 0, data.rfind(b'"', 0, end)) + 1
        quotes -= data.count(b'"', start, end)
        end = start
    return end


def _parse_at_once(block: Block, dialect: Dialect, names: list[str]) -> pa.Table | None:
    """None unless the block is plain: one whole row on each line."""
    if block.data.count(b'"') % 2 or f'{dialect.separator} "'.encode() in block.data or b"\n#" in b"\n" + block.data:
        return None
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(block.data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block.data) + 1),
            pyarrow.csv.ParseOptions(delimiter=dialect.separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    if table.num_rows != block.lines:
        return None
    return table.append_column(ROW, pa.array(np.arange(block.lines) + block.first_line))


def _parse_by_row(block: Block, dialect: Dialect, names: list[str], reading: Reading) -> pa.Table:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    text = block.data.decode(errors="surrogateescape")
    is_utf8 = _is_utf8(text)
    reader = csv.reader(io.StringIO(text), delimiter=dialect.separator, skipinitialspace=True, strict=True)
    rows, lines = [], []
    while True:
        line = block.first_line + reader.line_num
        try:
            fields = next(reader)
        except StopIteration:
            break
        except csv.Error as error:
            spanned = block.first_line + reader.line_num - line
            reading.bad_rows(line, f"a quote is misplaced or never closed ({error})", count=spanned)
            continue
        while len(fields) > len(names) and not fields[-1].strip():
            fields.pop()
        if not "".join(fields).strip() or (fields[0].startswith("#") and not _is_data(fields, len(names))):
            continue
        if len(fields) != len(names):
            _refuse_shape(fields, names, line, reading)
        elif not is_utf8 and not _is_utf8("".join(fields)):
            reading.bad_rows(line, "the text is not UTF-8 (for a file from Windows, try --encoding cp1252)")
        else:
            rows.append(fields)
            lines.append(line)
    columns = zip(*rows, strict=True) if rows else [()] * len(names)
    return pa.table(
        [*(pa.array(column, pa.string()) for column in columns), pa.array(lines, pa.int64())], [*names, ROW]
    )


def _refuse_shape(fields: list[str], names: list[str], line: int, reading: Reading) -> None:
    if len(fields) > len(names) and line == reading.open_line:
        reading.open_line = None  # Tearing a line cannot add fields to it.
    column = names[len(fields)] if len(fields) < len(names) else None
    reading.bad_rows(line, f"the row has {len(fields)} of {len(names)} fields", column)


def _is_data(fields: list[str], width: int) -> bool:
    """Whether a line that starts with # is a row, such as one for episode '#12', rather than a comment."""
    return len(fields) == width and not fields[0].startswith(("# ", "#{"))


def _is_utf8(text: str) -> bool:
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


def _without_filler(table: pa.Table, dialect: Dialect) -> pa.Table:
    """Drop rows of empty cells, and the headers that files bring along when they are joined."""
    for filler in ([""] * len(dialect.names), dialect.names):
        matches = None
        for column, text in zip(table.columns, filler, strict=False):
            equal = pc.equal(pc.utf8_trim(column, " \t\ufeff"), text)
            matches = equal if matches is None else pc.and_(matches, equal)
            if not pc.any(matches).as_py():
                break
        else:
            table = table.filter(pc.invert(matches))
    return table
