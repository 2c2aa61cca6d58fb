"""Whatever the data or the address holds is shown as text, in both browsers and both homes."""

import pytest

from tests.browser.hostile import INHERITED, TITLE, hostile

pytestmark = pytest.mark.long

# Anything that markup in a text would have made, and any part of the page that failed.
TRACES_OF_MARKUP = "img, a:not([href^='#']), svg a, main script, .failure"


def shown_at(tab, home, **view):
    tab.open(home, **view)
    assert tab.texts(TRACES_OF_MARKUP) == []
    assert tab.run("() => window.hit ?? null") is None
    assert tab.run("() => document.querySelectorAll('.chart:not(:has(.main-svg))').length") == 0
    return tab.texts("main")[0]


def missing(text, *fields):
    return [field for field in fields if hostile(field) not in text]


def test_every_tab_shows_hostile_text_as_it_is(tab, home):
    overview = shown_at(tab, home)
    assert tab.run("() => document.title") == tab.texts("header h1")[0] == TITLE
    assert missing(overview, "env", "policy") == []
    if home.startswith("file:"):
        assert missing(overview, "gate", "column", "cell") == []
        assert hostile("warning") in overview

    shown_at(tab, home, page="curves", by="trial", env="all envs", metric=[hostile("metric"), *INHERITED])
    assert [title.removeprefix("Reward part: ") for title in tab.texts("figure h3")] == [hostile("metric"), *INHERITED]
    assert missing(tab.texts(".legendtext")[0], "trial") == []
    assert missing(tab.hover(".chart path.point")[0], "trial") == []

    assert missing(shown_at(tab, home, page="trials"), "trial", "param", "value") == []

    shown_at(tab, home, page="episodes")
    tab.choose("scope", hostile("env"))
    assert hostile("policy") in tab.texts(".legendtext")
    assert any(hostile("policy") in tick for tick in tab.texts(".ytick"))

    assert missing(shown_at(tab, home, page="time"), "run", "worker", "host") == []
    assert missing(" ".join(tab.hover(".wide .chart .point path", -1)), "worker") == []

    shown_at(tab, home, page="rollouts", text=hostile("response"))
    ids = tab.texts("tbody a")
    assert len(ids) == 4
    fields = ["role", "prompt", "reasoning", "tool", "arguments", "result", "response", "part"]
    assert missing(shown_at(tab, home, page="rollout", id=ids[0]), *fields) == []
    assert "<img src=x" in tab.texts("details[id^=extras] pre")[0]
    assert set(INHERITED) <= set(tab.texts("th"))


@pytest.mark.parametrize("value", [hostile("address"), "__proto__"])
def test_a_hostile_address_is_harmless(chromium, file, value):
    names = ["theme", "by", "env", "along", "smooth", "zoom", "lines", "find", "iteration", "split", "order", "offset"]
    for page in (value, "curves", "trials", "time", "rollouts"):
        shown_at(chromium, file, page=page, **dict.fromkeys(names, value))
    for view in ({"page": "curves", "metric": value + "!"}, {"page": "episodes", "scope": value}):
        assert "This data has no " in shown_at(chromium, file, **view)


def test_the_policy_refuses_any_other_script(tab, file):
    tab.open(file, page="rollouts")
    tab.run("() => document.body.append(Object.assign(document.createElement('script'), { text: 'window.hit = 1' }))")
    tab.settle()
    assert tab.run("() => window.hit ?? null") is None
    (problem,) = tab.problems()
    assert "Content Security Policy" in problem.replace("-", " ")
