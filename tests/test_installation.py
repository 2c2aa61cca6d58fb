"""The wheel and the Makefile, as users get them."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from importlib.metadata import packages_distributions, requires
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support import PROJECT

# Runs commands with the modules of argv[1] hidden, and prints how often each absent module was searched for.
WITH_MODULES_HIDDEN = """
import collections, importlib.machinery, json, sys
hidden, commands = json.loads(sys.argv[1]), json.loads(sys.argv[2])
missed = collections.Counter()

class Finder(importlib.machinery.PathFinder):
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        spec = None if name in hidden else super().find_spec(name, path, target)
        if spec is None:
            missed[name] += 1
        return spec

sys.meta_path[sys.meta_path.index(importlib.machinery.PathFinder)] = Finder
from rollscope.cli.main import run
exit_codes = [run(command) for command in commands]
print(json.dumps([exit_codes, missed]))
"""


def make(*arguments):
    """Runs make as cron would, but on the environment that the tests are in."""
    command = [
        shutil.which("make"),
        "-C",
        PROJECT,
        "-o",
        "setup",
        "-o",
        "setup-figures",
        f"VENV={sys.prefix}",
        *arguments,
    ]
    return subprocess.run(
        command, env={"PATH": "/usr/bin:/bin"}, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )


def modules_of_extras():
    """The modules of this environment that `pip install .` would not bring."""
    waiting = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["dependencies"]
    needed = {"rollscope"}
    while waiting:
        requirement = Requirement(waiting.pop())
        name = canonicalize_name(requirement.name)
        if name not in needed and (not requirement.marker or requirement.marker.evaluate({"extra": ""})):
            needed.add(name)
            waiting += requires(name) or []
    providers = packages_distributions()
    return [module for module in providers if needed.isdisjoint(map(canonicalize_name, providers[module]))]


def run_without(modules, *commands):
    """The commands' exit codes, the count of failed imports by module, and stderr."""
    arguments = [sys.executable, "-c", WITH_MODULES_HIDDEN, json.dumps(modules), json.dumps(commands)]
    ran = subprocess.run(arguments, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    exit_codes, missed = json.loads(ran.stdout.splitlines()[-1])
    return exit_codes, missed, ran.stderr


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    """A folder with the sdist, and the wheel that is built from it."""
    folder = tmp_path_factory.mktemp("dist")
    command = [sys.executable, "-m", "build", "--no-isolation", "-o", folder, PROJECT]
    subprocess.run(command, check=True, capture_output=True)
    return folder


@pytest.mark.long
def test_the_declared_dependencies_suffice_and_no_import_fails_for_each_file():
    Path("logs").mkdir()
    for number in range(30):
        Path(f"logs/{number}.csv").write_text("episode_id,step,reward,done\n0,0,1,true\n")
    hidden = modules_of_extras()
    assert {"scipy", "plotly", "pandas"} <= set(hidden)
    exit_codes, missed, errors = run_without(
        hidden,
        ["ingest", "logs", "--threads", "1"],
        ["ingest", str(PROJECT / "data/grpo"), "--threads", "1"],
        ["evaluate", "--ci"],
        ["report", "-o", "report.html"],
    )
    assert exit_codes == [0, 0, 0, 0], errors
    assert "plotly.js v" in Path("report.html").read_text()
    assert {name: count for name, count in missed.items() if count >= 30} == {}


@pytest.mark.long
def test_a_report_without_its_script_says_how_to_get_it():
    exit_codes, _, errors = run_without(["rollscope_assets"], ["generate", "all"], ["report", "-o", "report.html"])
    assert exit_codes == [0, 3]
    assert "Install rollscope again" in errors


@pytest.mark.long
def test_plotlys_script_and_licence_are_in_the_wheel_but_not_in_the_sources(dist):
    with zipfile.ZipFile(next(dist.glob("*.whl"))) as wheel:
        assert b"Licensed under the MIT license" in wheel.read("rollscope_assets/plotly.min.js")[:200]
        assert b"Permission is hereby granted" in wheel.read("rollscope_assets/plotly.LICENSE.txt")
    with tarfile.open(next(dist.glob("*.tar.gz"))) as sources:
        assert [name for name in sources.getnames() if "plotly" in name] == []


@pytest.mark.long
def test_an_editable_install_has_plotlys_script_too(tmp_path):
    build = "import sys, hatchling.build; hatchling.build.build_editable(sys.argv[1])"
    subprocess.run([sys.executable, "-c", build, tmp_path], cwd=PROJECT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert "rollscope_assets/plotly.min.js" in wheel.namelist()


@pytest.mark.long
def test_the_wheel_runs_the_main_job_from_another_folder(dist, tmp_path):
    with zipfile.ZipFile(next(dist.glob("*.whl"))) as wheel:
        wheel.extractall("site")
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


def test_the_targets_for_agents_take_any_text(tmp_path):
    places = (f"STORE={tmp_path}/my store", f"OUT={tmp_path}/o ut")
    ran = make("tools", "search", f"SRC={PROJECT}/data/agents", """TEXT=File "record_agents.py", line""", *places)
    assert ran.returncode == 0, ran.stderr
    rows = {path.stem: json.loads(path.read_text())["rows"] for path in Path("o ut").iterdir()}
    assert [row["tool"] for row in rows["tools"]] == ["convert", "lookup", "multiply"]
    lines = [line for path in (PROJECT / "data/agents").iterdir() for line in path.read_text().splitlines()]
    assert len(rows["search"]) == sum('"is_error":true' in line for line in lines)


@pytest.mark.long
def test_the_targets_for_logs_write_tables_and_figures(tmp_path):
    places = (f"STORE={tmp_path}/my store", f"OUT={tmp_path}/o ut", "METRIC=rollout/ep_len_mean")
    ran = make("metrics", "params", "sweep", "curve", f"SRC={PROJECT}/data/sweep", *places)
    assert ran.returncode == 0, ran.stderr
    rows = {path.stem: json.loads(path.read_text())["rows"] for path in Path("o ut").iterdir()}
    assert [len(rows[name]) for name in ("params", "sweep", "curve")] == [9, 3, 40]
    assert "train/approx_kl" in {row["name"] for row in rows["metrics"]}
    assert make("sweep", "FORMAT=latex", *places).returncode == 0
    assert Path("o ut/sweep.tex").read_text().startswith(r"\begin{tabular}")
    assert make("curve", "FORMAT=svg", *places).returncode == 0
    assert "rollout/ep_len_mean" in Path("o ut/curve.svg").read_text()


def test_a_target_fails_when_its_command_does(tmp_path):
    assert "make ingest SRC=" in make("ingest").stderr
    assert make("evaluate", f"SRC={tmp_path}/absent", f"STORE={tmp_path}/store").returncode != 0


@pytest.mark.long
def test_the_demo_runs(tmp_path):
    ran = make("demo", f"DEMO_STORE={tmp_path}/store", f"OUT={tmp_path}/out")
    assert ran.returncode == 0, ran.stderr
    assert "tool-errors, since iteration 13" in ran.stdout
    assert "The best setting is learning_rate=0.003" in ran.stdout
    assert "CartPole-v1" in ran.stdout
    assert "short-horizon" in ran.stdout
    assert "Learning curve" in (tmp_path / "out/report.html").read_text()


@pytest.mark.long
def test_make_nightly_runs_both_gates(tmp_path):
    sides = ("CANDIDATE=grpo@-10..", "BASELINE=grpo@1..10", "QUERY=--where \"split = 'train'\"", "MAX_AGE=5000w")
    ran = make("nightly", f"SRC={PROJECT}/data/grpo", f"STORE={tmp_path}/store", f"OUT={tmp_path}/o ut", *sides)
    assert ran.returncode == 0, ran.stderr
    assert json.loads(Path("o ut/compare.json").read_text())["rows"][0]["verdict"] == "improved"
    assert json.loads(Path("o ut/check.json").read_text())["verdict"] == "passed"


def test_the_two_test_targets_leave_out_no_test():
    commands = make("--just-print", "-o", "setup-dev", "test", "test-long").stdout.splitlines()
    quick, long = (shlex.split(command) for command in commands if "pytest" in command)
    assert quick[-2:] == ["-m", "not long"]
    assert long == [*quick[:-1], "long"]


@pytest.mark.long
def test_make_diagnose_fails_only_when_asked_to(tmp_path):
    places = (f"STORE={tmp_path}/my store", f"OUT={tmp_path}/o ut")
    ran = make("diagnose", f"SRC={PROJECT}/data/agents", *places)
    assert ran.returncode == 0, ran.stderr
    assert make("diagnose", "FAIL_ON=problem", "SILENCE=no-learning, plateau", *places).returncode != 0
    document = json.loads(Path("o ut/diagnose.json").read_text())
    assert (document["gate"], document["silenced"]) == ("failed", ["no-learning", "plateau"])
