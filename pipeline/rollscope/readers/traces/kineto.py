"""torch.profiler's Chrome trace, which Kineto writes."""

import re
from dataclasses import replace

import numpy as np

from rollscope.readers.base import Batches, NoOptions
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.readers.traces import layout
from rollscope.readers.traces.event_stream import EVENTS_KEY, EventStream
from rollscope.readers.traces.events import Event, Intervals, complete_by_category, identifier
from rollscope.readers.traces.operators import AUTOGRAD, FSDP, is_collective
from rollscope.readers.traces.recording import UNKNOWN, Recording, recording
from rollscope.sources.cursor import Cursor
from rollscope.sources.source import Source

_FRAMEWORK = {"cpu_op", "operator", "python_function"}
_DEVICE_WORK = {"kernel", "gpu_memcpy", "gpu_memset", "memcpy", "memset"}
# Device events carry the device's number in place of a process id, so they share one lane.
_DEVICE_LANE = -2
# The year 2001. An earlier time is counted from something other than the epoch.
_EPOCH_NS = 10**18

_HEADER = re.compile(r'\s*\{\s*"schemaVersion"\s*:\s*\d+\s*,.*"(deviceProperties|distributedInfo)"\s*:', re.DOTALL)
_SIGN = re.compile(
    r'"(schemaVersion|deviceProperties|distributedInfo|baseTimeNanoseconds)"\s*:'
    r'|"cat"\s*:\s*"(cpu_op|user_annotation|python_function|cuda_runtime|kernel)"'
)


name = "torch"
version = 1
Options = NoOptions


def find(probe: Probe) -> Source | None:
    return probe.source() if _is_mine(probe) else None


def _is_mine(probe: Probe) -> bool:
    text = probe.text
    if not text.lstrip().startswith("{") or (layout.is_engine_front_end(probe.path.name) and not probe.named):
        return False
    # On a large job, the list of process groups pushes the events past the part that is looked at.
    return bool(_HEADER.match(text) or (re.search(EVENTS_KEY.decode(), text) and _SIGN.search(text)))


def read(reading: Reading, options: NoOptions, since: Cursor | None) -> Batches:
    stream = EventStream(reading, Event, reading.path)
    with recording(reading) as record:
        for events in stream:
            for category, group in complete_by_category(events, metadata=[]):
                _add(record, (category or "").lower(), group)

        origin = _origin(reading, stream)
        pids = record.extents.keys() - {_DEVICE_LANE, UNKNOWN}
        owner = next(iter(pids)) if len(pids) == 1 else UNKNOWN if origin.pid is None else origin.pid
        if len(pids) > 1 and owner == UNKNOWN:
            reading.warn(
                "TODO", "it holds several processes, so rank and device time go to none. Ingest each rank's own file"
            )
        yield from record.batches(
            origin,
            offset_ns=_base(reading, stream, record),
            pid_of=lambda lane: lane if lane in pids else owner,
        )


def _add(record: Recording, category: str, events: list[Event]) -> None:
    """Other categories repeat work under another name, or span the whole session whether it ran anything or not."""
    if category in _DEVICE_WORK:
        work = Intervals.of(events)
        collectives = np.array([is_collective(event.name) for event in events])
        record.add_device(np.full(len(events), _DEVICE_LANE), work.lanes, collectives, work.starts, work.ends)
    elif category == "user_annotation":
        work = Intervals.of(events)
        work.observe(record)
        work.keep(record, lambda _: "range")
    elif category in _FRAMEWORK:
        work = Intervals.of(events)
        work.observe(record)
        work.keep(record, _kind_of_operator)
    elif category.endswith(("runtime", "_driver")):
        Intervals.of(events).observe(record)


def _kind_of_operator(name: str) -> str | None:
    return "autograd" if name.startswith(AUTOGRAD) else "function" if name.startswith(FSDP) else None


def _origin(reading: Reading, stream: EventStream[Event]) -> layout.Origin:
    origin = layout.of_torch(reading.path)
    if isinstance(info := stream.field("distributedInfo"), dict) and (rank := identifier(info.get("rank"))) >= 0:
        origin = replace(origin, rank=rank)
    if isinstance(host := stream.field("host_name"), str) and host and host.isprintable():
        origin = replace(origin, host=host)
    return origin


def _base(reading: Reading, stream: EventStream[Event], record: Recording) -> int:
    base = stream.field("baseTimeNanoseconds")
    if re.fullmatch("[0-9]{1,19}", str(base)):
        return int(base)
    if any(end < _EPOCH_NS for _, end in record.extents.values()):
        reading.warn(
            "TODO", "baseTimeNanoseconds is missing, so durations are right but times may not line up with other files"
        )
    return 0
