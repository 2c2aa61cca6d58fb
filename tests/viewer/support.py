"""Asks the viewer's application in this process, or a server on loopback."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import rollscope
from rollscope.api.view import Viewing, viewer_of
from rollscope.options import IngestOptions
from rollscope.query.selection import Selection
from rollscope.query.session import Session
from rollscope.views.context import Context, Settings
from tests.support import write

ON_LOOPBACK = build_opener(ProxyHandler({}))


@dataclass
class Reply:
    status: int
    text: str

    @property
    def json(self):
        assert self.status == 200, self.text
        return json.loads(self.text)


def get(url, **question):
    try:
        with ON_LOOPBACK.open(f"{url}?{urlencode(question)}", timeout=60) as response:
            return Reply(response.status, response.read().decode())
    except HTTPError as error:
        with error:
            return Reply(error.code, error.read().decode())


def call(app, method="GET", path="/", host="localhost", **question):
    """With no socket."""
    scope = {"type": "http", "method": method, "path": path, "headers": [(b"host", host.encode())]}
    sent = []

    async def receive():
        return {"type": "http.request"}

    async def send(message):
        sent.append(message)

    # Once a browser test has run, Playwright has an event loop running in this thread.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(asyncio.run, app(scope | {"query_string": urlencode(question).encode()}, receive, send)).result()
    return Reply(sent[0]["status"], b"".join(message["body"] for message in sent[1:]).decode())


def viewer(data, *, metrics=(), run=None, where=None, by=None):
    selection = Selection.of(run, where, by, False)
    return viewer_of(Viewing(data, selection, IngestOptions(), Settings(metrics=metrics), port=0))


@contextmanager
def context_of(path, store="store"):
    rollscope.ingest(path, store=store)
    with Session(Path(store)) as session:
        session.confine()
        yield Context(session, Selection(), Settings())


def lines_of(answer):
    (section,) = answer["sections"]
    return [line for block in section["blocks"] for line in block["data"]["series"]]


def dump(folder, step, scores_by_prompt):
    """A synthetic dump of rollouts, laid out as verl's."""
    rows = [
        {"input": prompt, "output": f"reply {place} at step {step}", "score": score, "step": step}
        for prompt, scores in scores_by_prompt.items()
        for place, score in enumerate(scores)
    ]
    return write(f"{folder}/{step}.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
