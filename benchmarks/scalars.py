"""Ingest of event files beside tbparse and TensorBoard's own reader, which get an environment of their own."""

import json
import shutil
import struct
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import google_crc32c
import numpy as np
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.proto.summary_pb2 import Summary

from benchmarks.harness import Row, agree, measure, race, rollscope

_SCALARS = 5_000_000
_FILES = 1000
_FIGURES = ("reward", "entropy", "approx_kl", "value_loss", "explained_variance")
_TAGS = [f"{group}/{figure}" for group in ("train", "rollout", "eval", "losses") for figure in _FIGURES]
_STEPS_APART = 128

# Each prints the number of values, the sum of their steps and their own sum.
_TBPARSE = """
import json, sys, tbparse
frame = tbparse.SummaryReader(sys.argv[1]).scalars
print(json.dumps([len(frame), int(frame.step.sum()), float(frame.value.sum())]))
"""
_ACCUMULATOR = """
import json, pathlib, sys
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
count = steps = values = 0
for folder in pathlib.Path(sys.argv[1]).iterdir():
    accumulator = EventAccumulator(str(folder), size_guidance={"scalars": 0}).Reload()
    for tag in accumulator.Tags()["scalars"]:
        for event in accumulator.Scalars(tag):
            count, steps, values = count + 1, steps + event.step, values + event.value
print(json.dumps([count, steps, values]))
"""
_PEERS = {"`tbparse`, run once": _TBPARSE, "`EventAccumulator` with no subsampling, run once": _ACCUMULATOR}
_TOTALS = "SELECT count(*) AS n, sum(iteration)::BIGINT AS steps, sum(value) AS total FROM trainer_metrics"


def rows(folder: Path, scale: float) -> Iterator[Row]:
    uv, python = Path(sys.executable).parent / "uv", folder / "peers/bin/python"
    subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, folder / "peers"], check=True)
    packages = ["tbparse==0.0.9", "tensorboard==2.22.0"]
    subprocess.run([uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", python, *packages], check=True)

    logs, store, count = folder / "logs", folder / "store", int(_SCALARS * scale)
    for files in (1, max(2, int(_FILES * scale))):
        shutil.rmtree(logs, ignore_errors=True)
        for seed in range(files):
            write_events(logs / f"seed{seed}/events.out.tfevents.1700000000.host", count // files, seed)
        clear = partial(shutil.rmtree, store, ignore_errors=True)
        (ours,) = race(rollscope("ingest", logs, "--store", store), before=clear)
        (totals,) = measure(rollscope("sql", _TOTALS, "--store", store, "--format", "json")).rows
        place = "one event file" if files == 1 else f"{files:,} event files"
        for beside, script in _PEERS.items():
            peer = measure([python, "-c", script, logs])
            agree(list(totals.values()), json.loads(peer.answer))
            yield Row(f"`ingest` of {totals['n']:,} scalars in {place}", beside, ours, peer, faster=20, under_mb=500)


def write_events(path: Path, count: int, seed: int) -> None:
    """An event for each value, as `add_scalar` makes. The peers verify the checksums, so they vouch for the file."""
    path.parent.mkdir(parents=True)
    event = Event(summary=Summary(value=[Summary.Value()]))
    (value,) = event.summary.value
    with path.open("wb") as file:
        file.write(event_record(Event(wall_time=1.7e9, file_version="brain.Event:2")))
        for number, drawn in enumerate(np.random.default_rng(seed).normal(1, 1, count).tolist()):
            update, tag = divmod(number, len(_TAGS))
            event.wall_time, event.step = 1.7e9 + number / 100, _STEPS_APART * (update + 1)
            value.tag, value.simple_value = _TAGS[tag], drawn
            file.write(event_record(event))


def event_record(event: Event) -> bytes:
    """tensorboardX's own writer takes its checksums in Python, which would last minutes."""
    payload = event.SerializeToString()
    return _checked(struct.pack("<Q", len(payload))) + _checked(payload)


def _checked(data: bytes) -> bytes:
    crc = google_crc32c.value(data)
    return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)
