import gzip
import os
import shutil
from pathlib import Path

import pytest

import rollscope
from rollscope.readers import probe, registry
from tests.support import snapshot, steps_of, write


def totals():
    """The total reward of each source, which the episodes and the steps must agree on."""
    by_episodes = rollscope.sql("SELECT source, sum(total_reward) FROM episodes GROUP BY ALL ORDER BY ALL").rows()
    query = "SELECT source, sum(reward) FROM steps LEFT JOIN episodes USING (episode_id) GROUP BY ALL ORDER BY ALL"
    assert rollscope.sql(query).rows() == by_episodes
    return dict(by_episodes)


@pytest.fixture
def logs(cli):
    for number in (1, 2, 3):
        write(f"logs/{number}.parquet", steps_of([number], [number, number]))
    cli("ingest", "logs")
    return Path("logs")


def test_a_second_ingest_opens_no_input_and_changes_nothing(cli, logs, monkeypatch):
    before, inputs = snapshot("rollscope-store"), snapshot(logs)
    monkeypatch.setattr(probe.Probe, "magic", property(lambda self: b"" if self.is_folder else pytest.fail("opened")))
    monkeypatch.setattr(registry, "read", lambda *_: pytest.fail("read"))
    assert cli.rows("ingest", logs)[0]["unchanged"] == 3
    assert (snapshot("rollscope-store"), snapshot(logs)) == (before, inputs)


def test_a_rewritten_source_replaces_its_rows_and_keeps_its_ids(cli, logs):
    ids = set(rollscope.episodes()["episode_id"])
    write(logs / "2.parquet", steps_of([2], [2, 2], [100]))
    assert cli.rows("ingest", logs)[0]["replaced"] == 1
    assert totals() == {"1.parquet": 3, "2.parquet": 106, "3.parquet": 9}
    assert ids < set(rollscope.episodes()["episode_id"])


def test_a_deleted_source_keeps_its_rows(cli, logs):
    (logs / "1.parquet").unlink()
    write(logs / "4.parquet", steps_of([4]))
    cli("ingest", logs)
    assert totals() == {"1.parquet": 3, "2.parquet": 6, "3.parquet": 9, "4.parquet": 4}


@pytest.mark.notices("one-step-episodes", "same-totals", "skipped-rows", "source-refused")
def test_a_bad_row_names_its_place_and_loses_nothing(cli, logs):
    cli("ingest", write(logs / "5.csv", "episode,step,rew,done\n0,0,5,1\n").parent)
    write(logs / "5.csv", "episode,step,rew,done\n0,0,5,1\n1,0,oops,1\n2,0,1,1\n")
    before = snapshot("rollscope-store/data")
    assert "5.csv, line 3, column 'rew': 'oops' is not a number" in cli("ingest", logs, code=3).err
    assert snapshot("rollscope-store/data") == before
    assert "source-refused" in [notice["code"] for notice in cli.json("evaluate")["notices"]]

    write(logs / "6.parquet", steps_of([6]))
    cli("ingest", logs, code=3)
    assert totals() == {"1.parquet": 3, "2.parquet": 6, "3.parquet": 9, "5.csv": 5, "6.parquet": 6}
    assert "skipped 1 bad row" in cli("ingest", logs, "--skip-bad-rows").err
    assert totals()["5.csv"] == 6


def test_a_query_on_paths_gives_no_figure_if_a_source_is_refused(cli, logs):
    write(logs / "cut.parquet", (logs / "1.parquet").read_bytes()[:-9])
    ran = cli("evaluate", logs, code=3)
    assert ran.out == ""
    assert "cut.parquet: the file is cut short or corrupt" in ran.err


def test_new_labels_reach_unchanged_sources(cli, logs):
    cli("ingest", logs, "--label", "policy=ppo", "--label", "lr=3e-4")
    assert rollscope.evaluate(by="policy,lr")["policy", "lr", "episodes"].rows() == [("ppo", "3e-4", 6)]


def test_a_file_reached_by_another_path_is_not_counted_twice(cli, logs):
    os.symlink(logs.absolute(), "link")
    os.symlink("1.parquet", logs / "latest.parquet")
    cli("ingest", "link", logs / "2.parquet", "--run", "logs")
    assert sum(totals().values()) == 18


def test_a_moved_folder_is_recognised(cli, logs):
    Path("elsewhere").mkdir()
    cli("ingest", logs.rename("elsewhere/logs"))
    assert totals() == {"1.parquet": 3, "2.parquet": 6, "3.parquet": 9}


def test_a_renamed_or_compressed_file_is_not_counted_twice(cli, logs):
    text = write(logs / "a.csv", "episode,step,reward\n0,0,100\n")
    cli("ingest", logs)
    (logs / "old").mkdir()
    (logs / "1.parquet").rename(logs / "old/first.parquet")
    write(logs / "a.csv.gz", gzip.compress(text.read_bytes()))
    assert "copy of the file beside it" in cli("ingest", logs).err
    text.unlink()
    cli("ingest", logs)
    assert totals() == {"old/first.parquet": 3, "2.parquet": 6, "3.parquet": 9, "a.csv.gz": 100}


def test_steps_beside_their_own_summary_get_a_warning(cli):
    write("run/steps.csv", "episode,step,reward\n0,0,1\n0,1,1\n")
    write("run/episodes.csv", "episode,return,length\n0,2,2\n")
    assert "those count twice" in cli("ingest", "run").err


def test_a_copy_is_neither_added_nor_swapped_in_unasked(cli, logs):
    shutil.copytree(logs, "copy/logs", copy_function=shutil.copy)
    assert "pass --moved" in cli("ingest", "copy/logs", code=3).err
    cli("ingest", "copy/logs", "--moved")
    assert sum(totals().values()) == 18


def test_files_of_one_name_in_two_folders_both_stay(cli):
    for seed in (0, 1):
        cli("ingest", write(f"seed{seed}/log.parquet", steps_of([1])).parent, "--run", "x", "--label", f"seed={seed}")
    assert totals() == {"log.parquet": 1, "seed1/log.parquet": 1}


def test_runs_are_named_after_their_paths(cli):
    paths = [write(name, "total_reward\n1\n") for name in ("a/logs/x.csv", "b/logs/x.csv", "lr0.5.eval.csv")]
    assert cli.rows("ingest", paths[0].parent, paths[1].parent, paths[2])[0]["runs"] == ["a/logs", "b/logs", "lr0.5"]


def test_a_store_inside_the_folder_is_not_input(cli, logs):
    for _ in range(2):
        cli("ingest", logs, "--store", logs / "store")
    assert rollscope.summarize(logs / "store").episodes == 6


def test_labels_come_from_patterns_and_from_hive_folders(cli):
    write("logs/ppo-Cart-v1/seed=3/note=a%20b/x.csv", "total_reward\n1\n")
    (row,) = cli.rows("episodes", "logs", "--path-labels", "{policy}-{env}/*")
    assert (row["policy"], row["env"], row["seed"], row["note"]) == ("ppo", "Cart-v1", 3, "a b")
    assert "fits no source" in cli("episodes", "logs", "--path-labels", "{policy}_{env}/*", code=2).err


def test_a_label_wins_and_the_column_that_it_displaces_stays(cli):
    (row,) = cli.rows("episodes", write("a.csv", "total_reward,policy\n1,old\n"), "--label", "policy=new")
    assert (row["policy"], row["source_policy"]) == ("new", "old")


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.bin", b"\x80\x04\x95\x05\x00", "a pickle"),
        ("a.jsonl", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "git lfs pull"),
        ("a.nsys-rep", b"NVIDIA Tegra Profiler Report", "nsys export --type sqlite"),
        ("a.csv", "x,points\n1,2\n", "--column reward=NAME"),
        ("notes/readme.txt", "hello\n", "nothing in it is readable"),
    ],
)
def test_what_cannot_be_read_is_named(cli, name, content, words):
    write(name, content)
    assert words in cli("ingest", name.partition("/")[0], code=3).err


def test_unrelated_files_are_skipped_and_counted(cli, logs):
    write(logs / "train.py", "obs, reward, terminated, truncated, info = env.step(action)\n")
    write(logs / "summary.json", '{"reward": 5}')
    write(logs / "model.pkl", b"\x80\x04\x95")
    assert cli.rows("ingest", logs)[0]["skipped_files"] == 3
