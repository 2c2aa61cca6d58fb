"""Who is answered, and what a request can do."""

from pathlib import Path

import pytest

import rollscope
from rollscope.errors import RollscopeError
from rollscope.viewer.app import application
from rollscope.viewer.guard import Guard
from rollscope.viewer.snapshots import Followed, Snapshots
from rollscope.viewer.watched import State
from tests.support import snapshot, write
from tests.viewer.support import call, context_of, dump, get, viewer

LOCAL = Guard.of("127.0.0.1", "127.0.0.1", ["Proxy.example:443"])


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    for step in (1, 2, 3):
        dump(folder / "job", step, {"it's; --": [0, 1]})
    with context_of(folder / "job", folder / "store") as context:
        yield Snapshots(Followed(lambda: "1", lambda: context))


def app_of(snapshots, guard=LOCAL):
    return application(snapshots, guard, lambda: State("Following"))


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:9", "127.0.0.1:1234", "[::1]:80", "proxy.example:8443"])
def test_its_own_names_are_answered_on_any_port(served, host):
    assert call(app_of(served), host=host, panel="state").json["status"] == "Following"


@pytest.mark.parametrize(
    "host",
    ["", "other.example", "localhost.other.example", "127.0.0.1.other.example", "a@localhost", "localhost/x", "["],
)
def test_other_names_are_refused(served, host):
    reply = call(app_of(served), host=host, panel="index")
    assert reply.status == 403
    assert "--allow-host" in reply.text


def test_off_loopback_every_request_needs_the_token(served):
    guard = Guard.of("0.0.0.0", "0.0.0.0", [])
    app = app_of(served, guard)
    for question in ({}, {"panel": "index"}, {"panel": "state", "token": "é"}, {"token": guard.token[:-1]}):
        reply = call(app, **question)
        assert reply.status == 403
        assert guard.token not in reply.text
    assert call(app, panel="state", token=guard.token).status == 200
    assert call(app, host="other.example", panel="state", token=guard.token).status == 403
    assert guard.token != Guard.of("0.0.0.0", "0.0.0.0", []).token


def test_every_path_gives_the_page_and_none_a_file(served):
    app = app_of(served)
    page = call(app).text
    assert "<html" in page
    for path in ("/user/a/proxy/7655/", "/manifest.json", "/../store/manifest.json"):
        assert call(app, path=path).text == page
        assert call(app, path=path, panel="state").json["version"] == "1"


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE", "PATCH", "OPTIONS"])
def test_only_get(served, method):
    assert call(app_of(served), method, panel="state").status == 405


@pytest.mark.parametrize(
    ("question", "said"),
    [
        ({"panel": "sql"}, "no panel"),
        ({"panel": "rollouts", "where": "true"}, "unknown field"),
        ({"panel": "rollouts", "first": "nan"}, "not a number"),
        ({"panel": "rollouts", "least": "many"}, "least"),
        ({"panel": "rollouts", "text": "a\0"}, "NUL"),
        ({"panel": "rollouts", "text": "a" * 1001}, "1,000 characters"),
        ({"panel": "rollouts", "offset": -1}, "offset"),
        ({"panel": "rollouts", "offset": 10**30}, "offset"),
        ({"panel": "rollouts", "order": "1; SELECT 1"}, "order"),
        ({"panel": "rollouts", "scope": "x"}, "env or run"),
        ({"panel": "rollout"}, "no episode"),
        ({"panel": "rollout", "id": 2**63}, "no episode"),
        ({"panel": "rollout", "id": 999}, "no episode"),
        ({"panel": "curve"}, "no curve"),
        ({"panel": "curve", "metric": "reward", "by": "1) --"}, "cannot be grouped"),
    ],
)
def test_a_wrong_value_is_named(served, question, said):
    reply = call(app_of(served), **question)
    assert reply.status == 400
    assert said in reply.text


def test_a_text_is_only_looked_for(served):
    app = app_of(served)
    assert call(app, panel="rollouts", text="IT'S; --").json["total"] == 6
    for text in ("' OR true --", ".*"):
        assert call(app, panel="rollouts", text=text).json["total"] == 0


@pytest.mark.long
def test_no_value_of_any_field_breaks_a_panel(served):
    app = app_of(served)
    usual = {
        "curve": {"metric": "reward", "by": "trial"},
        "rollouts": {},
        "rollout": {"id": 0},
        "scope": {},
        "time": {},
    }
    fields = {
        "curve": "metric by env trials first last",
        "rollouts": "trials first last scope series least most text offset",
        "rollout": "id",
        "scope": "scope",
        "time": "run first",
    }
    for panel, question in usual.items():
        for field in fields[panel].split():
            for value in ("'); COPY (SELECT 1) TO 'made'; --", "-inf", 2**62 - 1):
                reply = call(app, panel=panel, **question | {field: value})
                assert reply.status in (200, 400), (panel, field, value, reply.text)
                assert "Error" not in reply.text, (panel, field, value, reply.text)
    assert not Path("made").exists()


def test_its_connections_open_no_file_outside_the_store():
    dump("job", 1, {"a": [0, 1]})
    write("outside.csv", "a\n1\n")
    with viewer("job") as running, running.watched.open_context().session as session:
        for query in ("FROM 'outside.csv'", "SET enable_external_access = true"):
            with pytest.raises(RollscopeError, match=r"disabled|Cannot"):
                session.fetch(query)


@pytest.mark.long
def test_a_store_is_only_read():
    dump("job", 1, {"a": [0, 1]})
    rollscope.ingest("job", store="store")
    before, paths = snapshot("store"), [Path("store"), *Path("store").rglob("*")]
    for path in paths:
        path.chmod(0o555)
    with viewer("store") as running:
        for panel in ("index", "findings", "rollouts"):
            assert get(running.url, panel=panel).status == 200
    for path in paths:
        path.chmod(0o755)
    assert snapshot("store") == before
