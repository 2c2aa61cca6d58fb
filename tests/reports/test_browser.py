"""The page in headless Chromium, with no network."""

import json
import os
import shutil
from contextlib import contextmanager

import pytest

import rollscope
from rollscope.api.report import report
from tests.reports.reading import empty_store, episodes, traced
from tests.samples import llm
from tests.support import PROJECT, write

FLAGS = [
    "disable-gpu",
    "disable-quic",
    "no-first-run",
    "disable-background-networking",
    "disable-component-update",
    "disable-sync",
]
MARKUP = '<a href="x">&lt;%{x}</a><img src=x onerror=window.hit=1>'
HOSTILE = f"</script><script>window.hit=1</script><!-- {MARKUP} {{{{7*7}}}} '"


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no chromium on PATH to open the report in")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[f"--{flag}" for flag in FLAGS])


@contextmanager
def opened(browser, done, refusals=0):
    """Afterwards, checks that the page asked for nothing and logged no problem but the expected refusals."""
    address, problems, requests = done.path.resolve().as_uri(), [], []
    with browser.new_context(offline=True, viewport={"width": 1300, "height": 900}) as context:
        page = context.new_page()
        page.on("console", lambda message: message.type in ("error", "warning") and problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        if done.charts:
            page.wait_for_selector("body[data-drawn]")
        yield page
    assert requests == [address]
    assert len(problems) == refusals, problems


def chart(page, title):
    return page.locator(f"figure:has(h3:text-is('{title}')) .chart").first


def hover(figure, mark):
    """The lines of the label that the pointer brings up on a mark."""
    mark.scroll_into_view_if_needed()
    box = mark.bounding_box()
    figure.page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=2)
    lines = figure.locator(".hovertext .line")
    lines.first.wait_for()
    return lines.all_text_contents()


def test_every_chart_of_the_samples_is_drawn(browser):
    done = report("report.html", [PROJECT / "data/grpo", PROJECT / "data/gymnasium/CartPole-v1"])
    with opened(browser, done) as page:
        marks = page.locator(".chart").evaluate_all(
            """charts => charts.map(chart => [...chart.querySelectorAll('.cartesianlayer :is(path.point, .point path)')]
                .filter(mark => mark.getBBox().width * mark.getBBox().height > 0).length)"""
        )
        assert len(marks) == done.charts == 11
        assert min(marks) >= 3
        curve = chart(page, "Learning curve")
        assert curve.locator(".js-fill").count() == 2
        lines = hover(curve, curve.locator("path.point").nth(4))
        assert lines[:3] == ["train", "Iteration: 5", "Mean return: 0.6333"]


def test_the_timeline_hovers_zooms_and_changes_iteration(browser):
    traced("run", iterations=(10,))
    with opened(browser, report("report.html", traced("run", ranks=3, iterations=(500,)))) as page:
        timeline = chart(page, "Timeline")
        bars = timeline.locator(".point path")
        assert bars.count() == 8
        assert hover(timeline, bars.last) == ["backward in update_actor", "Actor · rank 1", "2 s, from 13 s"]

        area, width = timeline.locator(".nsewdrag").bounding_box(), bars.last.bounding_box()["width"]
        middle = area["y"] + area["height"] / 2
        page.mouse.move(area["x"] + area["width"] * 0.7, middle)
        page.mouse.down()
        page.mouse.move(area["x"] + area["width"] * 0.95, middle, steps=4)
        page.mouse.up()
        page.wait_for_function("chart => chart.layout.xaxis.range[0] > 0", arg=timeline.element_handle())
        assert bars.last.bounding_box()["width"] == pytest.approx(4 * width, rel=0.05)

        page.get_by_role("button", name="Iteration 500").click()
        bars.nth(11).wait_for()
        assert timeline.evaluate("chart => chart.layout.xaxis.range") == [0, 16]


def test_hostile_text_is_shown_as_it_is(browser):
    llm.verl_step("llm", 1, [[1, 0]], prompts=[HOSTILE])
    tasks = [{"roleName": MARKUP, "taskName": "update_actor", "microBatches": []}]
    write("config.json", json.dumps({"config": [{"framework": MARKUP, "algorithm": "a", "tasks": tasks}]}))
    rollscope.ingest(["llm", traced("traces")], "store", run=MARKUP, config="config.json")
    table = episodes("run/x.parquet", [1, 2, 3, 4], env=HOSTILE, policy=[MARKUP, "p"] * 2, iteration=[1, 1, 2, 2])
    rollscope.ingest(table, "store")
    verdict = {"name": HOSTILE, "verdict": "undecided", "rows": [{HOSTILE: HOSTILE}], "warnings": [HOSTILE]}
    with opened(browser, report("report.html", "store", title=HOSTILE, verdicts=[verdict])) as page:
        assert page.title() == page.inner_text("h1") == page.inner_text(".verdict td") == HOSTILE
        assert page.locator(".prose").first.text_content() == HOSTILE
        curve, timeline = chart(page, "Learning curve"), chart(page, "Timeline")
        assert curve.locator(".legendtext").first.text_content() == MARKUP
        assert timeline.locator(".legendtext").first.text_content() == MARKUP
        assert chart(page, "Policy comparison").locator(".ytick").first.text_content().strip() == MARKUP
        assert hover(curve, curve.locator("path.point").first)[0] == MARKUP
        assert hover(timeline, timeline.locator(".point path").first)[1] == f"{MARKUP} · rank 0"
        assert page.locator("img, main a, header a, main script").count() == 0
        assert page.evaluate("window.hit") is None


def test_the_policy_refuses_other_scripts(browser):
    done = report("report.html", empty_store())
    with opened(browser, done, refusals=1) as page:
        assert "Nothing to show" in page.inner_text("main")
        policy = page.get_attribute("meta[http-equiv=Content-Security-Policy]", "content")
        assert policy.startswith("default-src 'none';")
        page.evaluate("document.body.append(Object.assign(document.createElement('script'), {text: 'window.hit = 1'}))")
        assert page.evaluate("window.hit") is None
