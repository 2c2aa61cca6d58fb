"""An ingest that finds nothing new ends without a plan, and says just what a planned one would."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import rollscope
from rollscope.ingestion import ingest as ingesting
from rollscope.ingestion.report import Progress
from rollscope.ingestion.unchanged import Seen
from rollscope.options import IngestOptions
from rollscope.readers.registry import READERS
from tests.readers.test_contract import SAMPLES
from tests.support import PROJECT, long_except, write

STORE = "rollscope-store"


def ingest(*paths, **options):
    return ingesting.ingest_paths(paths, ingesting.Target(Path(STORE).absolute()), IngestOptions(**options), Progress())


def foretold(*paths, **options):
    return Seen.of(paths, Path(STORE).absolute(), IngestOptions(**options)).report()


def assert_foretold_as_planned(*paths, **options):
    """After one ingest, the record has the report of the next, and that one changes nothing."""
    ingest(*paths, **options)
    expected, manifest = foretold(*paths, **options), Path(STORE, "manifest.json").read_bytes()
    for record in Path(STORE).rglob("*.seen"):
        record.unlink()
    assert expected == ingest(*paths, **options)
    assert Path(STORE, "manifest.json").read_bytes() == manifest


@pytest.mark.parametrize("reader", long_except(["csv", "trl"], READERS))
def test_for_every_reader(reader, tmp_path):
    (folder := tmp_path / "inputs").mkdir()
    SAMPLES[reader](folder)
    assert_foretold_as_planned(folder)


@pytest.mark.long
@pytest.mark.parametrize("name", ["agents", "grpo", "gymnasium", "sweep"])
def test_for_the_projects_samples(name):
    assert_foretold_as_planned(PROJECT / "data" / name)


def test_through_a_history_of_linked_absent_relabelled_and_unrelated_files():
    for number in range(2):
        write(f"logs/parts/{number}.csv", f"episode,step,reward\n0,{number},1\n")
    write("logs/a.csv", "return\n1\n")
    write(os.fsdecode(b"logs/caf\xe9.md"), "Notes")
    os.symlink("nowhere", "logs/lost.csv")
    assert_foretold_as_planned("logs", labels={"policy": "ppo"})
    write("logs/b.csv", "return\n2\n")
    os.unlink("logs/a.csv")
    assert_foretold_as_planned("logs")
    assert_foretold_as_planned("logs", labels={"env": "maze"})
    assert_foretold_as_planned("logs", run="again")
    write("other/b.csv", "return\n3\n")
    assert_foretold_as_planned("other", "logs/b.csv", run="logs")


def test_with_the_store_below_the_path():
    write("a.csv", "return\n1\n")
    assert_foretold_as_planned(".")


CHANGES = {
    "a file is rewritten": lambda: write("job/logs/deep/a.csv", "return\n7\n"),
    "a file is deleted": lambda: os.unlink("job/logs/deep/a.csv"),
    "a file is renamed": lambda: os.rename("job/logs/deep/a.csv", "job/logs/deep/z.csv"),
    "a file is added": lambda: write("job/logs/deep/b.csv", "return\n7\n"),
    "an unrelated file changes": lambda: write("job/logs/notes.txt", "return\n7\n"),
    "a link's target changes": lambda: write("outside/c.csv", "return\n7\n"),
    "a linked folder gains a file": lambda: write("outside/more/e.csv", "return\n7\n"),
    "a linked folder becomes a store": lambda: shutil.copytree(STORE, "outside/more", dirs_exist_ok=True),
    "the run is removed": lambda: rollscope.Store().remove("logs"),
    "the run is read in another way": lambda: ingest("job/logs/deep", run="logs", labels={"policy": "ppo"}),
    "the store loses a file": lambda: next(Path(STORE).glob("data/*.sources.parquet")).unlink(),
    "the record is damaged": lambda: next(Path(STORE).rglob("*.seen")).write_text("[1"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_leads_to_a_plan(change):
    for name in ("job/logs/deep/a.csv", "outside/c.csv", "outside/more/d.csv"):
        write(name, "return\n1\n")
    write("job/logs/notes.txt", "Notes")
    os.symlink("../../outside/c.csv", "job/logs/c.csv")
    os.symlink("../../outside/more", "job/logs/more")
    ingest("job/logs")
    assert foretold("job/logs").unchanged == 3
    CHANGES[change]()
    assert foretold("job/logs") is None


def test_a_sidecar_outside_the_path_counts(tmp_path):
    file = SAMPLES["verifiers"](tmp_path)
    ingest(file)
    assert foretold(file)
    write(file.with_name("metadata.json"), '{"model": "another"}')
    assert ingest(file).replaced == 1


def test_options_readers_and_refusals_count_but_other_runs_do_not(monkeypatch):
    write("logs/a.csv", "return\n1\n")
    write("other/a.csv", "return\n2\n")
    ingest("logs")
    ingest("other")
    assert foretold("logs")
    assert foretold("logs", strict=True) is None
    assert ingest("logs", reread=True).replaced == 1
    monkeypatch.setattr(READERS["csv"], "version", READERS["csv"].version + 1)
    assert ingest("logs").replaced == 1
    write("logs/b.csv", "return\n1\nx\n2\n")
    assert ingest("logs").refused == ingest("logs").refused == 1


@pytest.mark.long
def test_the_command_then_imports_no_engine():
    write("logs/a.csv", "return\n1\n")
    script = "import sys; from rollscope.cli.main import run; run(['ingest', 'logs']); print('pyarrow' in sys.modules)"
    printed = [subprocess.check_output([sys.executable, "-Pc", script], text=True).split() for _ in range(2)]
    assert [words[-1] for words in printed] == ["True", "False"]
    assert "unchanged)." in printed[1]
