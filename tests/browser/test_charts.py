"""Hover, clicks and zoom, with a real pointer. The figures are held to the sample's own files."""

import json
import statistics

import pytest

from tests.support import PROJECT

pytestmark = pytest.mark.long

REWARD = {"page": "curves", "metric": "reward", "by": "run", "env": "all envs", "lines": "agents"}


def rewards_at(step):
    lines = (PROJECT / f"data/agents/step_{step}.jsonl").read_text().splitlines()
    return [json.loads(line)["reward"] for line in lines]


def follow_click(tab, selector, place=0):
    tab.hover(selector, place)
    tab.click(selector, place)
    tab.wait_for("location.hash.includes('page=rollouts')")
    tab.settle()


def test_a_point_leads_to_its_rollouts_and_back(tab, server):
    tab.open(server, **REWARD)
    assert f"Value: {statistics.mean(rewards_at(7)):.4g}" in tab.hover(".chart path.point", 6)
    follow_click(tab, ".chart path.point", 6)
    assert set(tab.texts("tbody td:nth-child(2)")) == {"7"}
    assert sorted(map(float, tab.texts("tbody td:nth-child(3)"))) == sorted(rewards_at(7))

    tab.click("tbody a")
    assert len(tab.texts(".pair > .card")) == 2
    assert "lookup" in tab.texts(".call b")
    tab.run("() => history.go(-2)")
    tab.wait_for("document.querySelector('.chart path.point')")


def test_a_finding_leads_to_the_rollouts_from_its_onset(chromium, file):
    chromium.open(file, **REWARD)
    diamonds = ".chart .trace:last-child path.point"
    assert chromium.hover(diamonds, -1)[0].endswith("since iteration 13")
    follow_click(chromium, diamonds, -1)
    assert min(map(int, chromium.texts("tbody td:nth-child(2)"))) == 13


@pytest.mark.parametrize("place", [0, 1, -1])
def test_a_bar_leads_to_as_many_rollouts_as_it_counts(chromium, server, place):
    chromium.open(server, page="episodes")
    chromium.choose("scope", "agents")
    chromium.run("""() => {
        const card = [...document.querySelectorAll("figure")].find((each) => each.firstChild.textContent === "Returns");
        for (const bar of card.querySelectorAll(".point path"))
            bar.classList.toggle("filled", bar.getBBox().height > 0);
    }""")
    count = chromium.hover(".filled", place)[1].split()[0]
    follow_click(chromium, ".filled", place)
    assert chromium.texts("figure h3") == [f"{count} rollouts"]


def test_a_zoom_is_in_the_address_and_a_double_click_ends_it(chromium, file):
    chromium.open(file, **REWARD)
    whole = chromium.chart("layout.xaxis.range")
    chromium.zoom()
    zoomed = chromium.chart("layout.xaxis.range")
    assert whole[0] < zoomed[0] < zoomed[1] < whole[1]
    chromium.page.reload()
    chromium.settle()
    assert chromium.chart("layout.xaxis.range") == pytest.approx(zoomed)

    chromium.page.mouse.dblclick(*chromium.middle_of(".chart .nsewdrag"))
    chromium.wait_for("!document.querySelector('.reset')")
    chromium.settle()
    assert chromium.chart("layout.xaxis.range") == pytest.approx(whole)


def test_each_iteration_of_the_timeline_resets_to_its_own_range(tab, file):
    tab.open(file, page="time")
    assert tab.chart("layout.xaxis.range") == [0, 10]
    tab.click("[id='iteration.1']")
    tab.zoom()
    assert tab.chart("layout.xaxis.range")[0] > 9
    tab.click(".reset")
    assert tab.chart("layout.xaxis.range") == [0, 20]
    assert tab.chart("layout.yaxis.range") == [2.5, -0.5]


def test_smoothing_keeps_the_raw_line_and_a_log_scale_omits_zero(chromium, file):
    means = [statistics.mean(rewards_at(step)) for step in range(1, 21)]
    chromium.open(file, **REWARD, smooth=0.5)
    raw, smooth, _ = chromium.chart("data.map((trace) => trace.y)")
    assert raw[:20] == pytest.approx(means)
    assert smooth[:2] == pytest.approx([means[0], (means[0] / 2 + means[1]) / 1.5])

    chromium.open(file, **REWARD | {"metric": "zero_advantage_share"})
    shares = chromium.chart("data[0].y")
    chromium.click("[id='control.log']")
    assert 0 in shares
    assert chromium.chart("layout.yaxis.type") == "log"
    assert chromium.chart("data[0].y") == [share or None for share in shares]
