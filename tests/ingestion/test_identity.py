"""Files that come back under another path must be neither lost nor counted twice."""

import os
import shutil
from pathlib import Path

import rollscope
from tests.support import write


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
    assert "cannot tell which" in cli("ingest", "new/s2", "--run", "x", "--moved", code=3).err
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
