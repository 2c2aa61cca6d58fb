import math
import re

import click
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rollscope.cli.line_chart import NARROWEST, draw_chart
from rollscope.figures.lines import Chart
from rollscope.query.result import Result

COLUMNS = dict.fromkeys(("policy", "iteration", "mean", "ci_low", "ci_high", "trials"), "")


def drawn(width=60, **means):
    """The lines of a chart of each policy's means, at the iterations 0, 1, 2 and so on."""
    rows = [
        (policy, index, mean, mean - 1, mean + 1, 3)
        for policy, values in means.items()
        for index, mean in enumerate(map(float, values))
    ]
    return click.unstyle(draw_chart(Chart.of(Result(COLUMNS, rows), "reward"), width)).split("\n")


def plot_of(lines):
    """The rows of the plot without the y axis, from the top."""
    return [re.split("[┤│]", line)[1] for line in lines if re.search("[┤│]", line)]


@pytest.fixture
def no_colour(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")


def test_lines_pass_their_ticks_and_without_colour_each_has_a_mark(no_colour):
    lines = drawn(width=54, a=[0, 80, 160], b=[40, 40, 40])
    plot = plot_of(lines)
    assert lines[0] == "reward by iteration"
    assert [line.split()[0] for line in lines if "┤" in line] == ["160", "120", "80", "40", "0"]
    assert (plot[16][0], plot[8][24], plot[0][48], plot[12]) == ("*", "*", "*", "o" * 49)
    assert lines[-3].split() == ["0.00", "0.50", "1.00", "1.50", "2.00"]
    assert lines[-2:] == [
        "** policy=a  ends at 160.0 [159.0, 161.0], 3 trials",
        "oo policy=b  ends at 40.0 [39.0, 41.0], 3 trials",
    ]


def test_with_colour_a_line_is_of_dots():
    assert set(plot_of(drawn(a=[5, 5]))[8][1:]) == {"⠤"}


def test_nan_is_a_gap_and_a_last_nan_is_named(no_colour):
    lines = drawn(width=44, a=[1, 1, math.nan, 1, math.nan])
    assert plot_of(lines)[8] == "*" * 11 + " " * 19 + "*"
    assert "ends without a finite value" in lines[-2]


def test_groups_that_are_left_out_are_counted():
    lines = drawn(width=80, **{f"p{number}": [number] for number in range(12)})
    assert lines[-1] == "The chart has 10 of 12 groups; other formats have all."


def test_a_name_cannot_steer_the_terminal():
    assert r"policy=\x1b[2J" in drawn(**{"\x1b[2J": [1]})[-1]


@given(st.lists(st.floats(), max_size=6), st.floats(allow_nan=False, allow_infinity=False), st.integers(NARROWEST, 200))
def test_any_values_fit_any_width(means, finite, width):
    assert max(map(len, drawn(width, **{"long" * 30: [finite, *means]}))) <= width
