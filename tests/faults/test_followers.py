"""`--follow` on a job that appends: its upkeep, kill -9, and a closed terminal. ROLLSCOPE_KILLS makes the long run."""

import shutil
import signal
from collections import Counter
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

import rollscope
from rollscope.ingestion.tidying import GRACE_S, Tidier
from rollscope.options import Resources
from rollscope.query.session import Session
from rollscope.store.manifest import read_manifest
from rollscope.store.packer import Packer
from rollscope.store.writer import open_writer
from tests.faults.children import log_stages, run, signal_at
from tests.faults.following import KilledFollower, age_files, follow_steps, hurry, rest, without_reconciling
from tests.faults.growing_job import GrowingJob, bytes_in, differing_tables
from tests.faults.inspection import leftovers
from tests.faults.scenario import KILLS, STORE
from tests.support import steps_of, write


@pytest.mark.long
def test_many_commits_leave_few_files_and_the_rows_of_one_ingest():
    job = GrowingJob("job")
    with closing(follow_steps(job, STORE, GRACE_S / 3)) as steps:
        with without_reconciling():
            for _ in range(30):
                next(steps)
        next(steps)
    rest(job, STORE)
    rollscope.ingest("job", "fresh")
    assert (differing_tables(STORE, "fresh"), leftovers(STORE)) == ([], set())
    assert bytes_in(STORE) < 2 * bytes_in("fresh")

    manifest = read_manifest(STORE)
    assert max(Counter(file.table for file in manifest.files).values()) <= 8
    # Each commit adds a row for each of the 30 names, and reads all rows.
    assert sum(file.rows for file in manifest.files_of("series")) <= 30 * 9


def test_a_replaced_file_goes_after_the_grace_period_and_a_running_writers_file_stays():
    write("logs/a.parquet", steps_of([1, 2]))
    rollscope.ingest("logs")
    age_files(STORE, 10 * GRACE_S)
    with Session(STORE, Resources()) as earlier, open_writer(STORE) as writer:
        packer = Packer(writer.destination, "other", Resources())
        packer.add("sources", writer.sources("logs"))
        (uncommitted,) = packer.finish()
        write("logs/a.parquet", steps_of([10, 20, 30]))
        rollscope.ingest("logs")

        age_files(STORE, GRACE_S - 60)
        Tidier(STORE, Resources()).tidy_if_due()
        assert earlier.fetch("SELECT sum(reward) AS total FROM steps").records() == [{"total": 3}]

        age_files(STORE, 60)
        Tidier(STORE, Resources()).tidy_if_due()
        assert {path for path in leftovers(STORE) if path.startswith("data/")} == {uncommitted.path}


@pytest.mark.long
def test_a_follower_that_is_killed_at_random_moments_loses_and_doubles_nothing():
    follower = KilledFollower("here", seed=0)
    for _ in range(KILLS or 5):
        follower.kill_at_random()
    assert follower.faults_at_the_end() == []


@pytest.mark.long
def test_a_follower_that_is_killed_at_each_stage_loses_and_doubles_nothing():
    """Each kill meets the same round, which reads on in every file, merges and deletes."""
    follower = KilledFollower("here", seed=1)
    job, store = follower.job, follower.store
    for _ in range(4):
        job.step()
        job.flush()
        with without_reconciling():
            rollscope.ingest(job.folder, store)
    job.step()
    job.flush()
    shutil.copytree(store, "before")
    rollscope.ingest(job.folder, "fresh")

    def follow_once(*faults):
        return run("ingest", job.folder, "--store", store, "--follow", setup=[partial(hurry, 1), *faults]).code

    assert follow_once(partial(log_stages, "stages")) == 0
    calls = [(line.split()[0], int(line.split()[1])) for line in Path("stages").read_text().splitlines()]
    last = dict(calls)
    assert last["replace"] >= 2, "the round must both add rows and merge"
    for stage, number in calls:
        if KILLS or stage == "replace" or (stage in ("write", "unlink") and number == last[stage] // 2):
            print("killed at", stage, number)
            shutil.rmtree(store)
            shutil.copytree("before", store)
            assert follow_once(partial(signal_at, stage, number)) == -signal.SIGKILL
            assert follow_once() == 0
            assert differing_tables(store, "fresh") == []


def ignore_hangups():
    signal.signal(signal.SIGHUP, signal.SIG_IGN)


def test_a_hangup_stops_a_follower_cleanly_unless_it_is_ignored():
    write("logs/a.parquet", steps_of([1, 2]))
    rollscope.ingest("logs")
    write("logs/b.parquet", steps_of([4]))
    setup = [partial(hurry, 1), partial(signal_at, "close", 1, signal.SIGHUP)]
    for before_start, episodes in (([], 1), ([ignore_hangups], 2)):
        ran = run("ingest", "logs", "--follow", setup=[*before_start, *setup])
        assert (ran.code, ran.err, leftovers(STORE)) == (0, "", set())
        assert rollscope.sql("SELECT count(*) FROM episodes").item() == episodes
