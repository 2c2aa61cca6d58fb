"""Packs a stream of rows into Parquet files of a good size, on background threads."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from rollscope.options import Resources
from rollscope.schema.arrow import tightened
from rollscope.store.files import Destination, FileWriter
from rollscope.store.manifest import DataFile

_WORTH_TIGHTENING = 10_000


@dataclass
class _Buffer:
    schema: pa.Schema
    parts: list[pa.Table] = field(default_factory=list)
    bytes: int = 0
    # Set while an episode too large for the buffer keeps its file open.
    writer: FileWriter | None = None
    last_write: Future[None] | None = None


class Packer:
    """Takes rows of any table of one run, and gives back the files that it wrote."""

    def __init__(self, destination: Destination, run: str, resources: Resources, *, is_open: bool = False) -> None:
        self._destination = destination
        self._run = run
        self._is_open = is_open
        self._limit = resources.buffer_bytes
        self._threads = min(resources.cores, 4)
        self._pool = ThreadPoolExecutor(self._threads)
        self._buffers: dict[str, _Buffer] = {}
        self._writes: deque[Future[None]] = deque()
        self._writers: list[FileWriter] = []
        self._closer = ThreadPoolExecutor(2)
        self._closings: list[Future[DataFile]] = []

    def add(self, table: str, data: pa.Table, *, unfinished: bool = False) -> None:
        """Append rows. `unfinished` says that the next rows belong to the same episode, and so to the same file."""
        if not data.num_rows:
            return
        buffer = self._buffer_for(table, data.schema)
        buffer.parts.append(data)
        buffer.bytes += data.nbytes
        if buffer.bytes >= self._limit:
            self._flush(table, close=not unfinished)

    def boundary(self, table: str) -> None:
        """Say that the rows so far end with a whole episode, so that their file may be closed here."""
        if (buffer := self._buffers.get(table)) and buffer.writer:
            self._flush(table, close=True)

    def finish(self) -> list[DataFile]:
        for table in list(self._buffers):
            self._flush(table, close=True)
        while self._writes:
            self._writes.popleft().result()
        files = [closing.result() for closing in self._closings]
        self._pool.shutdown()
        self._closer.shutdown()
        return sorted(files, key=lambda file: (file.table, file.first_id))

    def discard(self) -> None:
        """Delete all that was written. The packer can then be used afresh."""
        wait(self._writes)
        wait(self._closings)
        for writer in self._writers:
            writer.abandon()
        self._buffers, self._writes, self._writers, self._closings = {}, deque(), [], []

    def _buffer_for(self, table: str, schema: pa.Schema) -> _Buffer:
        """The table's buffer, or a new one if rows of this schema cannot share a file with those in it."""
        if buffer := self._buffers.get(table):
            if shared := _shared_schema(table, buffer.schema, schema):
                buffer.schema = shared
                return buffer
            self._flush(table, close=True)
        self._buffers[table] = _Buffer(schema)
        return self._buffers[table]

    def _flush(self, table: str, *, close: bool) -> None:
        buffer = self._buffers.pop(table) if close else self._buffers[table]
        parts, buffer.parts, buffer.bytes = buffer.parts, [], 0
        data = pa.concat_tables(parts or [buffer.schema.empty_table()], promote_options="default")
        if buffer.writer is None:
            is_whole_file = close
            if is_whole_file and table == "steps" and data.num_rows > _WORTH_TIGHTENING:
                data = tightened(data)
            buffer.writer = FileWriter(self._destination, table, self._run, data.schema, is_open=self._is_open)
            self._writers.append(buffer.writer)
        while len(self._writes) >= self._threads:
            self._writes.popleft().result()
        buffer.last_write = self._pool.submit(self._write, buffer.writer, data, buffer.last_write, close)
        self._writes.append(buffer.last_write)

    def _write(self, writer: FileWriter, data: pa.Table, earlier: Future[None] | None, close: bool) -> None:
        if earlier:
            earlier.result()
        if data.num_rows:
            writer.write(_by_name(data) if writer.table == "scalars" else data)
        if close:
            # Closing waits for the disk, which must not hold up the next file's encoding.
            self._closings.append(self._closer.submit(writer.close))


def _by_name(data: pa.Table) -> pa.Table:
    """The rows sorted by name, and otherwise in their order. Ranking the few names first is far quicker."""
    names = data["name"].combine_chunks().dictionary_encode()
    ranks = pc.rank(names.dictionary).cast(pa.int32()).take(names.indices)
    return data.take(pc.array_sort_indices(ranks))


def _shared_schema(table: str, held: pa.Schema, new: pa.Schema) -> pa.Schema | None:
    """A schema under which both can share a file. Steps of different shapes never do."""
    if held.equals(new):
        return held
    if table == "steps":
        return None
    try:
        merged = pa.unify_schemas([held, new])
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        return None
    return merged if len({name.lower() for name in merged.names}) == len(merged) else None
