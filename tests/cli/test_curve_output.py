"""`curve` as a chart or a figure, and params in a paper's tables."""

import sys
from pathlib import Path

import pytest

from tests.support import long_except, write

CURVE = ("curve", "loss", "--by", "lr")


@pytest.fixture(autouse=True)
def _stored(cli):
    """Three learning rates, two of which rounding would make alike, with two seeds each."""
    for lr, last in ((0.00001, 3), (0.00002, 5), (10, 7)):
        for seed in (0, 1):
            folder = f"logs/job{last}-seed{seed}"
            write(f"{folder}/config.json", f'{{"optim": {{"lr": {lr:f}}}, "seed": {seed}}}')
            write(f"{folder}/log.csv", f"step,loss,elapsed_s\n10,{20 + last + seed},1\n20,{last + seed},2\n")
    cli("ingest", "logs")


@pytest.mark.long
def test_a_terminal_gets_a_chart_and_anything_else_a_table(cli, monkeypatch):
    table = cli(*CURVE).out
    assert table.split()[1:3] == ["iteration", "mean"]
    monkeypatch.setattr("rollscope.cli.output.Output.width", 80)
    # The standard error is 0.5, and t is 12.706 at one degree of freedom.
    assert "lr=1e-05  ends at 3.5 [-2.9, 9.9], 2 trials" in cli(*CURVE).out
    assert "by time (s)" in cli(*CURVE, "--along", "time").out
    assert cli(*CURVE, "--format", "table").out == table
    monkeypatch.setattr("rollscope.cli.output.Output.width", 20)
    assert cli(*CURVE).out == table


def test_the_extension_asks_for_a_figure(cli):
    assert cli(*CURVE, "-o", "out/loss.svg").out == ""
    assert "lr=2e-05<" in Path("out/loss.svg").read_text()
    assert "are for tables" in cli(*CURVE, "-o", "loss.svg", "--sort", "mean", code=2).err


def test_a_missing_extra_is_named_before_any_work(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "'figures' extra" in cli("curve", "loss", "absent", "-o", "loss.png", code=2).err


@pytest.mark.parametrize("command", long_except([("params",)], [CURVE, ("params",), ("sweep", "--metric", "loss")]))
def test_params_are_never_rounded(cli, command):
    for options in ((), ("--format", "markdown"), ("--columns", "lr")):
        assert {"1e-05", "2e-05"} <= set(cli(*command, *options).out.split())
    assert r"$2 \times 10^{-5}$" in cli(*command, "--format", "latex").out
    cli(*command, "-o", "result.parquet")
    assert list(cli.rows(*command, "--sort", "-lr", "--columns", "lr")[0].values()) == [10]


def test_a_sweep_keeps_its_conclusion_beside_joined_intervals(cli):
    text = cli("sweep", "--metric", "loss", "--intervals", "joined").out
    assert "3.500 [-2.853, 9.853]" in text
    assert "lower is better" in text


def test_a_drawing_has_a_line_for_each_setting_unasked(cli, monkeypatch):
    cli("curve", "loss", "-o", "loss.svg")
    assert "lr=2e-05<" in Path("loss.svg").read_text()
    monkeypatch.setattr("rollscope.cli.output.Output.width", 80)
    assert "optim.lr=1e-05  ends at 3.5" in cli("curve", "loss").out
    assert [row["trials"] for row in cli.rows("curve", "loss")] == [6, 6]
