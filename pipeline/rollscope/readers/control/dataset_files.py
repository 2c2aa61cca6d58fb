"""The files of a dataset that is a folder: its JSON metadata, and Parquet files read as one table."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from rollscope.errors import InputError
from rollscope.plaintext import natural_key
from rollscope.readers import arrow_files
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.readers.unify import as_type, common_schema
from rollscope.readers.unreadable import explain


def json_object(text: object) -> dict[str, Any]:
    """The object in a JSON text. Empty for anything else."""
    try:
        value = json.loads(text) if isinstance(text, str | bytes) else None
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def read_metadata(path: Path) -> dict[str, Any]:
    """Empty if there is no such file."""
    if not path.is_file():
        return {}
    if not (metadata := json_object(text := path.read_bytes())) and text.strip() != b"{}":
        raise InputError(f"{path}: it is not a JSON object. Restore it, or download the dataset again.")
    return metadata


def check_total(claimed: object, found: int, noun: str, reading: Reading) -> None:
    """A dataset's own total is no answer, but it shows a partial download or a writer that died."""
    if isinstance(claimed, int) and claimed != found:
        reading.damaged("TODO", f"its metadata counts {claimed:,} {noun}, and its data holds {found:,}")


def parquet_files(folder: Path) -> list[Path]:
    """In numeric order, and without other programs' hidden drafts."""
    paths = folder.rglob("*.parquet")
    return sorted(
        (p for p in paths if not any(x.startswith(".") for x in p.relative_to(folder).parts)), key=natural_key
    )


def checked_schema(path: Path, reading: Reading) -> pa.Schema:
    probe = Probe(path, reading.options)
    if probe.schema is None:
        raise InputError(f"{path}: {explain(probe).reason}.")
    return probe.schema


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Says which of a folder's files is corrupt."""
    try:
        yield
    except (OSError, UnicodeError, pa.ArrowException) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{path}: the file cannot be read ({cause}). Check that it is whole, and readable.") from error


class ParquetFiles:
    def __init__(self, paths: list[Path], reading: Reading) -> None:
        schemas = [checked_schema(path, reading) for path in paths]
        self._names = {path: schema.names for path, schema in zip(paths, schemas, strict=True)}
        self.schema = common_schema(schemas)

    def read(self, names: list[str]) -> Iterator[pa.Table]:
        """The named columns of all files. One that a file lacks is null there."""
        return (table.combine_chunks() for table in arrow_files.rebatch(self._tables(names)))

    def _tables(self, names: list[str]) -> Iterator[pa.Table]:
        fields = [self.schema.field(name) for name in names]
        for path, present in self._names.items():
            with naming(path):
                for table in arrow_files.read_tables(path, [name for name in names if name in present] or present[:1]):
                    yield pa.table(
                        {
                            f.name: as_type(table[f.name], f.type)
                            if f.name in present
                            else pa.nulls(len(table), f.type)
                            for f in fields
                        }
                    )
