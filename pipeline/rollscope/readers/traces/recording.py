"""Holds what a trace shows until its clock, rank and processes are known, which may be at its last byte."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rollscope.errors import counted
from rollscope.options import MB
from rollscope.readers.base import Batch, Batches
from rollscope.readers.reading import Reading
from rollscope.readers.traces.layout import Origin
from rollscope.schema.arrow import constant

Ints = NDArray[np.int64]

# Stands for an unknown process, thread or device until it is written as NULL.
UNKNOWN = -1
# Times stay below this (the year 2116), so that adding two of them cannot overflow.
MAX_NS = 2**62

_BATCH_ROWS = 1 << 16
_INT, _TEXT = pa.int64(), pa.string()
_TIMES = {"start_ns": _INT, "end_ns": _INT}
_SPANS = pa.schema({"pid": _INT, "tid": _INT, "kind": _TEXT, "name": _TEXT} | _TIMES)
_DEVICE_SPANS = pa.schema({"pid": _INT, "device": _INT, "kind": _TEXT} | _TIMES)
_CAPTURES = pa.schema(
    {"host": _TEXT, "pid": _INT, "rank": _INT, "name": _TEXT, "iteration": _INT} | _TIMES | {"has_device": pa.bool_()}
)


class Recording:
    """Rows are filed under a lane: any number that `batches` can later turn into a process id."""

    def __init__(self, reading: Reading, spans: IO[bytes], device_spans: IO[bytes]) -> None:
        self._reading = reading
        self._spans, self._device_spans = _Shelf(spans, _SPANS), _Shelf(device_spans, _DEVICE_SPANS)
        self._devices: set[tuple[int, int]] = set()
        self._unreadable = 0
        self.extents: dict[int, tuple[int, int]] = {}

    def observe(self, lanes: Ints, starts: Ints, ends: Ints) -> NDArray[np.bool_]:
        """Widen the lanes' extents. Returns which of the intervals are whole."""
        timed = (starts > -MAX_NS) & (starts < MAX_NS) & (ends < MAX_NS)
        self._unreadable += len(timed) - int(timed.sum())
        whole = timed & (ends >= starts)
        if not whole.all():
            lanes, starts, ends = lanes[whole], starts[whole], ends[whole]
        for lane in distinct(lanes):
            own = lanes == lane
            self._widen(self.extents, lane, int(starts[own].min()), int(ends[own].max()))
        return whole

    def add_spans(
        self, lanes: Ints, tids: Ints, kinds: Sequence[str], names: Sequence[str], starts: Ints, ends: Ints
    ) -> None:
        """Host-side spans, which `observe` has seen. One that ends before it starts was never closed."""
        if not len(lanes):
            return
        timed = (starts > -MAX_NS) & (starts < MAX_NS) & (ends < MAX_NS)
        unfinished = timed & (ends < starts)
        self._reading.warn("TODO", "ranges that were never closed were left out: {n}", int(unfinished.sum()))
        rows = _batch(_SPANS, lanes, tids, kinds, names, starts, ends)
        whole = timed & ~unfinished
        self._spans.add(rows if whole.all() else rows.filter(whole))

    def add_device(
        self, lanes: Ints, devices: Ints, is_communication: NDArray[np.bool_], starts: Ints, ends: Ints
    ) -> None:
        """Device work, which this observes. Overlapping intervals of a kind are merged."""
        whole = self.observe(lanes, starts, ends)
        for lane in distinct(lanes[whole]):
            in_lane = whole & (lanes == lane)
            for device in distinct(devices[in_lane]):
                self._devices.add((lane, device))
                for kind, of_kind in (("compute", ~is_communication), ("communication", is_communication)):
                    if (own := in_lane & (devices == device) & of_kind).any():
                        times = _merged(starts[own], ends[own])
                        labels = [np.full(len(times[0]), lane), np.full(len(times[0]), device), [kind] * len(times[0])]
                        self._device_spans.add(_batch(_DEVICE_SPANS, *labels, *times))

    def batches(
        self,
        origin: Origin,
        *,
        offset_ns: int = 0,
        pid_of: Callable[[int], int] = lambda lane: lane,
        device_of: Callable[[int], int | None] = lambda device: device,
    ) -> Batches:
        """All three tables. Where `device_of` gives None, the work was not a device's after all."""
        reading = self._reading
        reading.framework = origin.framework
        if self._unreadable:
            reading.damaged("TODO", f"left out {counted(self._unreadable, 'event')} without a readable time")
        extents: dict[int, tuple[int, int]] = {}
        for lane, (start, end) in self.extents.items():
            self._widen(extents, pid_of(lane), start + offset_ns, end + offset_ns)
        if not extents:
            reading.warn("TODO", "the trace holds no activity")
        if any(abs(time) >= MAX_NS for extent in extents.values() for time in extent) or abs(offset_ns) >= MAX_NS:
            raise reading.error("its times lie past the year 2116, so its clock is corrupt. Record it again.")
        # A rank names one process, so among several it goes only to the one that is known to have it.
        ranked = next(iter(extents)) if len(extents) == 1 else origin.pid
        with_device = {pid_of(lane) for lane, device in self._devices if device_of(device) is not None}
        shared = {"host": origin.host, "name": origin.name, "iteration": origin.iteration}
        rows = [
            {"pid": None if pid == UNKNOWN else pid, "rank": origin.rank if pid == ranked else None}
            | {"start_ns": start, "end_ns": end, "has_device": pid in with_device}
            for pid, (start, end) in sorted(extents.items())
        ] or [{"pid": origin.pid, "rank": origin.rank, "has_device": False}]
        yield Batch("captures", pa.Table.from_pylist([shared | row for row in rows], _CAPTURES))

        def rank_of(lane: int) -> int | None:
            return origin.rank if pid_of(lane) == ranked else None

        for held in self._spans.tables():
            process = {"pid": _known(_mapped(held["pid"], pid_of)), "rank": _mapped(held["pid"], rank_of)}
            own = {"tid": _known(held["tid"]), "kind": held["kind"], "name": held["name"]}
            host = constant(origin.host, held.num_rows, _TEXT)
            yield Batch("spans", pa.table({"host": host} | process | own | _shifted(held, offset_ns)))
        for held in self._device_spans.tables():
            devices = _mapped(held["device"], device_of)
            own = {"pid": _known(_mapped(held["pid"], pid_of)), "device": _known(devices), "kind": held["kind"]}
            yield Batch("device_spans", pa.table(own | _shifted(held, offset_ns)).filter(devices.is_valid()))

    @staticmethod
    def _widen(extents: dict[int, tuple[int, int]], key: int, start: int, end: int) -> None:
        first, last = extents.get(key, (start, end))
        extents[key] = (min(first, start), max(last, end))


@contextmanager
def recording(reading: Reading) -> Iterator[Recording]:
    reading.scratch.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.SpooledTemporaryFile(16 * MB, dir=str(reading.scratch)) as spans,
        tempfile.SpooledTemporaryFile(16 * MB, dir=str(reading.scratch)) as device_spans,
    ):
        yield Recording(reading, spans, device_spans)


class _Shelf:
    """Rows that wait in a file, and come back in tables of a bounded size."""

    def __init__(self, file: IO[bytes], schema: pa.Schema) -> None:
        self._file, self._schema = file, schema
        self._sizes: list[int] = []

    def add(self, rows: pa.RecordBatch) -> None:
        if rows.num_rows:
            self._sizes.append(self._file.write(rows.serialize()))

    def tables(self) -> Iterator[pa.Table]:
        self._file.seek(0)
        waiting, rows = [], 0
        for number, size in enumerate(self._sizes, 1):
            waiting.append(pa.ipc.read_record_batch(pa.py_buffer(self._file.read(size)), self._schema))
            rows += waiting[-1].num_rows
            if rows >= _BATCH_ROWS or number == len(self._sizes):
                yield pa.Table.from_batches(waiting).combine_chunks()
                waiting, rows = [], 0


def _batch(schema: pa.Schema, *columns: object) -> pa.RecordBatch:
    arrays = [pa.array(column, kind) for column, kind in zip(columns, schema.types, strict=True)]
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


def distinct(values: Ints) -> list[int]:
    if len(values) and (values == values[0]).all():
        return [int(values[0])]
    return sorted(set(values.tolist()))


def _merged(starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    order = starts.argsort(kind="stable")
    starts, reach = starts[order], np.maximum.accumulate(ends[order])
    gap = starts[1:] > reach[:-1]
    return starts[np.append(True, gap)], reach[np.append(gap, True)]


def _mapped(column: pa.ChunkedArray, function: Callable[[int], int | None]) -> pa.Array:
    coded = column.combine_chunks().dictionary_encode()
    return pa.array([function(value) for value in coded.dictionary.to_pylist()], _INT).take(coded.indices)


def _known(column: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(column, UNKNOWN), None, column)


def _shifted(held: pa.Table, offset_ns: int) -> dict[str, pa.ChunkedArray]:
    return {name: pc.add(held[name], offset_ns) for name in _TIMES}
