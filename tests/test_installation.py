"""The wheel and the Makefile, as users get them."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from tests.support import PROJECT


def make(*arguments):
    """Runs make as cron would, but on the environment that the tests are in."""
    command = [shutil.which("make"), "-C", PROJECT, "-o", "setup", f"VENV={sys.prefix}", *arguments]
    return subprocess.run(
        command, env={"PATH": "/usr/bin:/bin"}, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )


def test_the_wheel_runs_the_main_job_from_another_folder(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "build", "--no-isolation", "-o", tmp_path, PROJECT], check=True, capture_output=True
    )
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall("site")
    job = (
        "import rollscope, rollscope.store.sql_library as sql\n"
        "print(sql.sql_folder())\n"
        "rollscope.generate('all')\n"
        "rollscope.report('report.html')\n"
        "print(rollscope.summarize().total_reward, rollscope.config().height > 0)"
    )
    ran = subprocess.run(
        [sys.executable, "-c", job],
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        capture_output=True,
        text=True,
    )
    assert ran.stdout.splitlines() == [str(tmp_path / "site/rollscope/sql"), "74.4 True"]


def test_the_scheduled_targets_take_awkward_paths(tmp_path):
    source = shutil.copytree(PROJECT / "data/gymnasium/CartPole-v1", tmp_path / "it's here")
    ran = make(
        "evaluate",
        "histograms",
        f"SRC={source}",
        f"STORE={tmp_path}/my store",
        f"OUT={tmp_path}/o ut",
        "QUERY=--by policy",
    )
    assert ran.returncode == 0, ran.stderr
    results = {path.name: json.loads(path.read_text())["rows"] for path in Path("o ut").iterdir()}
    assert [row["episodes"] for row in results.pop("evaluate.json")] == [36] * 3
    assert {name: sum(row["count"] for row in rows) for name, rows in results.items()} == {
        "reward-histogram.json": 108,
        "length-histogram.json": 108,
    }


def test_a_target_fails_when_its_command_does(tmp_path):
    assert "make ingest SRC=" in make("ingest").stderr
    assert make("evaluate", f"SRC={tmp_path}/absent", f"STORE={tmp_path}/store").returncode != 0


def test_the_demo_runs(tmp_path):
    ran = make("demo", f"DEMO_STORE={tmp_path}/store", f"OUT={tmp_path}/out")
    assert ran.returncode == 0, ran.stderr
    assert "CartPole-v1" in ran.stdout
    assert "short-horizon" in ran.stdout
    assert "Learning curve" in (tmp_path / "out/report.html").read_text()


def test_make_nightly_runs_both_gates(tmp_path):
    sides = ("CANDIDATE=grpo@-10..", "BASELINE=grpo@1..10", "QUERY=--where \"split = 'train'\"", "MAX_AGE=5000w")
    ran = make("nightly", f"SRC={PROJECT}/data/grpo", f"STORE={tmp_path}/store", f"OUT={tmp_path}/o ut", *sides)
    assert ran.returncode == 0, ran.stderr
    assert json.loads(Path("o ut/compare.json").read_text())["rows"][0]["verdict"] == "improved"
    assert json.loads(Path("o ut/check.json").read_text())["verdict"] == "passed"
