"""Reads a CSV file, or what has been appended to it, as rows whose types are settled over the whole file."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from rollscope.readers.base import ROW
from rollscope.readers.reading import Reading
from rollscope.readers.spool import Spool, TypedSpool
from rollscope.readers.text.cell_types import CellTypes, tidied
from rollscope.readers.text.csv_cells import BAD_QUOTE, parse_block
from rollscope.readers.text.dialect import Dialect
from rollscope.readers.text.plain_rows import SMALL_FILE, plain_rows
from rollscope.readers.text.stream import Block, check_row_length, line_blocks, line_cursor
from rollscope.sources.cursor import CannotContinueError, Cursor


@dataclass(frozen=True)
class _Decided:
    """A cursor's state: what the rows before `end_line` have settled."""

    dialect: Dialect
    types: CellTypes
    end_line: int


@contextmanager
def read_csv(reading: Reading, dialect: Dialect, since: Cursor | None = None) -> Iterator[TypedSpool]:
    """The file's rows, with their line numbers."""
    names = [name or f"column_{number}" for number, name in enumerate(dialect.names, 1)]
    if twice := sorted({name for name in names if names.count(name) > 1}):
        raise reading.error(f"two columns are named '{twice[0]}'. Rename one.", dialect.header_line)
    unjudged = CellTypes.before_any_row(names, dialect.separator, reading.options.decimal)
    earlier = msgspec.convert(since.state, _Decided) if since else _Decided(dialect, unjudged, 0)
    if earlier.dialect != dialect:
        raise CannotContinueError("its header reads differently now")

    with Spool(reading.scratch, reading.options.resources.buffer_bytes) as spool:
        blocks, plain = line_blocks(reading, since), None
        if since is None and reading.main.size <= SMALL_FILE:
            first_blocks = list(islice(blocks, 2))
            blocks, plain = chain(first_blocks, blocks), plain_rows(first_blocks, dialect, unjudged)
        if plain:
            spool.add(plain.table)
            open_row, end_line, types = None, plain.end_line, plain.types
        else:
            open_row, end_line = _read_rows(blocks, reading, dialect, names, since, spool)
            # Rows that are read a second time must not be counted a second time.
            new_rows = [table.filter(pc.field(ROW) >= earlier.end_line) for table in spool] if since else spool
            types = earlier.types.after(new_rows)
        state = msgspec.to_builtins(_Decided(dialect, types, end_line))
        cursor = line_cursor(reading, state, end_line) if since or spool.rows else None

        last_column = names[-1]
        if open_row and types.is_cut_short(last_column, open_row[last_column][0].as_py()):
            reading.torn(open_row[ROW][0].as_py())
        elif open_row:
            spool.add(open_row, is_open=True)
            with_open_row = types.after([open_row])
            if with_open_row.decisions != types.decisions:
                # The whole rows now depend on one that may still change, so none of them is final.
                with_open_row, cursor = unjudged.after(spool), None
            types = with_open_row
        if since and (cursor is None or types.decisions != earlier.types.decisions):
            raise CannotContinueError("new rows change a column's type, or the decimal mark")
        if types.is_point_a_guess:
            message = "numbers such as 1.234 were read with a decimal point; for thousands, pass --decimal ,"
            reading.warn("decimal-mark-guessed", message)

        # A separator at the end of each line, or an empty first column, makes a column with no name and no values.
        fields = [field for field in types.schema if field.name in dialect.names or field.type != pa.null()]
        yield TypedSpool(spool, pa.schema([*fields, (ROW, pa.int64())]), types.convert, cursor)


def _read_rows(
    blocks: Iterator[Block], reading: Reading, dialect: Dialect, names: list[str], since: Cursor | None, spool: Spool
) -> tuple[pa.Table | None, int]:
    """Adds the whole rows to the spool. Returns the row that no line end follows, and the line after the whole rows."""
    open_row = None
    unclosed = None
    end_line = since.position if since else 1
    for fresh in _with_short_end_open(blocks, dialect, reading):
        block = fresh.from_line(dialect.header_line + 1)
        if not block.lines:
            continue
        if unclosed:
            can_close = b'"' in block.data
            block = Block(unclosed.data + block.data, unclosed.first_line, unclosed.lines + block.lines, block.is_open)
            if not can_close and not block.is_open:
                check_row_length(block.data, block.first_line, reading)
                unclosed = block
                continue
        table, rest = parse_block(block, dialect.separator, names, reading)
        check_row_length(rest.data, rest.first_line, reading)
        unclosed = rest if rest.lines else None
        table = tidied(_without_filler(table, dialect), dialect.is_padded)
        if block.is_open:
            open_row = table
            continue
        end_line = rest.first_line
        if table:
            spool.add(table)
    if unclosed:
        reading.bad_rows(unclosed.first_line, BAD_QUOTE, count=unclosed.lines)
    return open_row, end_line


def _with_short_end_open(blocks: Iterator[Block], dialect: Dialect, reading: Reading) -> Iterator[Block]:
    """A last row that lacks fields is torn even if a line end follows, as editors and copying tools add one."""
    last = None
    for block in blocks:
        if last:
            yield last
        last = block
    if last is None:
        return
    before, line_end, row = last.data.rstrip().rpartition(b"\n")
    is_short = row.count(dialect.separator.encode()) + 1 < len(dialect.names)
    if last.is_open or not row or not is_short or b'"' in row:
        yield last
        return
    whole_lines = (before + line_end).count(b"\n")
    yield Block(before + line_end, last.first_line, whole_lines)
    reading.open_line = last.first_line + whole_lines
    yield Block(row, reading.open_line, 1, is_open=True)


def _without_filler(table: pa.Table, dialect: Dialect) -> pa.Table:
    """Drop rows of empty cells, and the headers that files bring along when they are joined."""
    for filler in ([""] * len(dialect.names), dialect.names):
        matches = pa.scalar(True)
        for column, text in zip(table.columns, filler, strict=False):
            matches = pc.and_(matches, pc.equal(pc.utf8_trim(column, " \t\ufeff"), text))
            if not pc.any(matches).as_py():
                break
        else:
            table = table.filter(pc.invert(matches))
    return table
