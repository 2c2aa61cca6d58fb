"""A writer that is killed, or loses its server, at each request that changes the bucket."""

import os
import threading
from functools import partial
from itertools import count
from pathlib import Path

import pytest

import rollscope
from rollscope.store.bucket import lease
from tests.faults.children import Child
from tests.faults.scenario import KILLS
from tests.store.bucket.support import download, is_commit, log, refusal, returns_in, untidy

BEFORE, AFTER = [1, 2, 3], [3, 4, 5, 6]


def take_settings(variables):
    os.environ.update(variables, TMPDIR=str(Path.cwd()))


class Fault:
    """Strikes once the server has carried out the chosen change, and lets no later request through."""

    def __init__(self, number, strike, *, only_commits):
        self._number, self._strike, self._only_commits = number, strike, only_commits
        self._numbers, self._lock = count(1), threading.Lock()
        self.has_struck = False

    def __call__(self, request, answer):
        with self._lock:
            if self.has_struck:
                return refusal(400, "Down")
            response = answer(request)
            counts = is_commit(request) if self._only_commits else request.method not in ("GET", "HEAD")
            if not counts or next(self._numbers) < self._number:
                return response
            self.has_struck = True
            self._strike()
            return refusal(400, "Down")


@pytest.mark.long
@pytest.mark.parametrize("fault", ["killed", "cut off"])
def test_a_fault_at_each_change_leaves_a_whole_store_that_a_rerun_completes(bucket, cli, monkeypatch, fault):
    """Without ROLLSCOPE_KILLS, the writer is killed only at each put of the manifest."""
    log("logs/a.parquet", 1, 2)
    log("logs/b.parquet", 3)
    rollscope.ingest("logs", "before")
    log("logs/a.parquet", 4, 5)
    log("logs/c.parquet", 6)
    monkeypatch.setattr(lease, "LAPSES_AFTER_S", 0)
    seen = []
    for number in count(1):
        url = bucket.upload(Path("before"), f"store-{number}")
        if fault == "killed":
            with Child(
                "ingest", "logs", "--store", url, setup=[partial(take_settings, bucket.server.variables)]
            ) as child:
                bucket.server.meddle = planted = Fault(number, child.kill, only_commits=not KILLS)
                code = child.wait().code
        else:
            bucket.server.meddle = planted = Fault(number, lambda: None, only_commits=False)
            code = cli("ingest", "logs", "--store", url, code=None).code
        bucket.server.meddle = None
        if not planted.has_struck:
            break
        found = returns_in(download(url))
        assert (code, found) in [(-9, BEFORE), (-9, AFTER), (3, BEFORE), (3, AFTER), (0, AFTER)]
        seen.append(found)
        assert rollscope.ingest("logs", url).unchanged == (3 if found == AFTER else 1)
        rollscope.Store(url).vacuum()
        copy = download(url)
        assert (returns_in(copy), untidy(copy)) == (AFTER, set())
    assert (code, seen[0], seen[-1]) == (0, BEFORE, AFTER)


@pytest.mark.long
def test_a_store_whose_making_was_cut_short_is_finished_by_the_next_writer(bucket, cli):
    log("logs/a.parquet", 1)
    for number in range(5, 9):  # The probe's last request, and the put of each fixed file.
        url = f"{bucket.url}/store-{number}"
        bucket.server.meddle = Fault(number, lambda: None, only_commits=False)
        cli("ingest", "logs", "--store", url, code=3)
        bucket.server.meddle = None
        rollscope.ingest("logs", url)
        assert returns_in(download(url)) == [1]
