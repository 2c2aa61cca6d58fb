"""Writes and rewrites the store's Parquet files."""

import hashlib
import os
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from io import BufferedReader
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import xxhash

from rollscope.errors import RollscopeError, StoreError
from rollscope.options import MB, StoreRoot
from rollscope.schema.arrow import is_text, loosened, sql_type
from rollscope.schema.sizes import working_bytes
from rollscope.schema.tables import IDS_PER_SOURCE, TABLES, WITH_EXTRAS, id_column
from rollscope.store.durable import sync
from rollscope.store.manifest import DATA, WRITERS, DataFile
from rollscope.store.storage import MissingObjectError, storage_of

# One episode is fetched by reading one row group, so groups stay small.
_GROUP_ROWS = 1 << 18
_GROUP_BYTES = 16 * MB
# The tables that reports read. DuckDB gives a row group to one thread, so theirs are smaller still.
_REPORTED = ("episodes", "outcomes", "tool_uses", "scalars")
_REPORTED_GROUP_ROWS = 1 << 15
_REPEATING_LISTS = ("roles", "turn_numbers", "tools", "problems", "call_positions", "answer_positions")
_COUNTERS = {"start_ns", "end_ns"}


@dataclass(frozen=True)
class Destination:
    """Where one writer's files go. Their names start with its token, which is how vacuum knows to spare them."""

    root: StoreRoot
    token: str
    # False for a throwaway store, whose files need no syncing.
    durable: bool = True
    # Whoever commits the files syncs them, so that a worker need not wait for the disk.
    synced_later: bool = False

    def new_path(self, table: str) -> str:
        return f"{DATA}/{self.token}-{os.urandom(6).hex()}.{table}.parquet"

    @cached_property
    def scratch(self) -> Path:
        """A folder for spill files, on the store's disk if it has one, since /tmp is often memory."""
        if isinstance(self.root, Path):
            return self.root / WRITERS / f"{self.token}.scratch"
        return Path(tempfile.gettempdir()) / f"rollscope-{self.token}.scratch"

    def draft(self, path: str) -> Path:
        """Where to write the file that is to have this path in the store."""
        if isinstance(self.root, Path):
            return self.root / path
        draft = Path(tempfile.gettempdir()) / f"rollscope-{Path(path).name}"
        draft.touch(mode=0o600, exist_ok=False)
        return draft

    def keep(self, draft: Path, path: str) -> None:
        """Make a finished draft outlast this machine's crash."""
        if isinstance(self.root, Path):
            if self.durable and not self.synced_later:
                sync(draft)
            return
        from rollscope.store.bucket.objects import BucketStorage  # Late, since a folder needs no client.

        BucketStorage(self.root).put(path, draft)
        draft.unlink()

    def sync_now(self, files: Iterable[DataFile]) -> None:
        """For the files that a worker wrote with `synced_later`."""
        if self.durable and isinstance(self.root, Path):
            for file in files:
                sync(self.root / file.path)


class FileWriter:
    """One Parquet file being written."""

    def __init__(self, destination: Destination, table: str, run: str, schema: pa.Schema, *, is_open: bool) -> None:
        self._destination = destination
        self.table = table
        self._run = run
        self._is_open = is_open
        self.schema = schema
        self._path = destination.new_path(table)
        self._draft = destination.draft(self._path)
        self._rows = self._memory_bytes = 0
        self._ids: list[int] = []
        coded, counters = _encodings(table, schema)
        # Steps and episodes are mostly floats and ids, which zstd shrinks by little more than LZ4 at half the speed.
        codec = "lz4" if table in ("steps", *_REPORTED) or not destination.durable else "zstd"
        self._writer = pq.ParquetWriter(
            self._draft,
            schema,
            compression=codec,
            compression_level=1 if codec == "zstd" else None,
            write_batch_size=1 << 14,
            data_page_version="1.0",  # Version 2 run-length encodes flags, at several times the cost.
            use_dictionary=coded,
            column_encoding=dict.fromkeys(counters, "DELTA_BINARY_PACKED"),
            # Statistics leave NaN out, and engines that trust them answer wrongly. Floats therefore get none.
            write_statistics=[name for name in _with_statistics(table) if name in TABLES[table]],
        )

    def write(self, data: pa.Table) -> None:
        most = _REPORTED_GROUP_ROWS if self.table in _REPORTED else _GROUP_ROWS
        rows = max(1, min(most, _GROUP_BYTES * data.num_rows // max(1, working_bytes(data))))
        self._writer.write_table(data, row_group_size=rows)
        self._ids += _id_bounds(data, self.table)
        self._rows += data.num_rows
        self._memory_bytes += data.nbytes

    def close(self) -> DataFile:
        self._writer.close()
        self._writer = None  # It keeps megabytes of buffers, and a large source has hundreds of files.
        with self._draft.open("rb") as written:
            size, digest = self._draft.stat().st_size, checksum(written)
        self._destination.keep(self._draft, self._path)
        declared = TABLES[self.table]
        extras = [field for field in self.schema if self.table in WITH_EXTRAS and field.name not in declared]
        absent = [name for name in ("policy", "env", "seed") if name not in self.schema.names]
        return DataFile(
            path=self._path,
            table=self.table,
            run=self._run,
            rows=self._rows,
            bytes=size,
            memory_bytes=self._memory_bytes,
            checksum=digest,
            first_id=min(self._ids),
            last_id=max(self._ids),
            extra_columns={field.name: sql_type(field.type) for field in extras if not pa.types.is_null(field.type)},
            is_open=self._is_open,
            absent_columns=absent if self.table == "episodes" else [],
        )

    def abandon(self) -> None:
        try:
            if self._writer:
                self._writer.close()
        except OSError:
            pass  # The disk is full, most likely, and that error is already on its way to the user.
        finally:
            self._draft.unlink(missing_ok=True)


def _with_statistics(table: str) -> list[str]:
    """A file of scalars is sorted by name, so that a query for one name skips the row groups of the others."""
    names = ["run", "episode_id", "source_id", "iteration"]
    return [*names, "name"] if table == "scalars" else names


def _id_bounds(data: pa.Table, table: str) -> list[int]:
    """The lowest and the highest episode id. For a table without episodes, a source's first possible id stands in."""
    column = id_column(table)
    bounds = pc.min_max(data[column]).as_py()
    ids_per_value = 1 if column == "episode_id" else IDS_PER_SOURCE
    return [bounds["min"] * ids_per_value, bounds["max"] * ids_per_value]


def _encodings(table: str, schema: pa.Schema) -> tuple[list[str], list[str]]:
    """The columns that get a dictionary, and those stored as differences."""
    if table == "scalars":
        return [name for name in ("source_id", "series_id", "name") if name in schema.names], ["iteration"]
    if table in _REPORTED:
        # Nearly all that a report reads repeats, and is decoded several times faster from a dictionary.
        coded = [name for name in schema.names if name not in ("episode_id", "episode_key")]
        return coded, ["episode_id"] if table in ("episodes", "tool_uses") else []
    counters = sorted(_COUNTERS.intersection(schema.names, TABLES[table]))
    if table == "texts":
        return [f"{name}.list.element" for name in _REPEATING_LISTS if name in schema.names], counters
    return [field.name for field in schema if is_text(field.type) or pa.types.is_dictionary(field.type)], counters


def checksum(file: BufferedReader) -> str:
    return hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()


def problem_with(root: StoreRoot, file: DataFile) -> str | None:
    """How a file differs from what was written, if it does."""
    storage = storage_of(root)
    try:
        if (size := storage.size(file.path)) < file.bytes:
            return f"cut short: {size:,} of {file.bytes:,} bytes"
        with storage.stream(file.path, size) as content:
            return "altered: its checksum differs" if checksum(content) != file.checksum else None
    except (FileNotFoundError, MissingObjectError):
        return "missing"
    except OSError as error:
        return f"unreadable: {error.strerror}"


@contextmanager
def open_file(root: StoreRoot, file: DataFile) -> Iterator[pq.ParquetFile]:
    """Damage shows in many ways, so any failure while the file is open is put to its checksum."""
    try:
        parquet = pq.ParquetFile(storage_of(root).for_arrow(file.path, file.bytes))
    except (OSError, UnicodeError, pa.ArrowException) as error:
        raise _unreadable(root, file, str(error)) from error
    try:
        with parquet:
            yield parquet
    except (RollscopeError, MemoryError):
        raise
    except Exception as error:
        if problem := problem_with(root, file):
            raise _unreadable(root, file, problem) from error
        raise


def _unreadable(root: StoreRoot, file: DataFile, problem: str) -> StoreError:
    return StoreError(f"{root / file.path} cannot be read ({problem.strip()}). Run `rollscope store verify`.")


def row_groups(root: StoreRoot, file: DataFile) -> Iterator[pa.Table]:
    with open_file(root, file) as parquet:
        for index in range(parquet.num_row_groups):
            group = parquet.read_row_group(index)
            yield group.cast(loosened(group.schema))


def source_ids(data: pa.Table, table: str) -> pa.ChunkedArray:
    return pc.divide(data["episode_id"], IDS_PER_SOURCE) if id_column(table) == "episode_id" else data["source_id"]


def without_sources(destination: Destination, files: Iterable[DataFile], unwanted: Collection[int]) -> list[DataFile]:
    """`files` less the rows of some sources. A file that they share with others is copied without them."""
    kept = []
    for file in files:
        held = file.source_ids
        if not any(number in held for number in unwanted):
            kept.append(file)
        elif len(held) == 1:
            continue  # It holds nothing else.
        elif rest := _copy_without(destination, file, pa.array(unwanted, pa.int64())):
            kept.append(rest)
    return kept


def _copy_without(destination: Destination, file: DataFile, unwanted: pa.Array) -> DataFile | None:
    """The file itself if it has no row of these sources after all, and None if it has no others."""
    with open_file(destination.root, file) as parquet:
        schema = loosened(parquet.schema_arrow)
        present = pc.unique(source_ids(parquet.read([id_column(file.table)]), file.table))
    present_and_unwanted = pc.is_in(present, unwanted).true_count
    if present_and_unwanted == 0:
        return file
    if present_and_unwanted == len(present):
        return None
    if problem := problem_with(destination.root, file):  # A copy would hide the damage under a fresh checksum.
        raise _unreadable(destination.root, file, problem)
    writer = FileWriter(destination, file.table, file.run, schema, is_open=file.is_open)
    for group in row_groups(destination.root, file):
        if rest := group.filter(pc.invert(pc.is_in(source_ids(group, file.table), unwanted))):
            writer.write(rest)
    return writer.close()
