"""Reads an Arrow IPC stream that a writer may still be adding record batches to."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from rollscope.options import MB
from rollscope.readers.arrow_files import checked_table, rebatch
from rollscope.readers.base import ROW
from rollscope.readers.large_blocks import refuse_large_batch
from rollscope.readers.reading import Reading
from rollscope.schema.arrow import has_dictionary
from rollscope.sources.cursor import Cursor

_END_MARK = b"\xff\xff\xff\xff\0\0\0\0"
_CHECKPOINT_BYTES = MB


class GrowingStream:
    def __init__(self, reading: Reading, since: Cursor | None) -> None:
        self._reading = reading
        self._first_row = since.position if since else 1
        known = since.state["checkpoints"] if since else []
        # The first rows of some record batches, each with the batch's byte offset.
        self._checkpoints_before = [[row, offset] for row, offset in known if row <= self._first_row]
        self._checkpoints: list[list[int]] = []
        self._next_row = 1

    def read(self, names: list[str]) -> Iterator[pa.Table | Cursor]:
        """The named columns, of which `_row` is one, and then the cursor. Rows are never open."""
        self._checkpoints, self._next_row = list(self._checkpoints_before), 1
        row = self._first_row
        for table in rebatch(table.select([name for name in names if name != ROW]) for table in self._tables()):
            yield table.append_column(ROW, pa.array(np.arange(row, row + table.num_rows)))
            row += table.num_rows
        yield Cursor(self._next_row, {"checkpoints": self._checkpoints})

    def _tables(self) -> Iterator[pa.Table]:
        with self._reading.path.open_arrow() as file:
            stream = pa.ipc.open_stream(file)
            if self._checkpoints:
                self._next_row, offset = self._checkpoints[-1]
                file.seek(offset)
            # A batch depends on the dictionaries that were sent before it, so those must not be skipped.
            can_seek = not any(has_dictionary(field.type) for field in stream.schema)
            while (batch := self._next_batch(stream, file)) is not None:
                skipped = max(0, self._first_row - self._next_row)
                self._next_row += batch.num_rows
                last_offset = self._checkpoints[-1][1] if self._checkpoints else 0
                if can_seek and file.tell() - last_offset >= _CHECKPOINT_BYTES:
                    self._checkpoints.append([self._next_row, file.tell()])
                if skipped < batch.num_rows:
                    yield checked_table(batch).slice(skipped)

    def _next_batch(self, stream: pa.ipc.RecordBatchStreamReader, file: pa.NativeFile) -> pa.RecordBatch | None:
        """None at the end of the stream, or of the bytes that are to be read of it."""
        start, size = file.tell(), self._reading.main.size
        if limit := self._reading.memory_limit:
            refuse_large_batch(self._reading.path, file, start, limit)
        try:
            batch = next(stream, None)
        except (OSError, pa.ArrowInvalid):
            is_closed = file.read_at(len(_END_MARK), size - len(_END_MARK)) == _END_MARK
            if file.tell() < size or is_closed:
                raise
            batch = None
        if batch is not None and file.tell() <= size:
            return batch
        rest = file.read_at(min(len(_END_MARK), size - start), start)
        if rest not in (b"", _END_MARK):
            self._reading.torn(self._next_row)
        return None
