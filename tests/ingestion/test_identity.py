"""Files that come back under another path must be neither lost nor counted twice."""

import gzip
import os
import shutil
from pathlib import Path

import pyarrow as pa
import pytest

import rollscope
from tests.support import steps_of, write


def log(path, *returns):
    return write(path, "length,total_reward\n" + "".join(f"1,{value}\n" for value in returns))


def held():
    return rollscope.sql("SELECT seed, total_reward FROM episodes ORDER BY ALL").rows()


def two_seeds(cli):
    for seed in (1, 2):
        cli("ingest", log(f"old/s{seed}/e.csv", seed).parent, "--run", "x", "--label", f"seed={seed}")
    shutil.copytree("old", "new", copy_function=shutil.copy)
    shutil.rmtree("old")


def test_moved_replaces_the_namesake_with_the_same_labels(cli):
    two_seeds(cli)
    second = ("ingest", "new/s2", "--run", "x", "--label", "seed=2")
    assert "already has 's2/e.csv'" in cli(*second, code=3).err
    assert "1 replaced" in cli(*second, "--moved").out
    assert held() == [(1, 1), (2, 2)]
    assert sorted(rollscope.sql("SELECT source FROM sources")["source"]) == ["e.csv", "s2/e.csv"]


def test_moved_does_not_guess_between_namesakes(cli):
    two_seeds(cli)
    Path("new/s2").rename("new/other")
    assert "cannot tell which" in cli("ingest", "new/other", "--run", "x", "--moved", code=3).err
    assert held() == [(1, 1), (2, 2)]


def test_a_moved_folder_keeps_the_labels_that_it_had(cli):
    two_seeds(cli)
    assert "1 replaced" in cli("ingest", "new/s2", "--run", "x", "--moved").out
    assert held() == [(1, 1), (2, 2)]


def test_moved_finds_sources_by_content_where_their_names_differ(cli):
    two_seeds(cli)
    assert "2 replaced" in cli("ingest", "new", "--run", "x", "--path-labels", "s{seed}/*", "--moved").out
    assert held() == [(1, 1), (2, 2)]


def test_a_log_that_grew_and_was_renamed_is_not_added_again(cli):
    cli("ingest", log("run/e.csv", *range(3000)).parent)
    log("run/e.csv", *range(3001)).rename("run/e.done.csv")
    assert "pass --moved" in cli("ingest", "run", code=3).err
    cli("ingest", "run", "--moved")
    assert rollscope.summarize().episodes == 3001


def test_another_log_with_the_same_beginning_is_new(cli):
    cli("ingest", log("run/1.csv", *range(3000)).parent)
    os.remove("run/1.csv")
    log("run/2.csv", *range(2999), 7777)
    assert cli("ingest", "run").err == ""
    assert rollscope.summarize().episodes == 6000


def test_an_equal_size_and_time_do_not_make_one_file_of_two(cli):
    os.utime(log("run/seed=1/e.csv", 1), (0, 86400))
    cli("ingest", "run")
    shutil.rmtree("run")
    os.utime(log("run/seed=2/e.csv", 2), (0, 86400))
    cli("ingest", "run")
    assert held() == [(1, 1), (2, 2)]


def test_what_may_count_twice_is_said(cli):
    cli("ingest", log("run/e.csv", 1).parent)
    assert "Run 'run' already has 1 file" in cli("ingest", "run/e.csv").err
    shutil.copy("run/e.csv", "run/f.csv")
    Path("run/e.csv").unlink()
    assert "now counts twice" in cli("ingest", "run", "--label", "seed=1").err


def test_a_label_that_is_lost_is_named(cli):
    cli("ingest", log("run/seed=2/e.csv", 1).parents[1])
    assert "1 source had the label seed" in cli("ingest", "run/seed=2", "--run", "run").err


def compress(path):
    Path(f"{path}.gz").write_bytes(gzip.compress(Path(path).read_bytes()))
    os.remove(path)


def linked(folder):
    """Three files, and four episodes of six steps in all, two of which run from one file into the next."""
    parts = ("0,0,1,1\n1,0,1,0\n", "1,1,1,1\n2,0,1,0\n", "2,1,1,1\n3,0,1,1\n")
    paths = [write(f"{folder}/part-{n}.csv", f"episode,step,reward,done\n{rows}") for n, rows in enumerate(parts)]
    rollscope.ingest(folder)
    return paths


def totals():
    return rollscope.sql("SELECT count(*), sum(length)::BIGINT FROM episodes").row(0)


def test_some_files_of_a_linked_source_do_not_replace_it(cli):
    linked("a/run")[0].unlink()
    os.rename("a", "b")
    assert "not all of them have moved" in cli("ingest", "b/run", "--moved", code=3).err
    assert totals() == (4, 6)


def test_linked_files_may_be_compressed(cli):
    first, *others = linked("run")
    compress(first)
    cli("ingest", "run", code=3)
    assert totals() == (4, 6)
    for path in others:
        compress(path)
    cli("ingest", "run")
    assert totals() == (4, 6)


@pytest.mark.parametrize("restarted", [0, 2])
def test_logs_may_rotate(cli, restarted):
    log("run/x.1.csv", *range(4))
    cli("ingest", log("run/x.csv", *range(10, 20)).parent)
    os.rename("run/x.1.csv", "run/x.2.csv")
    os.rename("run/x.csv", "run/x.1.csv")
    if restarted:
        log("run/x.csv", *range(30, 30 + restarted))
    cli("ingest", "run")
    assert totals()[0] == 14 + restarted


def test_a_log_that_was_archived_is_known_through_its_compression(cli):
    cli("ingest", log("run/x.csv", *range(3000)).parent)
    os.renames("run/x.csv", "run/archive/x.csv")
    compress("run/archive/x.csv")
    cli("ingest", "run", code=3)
    cli("ingest", "run", "--moved")
    assert totals()[0] == 3000


def test_a_copy_that_has_grown_is_refused(cli):
    cli("ingest", log("u/run/x.csv", *range(10)).parent)
    assert "already has" in cli("ingest", log("v/run/x.csv", *range(15)).parent, code=3).err


@pytest.mark.notices("changed-for-minari")
def test_a_dataset_is_known_under_another_name(cli):
    steps = steps_of([1, 2], [3]) | {"observation": [[0.0]] * 3, "action": [0] * 3}
    rollscope.export("run/a-v0", pa.table(steps), format="minari")
    cli("ingest", "run")
    shutil.copytree("run/a-v0", "run/b-v0", copy_function=shutil.copy)
    shutil.rmtree("run/a-v0")
    cli("ingest", "run", code=3)
    cli("ingest", "run", "--moved")
    assert totals() == (2, 3)


def test_moved_takes_a_rotated_log_and_its_successor(cli):
    cli("ingest", log("a/run/x.csv", *range(10)).parent)
    shutil.rmtree("a")
    log("b/run/x.1.csv", *range(12))
    cli("ingest", log("b/run/x.csv", 50).parent, "--moved")
    assert totals()[0] == 13
