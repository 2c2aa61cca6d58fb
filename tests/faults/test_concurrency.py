"""Several writers, upkeep and readers on one store."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import filelock
import pyarrow as pa
import pytest

import rollscope
from rollscope.cli import main
from rollscope.errors import StoreError
from rollscope.ingestion.append import Appender
from rollscope.options import IngestOptions
from rollscope.store import maintenance
from rollscope.store.locks import lease_path
from rollscope.store.manifest import read_manifest
from rollscope.store.writer import Change, StoreWriter, open_writer
from tests.faults.children import Child, pause_before, run, wait_until
from tests.faults.inspection import contents, leftovers
from tests.faults.scenario import STORE
from tests.support import steps_of, write

ROUNDS = 5
READERS = 2


def keep_ingesting(folder, run):
    for number in range(ROUNDS):
        write(f"{folder}/{number}.parquet", steps_of([1, 1]))
        write(f"{folder}/growing.parquet", steps_of(*[[1, 1]] * (number + 1)))
        assert main.run(["ingest", folder, "--run", run, "--label", f"writer={folder}"]) == 0
        # On a busy machine, vacuum could otherwise spoil every query until the writers are done.
        wait_until(lambda: len(list(Path().glob("*.answered"))) == READERS)
    sys.exit(0)


def keep_recording(run):
    with Appender.open(STORE.absolute(), IngestOptions(run=run, labels={"writer": "recorder"})) as appender:
        for _ in range(2 * ROUNDS):
            appender.append({"steps": pa.table({"step": [0, 1], "reward": [1.0, 1.0], "terminated": [False, True]})})
    sys.exit(0)


def keep_tidying(command):
    wait_until((STORE / "manifest.json").exists)
    while not Path("done").exists():
        assert main.run(["store", command]) == 0
        time.sleep(0.05)
    sys.exit(0)


def keep_querying(number):
    """The counts of episodes that a reader saw. In each snapshot, the tables must agree."""
    wait_until((STORE / "manifest.json").exists)
    seen, is_last = [], False
    query = "SELECT (SELECT count(*) FROM episodes), (SELECT count(*) FROM steps), (SELECT sum(episodes) FROM sources)"
    while not is_last:
        is_last = Path("done").exists()
        try:
            episodes, steps, listed = rollscope.sql(query).row(0)
        except StoreError as error:
            assert "vacuumed during the query" in str(error)
            continue
        assert (steps, listed or 0) == (2 * episodes, episodes)
        seen.append(episodes)
        Path(f"{number}.answered").touch()
    return seen


@pytest.mark.long
@pytest.mark.notices("same-totals")
def test_eight_writers_with_upkeep_and_readers_lose_nothing():
    runs = {"w0": "shared", "w1": "shared", "w2": "shared", "w3": "pair", "w4": "pair", "w5": "five", "w6": "six"}
    work = [*(partial(keep_ingesting, *each) for each in runs.items()), partial(keep_recording, "shared")]
    with ExitStack() as stack, ThreadPoolExecutor(READERS) as pool:
        tidiers = [stack.enter_context(Child(setup=[partial(keep_tidying, each)])) for each in ("compact", "vacuum")]
        readers = [pool.submit(keep_querying, number) for number in range(READERS)]
        try:
            writers = [stack.enter_context(Child(setup=[each])) for each in work]
            results = [child.wait() for child in writers]
        finally:
            Path("done").touch()
        assert [ran for ran in (*results, *(child.wait() for child in tidiers)) if ran.code] == []
        for seen in (reader.result() for reader in readers):
            assert seen == sorted(seen)
            assert len(set(seen)) > 1

    counts = rollscope.sql("SELECT writer, count(*) FROM episodes GROUP BY ALL").rows()
    assert dict(counts) == dict.fromkeys([*runs, "recorder"], 2 * ROUNDS)
    rollscope.Store().vacuum()
    assert (len(contents(STORE)), leftovers(STORE)) == (len(runs) * (ROUNDS + 1) + 2 * ROUNDS, set())


def unlink_locks_on_release():
    """As some versions of filelock do."""
    release = filelock.FileLock._release

    def unlinking(lock):
        Path(lock.lock_file).unlink(missing_ok=True)
        release(lock)

    filelock.FileLock._release = unlinking


@pytest.mark.parametrize("locks", [[], [unlink_locks_on_release]], ids=["as installed", "unlinked on release"])
def test_vacuum_spares_what_a_writer_is_about_to_commit(locks):
    write("logs/a.parquet", steps_of([1, 2]))
    with Child("ingest", "logs", setup=[*locks, partial(pause_before, StoreWriter, "commit")]) as child:
        wait_until(Path("paused").exists)
        pending = leftovers(STORE)
        assert sum(path.endswith(".parquet") for path in pending) == 3
        for _ in range(2):  # The first one's look at the lease must not have ended it.
            assert run("store", "vacuum", setup=locks).out.startswith("Deleted 0 files")
        assert leftovers(STORE) == pending
        Path("go").touch()
        assert child.wait().code == 0
    assert contents(STORE)["logs", "a.parquet"][1] == [("0", 2, 3)]


def test_a_writer_whose_lease_is_not_honoured_commits_nothing(monkeypatch):
    write("logs/a.parquet", steps_of([1, 2]))
    with Child("ingest", "logs", setup=[partial(pause_before, StoreWriter, "commit")]) as child:
        wait_until(Path("paused").exists)
        monkeypatch.setattr(maintenance, "live_tokens", lambda root: set())  # As where each machine locks for itself.
        assert rollscope.Store().vacuum().files_removed == 3
        Path("go").touch()
        ran = child.wait()
    assert (ran.code, contents(STORE)) == (3, {})
    assert "Check that flock works" in ran.err


def ingest_twice(run):
    for number in range(2):
        rollscope.ingest(write(f"{run}/{number}.parquet", steps_of([1])).parent)


def test_files_that_another_writer_has_replaced_cannot_be_replaced_again():
    ingest_twice("logs")
    with open_writer(STORE) as unlocked:
        rollscope.Store().compact()
        with pytest.raises(StoreError, match="replaced or deleted by another process"):
            unlocked.commit(Change(drop=unlocked.manifest.files))


def test_compact_leaves_alone_a_run_that_it_has_not_locked(monkeypatch):
    ingest_twice("old")
    monkeypatch.setattr(maintenance, "open_writer", lambda *a, **k: ingest_twice("new") or open_writer(*a, **k))
    rollscope.Store().compact()
    assert [len(read_manifest(STORE).files_of("steps", run)) for run in ("old", "new")] == [1, 2]


def test_the_empty_claim_of_a_writer_without_room_stops_no_other():
    with open_writer(STORE) as full:
        lease_path(STORE, full.destination.token).with_suffix(".claim").touch()
        ingest_twice("logs")
    assert len(contents(STORE)) == 2
