"""pyarrow aborts the process if it is asked about a column whose metadata is damaged. So these run in children."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import rollscope
from rollscope import options
from rollscope.store import files
from rollscope.store.manifest import read_manifest
from tests.faults.children import run
from tests.support import steps_of, write

ROOT = Path("rollscope-store")
# In Thrift's compact form: the field `type` of a schema element, with the value INT64, and then `repetition_type`.
_OPTIONAL_INTEGER, _REQUIRED_INTEGER = b"\x15\x04\x25\x02", b"\x15\x04\x25\x00"
# A column's two histograms of levels, with no entry and two, and then with one each.
_HISTOGRAMS = b"\x29\x06\x19\x26\x00\x04", b"\x29\x16\x00\x19\x16\x04"


def change_footer(path, old, new):
    content = path.read_bytes()
    start = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
    assert old in content[start:]
    path.write_bytes(content[:start] + content[start:].replace(old, new, 1))


def allow_small_limits():
    options._SMALLEST_MEMORY_LIMIT = 0


@pytest.fixture
def steps_file(monkeypatch):
    """It has three row groups, with an episode in each."""
    monkeypatch.setattr(files, "_GROUP_ROWS", 2)
    write("logs/a.parquet", steps_of([1, 2], [3, 4], [5, 6]))
    rollscope.ingest("logs")
    (file,) = read_manifest(ROOT).files_of("steps")
    assert pq.read_metadata(ROOT / file.path).num_row_groups == 3
    return ROOT / file.path


@pytest.mark.long
def test_an_input_with_a_large_row_group_is_refused():
    rows = 200_000
    table = pa.table({"episode": range(rows), "reward": [1.0] * rows})
    pq.write_table(table, "a.parquet", use_dictionary=False)
    change_footer(Path("a.parquet"), _OPTIONAL_INTEGER, _REQUIRED_INTEGER)
    ran = run("ingest", "a.parquet", "--memory-limit", "8MB", setup=[allow_small_limits])
    assert (ran.code, "a.parquet" in ran.err, "histogram size mismatch" in ran.err) == (3, True, True), ran


@pytest.mark.long
def test_export_names_a_damaged_file_of_the_store(steps_file):
    change_footer(steps_file, _OPTIONAL_INTEGER, _REQUIRED_INTEGER)
    ran = run("export", "-o", "out.parquet")
    problem = f"{steps_file.name} cannot be read (altered: its checksum differs). Run `rollscope store verify`."
    assert (ran.code, problem in ran.err, Path("out.parquet").exists()) == (3, True, False), ran


@pytest.mark.long
def test_show_outlasts_damage_to_metadata_that_it_does_not_need():
    frames = pa.array([[0.0] * 100_000] * 2, pa.list_(pa.float32(), 100_000))
    pq.write_table(pa.table(steps_of([1, 2]) | {"observation": frames}), "a.parquet")
    rollscope.ingest("a.parquet")
    (file,) = read_manifest(ROOT).files_of("steps")
    change_footer(ROOT / file.path, *_HISTOGRAMS)
    ran = run("show", "0", "--shapes", "--format", "json")
    assert ran.code == 0, ran
    assert [row["reward"] for row in ran.json["rows"]] == [1, 2]


@pytest.mark.parametrize("byte", [b"\x1d", b"\x1e"])
def test_a_query_does_not_take_a_damaged_footer_for_a_mistake_of_the_user(cli, steps_file, byte):
    change_footer(steps_file, _OPTIONAL_INTEGER, byte + _OPTIONAL_INTEGER[1:])
    assert "store verify" in cli("sql", "FROM steps", code=3).err


def test_export_reads_only_the_row_groups_of_its_episodes(cli, steps_file, monkeypatch):
    read, numbers = pq.ParquetFile.read_row_group, []
    monkeypatch.setattr(pq.ParquetFile, "read_row_group", lambda file, n: numbers.append(n) or read(file, n))
    cli("export", "--where", "total_reward = 7", "-o", "out.parquet")
    assert (numbers, pq.read_table("out.parquet")["reward"].to_pylist()) == ([1], [3, 4])


def test_replacing_a_source_does_not_hide_damage_to_the_file_that_it_shares(cli):
    for number in range(2):
        write(f"logs/{number}.parquet", steps_of([number, 1]))
    rollscope.ingest("logs")
    (file,) = read_manifest(ROOT).files_of("steps")
    change_footer(ROOT / file.path, b"parquet-cpp", b"parquet-cpq")
    write("logs/1.parquet", steps_of([50]))
    assert f"{file.path} cannot be read (altered" in cli("ingest", "logs", code=3).err
    assert [damage.file for damage in rollscope.Store().verify()] == [file.path]
