import math
import sys
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import polars as pl
import pytest

import rollscope

SCHEMA = ["policy", "iteration", "mean", "ci_low", "ci_high", "trials"]


def curve_of(**means):
    """Each policy's means at the iterations 0, 10, 20 and so on, with intervals of 1 to either side."""
    rows = [
        (policy, 10 * index, mean, mean - 1, mean + 1, 3)
        for policy, values in means.items()
        for index, mean in enumerate(map(float, values))
    ]
    return pl.DataFrame(rows, SCHEMA, orient="row")


def test_each_group_has_its_line_and_band_whatever_the_order_of_rows():
    (axes,) = rollscope.plot_curve(curve_of(a=[1, 2], b=[5, 9]).reverse()).axes
    assert [text.get_text() for text in axes.get_legend().get_texts()] == ["policy=b", "policy=a"]
    assert [line.get_xydata().tolist() for line in axes.lines] == [[[0, 5], [10, 9]], [[0, 1], [10, 2]]]
    assert set(map(tuple, axes.collections[0].get_paths()[0].vertices)) == {(0, 4), (0, 6), (10, 8), (10, 10)}


def test_what_is_not_finite_is_a_gap_and_a_point_between_gaps_is_a_dot():
    (axes,) = rollscope.plot_curve(curve_of(a=[1, 2, math.nan, 4, math.inf])).axes
    np.testing.assert_equal(axes.lines[0].get_ydata(), [1, 2, math.nan, 4, math.nan])
    _band, dots, _bars = axes.collections
    assert dots.get_offsets().tolist() == [[30, 4]]


def test_a_key_that_all_lines_share_is_left_out_of_the_legend():
    curve = curve_of(a=[1], b=[2]).select(pl.lit("sweep").alias("run"), pl.all())
    (axes,) = rollscope.plot_curve(curve).axes
    assert [text.get_text() for text in axes.get_legend().get_texts()] == ["policy=a", "policy=b"]


@pytest.mark.parametrize(("name", "start"), [("a.svg", b"<?xml"), ("a.png", b"\x89PNG"), ("a.PDF", b"%PDF")])
def test_the_same_curve_gives_the_same_bytes_on_another_day(name, start, monkeypatch):
    written = []
    for now in ("0", "1000000000"):
        monkeypatch.setenv("SOURCE_DATE_EPOCH", now)  # What matplotlib takes for the time of writing.
        rollscope.plot_curve(curve_of(a=[1, 2], b=[5, 9]), name)
        written.append(Path(name).read_bytes())
    assert written[0] == written[1]
    assert written[0].startswith(start)


def test_users_text_stays_text():
    curve = curve_of(**{r"$\nosuch{$ <b>&": [1, 2], "$x^2$\x1b": [2, 3]}).rename({"policy": "_policy"})
    rollscope.plot_curve(curve, "a.svg", y_title="$a_b$")
    texts = {each.text for each in ElementTree.parse("a.svg").iter("{http://www.w3.org/2000/svg}text")}
    assert {r"_policy=$\nosuch{$ <b>&", r"_policy=$x^2$\x1b", "$a_b$"} <= texts


def test_users_text_is_not_handed_to_tex_even_if_other_text_is():
    with matplotlib.rc_context({"text.usetex": True}):
        (axes,) = rollscope.plot_curve(curve_of(a=[1, 2])).axes
    assert not any(text.get_usetex() for text in (axes.xaxis.label, axes.yaxis.label, *axes.get_legend().get_texts()))


def test_a_character_that_the_font_lacks_is_reported():
    with pytest.warns(rollscope.RollscopeWarning, match="a.png may not look right.*missing from font"):
        rollscope.plot_curve(curve_of(学=[1, 2]), "a.png")


@pytest.mark.parametrize(
    ("curve", "name", "words"),
    [
        (curve_of(a=[1]), "a.jpg", "Use .svg, .png, .pdf"),
        (curve_of(a=[1]).drop("mean"), "a.svg", "A curve has its x and then mean"),
        (curve_of(a=[math.nan]), "a.svg", "no finite value"),
        (curve_of(**{str(number): [1] for number in range(29)}), "a.svg", "this curve has 29"),
    ],
)
def test_what_cannot_be_drawn_is_refused(curve, name, words):
    with pytest.raises(rollscope.RollscopeError, match=words):
        rollscope.plot_curve(curve, name)
    assert not Path(name).exists()


def test_without_matplotlib_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(rollscope.UsageError, match="'figures' extra"):
        rollscope.plot_curve(curve_of(a=[1]))
