"""A source while it is read: the options going in, and all but rows coming out."""

import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self

import pyarrow as pa
from pyarrow.fs import FileInfo, FileType

from rollscope.errors import InputError, counted
from rollscope.notices import Notice
from rollscope.options import ReadOptions
from rollscope.sources.location import Location
from rollscope.sources.source import Source

TORN_LINE = "torn-line"
CORRECT_OR_SKIP = "Correct it, or pass --skip-bad-rows."


def _nothing_earlier(columns: Sequence[str]) -> pa.Table:
    return pa.table({})


@dataclass(kw_only=True)
class Reading(Source):
    """The Source that a reader is given, with the options that all readers share and a way to report problems."""

    options: ReadOptions
    # A folder for spill files.
    scratch: Path
    labels: Mapping[str, str | None] = field(default_factory=dict)
    # For a query on paths: the words it mentions, in lower case. Other columns need not be read.
    wanted: frozenset[str] | None = None
    # The name of the source in its run, which does not depend on where the run's folder is.
    name: str = ""
    # What its reader decided about it from all the files of its job, if that is a DecidingReader.
    decision: str | None = None
    # The bytes of --memory-limit, if it was given. `options` has this task's share of it, or a default share.
    memory_limit: int | None = None
    # When reading goes on from a cursor: those of the named columns that the source's final episodes have, as stored.
    earlier: Callable[[Sequence[str]], pa.Table] = _nothing_earlier

    # The rest is set by the reader, before it yields.
    framework: str | None = None
    success_rule: Literal["last", "any"] = "last"
    # For a format whose groups go on in other files: a name that those files share. Otherwise groups are the source's.
    group_scope: str | None = None
    # Its columns were matched by name, so it may be anybody's log.
    is_plain_table: bool = False
    # What messages call a row, and each role's column.
    row_noun: str = "row"
    column_names: dict[str, str] = field(default_factory=dict)
    # The number of the last line if no newline ends it. A bad value there is a torn write, not a bad row.
    open_line: int | None = None
    # Kept by `line_blocks`: the line after the last whole one so far, and some lines with their byte offsets.
    next_line: int = 1
    checkpoints: list[tuple[int, int]] = field(default_factory=list)
    # Set by `dump_blocks`: the rows are those of one JSON array, which has no line to read on from.
    is_array: bool = False

    # How often each notice was raised. `{n}` in its message stands for that count.
    raised: Counter[Notice] = field(default_factory=Counter)
    # Counts from which a notice is drawn once the whole source is known, such as `skipped_rows`.
    tallies: Counter[str] = field(default_factory=Counter)
    # The skipped row that comes first in the file. Checks take turns, so it need not be the first to be reported.
    first_skipped: str = ""
    first_skipped_row: int = 0

    @classmethod
    def of(cls, path: Location, options: ReadOptions, scratch: Path, size: int | None = None, **more: Any) -> Self:
        """A reading of the file as it is now, or with `size` of that many bytes at its start."""
        info = path.info()
        if size is not None and info.is_file and size != info.size:
            info = FileInfo(os.fsencode(path.path), FileType.File, mtime_ns=info.mtime_ns, size=size)
        return cls(path.fs, info, options=options, scratch=scratch, **more)

    def anew(self) -> Self:
        """A copy in which nothing has been raised or counted yet."""
        return replace(self, raised=Counter(), tallies=Counter())

    def keeps(self, column: str, *, payload: bool = False) -> bool:
        """Whether a column that no figure depends on is to be read."""
        if self.wanted is not None:
            return column.lower() in self.wanted or f"source_{column.lower()}" in self.wanted
        return self.options.payload or not payload

    def warn(self, code: str, message: str, count: int = 1) -> None:
        """Say that figures may be off, unless `count` is 0. Queries on the source will repeat it.

        Equal messages are merged, and `{n}` in one becomes the sum of their counts.
        """
        self.raise_notice(Notice(code, message, "warning"), count)

    def inform(self, code: str, message: str, count: int = 1) -> None:
        """As `warn`, for a remark on how the source was read that leaves its figures right. Only ingest prints it."""
        self.raise_notice(Notice(code, message, "info"), count)

    def raise_notice(self, notice: Notice, count: int = 1) -> None:
        if count:
            self.raised[notice] += count

    def error(self, problem: str, row: int | None = None) -> InputError:
        """The error that refuses the source."""
        place = "" if row is None else f", {self.row_noun} {row}"
        return InputError(f"{self.path}{place}: {problem}")

    def damaged(self, code: str, problem: str, count: int = 1) -> None:
        """Part of the file cannot be read, and the rest can: a warning, or with --strict an error."""
        self.lacks(problem.replace("{n}", f"{count:,}"))
        self.warn(code, problem, count)

    def lacks(self, problem: str) -> None:
        """As `damaged`, for a loss of which something else warns."""
        if self.options.strict:
            raise self.error(f"{problem}. Without --strict, the rest is read.")
        self.tallies["damaged"] += 1

    def torn(self, row: int) -> None:
        problem = f"{self.row_noun} {row} is cut short and was left out; it is read again when the file grows"
        self.damaged(TORN_LINE, problem)

    def bad_rows(
        self, row: int, problem: str, column: str | None = None, count: int = 1, *, remedy: str = CORRECT_OR_SKIP
    ) -> None:
        """Refuse the source, or with --skip-bad-rows count the rows, which the caller then drops.

        Rows that may be good ones, read in the wrong way, need another `remedy` than to skip them.
        """
        if row == self.open_line:
            self.torn(row)
            return
        place = f"{self.row_noun} {row}"
        if column:
            place += f", column '{self.column_names.get(column, column)}'"
        if not self.options.skip_bad_rows:
            raise InputError(f"{self.path}, {place}: {problem}. {remedy}")
        if not self.first_skipped or row < self.first_skipped_row:
            self.first_skipped, self.first_skipped_row = f"{place}: {problem}", row
        self.tallies["skipped_rows"] += count

    @property
    def goes_on(self) -> bool:
        """Whether reading goes on from a cursor, and so does not see the earlier rows."""
        return self.earlier is not _nothing_earlier

    @property
    def skipped_rows(self) -> int:
        return self.tallies["skipped_rows"]

    @property
    def is_partial(self) -> bool:
        """Whether rows were left out."""
        return bool(self.skipped_rows or self.tallies["damaged"])

    @property
    def notices(self) -> list[Notice]:
        # Sorted, since the reader and the roll-up add to them from different threads.
        raised = sorted(self.raised.items(), key=lambda item: item[0].message)
        notices = [
            Notice(notice.code, notice.message.replace("{n}", f"{count:,}"), notice.severity)
            for notice, count in raised
        ]
        if self.skipped_rows:
            message = f"skipped {counted(self.skipped_rows, 'bad row')}, starting with {self.first_skipped}"
            notices.append(Notice("skipped-rows", message))
        return notices
