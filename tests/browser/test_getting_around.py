"""Tables, search, the history, the keyboard and a phone's width."""

import pytest

from tests.browser.browsers import HEIGHT, WIDTH
from tests.browser.hostile import hostile

pytestmark = pytest.mark.long

TRIALS = "section:last-of-type:has(input[type=checkbox])"


def test_trials_open_best_first_and_sort_filter_and_overlay(chromium, file):
    def finals():
        column = chromium.texts(f"{TRIALS} th").index("Final reward") + 1
        return [float(text) for text in chromium.texts(f"{TRIALS} td:nth-child({column}):not(.unknown)")]

    chromium.open(file, page="trials")
    opening = finals()
    assert opening.index(4) < opening.index(3)
    heading = chromium.page.get_by_role("button", name="Final reward")
    heading.press("Enter")
    assert finals() == sorted(opening, reverse=True)
    chromium.page.keyboard.press("Enter")
    assert finals() == sorted(opening)

    filter_name = chromium.page.locator(f"{TRIALS} .scroll").get_attribute("id").replace("scroll.", "filter.")
    chromium.open(file, page="trials", **{filter_name: "final>2.9 trial"})
    assert finals() == [4, 3]
    chromium.page.locator(f"{TRIALS} input[type=checkbox]").first.press("Space")
    chromium.page.get_by_role("link", name="Curves of 1 ticked trial").press("Enter")
    chromium.settle()
    assert chromium.chart("data.map((trace) => trace.y)") == [[2, 3, 4, None]]


def test_search_works_by_keyboard(chromium, home):
    keyboard = chromium.page.keyboard
    chromium.open(home, page="trials")
    chromium.run("() => document.activeElement.blur()")
    keyboard.type("/")
    keyboard.press("Control+A")
    keyboard.type("env<a")
    keyboard.press("Enter")
    chromium.settle()
    assert chromium.texts("h2")[0].startswith(hostile("env"))

    keyboard.type("/")
    keyboard.press("Control+A")
    keyboard.type("response<a")
    keyboard.press("ArrowDown")
    keyboard.press("Enter")
    chromium.settle()
    assert len(chromium.texts("tbody tr")) == 4


def test_going_back_returns_to_the_place_that_was_left(chromium, file):
    chromium.open(file)
    chromium.middle_of(".finding a", -1)
    chromium.wait_for("history.state?.top > 0")
    top = chromium.run("() => scrollY")
    chromium.click(".finding a", -1)
    assert chromium.run("() => scrollY") == 0
    chromium.page.go_back()
    chromium.wait_for(f"document.body.dataset.drawn && scrollY === {top}")


def test_no_tab_scrolls_sideways_on_a_phone(chromium, file):
    chromium.page.set_viewport_size({"width": 390, "height": 800})
    try:
        for page in ("overview", "curves", "trials", "episodes", "time", "rollouts"):
            chromium.open(file, page=page, theme="dark", text="response<a")
            assert chromium.run("() => document.documentElement.scrollWidth") == 390, page
        chromium.click("tbody a")
        assert chromium.texts(".message")
        assert chromium.run("() => document.documentElement.scrollWidth") == 390
        assert chromium.run("() => getComputedStyle(document.documentElement).colorScheme") == "dark"
    finally:
        chromium.page.set_viewport_size({"width": WIDTH, "height": HEIGHT})
