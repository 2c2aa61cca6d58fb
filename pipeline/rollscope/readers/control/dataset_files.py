"""The files of a dataset that is a folder: its JSON metadata, and Parquet files read as one table."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from rollscope.errors import InputError, listing
from rollscope.plaintext import natural_key
from rollscope.readers import arrow_files
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.readers.unify import as_type, common_schema
from rollscope.readers.unreadable import explain
from rollscope.sources.location import Location


def json_object(text: object) -> dict[str, Any]:
    """The object in a JSON text. Empty for anything else."""
    if not isinstance(text, str | bytes):
        return {}
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def read_metadata(path: Location) -> dict[str, Any]:
    """Empty if there is no such file."""
    if not path.is_file():
        return {}
    text = path.read_bytes()
    metadata = json_object(text)
    if not metadata and text.strip() != b"{}":
        raise InputError(f"{path}: it is not a JSON object. Restore it, or download the dataset again.")
    return metadata


def check_total(claimed: object, found: int, noun: str, reading: Reading) -> None:
    """Mark a dataset as partial, or with --strict refuse it, if its own total differs from what was read.

    That happens after a partial download or a writer's death. The warning comes from the reconciliation.
    """
    if isinstance(claimed, int) and claimed != found:
        reading.lacks(f"its metadata counts {claimed:,} {noun}, and its data holds {found:,}")


def note_unrelated(names: Sequence[str], expected: str, reading: Reading) -> None:
    """Name the entries of a dataset that are not what it should hold."""
    if names:
        reading.inform("entries-left-out", f"these are not {expected}, and were left out: {listing(names, 4)}")


def parquet_files(folder: Location) -> list[Location]:
    """In numeric order, and without other programs' hidden drafts. Empty if there is no such folder."""
    if not folder.is_dir():
        return []
    return sorted((path for path, _ in folder.files() if path.name.endswith(".parquet")), key=natural_key)


def checked_schema(path: Location, reading: Reading, advice: str = "") -> pa.Schema:
    probe = Probe(path, reading.options)
    if probe.schema is None:
        raise InputError(f"{path}: {explain(probe).reason}.{advice}")
    return probe.schema


@contextmanager
def errors_naming(path: Location, advice: str = "") -> Iterator[None]:
    """Says which of a folder's files is corrupt."""
    try:
        yield
    except (OSError, UnicodeError, pa.ArrowException) as error:
        cause = " ".join(str(error).split())
        problem = f"{path}: the file cannot be read ({cause}). Check that it is whole, and readable."
        raise InputError(problem + advice) from error


def is_whole(path: Location) -> bool:
    """Whether a Parquet file can be read to its end."""
    try:
        for _ in arrow_files.read_tables(path, arrow_files.read_schema(path).names):
            pass
    except MemoryError:  # Arrow's is also an ArrowException, but says nothing about the file.
        raise
    except (OSError, UnicodeError, pa.ArrowException):
        return False
    return True


class ParquetFiles:
    """Several files as one table, whose schema holds the columns of them all."""

    def __init__(self, paths: list[Location], reading: Reading, advice: str = "") -> None:
        """`advice` ends the error about a file that cannot be read."""
        self._advice = advice
        self._memory_limit = reading.memory_limit
        self._schemas = {path: checked_schema(path, reading, advice) for path in paths}
        self.schema = common_schema(self._schemas.values())

    def read(self, names: list[str]) -> Iterator[pa.Table]:
        """The named columns of all files. One that a file lacks is null there."""
        return (table.combine_chunks() for table in arrow_files.rebatch(self._tables(names)))

    def _tables(self, names: list[str]) -> Iterator[pa.Table]:
        fields = [self.schema.field(name) for name in names]
        for path, schema in self._schemas.items():
            in_file = schema.names
            # A file with none of the columns still has rows, which any one column counts.
            to_read = [name for name in names if name in in_file] or in_file[:1]
            with errors_naming(path, self._advice):
                for table in arrow_files.read_tables(path, to_read, memory_limit=self._memory_limit):
                    columns = {}
                    for field in fields:
                        if field.name in in_file:
                            columns[field.name] = as_type(table[field.name], field.type)
                        else:
                            columns[field.name] = pa.nulls(len(table), field.type)
                    yield pa.table(columns)
