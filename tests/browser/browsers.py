"""Headless Chromium and Firefox behind the same few methods. Neither is downloaded, and neither uses the network."""

import gc
import os
import shutil
import socket
import warnings
from contextlib import contextmanager
from urllib.parse import urlencode

import pytest

WIDTH, HEIGHT = 1280, 900
PATIENCE_S = 60
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
FIREFOX_PREFS = {
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.region.network.url": "",
    "browser.safebrowsing.downloads.enabled": False,
    "browser.safebrowsing.malware.enabled": False,
    "browser.safebrowsing.phishing.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "toolkit.telemetry.enabled": False,
}
# A change of the address reaches the page a moment later, so one frame passes before the first look.
UNTIL_DRAWN = """async () => {
    do await new Promise((resume) => requestAnimationFrame(() => setTimeout(resume, 20)));
    while (!document.body.dataset.drawn);
}"""
# What Firefox's console has about pages, as opposed to the browser's own parts.
FIREFOX_ERRORS = """
    const engine = Services.console.getMessageArray()
        .filter((each) => each instanceof Ci.nsIScriptError && !(each.flags & each.warningFlag))
        .filter((each) => /^(file|http):/.test(each.sourceName) || each.category.startsWith("CSP"));
    Services.console.reset();
    return engine.map((each) => each.errorMessage);
"""


def program(name):
    if not (path := shutil.which(name)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"there is no {name} on PATH to open the page in")
    return path


class Tab:
    def open(self, home, **view):
        self.go(f"{home}#{urlencode(view, doseq=True)}")
        self.settle()

    def settle(self):
        self.run(UNTIL_DRAWN)

    def texts(self, selector):
        return self.run("(selector) => [...document.querySelectorAll(selector)].map((e) => e.textContent)", selector)

    def middle_of(self, selector, place=0):
        """Scrolls to it first."""
        script = """([selector, place]) => {
            const found = [...document.querySelectorAll(selector)].at(place);
            (found.closest(".chart") ?? found).scrollIntoView({ block: "center" });
            const box = found.getBoundingClientRect();
            return [Math.round(box.x + box.width / 2), Math.round(box.y + box.height / 2)];
        }"""
        return self.run(script, [selector, place])

    def wait_for(self, condition):
        self.run(f"""async () => {{
            const end = performance.now() + {PATIENCE_S * 500};
            while (!({condition})) {{
                if (performance.now() > end) throw new Error("The condition never held.");
                await new Promise((resume) => setTimeout(resume, 20));
            }}
        }}""")

    def click(self, selector, place=0):
        middle = self.middle_of(selector, place)
        self.drag(middle, middle)
        self.settle()

    def choose(self, control, label):
        script = """([control, label]) => {
            const select = document.getElementById(`control.${control}`);
            select.value = [...select.options].find((option) => option.text === label).value;
            select.dispatchEvent(new Event("change"));
        }"""
        self.run(script, [control, label])
        self.settle()

    def zoom(self):
        """Drags along the first chart, from its middle to the right."""
        x, y = self.middle_of(".chart .nsewdrag")
        self.drag((x, y), (x + 150, y))
        self.wait_for("document.querySelector('.reset')")
        self.settle()

    def chart(self, expression):
        """Something of the first chart, such as `layout.xaxis.range`."""
        return self.run(f"() => document.querySelector('.chart').{expression}")

    def hover(self, selector, place=0):
        """The lines of the label that the pointer brings up."""
        self.point(1, 1)
        self.wait_for("document.getElementById('tip').hidden")
        self.point(*self.middle_of(selector, place))
        self.wait_for("!document.getElementById('tip').hidden")
        return self.texts("#tip div")


class ChromiumTab(Tab):
    """`page` is Playwright's."""

    def __init__(self, page):
        self.page, self._problems, self._homes = page, [], set()
        page.on("console", self._note_message)
        page.on("pageerror", lambda error: self._problems.append(str(error)))
        page.on("request", self._note_request)

    def go(self, url):
        self._homes.add(url.partition("#")[0])
        self.page.goto(url)

    def run(self, function, argument=None):
        return self.page.evaluate(function, argument)

    def point(self, x, y):
        self.page.mouse.move(x, y)

    def drag(self, start, end):
        """A click, where both are the same."""
        self.point(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=3)
        self.page.mouse.up()

    def problems(self):
        """Since the last call: errors and warnings on the console, and requests to an address that was not opened."""
        found, self._problems = self._problems, []
        return found

    def _note_message(self, message):
        if message.type in ("error", "warning"):
            self._problems.append(message.text)

    def _note_request(self, request):
        if request.url.partition("?")[0] not in self._homes:
            self._problems.append(f"a request for {request.url}")


class FirefoxTab(Tab):
    def __init__(self, marionette):
        self._marionette = marionette

    def go(self, url):
        self._marionette.navigate(url)

    def run(self, function, argument=None):
        return self._marionette.execute_script(f"return ({function})(arguments[0])", [argument], sandbox=None)

    def point(self, x, y):
        self._mouse().pointer_move(round(x), round(y)).perform()

    def drag(self, start, end):
        pressed = self._mouse().pointer_move(*map(round, start)).pointer_down()
        pressed.pointer_move(*map(round, end), duration=50).pointer_up().perform()

    def problems(self):
        """A request to another address is among them, since the page's policy refuses it with an error."""
        with self._marionette.using_context("chrome"):
            return self._marionette.execute_script(FIREFOX_ERRORS)

    def _mouse(self):
        return self._marionette.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})


@contextmanager
def chromium_tab():
    from playwright.sync_api import sync_playwright

    path = program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)
        yield ChromiumTab(browser.new_page(viewport={"width": WIDTH, "height": HEIGHT}))


@contextmanager
def firefox_tab(folder):
    """Through Marionette, Mozilla's own driver, since Playwright cannot drive a stock Firefox ESR."""
    # It imports telnetlib, and leaves a socket unclosed each time that it finds Firefox not yet listening.
    with warnings.catch_warnings(action="ignore"):
        from marionette_driver.marionette import Marionette

        marionette = Marionette(
            bin=os.path.realpath(program("firefox-esr")),
            app="fxdesktop",
            app_args=["-remote-allow-system-access"],
            headless=True,
            port=free_port(),
            prefs=FIREFOX_PREFS,
            workspace=str(folder),
            gecko_log=str(folder / "gecko.log"),
        )
        gc.collect()
    try:
        marionette.start_session()
        marionette.timeout.script = PATIENCE_S
        marionette.set_window_rect(width=WIDTH, height=HEIGHT)
        yield FirefoxTab(marionette)
    finally:
        marionette.cleanup()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
