import json
from pathlib import Path

import pytest

import rollscope
from rollscope.store.manifest import read_manifest
from tests.support import steps_of, write

ROOT = Path("rollscope-store")


def tables():
    return [rollscope.sql(f"FROM {table} ORDER BY ALL").rows() for table in ("episodes", "steps", "sources")]


@pytest.fixture
def store():
    for number in range(4):
        write(f"logs/{number}.parquet", steps_of([number, 1], [2]) | {"obs": [[1.0]] * 3 if number % 2 else ["a"] * 3})
        rollscope.ingest("logs")
    return rollscope.Store()


def test_compact_merges_files_and_changes_no_row(cli, store):
    before = tables()
    assert cli.rows("store", "compact")[0]["files_written"] == 5
    assert len(read_manifest(ROOT).files) == 5  # Episodes, sources, inspections, and steps of two shapes.
    assert cli.rows("store", "vacuum", "--older-than", "1h")[0]["files_removed"] == 0
    assert cli.rows("store", "vacuum")[0]["files_removed"] == 16
    assert (tables(), store.verify(), store.compact().files_removed) == (before, [], 0)


def test_a_source_can_be_replaced_after_compaction(store):
    store.compact()
    write("logs/1.parquet", steps_of([50]))
    rollscope.ingest("logs")
    assert rollscope.summarize().total_reward == rollscope.sql("SELECT sum(reward) FROM steps").item() == 64


@pytest.mark.notices("no-episodes")
def test_a_reader_keeps_its_snapshot_until_vacuum(store):
    episodes = rollscope.scan("episodes")
    store.remove("logs")
    assert (episodes.collect().height, rollscope.summarize(store).episodes) == (8, 0)
    store.vacuum()
    assert list((ROOT / "data").iterdir()) == []


def test_remove_takes_one_run_only(cli, store):
    rollscope.generate("long-horizon")
    assert "Did you mean 'logs'?" in cli("store", "remove", "log", code=2).err
    cli("store", "remove", "logs")
    assert [row["run"] for row in cli.rows("runs")] == ["long-horizon"]
    assert rollscope.sql("FROM steps").height == 1024


@pytest.mark.parametrize(
    ("problem", "harm"),
    [
        ("missing", Path.unlink),
        ("cut short", lambda path: path.write_bytes(path.read_bytes()[:-5])),
        ("altered", lambda path: path.write_bytes(path.read_bytes().replace(b"PAR1\x15", b"PAR1\x16"))),
    ],
)
def test_verify_names_the_file_and_the_way_to_recover(cli, store, problem, harm):
    before = rollscope.summarize()
    file = read_manifest(ROOT).files_of("episodes")[1]
    harm(ROOT / file.path)
    out = cli("store", "verify", code=3).out
    assert f"{file.path}: {problem}" in out
    assert "rollscope store remove logs" in out
    if problem != "altered":  # Only the checksum can tell of that.
        assert "store verify" in cli("evaluate", code=3).err
    cli("store", "remove", "logs")
    cli("ingest", "logs")
    assert (rollscope.summarize(), store.verify()) == (before, [])


def test_a_newer_format_is_refused(cli, store):
    write(ROOT / "manifest.json", json.dumps(json.loads((ROOT / "manifest.json").read_text()) | {"format_version": 3}))
    for command in (["evaluate"], ["ingest", "logs"], ["store", "vacuum"]):
        assert "Upgrade rollscope" in cli(*command, code=3).err


def test_a_folder_of_other_files_does_not_become_a_store(cli):
    write("mine/notes.txt", "keep")
    assert "is not a store" in cli("generate", "all", "--store", "mine", code=3).err
    assert [path.name for path in Path("mine").iterdir()] == ["notes.txt"]


def test_a_file_that_the_manifest_does_not_list_is_not_read(store):
    before = tables()
    write(ROOT / "data/junk.parquet", steps_of([9]))
    assert tables() == before
