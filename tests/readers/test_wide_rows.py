"""Batches have a size in bytes, however wide the rows are."""

from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rollscope.options import MB
from rollscope.readers import arrow_files
from rollscope.readers.control import hdf5, step_arrays
from rollscope.schema.sizes import working_bytes
from rollscope.sources.location import Location

BUDGET = 100_000
ROWS = 600


def pixels(size):
    return pa.FixedSizeListArray.from_arrays(pa.array(np.arange(ROWS * size).astype(np.uint8)), size)


WIDE = {
    "pixels": lambda: pixels(3000),
    "pixels in a struct": lambda: pa.StructArray.from_arrays([pixels(3000).cast(pa.list_(pa.uint8()))], ["camera"]),
    "tensors": lambda: pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((ROWS, 50, 60), np.uint8)),
    "texts": lambda: pa.array([f"{row}".ljust(10_000) for row in range(ROWS)]),
    "one repeated frame": lambda: pa.array([bytes(10_000)] * ROWS),
    "frames of a fixed size": lambda: pa.array([bytes(10_000)] * ROWS, pa.binary(10_000)),
    "wide only in later row groups": lambda: pa.array([f"{row}".ljust(10_000 * (row >= 400)) for row in range(ROWS)]),
}


def read(path, **more):
    return list(arrow_files.read_tables(Location.local(path), ["step", "cell"], batch_bytes=BUDGET, **more))


@pytest.mark.parametrize("kind", WIDE)
def test_wide_rows_come_in_small_batches(kind):
    pq.write_table(pa.table({"step": range(ROWS), "cell": WIDE[kind]()}), "a.parquet", row_group_size=200)
    tables = read("a.parquet")
    assert pa.concat_tables(tables).equals(pq.read_table("a.parquet"))
    sizes = [working_bytes(table) for table in tables]
    assert max(sizes) <= 1.5 * BUDGET
    assert min(sizes[:-1]) >= BUDGET / 4


@pytest.mark.parametrize("coded", [[], ["cell"]])
def test_narrow_rows_come_in_large_batches(coded):
    cells = [f"name {row % 3000}" for row in range(50_000)]
    pq.write_table(pa.table({"step": range(len(cells)), "cell": cells}), "a.parquet")
    tables = read("a.parquet", coded=coded)
    assert pa.concat_tables(tables)["cell"].to_pylist() == cells
    assert min(len(table) for table in tables[:-1]) > 2000


def test_hdf5_frames_of_variable_length_come_in_small_slices():
    with h5py.File("a.hdf5", "w") as file:
        frames = file.create_dataset("frames", (40,), h5py.vlen_dtype(np.uint8))
        for row in range(40):
            frames[row] = np.full(300_000 + row, row, np.uint8)
    with hdf5.opened(Location.local("a.hdf5")) as root:
        parts = [arrays[()] for _, arrays in step_arrays.slices(root.datasets("frames"), 40, MB)]
    assert [len(frame) - 300_000 for part in parts for frame in part] == list(range(40))
    assert max(sum(map(len, part)) for part in parts) <= MB


def write_large_frames(path, rows_per_group):
    frames = [b"%d" % row + bytes(MB) for row in range(12)]
    table = pa.table({"episode": [0] * 12, "reward": [1.0] * 12, "observation": frames})
    if path.endswith(".parquet"):
        pq.write_table(table, path, row_group_size=rows_per_group)
    else:
        with pa.ipc.new_file(path, table.schema) as writer:
            writer.write_table(table, max_chunksize=rows_per_group)


@pytest.mark.parametrize(("path", "size"), [("a.parquet", "24 MB"), ("a.arrow", "12 MB")])
def test_a_block_past_the_limit_is_refused_with_a_remedy_that_works(cli, monkeypatch, path, size):
    monkeypatch.setattr("rollscope.options._SMALLEST_MEMORY_LIMIT", 0)
    write_large_frames(path, 12)
    error = cli("ingest", path, "--memory-limit", "10MB", code=3).err
    assert path in error
    assert f"takes {size} at once, and the memory limit is 10 MB. Raise --memory-limit, or write" in error

    assert "12 rows" in cli("ingest", path, "--store", "more", "--memory-limit", "30MB").out
    assert "12 rows" in cli("ingest", path, "--store", "unlimited").out
    write_large_frames(path, 2)
    assert "12 rows" in cli("ingest", path, "--memory-limit", "10MB").out


@pytest.mark.parametrize("codec", ["zstd", "lz4", None])
@pytest.mark.parametrize("new_writer", [pa.ipc.new_file, pa.ipc.new_stream])
def test_an_arrow_batch_counts_by_its_unpacked_size_wherever_it_lies(cli, monkeypatch, new_writer, codec):
    monkeypatch.setattr("rollscope.options._SMALLEST_MEMORY_LIMIT", 0)
    envs = pa.array(["a"] * 14).dictionary_encode()
    table = pa.table({"episode": [0] * 14, "reward": [1.0] * 14, "env": envs, "observation": [bytes(MB)] * 14})
    with new_writer("a.arrow", table.schema, options=pa.ipc.IpcWriteOptions(compression=codec)) as writer:
        for part in (table[:1], table[1:2], table[2:]):
            writer.write_table(part)
    error = cli("ingest", "a.arrow", "--memory-limit", "10MB", code=3).err
    assert "a.arrow: reading its record batch at byte" in error
    assert "takes 12 MB at once, and the memory limit is 10 MB" in error
    assert "14 rows" in cli("ingest", "a.arrow", "--memory-limit", "13MB").out


def test_a_large_row_group_of_small_pages_is_read():
    cells = [f"{row}".ljust(10_000) for row in range(ROWS)]
    pq.write_table(pa.table({"step": range(ROWS), "cell": cells}), "a.parquet", write_batch_size=8)
    assert pq.read_metadata("a.parquet").row_group(0).total_byte_size > 5 * MB
    assert sum(map(len, read("a.parquet", memory_limit=3 * MB))) == ROWS


def test_lack_of_memory_is_not_blamed_on_the_file_alone(cli, monkeypatch):
    def fail(*_, **__):
        raise pa.ArrowMemoryError("malloc of size 1024 failed")

    write_large_frames("a.parquet", 12)
    monkeypatch.setattr(arrow_files, "sized_tables", fail)
    assert "The machine ran out of memory. Set --memory-limit" in cli("ingest", "a.parquet", code=3).err


def test_a_damaged_footer_does_not_end_the_process():
    table = pa.table({"step": range(4), "cell": [["a", "b"]] * 4})
    pq.write_table(table, "a.parquet", store_schema=False, write_statistics=False)
    whole = Path("a.parquet").read_bytes()
    footer_bytes = int.from_bytes(whole[-8:-4], "little")
    refused = 0
    for place in range(len(whole) - 8 - footer_bytes, len(whole) - 8):
        damaged = bytearray(whole)
        damaged[place] ^= 0x10
        Path("a.parquet").write_bytes(damaged)
        try:
            # Ingest takes the names from the schema, so it never asks for a damaged one.
            if arrow_files.read_schema(Location.local("a.parquet")).names == table.column_names:
                read("a.parquet", memory_limit=500 * MB)
        except (OSError, UnicodeError, pa.ArrowException):
            refused += 1
    assert refused > footer_bytes / 4
