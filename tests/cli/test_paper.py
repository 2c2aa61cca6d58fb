"""--columns, --sort, --intervals and LaTeX."""

import math
import shutil
import subprocess
from pathlib import Path

import polars as pl
import pytest

from rollscope.cli.output import Output
from rollscope.query.arranging import sorted_by
from rollscope.query.result import Result, Stream
from rollscope.query.session import Session
from tests.support import commands, steps_of, write

# Each value with its place in the table.
MIXED = [(2.0, 0), (None, 1), (math.nan, 2), (-math.inf, 3), (2.0, 4), (10.0, 5)]
MIXED_SQL = "FROM (VALUES (2, 0), (NULL, 1), ('nan'::DOUBLE, 2), ('-inf'::DOUBLE, 3), (2, 4), (10, 5)) AS t(x, place)"
AWKWARD = ["[1]a_b&c%d#e$f", "*{g}\\input{h}~^", "<i>|j\"k'l`m", "n--o---p,,q", "r\n\ns"]


@pytest.fixture
def stored(cli):
    """Policy a has the returns 1, 2 and 3 on three seeds, and b has -5 on one."""
    episodes = {"policy": list("aaab"), "seed": [0, 1, 2, 0], "total_reward": [1.0, 2.0, 3.0, -5.0]}
    cli("ingest", write("a.parquet", episodes | {"success": [False, True, True, False]}))


def cells(line, separator):
    return [cell.strip() for cell in line.strip("|\\ ").split(separator)]


def test_every_command_with_a_table_takes_the_options():
    flags = {name: {flag for each in command.params for flag in each.opts} for name, command in commands().items()}
    lacking = {name for name in flags if not {"--columns", "--sort", "--intervals"} <= flags[name]}
    assert lacking == {"export", "nightly", "report", "shell", "view"}


@pytest.mark.parametrize(("sort", "places"), [("x", [3, 0, 4, 5, 2, 1]), ("-X", [5, 0, 4, 3, 2, 1])])
def test_nan_and_unknown_come_last_and_ties_keep_their_order(cli, stored, sort, places):
    assert sorted_by(Result({"x": "DOUBLE", "place": "BIGINT"}, MIXED), [sort]).column("place") == places
    assert cli.rows("sql", MIXED_SQL, "--sort", sort, "--columns", "place") == [{"place": each} for each in places]


def test_later_keys_break_ties(cli, stored):
    rows = cli.rows("evaluate", "--by", "policy,seed", "--sort", "policy,-seed", "--columns", "mean_reward")
    assert [row["mean_reward"] for row in rows] == [3, 2, 1, -5]


def test_every_format_has_the_chosen_columns_in_their_order(cli, stored):
    query = ("evaluate", "--by", "policy", "--columns", "mean_reward", "--columns", "policy", "--sort", "mean_reward")
    for name in ("r.csv", "r.parquet", "r.md", "r.tex"):
        cli(*query, "-o", name)
    assert cli(*query).out.split()[:2] == ["mean_reward", "policy"]
    assert Path("r.csv").read_text() == "mean_reward,policy\n-5.0,b\n2.0,a\n"
    assert pl.read_parquet("r.parquet").rows() == [(-5, "b"), (2, "a")]
    assert cells(Path("r.md").read_text().splitlines()[2], "|") == ["-5.0", "b"]
    assert Path("r.tex").read_text().splitlines() == [
        r"\begin{tabular}{rl}",
        r"\toprule",
        r"mean\_reward & policy \\",
        r"\midrule",
        r"      $-$5.0 & b      \\",
        r"         2.0 & a      \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


def test_rows_are_sorted_before_a_limit(cli):
    cli("ingest", write("a.parquet", steps_of([1, 2, 9, 3], [20])))
    best = ("--limit", 1, "--columns")
    assert cli.rows("episodes", "--sort", "-total_reward", *best, "episode_id") == [{"episode_id": 1}]
    assert cli.rows("show", 0, "--sort", "-reward", *best, "step") == [{"step": 2}]


def test_column_still_names_a_role(cli):
    path = write("a.csv", "score,total_reward\n7,1\n")
    rows = cli.rows("evaluate", path, "--column", "total_reward=score", "--columns", "mean_reward")
    assert rows == [{"mean_reward": 7}]


def test_a_sorted_histogram_still_says_whose_each_bar_is(cli, stored):
    lines = cli("histogram", "reward", "--by", "policy", "--buckets", 2, "--sort", "-policy,-bucket").out.splitlines()
    assert [lines[0], lines[4]] == ["policy=b", "policy=a"]


@pytest.mark.parametrize("command", [["evaluate"], ["episodes"], ["sql", "FROM episodes"]])
@pytest.mark.parametrize("option", [["--columns", "totl_reward"], ["--sort", "-totl_reward"]])
def test_an_unknown_column_gets_a_hint_and_leaves_the_old_file(cli, stored, command, option):
    write("r.csv", "old")
    error = cli(*command, *option, "-o", "r.csv", code=2).err
    assert f"{option[0]}: there is no column 'totl_reward'. Did you mean 'total_reward'?" in error
    assert Path("r.csv").read_text() == "old"


def test_a_stream_is_arranged_without_passing_through_python(stored, monkeypatch):
    monkeypatch.delattr(Stream, "__iter__")
    with Session(Path("rollscope-store")) as session:
        stream = session.stream("SELECT range AS n, range % 2 AS odd FROM range(200000)")
        Output("parquet", Path("r.parquet"), columns=("n",), sort=("-odd",)).write(stream)
    assert pl.read_parquet("r.parquet")["n"].to_list() == [*range(1, 200_000, 2), *range(0, 200_000, 2)]


def test_an_interval_joins_its_value_in_latex_or_on_request(cli, stored):
    # The standard error is 1 / sqrt(3), and t is 4.303 at two degrees of freedom.
    query = ("evaluate", "--ci", "--by", "policy", "--unit", "seeds", "--columns", "policy,unit_mean")
    latex = cli(*query, "--format", "latex").out.splitlines()
    assert cells(latex[4], "&") == ["a", "2.000 [$-$0.484, 4.484]"]
    assert cells(latex[5], "&") == ["b", "--"]
    for name in ("table", "markdown"):
        assert "2.000 [-0.484, 4.484]" in cli(*query, "--format", name, "--intervals", "joined").out.replace("\\", "")
        assert "4.484" not in cli(*query, "--format", name).out
    assert "4.484" not in cli(*query, "--format", "latex", "--intervals", "apart").out


def test_programs_always_get_the_bounds_apart(cli, stored):
    for name in ("json", "csv"):
        query = ("evaluate", "--ci", "--format", name)
        assert cli(*query, "--intervals", "joined").out == cli(*query).out


def test_a_pooled_success_rate_does_not_get_the_interval_of_unequal_seeds(cli, stored):
    def lines(*more):
        text = cli("evaluate", "--ci", "--unit", "seeds", "--intervals", "joined", *more).out
        return dict(line.split(maxsplit=1) for line in text.splitlines())

    assert lines("--where", "policy = 'a'")["success_rate"] == "0.667 [0.000, 1.000]"
    unequal = lines()  # Seed 0 has two episodes.
    assert unequal["success_rate"] == "0.5"
    assert "success_ci_low" in unequal


def test_bounds_are_not_joined_to_whatever_precedes_them(cli, stored):
    latex = cli("sql", "SELECT 5 AS value, 3 AS trials, 4 AS ci_low, 6 AS ci_high", "--format", "latex").out
    assert cells(latex.splitlines()[4], "&") == ["5", "3", "4", "6"]


def test_latex_numbers(cli, stored):
    query = "SELECT 1e-7::DOUBLE, -2.5e20::DOUBLE, 'nan'::DOUBLE, '-inf'::DOUBLE, NULL, -1234"
    row = cli("sql", query, "--format", "latex").out.splitlines()[4]
    assert cells(row, "&") == [r"$1 \times 10^{-7}$", r"$-2.5 \times 10^{20}$", "NaN", r"$-\infty$", "--", "$-$1,234"]


@pytest.fixture
def awkward_table(cli):
    cli("ingest", write("a.parquet", {"total_reward": [-1e-7, 1, 2, 3, math.inf], "policy": AWKWARD}))
    cli("episodes", "--columns", "policy,total_reward", "-o", "table.tex")
    return Path("table.tex")


def test_latex_escapes_users_text(awkward_table):
    assert [line.rpartition(" & ")[0].strip() for line in awkward_table.read_text().splitlines()[4:9]] == [
        r"{[}1]a\_b\&c\%d\#e\$f",
        r"{*}\{g\}\textbackslash{}input\{h\}\textasciitilde{}\textasciicircum{}",
        r"\textless{}i\textgreater{}\textbar{}j\texttt{\char34}k\textquotesingle{}l\textasciigrave{}m",
        r"n-{}-o-{}-{}-p,{},q",
        r"r\textbackslash{}n\textbackslash{}ns",
    ]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles(awkward_table):
    write("paper.tex", r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{table}\end{document}")
    ran = subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], stdin=subprocess.DEVNULL, capture_output=True)
    assert ran.returncode == 0, ran.stdout
