"""Selections under which a gate could pass on the wrong data."""

import math
import os
import subprocess
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import rollscope
from tests.support import ROLLSCOPE, write

DAY = 86400


def log(path, returns, **columns):
    """One episode for each return, or for each of a list of returns at iterations 1, 2, 3."""
    rows = [
        {"total_reward": float(value), "length": 1, **({"iteration": at} if isinstance(each, list) else {}), **columns}
        for at, each in enumerate(returns, 1)
        for value in (each if isinstance(each, list) else [each])
    ]
    return write(path, rows)


def verdicts(ran):
    return {row["selection"]: row["verdict"] for row in ran["rows"]}


def test_every_where_counts(cli):
    write("a.csv", "env,policy,return\nx,good,9\nx,bad,1\ny,bad,9\n")
    both = ("a.csv", "--where", "policy = 'bad' -- a comment", "--where", "env = 'x'")
    assert cli.json("check", *both, "--min", "mean_reward=5", code=1)["rows"][0]["value"] == 1


def test_last_counts_back_in_each_run_and_split(cli):
    log("old/a.jsonl", [[9]] * 20)
    log("new/a.jsonl", [[9], [0], [0]])
    log("plain/a.jsonl", [9])
    gate = ("--last", 2, "--min", "mean_reward=5")
    rows = cli.json("check", "old", "new", "--by", "run", *gate, code=1)["rows"]
    assert [row["value"] for row in rows] == [0, 9]
    log("old/b.jsonl", [[0]], split="validation")
    assert verdicts(cli.json("check", "old", *gate, code=1)) == {
        "last 2 split=validation": "failed",
        "last 2 split=NULL": "passed",
    }
    assert "plain have no iteration" in cli("check", "new", "plain", *gate, code=4).err


def test_a_named_run_with_nothing_selected_does_not_pass(cli):
    log("a/a.jsonl", [9], env="x")
    log("b/a.jsonl", [0], env="y")
    cli("ingest", "a", "b")
    cli("check", "--run", "a", "--run", "b", "--by", "run", "--where", "env = 'x'", "--min", "mean_reward=5", code=4)


def test_a_rule_stays_within_the_selection(cli):
    log("a/a.jsonl", [9], env="x")
    log("b/a.jsonl", [0], env="x")
    log("b/b.jsonl", [9], env="y")
    cli("ingest", "a", "b")
    write("run.toml", "run = 'a'\nmin = {mean_reward = 5}\n")
    assert "only b is selected" in cli("check", "--rules", "run.toml", "--run", "b", code=2).err
    write("where.toml", "where = \"run = 'b'\"\n[[check]]\nwhere = 'length = 1'\nmin = {mean_reward = 4}\n")
    assert cli.json("check", "--rules", "where.toml", "--where", "env = 'x'", code=1)["rows"][0]["value"] == 0


def test_each_group_has_its_own_age_and_the_future_is_not_fresh(cli):
    for seed, age in enumerate([0, 10 * DAY, -3 * DAY]):
        os.utime(log(f"run/seed={seed}/a.jsonl", [1]), (time.time() - age,) * 2)
    ran = cli.json("check", "run", "--by", "seed", "--max-age", "1d", code=4)
    assert verdicts(ran) == {"seed=0": "passed", "seed=1": "undecided", "seed=2": "undecided"}
    assert "in the future" in ran["warnings"][1]


@pytest.mark.notices("not-over-seeds")
def test_check_takes_the_unit_and_level_of_evaluate():
    table = pl.DataFrame({"seed": [0, 0, 1, 1], "total_reward": [1.0, 2, 6, 9]})
    settings = {"unit": "episodes", "confidence": 0.5}
    wanted = rollscope.evaluate(table, **settings)["ci_low"].item()
    assert rollscope.check(table, min={"ci_low": 0}, **settings).rows["value"].item() == wanted > 0
    assert not rollscope.check(table, min={"ci_low": 0})


@pytest.mark.parametrize("lost", [math.nan, None])
@pytest.mark.notices("non-finite-returns", "not-over-seeds", "partly-known", "too-many-left-out", "unknown-values")
@pytest.mark.notices("settings-pooled")
def test_a_diverged_policy_does_not_pass_on_the_episodes_that_are_left(lost):
    returns = [10.0, 10.1, 9.9, 10.0]
    table = pl.DataFrame({"policy": ["a"] * 8 + ["b"] * 4, "total_reward": [*returns, *[lost] * 4, *returns]})
    assert rollscope.compare("policy=a", "policy=b", table, margin=3).verdict == "undecided"
    checked = rollscope.check(table, by="policy", min={"mean_reward": 5})
    assert checked.rows["verdict"].to_list() == ["undecided", "passed"]
    assert rollscope.check(table, min={"mean_reward": 50}).verdict == "failed"


def test_a_missing_env_does_not_flatter_the_candidate(cli):
    for run, env, returns in (("a", "easy", [70, 71]), ("b", "easy", [100, 101]), ("b", "hard", [0, 1])):
        log(f"{run}/{env}.jsonl", returns * 5, env=env)
    rows = cli.json("compare", "a", "b", "--fail-on", "regressed", code=1)["rows"]
    assert [(row["env"], row["delta"]) for row in rows] == [("easy", -30), ("hard", None)]
    cli("compare", "a", "b", code=4)


def test_splits_are_compared_with_each_other_only_by_name(cli):
    log("a/a.jsonl", [9, 10], split="train")
    log("b/a.jsonl", [0, 1], split="validation")
    cli("compare", "a", "b", "--where", "split IS NOT NULL", code=4)
    assert cli.rows("compare", "split=train", "split=validation", "a", "b")[0]["delta"] == 9


def test_runs_stand_in_for_unknown_seeds(cli):
    random = np.random.default_rng(0)
    for name in ("a1", "a2", "a3", "b1", "b2", "b3"):
        log(f"{name}/a.jsonl", random.normal(random.normal(0, 5), 1, 40), policy=name[0])
    (row,) = cli.rows("compare", "policy=a", "policy=b", *sorted(Path().glob("[ab]?")))
    assert (row["unit"], row["n_candidate"], row["verdict"]) == ("runs", 3, "inconclusive")


@pytest.mark.notices("too-little-data")
def test_an_unknown_seed_is_no_seed():
    table = pl.DataFrame({"policy": [*"aabbb"], "seed": [1, None, 1, 2, 3], "total_reward": [1.0, 2, 1, 2, 3]})
    judged = rollscope.compare("policy=a", "policy=b", table)
    assert (judged.verdict, judged.rows["n_candidate"].item()) == ("undecided", 1)


@pytest.mark.parametrize("paired", [False, True])
def test_rounding_is_no_regression(paired):
    rows = [(name, seed, 0.1) for name, count in (("a", 10), ("b", 3)) for seed in range(3) for _ in range(count)]
    table = pl.DataFrame(rows, ["policy", "seed", "total_reward"], orient="row")
    row = rollscope.compare("policy=a", "policy=b", table, paired=paired).rows.row(0, named=True)
    assert (row["delta"], row["verdict"]) == (0, "inconclusive")


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.notices("one-episode-per-seed")
def test_a_few_seeds_that_agree_prove_no_more_than_their_episodes(paired):
    table = pl.DataFrame({"policy": [*"aaabbb"], "seed": [0, 1, 2] * 2, "total_reward": [1.0] * 6})
    asked = {"metric": "success", "success_threshold": 1, "margin": 0.01, "paired": paired}
    judged = rollscope.compare("policy=a", "policy=b", table, fail_on="inconclusive", **asked)
    # Wilson's interval for 3 of 3 starts at 0.4385.
    assert (judged.verdict, judged.rows["ci_low"].item()) == ("failed", pytest.approx(-0.5615, abs=1e-4))


def test_folders_take_ranges(cli):
    log("a/a.jsonl", [[0, 1], [5, 6]])
    log("b/a.jsonl", [[0, 1], [0, 1], [2, 3]])
    assert cli.rows("compare", "a@-1", "b@-1")[0]["delta"] == 3


def test_a_nightly_range_is_of_tonights_run(cli):
    log("old/a.jsonl", [[9, 10]] * 9)
    log("new/a.jsonl", [[9, 10], [0, 1]])
    cli("ingest", "old")
    assert "compare: failed" in cli("nightly", "new", "--candidate", "@-1", "--baseline", "@-2", code=1).out


@pytest.mark.long
def test_a_nightly_is_not_judged_on_an_earlier_runs_iterations(cli):
    for iteration in (1, 2, 3):
        log(f"tonight/{iteration}.jsonl", [9], iteration=iteration)
    nightly = ("nightly", "tonight", "--last", 1, "--min", "mean_reward=5")
    cli(*nightly)
    os.remove("tonight/1.jsonl")
    assert "1 source not under PATH" in cli(*nightly).err
    os.remove("tonight/3.jsonl")
    assert "no gate passes" in cli(*nightly, code=4).err


@pytest.mark.parametrize("slip", [("--max-age", "26x"), ("--maxage", "1h"), ("--margin", "1")])
def test_a_wrong_option_leaves_no_old_pass(cli, slip):
    nightly = ("nightly", log("a.jsonl", [9]), "--min", "mean_reward=5")
    cli(*nightly)
    cli(*nightly, *slip, code=2)
    assert not Path("nightly/check.json").exists()


def test_a_nightly_checks_each_run_whatever_a_rule_groups_by(cli):
    log("good/a.jsonl", [1] * 20)
    log("bad/a.jsonl", [0])
    rules = write("rules.toml", "by = 'env'\nmin = {mean_reward = 0.5}\n")
    cli("nightly", "good", "bad", "--rules", rules, code=1)


def test_a_link_under_path_is_no_leftover(cli):
    Path("links").mkdir()
    Path("links/a.jsonl").symlink_to(log("real/a.jsonl", [[1]]).absolute())
    assert cli("nightly", "links", "--min", "mean_reward=1").err == ""


@pytest.mark.parametrize("command", ["check", "nightly"])
def test_a_gate_fails_also_when_no_one_reads_its_output(command):
    read, written = os.pipe()
    os.close(read)
    arguments = [ROLLSCOPE, command, log("a.jsonl", [0]), "--min", "mean_reward=1"]
    ran = subprocess.run(arguments, stdout=written, stderr=subprocess.PIPE)
    os.close(written)
    assert (ran.returncode, ran.stderr) == (1, b"")
