"""No result of an earlier job outlasts one that fails."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from filelock import FileLock

import rollscope
from rollscope.api import nightly_job
from tests.support import PROJECT, ROLLSCOPE, write

RESULTS = ["check.json", "compare.json", "diagnose.json", "evaluate.json", "report.html"]


@pytest.fixture(autouse=True)
def _old_results(_isolated):
    write("run/a.csv", "policy,return\n" + "a,1\na,2\nb,1\nb,3\n")
    for name in [*RESULTS, "notes.txt"]:
        write(f"results/{name}", "passed")


def left():
    return sorted(path.name for path in Path("results").glob("[a-z]*") if path.name != "notes.txt")


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["run", "--max-age", "26hours"], 2),
        (["run", "--unknown"], 2),
        (["run", "--paired=yes"], 2),
        (["run", "--max-age"], 2),
        ([], 2),
        (["absent"], 3),
    ],
)
def test_a_job_that_cannot_start_removes_only_the_results(cli, arguments, code):
    cli("nightly", *arguments, "-o", "results", code=code)
    assert (left(), Path("results/notes.txt").exists()) == ([], True)


def test_help_and_a_slip_beside_a_running_job_remove_nothing(cli):
    cli("nightly", "-o", "results", "--help")
    with FileLock("results/.lock"):
        cli("nightly", "run", "-o", "results", "--unknown", code=2)
    assert left() == RESULTS


def test_the_results_are_gone_before_the_work_starts(monkeypatch):
    def broken(*arguments):
        raise RuntimeError(f"{len(left())} are left")

    monkeypatch.setattr(nightly_job, "leftovers", broken)
    with pytest.raises(RuntimeError, match="0 are left"):
        rollscope.nightly("run", output="results")


@pytest.mark.long
@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_job_that_is_stopped_leaves_no_old_result(stop):
    os.mkfifo("rules.toml")  # The job waits there for a writer.
    job = subprocess.Popen([ROLLSCOPE, "nightly", "run", "-o", "results", "--rules", "rules.toml"])
    deadline = time.monotonic() + 60
    while left() and job.poll() is None and time.monotonic() < deadline:
        time.sleep(0.05)
    job.send_signal(stop)
    assert (job.wait() in (130, -stop), left()) == (True, [])


@pytest.mark.long
@pytest.mark.parametrize("variables", [["PYTHON=false", "SRC=run"], ["PYTHON=true"]])
def test_make_leaves_no_old_result_without_its_setup_or_its_source(variables):
    command = ["make", "-f", PROJECT / "Makefile", "nightly", "OUT=results", f"ROLLSCOPE={ROLLSCOPE}", *variables]
    assert (subprocess.run(command, capture_output=True, check=False).returncode, left()) == (2, [])


@pytest.mark.parametrize(
    ("gate", "file"),
    [
        (["check", "--min", "mean_reward=1"], "gate.json"),
        (["check", "--min", "mean_reward=1"], "gate.txt"),
        (["compare", "policy=a", "policy=b"], "gate.csv"),
        pytest.param(["diagnose", "--fail-on", "problem"], "gate.json", marks=pytest.mark.long),
    ],
)
def test_a_single_gate_that_cannot_finish_leaves_no_old_pass(cli, gate, file):
    cli(*gate, "run", "-o", file)
    old = Path(file).read_text()
    for slip, code in ((["absent"], 3), (["run", "--unknown"], 2)):
        write(file, old)
        cli(*gate, *slip, "-o", file, code=code)
        assert not Path(file).exists()


def test_a_gate_never_removes_a_file_that_is_no_result(cli):
    cli("check", "run", "--unknown", "-o", "run/a.csv", code=2)
    assert Path("run/a.csv").exists()
