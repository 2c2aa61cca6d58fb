"""Seeded damage to every binary format, under a cap on time and memory. ROLLSCOPE_DAMAGES sets the cases for each."""

import gzip
import os
import random
import resource
import shutil
import signal
import traceback
from collections import Counter
from functools import partial
from pathlib import Path

import h5py
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import rollscope
from rollscope.errors import InputError
from rollscope.ingestion.ingest import Target, ingest_paths
from rollscope.ingestion.report import Progress
from rollscope.options import IngestOptions
from rollscope.readers.ipc_sizes import need_of_batch
from rollscope.readers.text import stream
from rollscope.store.manifest import read_manifest
from tests.faults.binary_samples import FORMATS
from tests.faults.children import exit_code_of, run

CASES = int(os.environ.get("ROLLSCOPE_DAMAGES") or 12)
# Of address space, beyond what the process has when it starts.
_MOST_BYTES = 3 << 30
# On the processor, and on the clock.
_MOST_SECONDS, _MOST_WAITING_SECONDS = 10, 120
_NUMBERS = {
    "scalars": ("iteration", "name", "value", "wall_time"),
    "episodes": ("iteration", "total_reward", "length"),
    "spans": ("name", "start_ns", "end_ns"),
    "device_spans": ("kind", "start_ns", "end_ns"),
}


def ingested(folder):
    """The stored numbers, and all that the user is told."""
    store = Path("store").absolute()
    shutil.rmtree(store, ignore_errors=True)
    try:
        report = ingest_paths([folder], Target(store, throwaway=True), IngestOptions(), Progress())
    except InputError as error:
        return Counter(), [str(error)]
    numbers = Counter()
    for file in read_manifest(store).files:
        if names := _NUMBERS.get(file.table):
            with pq.ParquetFile(store / file.path) as parquet:
                rows = parquet.read(use_threads=False).to_pylist()
            numbers.update(repr([row.get(name) for name in names]) for row in rows)
    return numbers, [*report.refusals, *report.warnings]


def try_cases(name, first):
    """In a child. It notes each case before it begins, and appends what is wrong to the file `faults`."""
    limit = psutil.Process().memory_info().vms + _MOST_BYTES
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    stream.BLOCK_BYTES = 8192  # As in a large compressed file, lines are then taken before its checksum is reached.
    kind, folder = FORMATS[name], Path("whole")
    path = max((each for each in folder.rglob("*") if each.is_file()), key=lambda each: each.stat().st_size)
    content = path.read_bytes()
    whole, _ = ingested(folder)
    assert whole, "the sample gives no numbers"
    for case in range(first, CASES):
        Path("case").write_text(str(case))
        # A folder of its own, so that no cache mistakes it for an earlier case.
        copy = shutil.copytree(folder, Path(f"case-{case}"))
        damaged = kind.damage(content, random.Random(f"{name} {case}"))
        (copy / path.relative_to(folder)).write_bytes(damaged)
        signal.setitimer(signal.ITIMER_PROF, _MOST_SECONDS)
        signal.alarm(_MOST_WAITING_SECONDS)
        try:
            check(copy, whole, has_checksum=kind.has_checksum, is_cut=len(damaged) < len(content))
        except Exception:
            with Path("faults").open("a") as faults:
                faults.write(f"case {case}: {traceback.format_exc(-3)}\n")
        else:
            shutil.rmtree(copy)


def check(folder, whole, *, has_checksum, is_cut):
    numbers, told = ingested(folder)
    assert all(message.strip() for message in told)
    if numbers != whole:
        Path("noticed").touch()
    if has_checksum:
        assert not numbers - whole, f"changed numbers: {list(numbers - whole)[:3]}, told {told}"
        # Loggers leave cut tails as a matter of course.
        assert numbers == whole or told or is_cut, f"numbers were lost without a word: {list(whole - numbers)[:3]}"


@pytest.mark.long
@pytest.mark.parametrize("name", FORMATS)
def test_damage_gives_a_message_and_never_a_crash_a_hang_or_a_changed_number(name):
    Path("whole").mkdir()
    FORMATS[name].make(Path("whole"))
    Path("faults").touch()
    first, deaths = 0, []
    while code := exit_code_of(try_cases, name, first):
        case = int(Path("case").read_text())
        assert case >= first, "the whole sample cannot be read"
        deaths.append(f"case {case}: exit {code}\n")
        first = case + 1
    faults = "".join(deaths) + Path("faults").read_text()
    assert not faults, faults
    assert Path("noticed").exists(), "no damage reached the numbers"


def whole_file(name):
    Path("whole").mkdir()
    FORMATS[name].make(Path("whole"))
    (path,) = Path("whole").iterdir()
    return path


@pytest.mark.parametrize("name", ["robomimic-hdf5", "d4rl-hdf5"])
def test_a_heap_on_which_the_hdf5_library_would_hang_is_refused(name):
    path = whole_file(name)
    if name == "d4rl-hdf5":
        with h5py.File(path, "a") as file:
            file["infos/goal"] = ["left"] * len(file["rewards"])
    data = bytearray(path.read_bytes())
    data[data.index(b"GCOL") + 25] = 4  # The first object now ends among zeros.
    path.write_bytes(data)
    ran = run("ingest", path, setup=[partial(signal.setitimer, signal.ITIMER_PROF, _MOST_SECONDS)])
    assert (ran.code, f"{path.name}: the HDF5 file cannot be read (the heap at byte" in ran.err) == (3, True), ran


@pytest.mark.parametrize(("name", "member"), [("npz", b"ep_lengths.npy"), ("eval-deflate", b"samples/2")])
def test_a_member_whose_name_is_damaged_is_not_left_out_in_silence(name, member):
    path = whole_file(name)
    data = bytearray(path.read_bytes())
    data[data.rindex(member)] ^= 1
    path.write_bytes(data)
    numbers, (refusal,) = ingested(path)
    assert (numbers, path.name in refusal) == (Counter(), True)


def test_a_compressed_trace_that_seems_cut_short_and_has_a_broken_event_is_refused():
    path = whole_file("gzip-trace")
    text = gzip.decompress(path.read_bytes())
    path.write_bytes(gzip.compress(text.replace(b'"dur":', b'"dur";', 1))[:-12])
    numbers, (refusal,) = ingested(path)
    assert (numbers, "compressed data is corrupt" in refusal) == (Counter(), True)


def test_lines_from_before_a_failed_checksum_are_not_stored(monkeypatch):
    monkeypatch.setattr(stream, "BLOCK_BYTES", 8192)
    path = whole_file("gzip-log")
    text = gzip.decompress(path.read_bytes())
    path.write_bytes(gzip.compress(text, compresslevel=0).replace(b"\n1,4.625", b"\n1,5.625"))
    numbers, (refusal,) = ingested(path)
    assert (numbers, "CRC check failed" in refusal) == (Counter(), True)


@pytest.mark.parametrize("name", ["zstd-log", "zstd-episodes"])
def test_nothing_is_stored_of_a_zstd_file_that_fails_its_checksum(monkeypatch, name):
    monkeypatch.setattr(stream, "BLOCK_BYTES", 8192)
    path = whole_file(name)
    assert ingested(path)[0]
    data = bytearray(path.read_bytes())
    data[-1] ^= 1
    path.write_bytes(data)
    numbers, (told,) = ingested(path)
    assert (numbers, path.name in told) == (Counter(), True)


@pytest.mark.parametrize("codec", [None, "zstd"])
@pytest.mark.parametrize("new_writer", [pa.ipc.new_file, pa.ipc.new_stream])
def test_sizing_a_damaged_arrow_batch_leaves_the_damage_to_the_reading(new_writer, codec):
    table, sink, chance = pa.table({"reward": [0.5] * 500}), pa.BufferOutputStream(), random.Random(0)
    with new_writer(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression=codec)) as writer:
        writer.write_table(table, max_chunksize=100)
    whole = sink.getvalue().to_pybytes()
    start = len(b"ARROW1\0\0") if new_writer is pa.ipc.new_file else 0
    assert 800 <= need_of_batch(pa.BufferReader(whole), start) < 1000
    for _ in range(1000):
        damaged = bytearray(whole)
        damaged[chance.randrange(400)] = chance.choice([0, 128, 255])
        assert need_of_batch(pa.BufferReader(bytes(damaged)), start) >= 0


def test_a_packed_table_that_does_not_unpack_is_said_to_be_cut_or_corrupt():
    path = Path("steps.csv.zst")
    path.write_bytes(pa.compress(b"episode_id,reward\n1,0.5\n" * 1000, "zstd", asbytes=True)[:-8])
    with pytest.raises(InputError, match="If it is cut short or corrupt, copy it again"):
        rollscope.ingest(path)
