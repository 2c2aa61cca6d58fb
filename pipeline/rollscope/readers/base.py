"""What a reader is given, and what it yields."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import pyarrow as pa

from rollscope.errors import InputError, counted
from rollscope.options import IngestOptions

# An optional int64 column of a batch: where each row is in its file. Without it, rows are counted from 1.
ROW = "_row"


@dataclass(frozen=True)
class Batch:
    """Rows for one table, under the names in `columns.py` but with any types: ingest checks and converts them.

    All batches of one table from one source have the same columns. In a steps batch, a lone row with neither step nor
    reward stands for an episode without steps.
    """

    table: str
    data: pa.Table
    # For an episodes batch: each row's prompt, response and extras.
    texts: pa.Table | None = None


@dataclass
class Context:
    """One reading of one source: the options going in, and all but rows coming out."""

    path: Path
    options: IngestOptions
    scratch: Path
    labels: Mapping[str, str | None] = field(default_factory=dict)
    # For a query on paths: the words it mentions, in lower case. Other columns need not be read.
    wanted: frozenset[str] | None = None
    # The name of the source in its run, which does not depend on where the run's folder is.
    source: str = ""

    # Set by the reader, before it yields.
    framework: str | None = None
    success_rule: Literal["last", "any"] = "last"
    # Its columns were matched by name, so it may be anybody's log.
    is_plain_table: bool = False
    row_noun: str = "row"
    column_names: dict[str, str] = field(default_factory=dict)
    # The number of the last line if no newline ends it. A bad value there is a torn write, not a bad row.
    open_line: int | None = None

    skipped_rows: int = 0
    is_damaged: bool = False
    _first_skipped: str = ""
    _notes: dict[str, int] = field(default_factory=dict)

    def keeps(self, column: str, *, payload: bool = False) -> bool:
        """Whether a column that no figure depends on is to be read."""
        if self.wanted is not None:
            return column.lower() in self.wanted or f"source_{column.lower()}" in self.wanted
        return self.options.payload or not payload

    def warn(self, message: str, count: int = 1) -> None:
        """Add a warning. Repeats are merged, and `{n}` becomes the sum of their counts."""
        if count:
            self._notes[message] = self._notes.get(message, 0) + count

    @property
    def warnings(self) -> list[str]:
        # Sorted, since the reader and the roll-up add to them from different threads.
        notes = [message.replace("{n}", f"{count:,}") for message, count in sorted(self._notes.items())]
        if self.skipped_rows:
            notes.append(f"skipped {counted(self.skipped_rows, 'bad row')}, starting with {self._first_skipped}")
        return notes

    def error(self, problem: str, row: int | None = None) -> InputError:
        return InputError(f"{self.path}{'' if row is None else f', {self.row_noun} {row}'}: {problem}")

    def damaged(self, problem: str) -> None:
        """Part of the file cannot be read, and the rest can: a warning, or with --strict an error."""
        if self.options.strict:
            raise self.error(f"{problem}. Without --strict, the rest is read.")
        self.is_damaged = True
        self.warn(problem)

    def torn(self, row: int) -> None:
        self.damaged(f"line {row} is cut short and was left out; it is read again when the file grows")

    def bad_rows(self, row: int, problem: str, column: str | None = None, count: int = 1) -> None:
        """Refuse the source, or with --skip-bad-rows count the rows, which the caller then drops."""
        if row == self.open_line:
            self.torn(row)
            return
        place = f"{self.row_noun} {row}" + (f", column '{self.column_names.get(column, column)}'" if column else "")
        if not self.options.skip_bad_rows:
            raise InputError(f"{self.path}, {place}: {problem}. Correct it, or pass --skip-bad-rows.")
        self._first_skipped = self._first_skipped or f"{place}: {problem}"
        self.skipped_rows += count


Batches = Iterator[Batch]
