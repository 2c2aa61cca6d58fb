"""The commands as processes: how they start, and how they stop."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

import rollscope
from rollscope.errors import RollscopeError
from rollscope.viewer import server
from rollscope.viewer.snapshots import Followed, Snapshots
from rollscope.views.context import Ask
from rollscope.views.panels import PANELS
from tests.support import ROLLSCOPE
from tests.viewer.support import context_of, dump, get


def next_json(stream):
    text = ""
    for line in stream:
        text += line
        with suppress(json.JSONDecodeError):
            return json.loads(text)
    raise AssertionError(f"The output ends in {text!r}")


@contextmanager
def started(*command):
    Path("tmp").mkdir(exist_ok=True)
    variables = os.environ | {"TMPDIR": str(Path("tmp").absolute())}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, env=variables, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.long
@pytest.mark.parametrize(
    ("command", "stop"),
    [
        ([ROLLSCOPE, "view", "job", "--port", "0"], signal.SIGINT),
        ([ROLLSCOPE, "view", "job", "--port", "0"], signal.SIGTERM),
        ([ROLLSCOPE, "view", "job", "--port", "0"], signal.SIGHUP),
        ([sys.executable, "-c", "import rollscope; rollscope.view('job', port=0)"], signal.SIGINT),
    ],
    ids=["ctrl-c", "sigterm", "hangup", "python"],
)
def test_a_stopped_viewer_leaves_nothing(command, stop):
    dump("job", 1, {"a": [0, 1]})
    with started(*command) as process:
        url = process.stdout.readline().strip()
        assert url.startswith("http://127.0.0.1:")
        while get(url, panel="state").json["status"] == "Reading":
            time.sleep(0.1)
        assert get(url, panel="rollouts").json["total"] == 2
        assert list(Path("tmp").iterdir())
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(stop)
        _, errors = process.communicate(timeout=30)
    assert (process.returncode, "Traceback" in errors) == (0, False)
    assert not list(Path("tmp").iterdir())
    assert not psutil.wait_procs(children, timeout=5)[1]


@pytest.mark.long
def test_ingest_follows_beside_a_second_writer_and_prints_json_for_each_change():
    dump("job", 1, {"a": [0, 1]})
    with started(ROLLSCOPE, "ingest", "job", "--store", "store", "--follow", "--format", "json") as process:
        assert next_json(process.stdout)["rows"][0]["episodes"] == 2
        assert rollscope.ingest("job", store="store").unchanged == 1
        dump("later", 2, {"a": [0, 1, 1]}).rename("job/2.jsonl")
        assert next_json(process.stdout)["rows"][0]["episodes"] == 3
        process.terminate()
        assert process.wait(timeout=30) == 0
    assert rollscope.sql("SELECT count(*) FROM episodes", "store").item() == 5


def test_a_port_in_use(cli, monkeypatch):
    Path("job").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port}" in cli("view", "job", "--port", port, code=2).err
        monkeypatch.setattr(server, "DEFAULT_PORT", port)
        with server.listening_socket("127.0.0.1", None) as listener:
            assert listener.getsockname()[1] != port


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        (["jbo"], 3, "no such file"),
        (["--store", "none"], 3, "none"),
        (["job", "--store", "store"], 2, "not both"),
        (["job", "--port", "70000"], 2, "65535"),
        (["job", "--where", "env ="], 2, "syntax"),
    ],
)
def test_what_no_later_data_can_mend_is_refused_at_once(cli, arguments, code, said):
    Path("job").mkdir()
    assert said in cli("view", *arguments, code=code).err


def test_stopping_ends_an_answer_of_many_queries(monkeypatch):
    dump("job", 1, {"a": [0, 1]})
    has_begun, failures = threading.Event(), []

    def endless(context, ask):
        has_begun.set()
        while True:
            context.session.fetch("SELECT sum(range) FROM range(10000000)")

    def ask():
        with pytest.raises(RollscopeError, match="stopping") as failure:
            snapshots.answer(Ask("findings"))
        failures.append(failure)

    monkeypatch.setitem(PANELS, "findings", endless)
    with context_of("job") as context:
        snapshots = Snapshots(Followed(lambda: "1", lambda: context))
        asking = threading.Thread(target=ask, daemon=True)
        asking.start()
        has_begun.wait()
        snapshots.stop()
        asking.join()
        ask()
    assert len(failures) == 2
