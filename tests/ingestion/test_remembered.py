"""A store remembers how each run was read."""

import gzip
import shutil
from pathlib import Path

import pytest

import rollscope
from tests.support import snapshot, write

LOG = "episode,reward,points\n0,1,10\n1,2,20\n"


def labels():
    return rollscope.sql("SELECT DISTINCT source, seed, policy FROM episodes ORDER BY ALL").rows()


@pytest.fixture
def logs(cli):
    cli("ingest", write("logs/a.csv", LOG).parent, "--column", "total_reward=points", "--label", "policy=my ppo")
    return Path("logs")


def test_an_ingest_without_options_changes_nothing(cli, logs):
    before = snapshot("rollscope-store")
    ran = cli("ingest", logs)
    assert (ran.out, ran.err) == ("logs: 1 source (1 unchanged).\n", "")
    assert snapshot("rollscope-store") == before


def test_new_and_changed_files_are_read_in_the_same_way(cli, logs):
    write(logs / "a.csv", LOG + "2,3,30\n")
    write(logs / "b.csv", "episode,reward,points\n0,4,40\n")
    assert "--column total_reward=points" in cli("ingest", logs).err
    assert rollscope.evaluate(by="policy")["policy", "total_reward"].rows() == [("my ppo", 100)]


def test_runs_shows_them_as_they_are_typed(cli, logs):
    assert cli.rows("runs")[0]["options"] == "--column total_reward=points --label 'policy=my ppo'"


def test_an_option_that_is_given_replaces_only_itself(cli, logs):
    cli("ingest", logs, "--label", "policy=sac")
    assert rollscope.evaluate(by="policy")["policy", "total_reward"].rows() == [("sac", 30)]


@pytest.mark.notices("one-step-episodes")
def test_they_can_be_forgotten(cli, logs):
    assert "had the label policy" in cli("ingest", logs, "--forget-options").err
    assert (rollscope.summarize().total_reward, cli.rows("runs")[0]["options"]) == (3, None)


def test_an_option_that_reads_nothing_is_not_remembered(cli, logs):
    before = snapshot("rollscope-store")
    cli("ingest", logs, "--column", "total_reward=pionts", code=3)
    assert snapshot("rollscope-store") == before


def test_a_dry_run_shows_what_the_ingest_would_do(cli, logs):
    assert cli.rows("ingest", logs, "--dry-run")[0]["roles"]["total_reward"] == "points"


def test_each_path_of_a_run_has_its_own(cli):
    for seed in (0, 1, 2):
        write(f"all/s{seed}/{seed}.csv", f"return\n{seed}\n")
    for seed in (0, 1):
        cli("ingest", f"all/s{seed}", "--run", "x", "--label", f"seed={seed}")
    assert "1 added, 2 unchanged" in cli("ingest", "all", "--run", "x").out
    assert labels() == [("0.csv", 0, None), ("1.csv", 1, None), ("s2/2.csv", None, None)]


def test_a_pattern_is_still_matched_below_the_path_that_it_was_given_with(cli):
    cli("ingest", write("all/ppo/a.csv", "return\n1\n").parents[1], "--path-labels", "{policy}/*")
    cli("ingest", write("all/ppo/b.csv", "return\n2\n").parent, "--run", "all")
    assert labels() == [("b.csv", None, "ppo"), ("ppo/a.csv", None, "ppo")]
    cli("ingest", "all/ppo/b.csv", "--run", "all", "--forget-options")
    cli("ingest", "all")
    assert labels() == [("b.csv", None, None), ("ppo/a.csv", None, "ppo")]


def test_they_follow_a_folder_that_moves(cli, logs):
    Path("archive").mkdir()
    cli("ingest", shutil.move(logs, "archive"))
    assert rollscope.evaluate(by="policy")["policy", "total_reward"].rows() == [("my ppo", 30)]


def test_skipping_bad_rows_is_remembered_and_strictness_is_not(cli):
    cli("ingest", write("a.csv", "episode,return\n0,1\n1,oops\n2,3\n"), "--skip-bad-rows")
    assert "1 unchanged" in cli("ingest", "a.csv").out
    cli("ingest", write("b.jsonl", '{"return": 1}\n'), "--strict")
    cli("ingest", write("b.jsonl", '{"return": 1}\n{"ret'))


def test_reread_reads_what_has_not_changed_and_keeps_what_is_gone(cli, logs):
    cli("ingest", write(logs / "b.csv", "episode,reward,points\n0,4,40\n").parent)
    (logs / "b.csv").unlink()
    assert "1 source (1 replaced)" in cli("ingest", logs, "--reread").out
    assert rollscope.summarize().total_reward == 70


def test_the_reward_of_a_real_trl_run_survives_a_bare_ingest(cli, corpus):
    run = corpus / "llm/trl-grpo-only"
    (part,) = [name for name in cli.rows("episodes", run)[0] if name.startswith("correct")]
    cli("ingest", run, "--reward-column", f"{part}=2")
    before = snapshot("rollscope-store")
    cli("ingest", run)
    assert snapshot("rollscope-store") == before


def test_they_follow_a_folder_that_is_renamed_and_hold_for_its_new_files(cli, logs):
    write(logs.rename("finished") / "b.csv", "episode,reward,points\n0,4,40\n")
    cli("ingest", "finished", "--run", "logs")
    assert rollscope.evaluate(by="policy")["policy", "total_reward"].rows() == [("my ppo", 70)]
    assert "2 unchanged" in cli("ingest", "finished", "--run", "logs").out


def test_those_of_several_paths_follow_the_folder_above_them(cli):
    for seed in (0, 1):
        path = write(f"all/s{seed}/{seed}.csv", f"return\n{seed}\n").parent
        cli("ingest", path, "--run", "x", "--label", f"seed={seed}")
    cli("ingest", Path("all").rename("archive"), "--run", "x")
    assert [seed for _, seed, _ in labels()] == [0, 1]


def test_they_follow_a_file_that_is_compressed(cli):
    cli("ingest", write("a.csv", LOG), "--column", "total_reward=points")
    Path("a.csv.gz").write_bytes(gzip.compress(LOG.encode()))
    Path("a.csv").unlink()
    cli("ingest", "a.csv.gz")
    assert rollscope.summarize().total_reward == 30


def test_they_hold_for_a_file_that_is_reached_through_a_link(cli, logs):
    Path("latest").mkdir()
    Path("latest/a.csv").symlink_to((logs / "a.csv").absolute())
    assert "1 unchanged" in cli("ingest", "latest", "--run", "logs").out
    assert rollscope.summarize().total_reward == 30


def test_those_given_with_a_folder_of_links_hold_at_the_real_path(cli):
    Path("latest").mkdir()
    Path("latest/a.csv").symlink_to(write("logs/a.csv", LOG).absolute())
    cli("ingest", "latest", "--run", "logs", "--column", "total_reward=points")
    assert "1 unchanged" in cli("ingest", "logs").out
    assert rollscope.summarize().total_reward == 30
