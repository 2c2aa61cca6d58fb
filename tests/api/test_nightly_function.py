import json
from pathlib import Path

import pytest

import rollscope
from tests.support import snapshot, write

pytestmark = pytest.mark.filterwarnings("ignore::rollscope.RollscopeWarning")


def night(name, level):
    write(f"{name}/a.csv", "seed,return\n" + "".join(f"{seed},{level + seed}\n" for seed in range(3)))
    return name


def results():
    return sorted(path.name for path in Path("nightly").glob("[a-z]*"))


@pytest.mark.notices("one-episode-per-seed")
@pytest.mark.long
def test_it_returns_each_gate_and_writes_the_files_of_the_command(cli, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "0")
    rollscope.ingest(night("monday", 100))
    done = rollscope.nightly(night("tuesday", 10), baseline="monday", min={"mean_reward": 11})
    assert (bool(done), done.verdict, done.compare.verdict, done.check.verdict) == (False, "failed", "failed", "passed")
    assert done.compare.rows["delta", "verdict"].row(0) == (-90, "regressed")
    assert done.evaluation["run", "mean_reward"].rows() == [("monday", 101), ("tuesday", 11)]
    assert (done.ingested.added, done.report.path) == (1, Path("nightly/report.html"))

    cli("nightly", "tuesday", "--baseline", "monday", "--min", "mean_reward=11", "-o", "by-command", code=1)
    assert snapshot("by-command") == snapshot("nightly")


@pytest.mark.long
def test_it_is_true_only_if_something_was_judged():
    assert rollscope.nightly(night("run", 1), max_age="1h")
    done = rollscope.nightly("run")
    assert (bool(done), done.verdict, done.compare, done.check) == (False, None, None, None)
    assert results() == ["diagnose.json", "evaluate.json", "report.html"]


@pytest.mark.parametrize("wrong", [{"last": 0}, {"margin": 1}, {"lables": {}}, {"max_age": "26hours"}])
def test_a_wrong_argument_leaves_no_old_pass(wrong):
    assert rollscope.nightly(night("run", 1), max_age="1h")
    with pytest.raises(rollscope.UsageError):
        rollscope.nightly("run", **wrong)
    assert results() == []


@pytest.mark.notices("source-refused")
def test_a_refused_source_is_raised_after_an_undecided_gate_is_written():
    write(f"{night('run', 1)}/b.csv", "seed,return\n0,oops\n1,1\n")
    with pytest.raises(rollscope.InputError, match=r"b\.csv"):
        rollscope.nightly("run", max_age="1h")
    gate = json.loads(Path("nightly/check.json").read_text())
    assert gate["verdict"] == "undecided"
    assert "error" in [notice["severity"] for notice in gate["notices"]]
