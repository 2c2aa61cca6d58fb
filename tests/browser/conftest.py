"""One store, one report, one server and one of each browser for all tests, since each is slow to start."""

import warnings

import pytest

import rollscope
from rollscope.errors import RollscopeWarning
from tests.browser.browsers import chromium_tab, firefox_tab
from tests.browser.hostile import TITLE, VERDICT, ingest_hostile
from tests.browser.serving import viewer_on
from tests.support import PROJECT


@pytest.fixture(scope="package")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("browser")
    with warnings.catch_warnings(action="ignore", category=RollscopeWarning):
        ingest_hostile(folder, folder / "store")
        rollscope.ingest(PROJECT / "data/agents", folder / "store")
    return folder / "store"


@pytest.fixture(scope="package")
def file(store):
    path = store.parent / "report.html"
    with warnings.catch_warnings(action="ignore", category=RollscopeWarning):
        rollscope.report(path, store, title=TITLE, verdicts=[VERDICT])
    return path.as_uri()


@pytest.fixture(scope="package")
def server(store):
    with viewer_on(store, TITLE) as viewer:
        yield viewer.url


@pytest.fixture(params=["file", "server"])
def home(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="package")
def _chromium():
    with chromium_tab() as tab:
        yield tab


@pytest.fixture(scope="package")
def _firefox(tmp_path_factory):
    with firefox_tab(tmp_path_factory.mktemp("firefox")) as tab:
        yield tab


@pytest.fixture
def chromium(_chromium):
    """An error on the console or a request to another address fails the test."""
    yield _chromium
    assert _chromium.problems() == []


@pytest.fixture
def firefox(_firefox):
    yield _firefox
    assert _firefox.problems() == []


@pytest.fixture(params=["chromium", "firefox"])
def tab(request):
    return request.getfixturevalue(request.param)
