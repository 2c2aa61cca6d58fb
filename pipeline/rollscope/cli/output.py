"""Writes a result in the chosen format, to stdout or to a file."""

import csv
import json
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any, Self, TextIO

import click

from rollscope.cli.drawing import draw_markdown, draw_table, with_all_digits
from rollscope.cli.estimates import intervals_in, with_estimates
from rollscope.cli.latex import draw_latex
from rollscope.cli.messages import ignoring_closed_pipe, warn
from rollscope.errors import UsageError, listing
from rollscope.options import refuse_url
from rollscope.plaintext import for_spreadsheet
from rollscope.query.arranging import column_named, sorted_by, with_columns
from rollscope.query.documents import plain, write_json
from rollscope.query.duckdb_errors import translated_errors
from rollscope.query.result import Result, Stream
from rollscope.store.durable import replacing

FORMATS = ("table", "json", "csv", "markdown", "latex", "parquet")
# The formats for people. Programs always get the bounds of an interval as columns.
_DRAWN = ("table", "markdown", "latex")
_BY_EXTENSION = {".json": "json", ".csv": "csv", ".md": "markdown", ".tex": "latex", ".parquet": "parquet"}
# These promise a format that a query does not have. Any other extension, such as .txt or .log, gets a table.
_NOT_WRITTEN = {
    *(".jsonl", ".ndjson", ".arrow", ".feather", ".tsv", ".xls", ".xlsx", ".yaml", ".yml", ".xml"),
    *(".html", ".htm", ".pdf", ".png", ".jpg", ".svg", ".gz", ".zst", ".zip"),
    *(
        ".jpeg",
        ".gif",
        ".webp",
        ".tif",
        ".tiff",
        ".eps",
        ".ps",
        ".bz2",
        ".xz",
        ".tar",
        ".tgz",
        ".7z",
        ".toml",
        ".ipynb",
    ),
    *(".doc", ".docx", ".odt", ".ods", ".rtf", ".ppt", ".pptx", ".npy", ".npz", ".pkl", ".pickle", ".mat", ".rds"),
    *(".h5", ".hdf5", ".db", ".sqlite", ".duckdb", ".orc", ".avro", ".ipc", ".pq", ".markdown", ".latex"),
}


@dataclass(frozen=True)
class Output:
    format: str
    path: Path | None
    # The options of the same names. With no columns, all are kept.
    columns: tuple[str, ...] = ()
    sort: tuple[str, ...] = ()
    intervals: str | None = None

    @classmethod
    def of(cls, name: str | None, file: str | None) -> Self:
        path = Path(file) if file and file != "-" else None
        refuse_url(file or "")
        extension = path.suffix.lower() if path else ""
        if not name and extension in _NOT_WRITTEN:
            raise UsageError(
                f"A query cannot be written as {extension}. Use {listing(_BY_EXTENSION)}, or pass --format."
            )
        name = name or _BY_EXTENSION.get(extension, "table")
        if name == "parquet" and path is None:
            raise UsageError("--format parquet needs -o FILE.")
        if path and path.is_dir():
            raise UsageError(f"-o {path} is a folder. Name a file.")
        return cls(name, path)

    @property
    def is_for_people(self) -> bool:
        return self.format in _DRAWN

    @property
    def width(self) -> int | None:
        """That of the terminal, if the result goes to one."""
        return shutil.get_terminal_size().columns if self.path is None and sys.stdout.isatty() else None

    def write(self, result: Result, draw: Callable[[Result], str] = draw_table, **more_json: Any) -> None:
        """`draw` makes the table format, unless columns were chosen. `more_json` adds keys to the JSON document."""
        with ignoring_closed_pipe(), translated_errors():
            result = self._arranged(result)
            if self.format == "parquet":
                self._write_parquet(result)
            else:
                self._write_text(result, draw, more_json)
        warn(result.notices)

    @property
    def _joins_intervals(self) -> bool:
        if self.intervals is None:
            return self.format == "latex"
        return self.intervals == "joined" and self.is_for_people

    def _arranged(self, result: Result) -> Result:
        """Rows are sorted first, so that they can be sorted by a column that is not shown."""
        if not result.columns:
            return result
        shown = [column_named(name, result.columns, "--columns") for name in self.columns]
        result = sorted_by(result, self.sort)
        if result.keys and (self.format == "latex" or shown):
            result = with_all_digits(result, result.keys)
        if self._joins_intervals and "ci_low" in result.columns:
            if isinstance(result, Stream):  # It is read only once, and these formats hold all rows anyway.
                result = Result(result.columns, list(result), result.notices)
            intervals = {name: bounds for name, bounds in intervals_in(result).items() if not shown or name in shown}
            joined = {bound for bounds in intervals.values() for bound in bounds}
            result = with_estimates(result, intervals).without(joined)
            shown = [name for name in shown if name not in joined]
        return with_columns(result, shown) if shown else result

    def _write_text(self, result: Result, draw: Callable[[Result], str], more_json: dict[str, Any]) -> None:
        with self._opened() as file:
            if self.format == "json":
                write_json(result, file, more_json)
            elif self.format == "csv":
                _write_csv(result, file)
            elif result.columns:  # A statement such as COPY has none, and prints nothing.
                click.echo(self._drawn(result, draw), file)

    def _drawn(self, result: Result, draw: Callable[[Result], str]) -> str:
        if self.format == "markdown":
            return draw_markdown(result)
        if self.format == "latex":
            return draw_latex(result)
        return draw_table(result) if self.columns else draw(result)

    @contextmanager
    def _opened(self) -> Iterator[TextIO]:
        if self.path is None:
            if hasattr(sys.stdout, "reconfigure"):
                sys.stdout.reconfigure(errors="backslashreplace")
            yield sys.stdout
            sys.stdout.flush()
        else:
            with replacing(self.path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
                yield file

    def _write_parquet(self, result: Result) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        from rollscope.readers.arrow_files import rebatch
        from rollscope.schema.sizes import working_bytes

        assert self.path
        batches = result.to_arrow()
        # Statistics leave NaN out, which misleads the engines that trust them.
        with (
            replacing(self.path) as draft,
            pq.ParquetWriter(draft, batches.schema, compression="zstd", write_statistics=False) as writer,
        ):
            for table in rebatch((pa.Table.from_batches([batch]) for batch in batches), working_bytes):
                writer.write_table(table)


def _write_csv(result: Result, file: TextIO) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(_csv_cell, result.columns))
    writer.writerows(map(_csv_cell, row) for row in result.streamed())


def _csv_cell(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float | Decimal):
        return value
    value = plain(value)
    if isinstance(value, list | dict):
        return json.dumps(value)
    return for_spreadsheet(value) if isinstance(value, str) else value
