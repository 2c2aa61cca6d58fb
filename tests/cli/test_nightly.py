import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.samples import llm
from tests.support import ROLLSCOPE, write


def verdicts():
    return {path.stem: json.loads(path.read_text()).get("verdict") for path in Path("nightly").glob("*.json")}


def night(name, level):
    write(f"{name}/a.csv", "seed,return\n" + "".join(f"{seed},{level + seed / 10}\n" for seed in range(3)))
    return name


@pytest.mark.long
def test_a_regression_exits_1_and_still_leaves_every_file(cli):
    cli("ingest", night("monday", 10))
    cli("nightly", night("tuesday", 10), "--baseline", "monday", "--max-age", "26h")
    assert verdicts() == {"compare": "passed", "check": "passed", "diagnose": "nothing-found", "evaluate": None}
    cli("nightly", night("wednesday", 2), "--baseline", "monday", "--min", "mean_reward=1", code=1)
    assert verdicts() == {"compare": "failed", "check": "passed", "diagnose": "nothing-found", "evaluate": None}
    assert "regressed" in Path("nightly/report.html").read_text()
    assert [row["run"] for row in json.loads(Path("nightly/evaluate.json").read_text())["rows"]] == [
        "monday",
        "wednesday",
    ]


@pytest.mark.long
def test_no_old_pass_survives_a_dead_trainer_a_refusal_or_an_error(cli):
    command = ("nightly", night("run", 1), "--max-age", "1h")
    cli(*command)
    write("run/b.csv", "seed,return\n0,oops\n1,1\n")
    cli(*command, code=3)
    assert verdicts()["check"] == "undecided"
    os.remove("run/b.csv")
    os.utime("run/a.csv", (1e9, 1e9))
    cli(*command, code=4)
    cli("nightly", "absent", "--max-age", "1h", code=3)
    assert [path.name for path in Path("nightly").glob("[a-z]*")] == []


@pytest.mark.long
def test_overlapping_jobs_count_nothing_twice():
    for step in (1, 2):
        llm.verl_step("run", step)
    command = [
        ROLLSCOPE,
        "nightly",
        "run",
        "--candidate",
        "@2",
        "--baseline",
        "@1",
        "--min",
        "episodes=24",
        "--max",
        "episodes=24",
    ]
    jobs = [subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) for _ in range(2)]
    assert [job.wait() for job in jobs] == [0, 0]
    assert verdicts() == {"compare": "passed", "check": "passed", "diagnose": "nothing-found", "evaluate": None}
