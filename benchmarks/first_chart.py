"""From launch to a complete first chart in Chromium, for the viewer and for TensorBoard."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.harness import Command, Measured, environment_variables, installation, rollscope

_TAG = "rollout/reward"
_PATIENCE_S = 300
_LOOK_EVERY_S = 0.05
_QUIET = ["--disable-gpu", "--disable-background-networking", "--disable-component-update", "--no-first-run"]
# Lines of one colour are one path, in which a null ends each.
_OUR_LINES_ARE_DRAWN = """trials => {
    const chart = document.querySelector(".chart");
    if (!chart?.querySelector(".scatterlayer path")) return false;
    const lines = chart.data.filter(trace => trace.hoverinfo === "none" && trace.mode.startsWith("lines"));
    return lines.flatMap(trace => trace.x).filter(x => x === null).length === trials;
}"""
# It draws on a canvas in a worker, which the page cannot see. Its axis counts in thousands once it has the lines.
_ITS_AXIS_IS_DRAWN = r"""() => [...document.querySelectorAll("line-chart .x-axis text")].some(
    tick => /\d(k|,000)/.test(tick.textContent))"""
_BOX_OF_A_RUN = "runs-data-table tb-data-table-content-row input[type=checkbox]"
_BOX_OF_ALL_RUNS = "runs-data-table tb-data-table-header-cell input[type=checkbox]"
_PAINTED = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_QUIET)


@contextmanager
def serving(command: Command, *, clean: bool) -> Iterator[tuple[str, int]]:
    """The URL that a server prints, and its process id."""
    with tempfile.NamedTemporaryFile() as log:
        words, variables = [str(word) for word in command], environment_variables(clean=clean)
        with subprocess.Popen(words, stdout=log, stderr=log, env=variables) as process:
            try:
                while not (url := re.search(r"http://127\.0\.0\.1:\d+/", Path(log.name).read_text())):
                    if process.poll() is not None:
                        raise RuntimeError(f"{words} ended:\n{Path(log.name).read_text()}")
                    time.sleep(_LOOK_EVERY_S)
                yield url[0], process.pid
            finally:
                process.terminate()


def fetched(url: str, **question: object) -> Any:
    with build_opener(ProxyHandler({})).open(f"{url}?{urlencode(question)}", timeout=_PATIENCE_S) as response:
        return json.load(response)


def of_viewer(browser: Browser, data: Command, trials: int, last_step: int) -> Measured:
    with _page(browser) as page:
        start = time.perf_counter()
        with serving(rollscope("view", *data, "--port", "0"), clean=installation.is_clean) as (url, _):
            page.goto(f"{url}#{urlencode({'page': 'curves', 'metric': _TAG, 'by': 'trial'})}")
            page.wait_for_function(_OUR_LINES_ARE_DRAWN, arg=trials, polling=_LOOK_EVERY_S * 1000)
            page.evaluate(_PAINTED)
            seconds = time.perf_counter() - start
            (section,) = fetched(url, panel="curve", metric=_TAG, by="trial", along="steps")["sections"]
    ends = [line.get("last", line["x"])[-1] for line in section["blocks"][0]["data"]["series"]]
    if ends != [last_step] * trials:
        raise AssertionError("The viewer's chart lacks some trials, or their last steps.")
    return Measured(seconds, None, None)


def of_tensorboard(browser: Browser, logs: Path, trials: int, last_step: int) -> Measured:
    """Its page does not ask again soon, so it is opened when all runs are listed, and again if one is short."""
    command: Command = [
        Path(sys.executable).with_name("tensorboard"),
        "--logdir",
        logs,
        "--host",
        "127.0.0.1",
        "--port",
        "0",
    ]
    with _page(browser) as page:
        start = time.perf_counter()
        with serving(command, clean=True) as (url, _):
            while len(fetched(f"{url}data/runs")) < trials:
                time.sleep(_LOOK_EVERY_S)
            while True:
                with page.expect_response("**/timeseries/timeSeries") as series:
                    page.goto(f"{url}?{urlencode({'tagFilter': f'^{_TAG}$'})}#timeseries")
                    page.wait_for_selector(_BOX_OF_A_RUN, state="attached")
                    if page.locator(f"{_BOX_OF_A_RUN}:checked").count() == 0:  # Of many runs, it selects none.
                        page.locator(_BOX_OF_ALL_RUNS).dispatch_event("click")
                page.wait_for_function(_ITS_AXIS_IS_DRAWN, polling=_LOOK_EVERY_S * 1000)
                page.evaluate(_PAINTED)
                seconds = time.perf_counter() - start
                if page.locator(f"{_BOX_OF_A_RUN}:checked").count() != trials:
                    raise AssertionError("TensorBoard's page has not selected all runs.")
                (answer,) = series.value.json()
                if [points[-1]["step"] for points in answer["runToSeries"].values()] == [last_step] * trials:
                    return Measured(seconds, None, None)
                page.goto("about:blank")
                start = time.perf_counter() - seconds  # The check is not its time.


@contextmanager
def _page(browser: Browser) -> Iterator[Page]:
    with browser.new_page(viewport={"width": 1280, "height": 800}) as page:
        page.set_default_timeout(_PATIENCE_S * 1000)
        yield page
