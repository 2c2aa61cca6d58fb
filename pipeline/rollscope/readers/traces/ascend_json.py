"""Ascend's trace_view.json, alone or in its capture folder."""

import re
from typing import Any

import msgspec
import numpy as np

from rollscope.readers.base import Batches, NoOptions
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.readers.traces import ascend_folder, layout
from rollscope.readers.traces.event_stream import EventStream
from rollscope.readers.traces.events import Event, Intervals, complete_by_category, identifier
from rollscope.readers.traces.operators import kind_of
from rollscope.readers.traces.recording import UNKNOWN, Recording, distinct, recording
from rollscope.sources.cursor import Cursor
from rollscope.sources.source import Source

_FRAMEWORK = {"cpu_op", "python_function", "enqueue", "dequeue"}
_RANGES = ("push/pop", "start/end")
_OVERLAP = "Overlap Analysis"
_BUSY = {"Computing", "Communication"}
# These mark the session, whether anything ran in it or not.
_SWITCHES = {"PROFILING_ENABLE", "PROFILING_DISABLE"}
# A lane of msprof's has the process id above its low ten bits, and the device in the lowest five.
_PID_SHIFT, _DEVICE_MASK = 10, 31

_SIGN = re.compile(rf'"ts"\s*:\s*"\d{{16}}\.\d+"|"name"\s*:\s*"({_OVERLAP}|Ascend Hardware|CANN)"')


class _Arguments(msgspec.Struct, gc=False):
    event_type: Any = None
    task: Any = msgspec.field(default=None, name="Task Id")
    name: Any = None
    labels: Any = None


class _Event(Event, gc=False):
    args: _Arguments | None = None


name = "ascend-json"
version = 1
Options = NoOptions


def find(probe: Probe) -> Source | None:
    return probe.source() if _is_mine(probe) else None


def _is_mine(probe: Probe) -> bool:
    if probe.is_folder:
        return ascend_folder.is_capture(probe)
    if not re.match(r"\s*\[\s*\{", probe.text) or not re.search(r'"ph"\s*:', probe.text):
        return False
    if has_twin(probe) and not (probe.named or probe.options.reader):
        return False
    return probe.path.name.startswith("trace_view.json") or bool(_SIGN.search(probe.text))


def has_twin(probe: Probe) -> bool:
    """Whether the capture's database lies beside the file. Reading both would count it twice."""
    return probe.path.name.startswith("trace_view.json") and len(ascend_folder.databases(probe.path.parent)) == 1


def read(reading: Reading, options: NoOptions, since: Cursor | None) -> Batches:
    file = reading.path
    if file.is_dir():
        if not (files := ascend_folder.timelines(file)):
            raise reading.error(
                "this capture has not been analysed: it has no database or trace_view.json in "
                f"{layout.ASCEND_OUTPUT}. Where torch_npu is installed, call "
                "torch_npu.profiler.profiler.analyse() on this folder."
            )
        file = ascend_folder.only(files, reading)
    origin = layout.of_ascend(file)
    lanes = _Lanes()
    with recording(reading) as record:
        for events in EventStream(reading, _Event, file):
            metadata: list[_Event] = []
            for category, group in complete_by_category(events, metadata):
                if category in _FRAMEWORK:
                    work = Intervals.of(group)
                    work.observe(record)
                    lanes.python.update(distinct(work.lanes))
                    if category == "cpu_op":
                        work.keep(record, kind_of)
                else:
                    _add_msprof(record, group)
            lanes.describe(metadata)
        yield from record.batches(origin, pid_of=lambda lane: lanes.pid(lane, origin.pid), device_of=lanes.device)


def _add_msprof(record: Recording, events: list[_Event]) -> None:
    """A range's copy on the device has the same name, but a task id in place of an event type."""
    ranges, busy, others = [], [], []
    for event in events:
        arguments = event.args
        if arguments and arguments.event_type in _RANGES:
            ranges.append(event)
        elif event.name in _BUSY and (not arguments or (arguments.event_type is None and arguments.task is None)):
            busy.append(event)
        elif event.name not in _SWITCHES:
            others.append(event)
    if others:
        Intervals.of(others).observe(record)
    if ranges:
        work = Intervals.of(ranges)
        work.observe(record)
        work.keep(record, lambda _: "range")
    if busy:
        work = Intervals.of(busy)
        is_communication = np.array([event.name == "Communication" for event in busy])
        record.add_device(work.lanes, work.lanes, is_communication, work.starts, work.ends)


class _Lanes:
    """What is known of each lane. Its description may follow its events, or be lost with the end of the file."""

    def __init__(self) -> None:
        self.python: set[int] = set()
        self._names: dict[int, str] = {}
        self._devices: dict[int, int] = {}

    def describe(self, events: list[_Event]) -> None:
        for event in events:
            if event.args and event.name == "process_name":
                self._names[identifier(event.pid)] = str(event.args.name)
            elif event.args and (label := re.fullmatch("NPU ?([0-9]{1,9})", str(event.args.labels))):
                self._devices[identifier(event.pid)] = int(label[1])

    def pid(self, lane: int, of_folder: int | None) -> int:
        pids = self.python - {UNKNOWN}
        if lane in pids:
            return lane
        if len(pids) == 1:
            return min(pids)
        return of_folder or max(lane, 0) >> _PID_SHIFT or UNKNOWN

    def device(self, lane: int) -> int | None:
        if self._names.get(lane, _OVERLAP) != _OVERLAP:
            return None
        return self._devices.get(lane, UNKNOWN if lane == UNKNOWN else lane & _DEVICE_MASK)
