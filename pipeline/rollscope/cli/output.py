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

from rollscope.cli.drawing import draw_markdown, draw_table
from rollscope.cli.messages import ignoring_closed_pipe, warn
from rollscope.errors import UsageError, listing
from rollscope.plaintext import for_spreadsheet
from rollscope.query.documents import plain, write_json
from rollscope.query.duckdb_errors import translated_errors
from rollscope.query.result import Result
from rollscope.store.durable import replacing

FORMATS = ("table", "json", "csv", "markdown", "parquet")
_BY_EXTENSION = {".json": "json", ".csv": "csv", ".md": "markdown", ".parquet": "parquet"}
# These promise a format that a query does not have. Any other extension, such as .txt or .log, gets a table.
_NOT_WRITTEN = {
    *(".jsonl", ".ndjson", ".arrow", ".feather", ".tsv", ".xls", ".xlsx", ".yaml", ".yml", ".xml"),
    *(".html", ".htm", ".pdf", ".tex", ".png", ".jpg", ".svg", ".gz", ".zst", ".zip"),
}


@dataclass(frozen=True)
class Output:
    format: str
    path: Path | None

    @classmethod
    def of(cls, name: str | None, file: str | None) -> Self:
        path = Path(file) if file and file != "-" else None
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
    def width(self) -> int | None:
        """That of the terminal, if the result goes to one."""
        return shutil.get_terminal_size().columns if self.path is None and sys.stdout.isatty() else None

    def write(self, result: Result, draw: Callable[[Result], str] = draw_table, **more_json: Any) -> None:
        """`draw` makes the table format. `more_json` adds keys to the JSON document."""
        with ignoring_closed_pipe(), translated_errors():
            if self.format == "parquet":
                self._write_parquet(result)
            else:
                self._write_text(result, draw, more_json)
        warn(result.warnings)

    def _write_text(self, result: Result, draw: Callable[[Result], str], more_json: dict[str, Any]) -> None:
        with self._opened() as file:
            if self.format == "json":
                write_json(result, file, more_json)
            elif self.format == "csv":
                _write_csv(result, file)
            elif result.columns:  # A statement such as COPY has none, and prints nothing.
                click.echo(draw(result) if self.format == "table" else draw_markdown(result), file)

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
        import pyarrow.parquet as pq

        assert self.path
        batches = result.to_arrow()
        # Statistics leave NaN out, which misleads the engines that trust them.
        with (
            replacing(self.path) as draft,
            pq.ParquetWriter(draft, batches.schema, compression="zstd", write_statistics=False) as writer,
        ):
            for batch in batches:
                writer.write_batch(batch)


def _write_csv(result: Result, file: TextIO) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(_csv_cell, result.columns))
    writer.writerows(map(_csv_cell, row) for row in result)


def _csv_cell(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float | Decimal):
        return value
    value = plain(value)
    if isinstance(value, list | dict):
        return json.dumps(value)
    return for_spreadsheet(value) if isinstance(value, str) else value
