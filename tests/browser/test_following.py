"""The page under a viewer whose job is still writing."""

import pytest

from tests.browser.serving import behind_proxy, following
from tests.samples.agents import chat_row
from tests.support import write

pytestmark = pytest.mark.long

LAST_DRAWN = "document.querySelector('.chart')?.data?.[0].x.at(-2)"


def write_step(job, step):
    write(job.parent / "next.jsonl", [chat_row(task, (step + task) % 3, "look") for task in range(10)])
    (job.parent / "next.jsonl").rename(job / f"step_{step}.jsonl")


def test_an_empty_folder_fills_and_the_view_stays_until_the_server_stops(chromium, tmp_path):
    job = tmp_path / "job"
    job.mkdir()
    with following(job) as url:
        chromium.open(url)
        assert "Nothing to show" in chromium.texts("h2")
        for step in range(1, 5):
            write_step(job, step)
        chromium.wait_for(f"{LAST_DRAWN} === 4")

        chromium.open(url, page="curves")
        chromium.run("() => { window.first = document.querySelector('.chart'); }")
        write_step(job, 5)
        chromium.wait_for(f"{LAST_DRAWN} === 5")
        assert chromium.run("() => window.first.isConnected")
        chromium.zoom()
        zoomed = chromium.chart("layout.xaxis.range")
        write_step(job, 6)
        chromium.wait_for("document.querySelector('header').textContent.includes('60 episodes')")
        chromium.settle()
        assert chromium.chart("layout.xaxis.range") == pytest.approx(zoomed)

        chromium.open(url, page="rollouts")
        chromium.page.locator("[id='control.text']").press_sequentially("half a wo")
        chromium.run("() => scrollTo(0, 60)")
        write_step(job, 7)
        chromium.wait_for("document.querySelector('figure h3').textContent === '70 rollouts'")
        assert chromium.run("() => [document.activeElement.value, scrollY]") == ["half a wo", 60]
        assert chromium.problems() == []

    chromium.wait_for("document.querySelector('.warnings')?.textContent.includes('The server does not answer')")
    assert chromium.texts("figure h3") == ["70 rollouts"]
    chromium.go("about:blank")
    assert all("net::ERR_" in problem for problem in chromium.problems())


def test_the_page_works_under_a_proxys_path_prefix(chromium, server):
    with behind_proxy(server, "/user/me/proxy/7655/") as url:
        chromium.open(url, page="rollouts", text="response<a")
        chromium.click("tbody a")
        assert chromium.texts(".message")
        assert chromium.page.url.startswith(url)
        chromium.go("about:blank")
