import contextlib
import csv
import io
import math
import os
import pty
import subprocess
import sys
import termios
from pathlib import Path

import polars as pl
import pytest

from rollscope.cli.main import COMMANDS
from tests.support import ROLLSCOPE, steps_of, write

HOSTILE = "=cmd|\x1b[31m<b>'; DROP TABLE x; --"


@pytest.fixture
def stored(cli):
    cli("ingest", write("a.parquet", steps_of([1, 2], [math.nan], [-4]) | {"obs": [[0.5, 1]] * 4}))


def test_json_has_its_envelope_and_null_for_nan(cli, stored):
    document = cli.json("episodes")
    assert list(document) == ["schema_version", "rows", "warnings", "notices"]
    assert (document["schema_version"], [row["total_reward"] for row in document["rows"]]) == (1, [3, None, -4])
    assert "NaN" in cli.json("evaluate")["warnings"][0]


def test_every_format_holds_the_same_figures(cli, stored):
    (wanted,) = cli.rows("evaluate")
    for name in ("r.csv", "r.parquet", "r.md"):
        assert cli("evaluate", "-o", f"out/{name}").out == ""
    assert pl.read_parquet("out/r.parquet").row(0, named=True) == pl.read_csv("out/r.csv").row(0, named=True) == wanted
    assert [cell.strip() for cell in Path("out/r.md").read_text().splitlines()[2].split("|")][1:5] == [
        "3",
        "4",
        "-1.0",
        "-0.5",
    ]
    assert len(os.listdir("out")) == 3


def test_a_failed_query_leaves_the_old_file(cli, stored):
    write("r.csv", "old")
    cli("sql", "SELECT error('no') FROM episodes", "-o", "r.csv", code=2)
    assert Path("r.csv").read_text() == "old"


def test_show_gives_an_episode_and_its_steps(cli, stored):
    shown = cli.json("show", 0)
    assert shown["episode"]["total_reward"] == 3
    assert [(row["step"], row["observation"]) for row in shown["rows"]] == [(0, [0.5, 1]), (1, [0.5, 1])]
    assert "[0.5, 1.0]" in cli("show", 0).out
    assert "no episode with the id 9" in cli("show", 9, code=2).err


def test_nan_is_not_the_best_episode(cli, stored):
    assert [row["episode_id"] for row in cli.rows("episodes", "--sort", "-total_reward")] == [0, 2, 1]


def test_hostile_text_stays_text(cli):
    cli("ingest", write("a.parquet", {"total_reward": [-1.0], "policy": [HOSTILE]}), "--run", HOSTILE)
    query = ("evaluate", "--run", HOSTILE, "--by", "policy,run", "--format")
    assert cli.rows(*query[:-1])[0]["policy"] == HOSTILE
    assert "\x1b" not in "".join(cli(*query, name).out for name in ("table", "json", "csv", "markdown"))
    assert "<b>" not in cli(*query, "markdown").out
    (row,) = csv.DictReader(io.StringIO(cli(*query, "csv").out))
    assert (row["policy"][:5], row["total_reward"]) == ("'=cmd", "-1.0")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["evalute"], "Did you mean 'evaluate'?"),
        (["evaluate", "--wher", "x"], "--where"),
        (["evaluate", "--by", "polcy"], "Did you mean 'policy'?"),
        (["evaluate", "--run", "aa"], "Did you mean 'a'?"),
        (["evaluate", "--where", "lenght > 1"], "length"),
        (["evaluate", "--where", "length >"], "syntax error"),
        (["evaluate", "--label", "a=b"], "not to a store"),
        (["evaluate", "--format", "parquet"], "needs -o"),
        (["ingest", "a.parquet", "--label", "role=x"], "own columns"),
        (["ingest", "a.parquet", "--reader", "cvs"], "Did you mean 'csv'?"),
        (["ingest", "a.parquet", "--framework", "vrel"], "no config for 'vrel'"),
        (["sql", "FROM episode"], "episodes"),
    ],
)
def test_wrong_usage_exits_2_with_a_hint(cli, stored, arguments, words):
    assert words in cli(*arguments, code=2).err


def test_a_missing_store_exits_3_and_is_not_made(cli, monkeypatch):
    monkeypatch.setenv("ROLLSCOPE_STORE", "elsewhere")
    assert "no store at" in cli("evaluate", code=3).err
    cli("ingest", "absent", code=3)
    assert os.listdir() == []


def test_our_own_bug_exits_70_with_a_traceback_only_on_request(cli, stored, monkeypatch):
    monkeypatch.setattr("rollscope.query.session.Session.call", lambda *_, **__: 1 / 0)
    assert "Traceback" not in cli("evaluate", code=70).err
    assert "Traceback" in cli("evaluate", "--debug", code=70).err


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(cli, command):
    assert len(cli(command, "--help").out.splitlines()) > 5


def test_head_closes_the_pipe_quietly(stored):
    command = f"set -o pipefail; {ROLLSCOPE} sql 'FROM range(300000)' --format csv | head -1"
    ran = subprocess.run(["bash", "-c", command], capture_output=True, text=True)
    assert (ran.returncode, ran.stdout, ran.stderr) == (0, "range\n", "")


def on_a_terminal(*arguments, **environment):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    process = subprocess.Popen([ROLLSCOPE, *arguments], stdout=theirs, stderr=theirs, env=os.environ | environment)
    os.close(theirs)
    seen = b""
    with contextlib.suppress(OSError):
        while block := os.read(ours, 4096):
            seen += block
    assert process.wait() == 0
    return seen.decode()


def test_a_terminal_gets_colour_unless_no_color_is_set(stored):
    assert "\x1b[" in on_a_terminal("histogram", "reward")
    plain = on_a_terminal("histogram", "reward", NO_COLOR="1")
    assert "\x1b[" not in plain
    assert "█" in plain


def test_a_terminal_gets_a_progress_bar():
    assert "/1 sources" in on_a_terminal("generate", "random")


def test_a_query_on_a_store_imports_neither_arrow_nor_polars(stored):
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "rollscope", "evaluate"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert imported & {"duckdb", "pyarrow", "polars", "numpy"} == {"duckdb"}


def test_a_wide_report_folds_to_fit_a_terminal(cli, monkeypatch):
    cli("generate", "all")
    whole = cli("evaluate", "--by", "run").out
    monkeypatch.setattr("rollscope.cli.output.Output.width", 70)
    folded = cli("evaluate", "--by", "run").out
    assert max(map(len, folded.splitlines())) <= 70 < max(map(len, whole.splitlines()))
    assert set(folded.split()) == set(whole.split())
    assert folded.count("long-horizon") == folded.count("\n\n") + 1
