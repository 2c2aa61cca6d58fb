import json
import random
import shlex
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest

import rollscope
from rollscope.diagnosis.catalog import NAMES
from rollscope.diagnosis.diagnosis import COLUMNS
from rollscope.diagnosis.findings import collapse
from tests.reconciliation.runs import verl_run
from tests.samples.llm import verl_step
from tests.support import write


def rewards(falls):
    rng = random.Random(0)
    return [(0.1 if falls and step >= 60 else 0.2 + step / 120) + rng.gauss(0, 0.01) for step in range(90)]


def log(folder, falls=False):
    records = [{"step": step, "reward": reward, "loss": 0.1} for step, reward in enumerate(rewards(falls))]
    write(f"{folder}/metrics.jsonl", records)
    return folder


def episodes(folder, falls=False, **columns):
    records = [{"iteration": step, "return": reward, **columns} for step, reward in enumerate(rewards(falls))]
    write(f"{folder}/episodes.jsonl", records)
    return folder


def all_but(*names):
    return "--silence", ",".join(name for name in NAMES if name not in names)


def test_the_commands_of_the_account_run_as_written(cli):
    text = cli("diagnose", episodes("it's mine", falls=True), *all_but("collapse")).out
    assert text.startswith("1 problem since iteration ")
    show, curve = (shlex.split(line.partition("rollscope ")[2]) for line in text.splitlines() if "rollscope " in line)
    assert cli.json(*show)["episode"]["total_reward"] == min(rewards(falls=True))
    assert curve[:2] == ["curve", "reward"]
    assert cli.rows(*curve)


@pytest.mark.long
def test_nothing_found_is_not_nothing_checked(cli):
    found_nothing = cli("diagnose", log("good"), "--fail-on", "note").out
    assert found_nothing.startswith("Nothing found.")
    assert "no entropy" in found_nothing.partition("Not checked")[2]
    assert "bad-values, duplicates, out-of-bounds, idle: no observation or action" in found_nothing

    write("bare/metrics.jsonl", [{"step": step, "learning_rate": 0.1} for step in range(3)])
    assert cli("diagnose", "bare", code=4).out.startswith("Nothing was checked")
    document = cli.json("diagnose", "bare", "--fail-on", "problem", code=4)
    assert (document["verdict"], document["gate"], document["checked"]) == ("nothing-checked", "undecided", [])
    assert [each["finding"] for each in document["unchecked"]] == list(NAMES)
    with pytest.raises(rollscope.InsufficientDataError, match="there is no reward along training"):
        rollscope.diagnose("bare")


def test_the_gate_goes_by_severity_and_silence(cli, monkeypatch):
    cli("ingest", log("bad", falls=True))
    only = all_but("collapse")
    assert cli.json("diagnose", *only)["gate"] is None
    assert cli.json("diagnose", *only, "--fail-on", "problem", code=1)["gate"] == "failed"
    assert cli.json("diagnose", *all_but("non-finite"), "--fail-on", "note")["verdict"] == "nothing-found"
    assert "Did you mean 'collapse'" in cli("diagnose", "--silence", "colapse", code=2).err

    noting = replace(collapse.CHECK, judge=lambda facts: replace(collapse.judge(facts), severity="note"))
    monkeypatch.setattr(collapse, "CHECK", noting)
    cli("diagnose", *only, "--fail-on", "problem")
    cli("diagnose", *only, "--fail-on", "note", code=1)


@pytest.mark.long
def test_a_gate_over_figures_in_doubt_is_undecided(cli):
    verl_step(verl_run("run") / "rollouts", 2, [[0, 0, 0, 0]] * 3)
    cli("diagnose", "run")
    assert "The gate is undecided" in cli("diagnose", "run", "--fail-on", "problem", code=4).err


@pytest.mark.long
def test_tables_say_on_stderr_what_was_not_checked(cli):
    cli("ingest", log("bad", falls=True))
    only = all_but("collapse", "entropy-collapse")
    for name in ("found.csv", "found.parquet", "found.md"):
        assert "entropy-collapse, since there is no entropy" in cli("diagnose", *only, "-o", name).err
    assert pl.read_csv("found.csv")["finding"].to_list() == ["collapse"]
    assert pl.read_parquet("found.parquet").schema["episode_ids"] == pl.List(pl.Int64)
    every = {row["finding"]: row["severity"] for row in cli.rows("diagnose", *only, "--all")}
    assert every == {"collapse": "problem", "entropy-collapse": "not-checked"}


def test_python_gives_a_frame_and_says_what_was_not_checked():
    rollscope.ingest(log("bad", falls=True))
    with pytest.warns(rollscope.RollscopeWarning, match="no entropy"):
        findings = rollscope.diagnose()
    assert findings.columns == list(COLUMNS)
    assert findings.filter(finding="collapse")["since"].item() == pytest.approx(60, abs=2)
    every = rollscope.diagnose(all=True)
    assert sorted(every["finding"]) == sorted(NAMES)
    assert every.filter(finding="entropy-collapse")["evidence"].item() == "Not checked, since there is no entropy."


def test_a_sweep_is_told_with_the_param_that_sets_its_trials_apart(cli):
    for rate in (0.1, 0.01, 0.001):
        for seed in range(3):
            folder = log(f"sweep/job{rate}-{seed}", falls=rate == 0.1)
            write(f"{folder}/config.yaml", f"lr: {rate}\nseed: {seed}\n")
    cli("ingest", "sweep")
    text = cli("diagnose", *all_but("collapse")).out
    assert text.startswith("Problems in 3 of 9 trials.")
    assert "3 of 3 trials with lr=0.1, and in none of the other 6" in text
    assert cli("diagnose", *all_but("collapse"), "--where", "lr < 0.1").out.startswith("Nothing found in 6 trials")
    assert "Did you mean 'lr'" in cli("diagnose", "--where", "lrr < 0.1", code=2).err


@pytest.mark.long
def test_a_condition_on_episodes_picks_whole_trials_or_says_why_not(cli):
    cli("ingest", episodes("a", falls=True, policy="ppo"), episodes("b", falls=True, policy="dqn"))
    rows = cli.rows("diagnose", *all_but("collapse"), "--where", "policy = 'dqn'")
    assert [row["run"] for row in rows] == ["b"]
    assert "of the 90 episodes of a" in cli("diagnose", "--where", "total_reward > 0.5", code=2).err
    assert "whole trials" in cli("diagnose", "--where", "iteration < 50", code=2).err
    assert "no trial is selected" in cli("diagnose", "--where", "policy = 'sac'", code=4).out


@pytest.mark.long
def test_a_check_that_breaks_is_reported_and_the_others_are_told(cli, monkeypatch):
    monkeypatch.setattr(collapse, "CHECK", replace(collapse.CHECK, judge=lambda facts: 1 / 0))
    only = all_but("collapse", "non-finite")
    ran = cli("diagnose", log("good"), *only, code=70)
    assert "The check collapse broke on good: ZeroDivisionError" in ran.err
    assert "non-finite" in ran.out.partition("Checked")[2]
    assert "The check collapse broke" in cli("nightly", "good", *only, "--fail-on", "problem", code=4).err
    with pytest.warns(rollscope.RollscopeWarning, match="collapse broke"), pytest.raises(ZeroDivisionError):
        rollscope.diagnose("good")


@pytest.mark.long
def test_nightly_tells_findings_and_fails_on_them_only_when_asked(cli):
    def document():
        return json.loads(Path("nightly/diagnose.json").read_text())

    assert "collapse, since iteration" in cli("nightly", log("bad", falls=True)).out
    assert (document()["verdict"], document()["gate"]) == ("problem", None)
    assert "diagnose: failed" in cli("nightly", "bad", "--fail-on", "problem", code=1).out
    assert document()["gate"] == "failed"
    cli("nightly", "bad", "--fail-on", "problem", *all_but("non-finite"))
    # The store's other runs are not this job's.
    night = rollscope.nightly(log("good"), fail_on="note")
    assert night.verdict == "passed"
    assert set(night.diagnosis["run"]) == {"good"}

    write("good/broken.csv", "return\n1\noops\n")
    cli("nightly", "good", "--fail-on", "problem", code=3)
    assert document()["gate"] == "undecided"
    cli("nightly", "good", "--silence", "nothing", code=2)
    assert not Path("nightly/diagnose.json").exists()
