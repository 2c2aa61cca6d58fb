"""Follows a growing job with no pauses, or in processes that are killed. benchmarks/faults.py does so at length."""

import os
import random
import signal
import threading
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

import rollscope
from rollscope.ingestion import follow as following
from rollscope.ingestion import reconciling, tidying
from rollscope.ingestion.ingest import Target
from rollscope.ingestion.report import Progress
from rollscope.options import IngestOptions
from tests.faults.children import Child, commit_often
from tests.faults.growing_job import GrowingJob, differing_tables
from tests.faults.inspection import leftovers


class _Day(threading.Event):
    """In place of each pause the store's files grow older, and the job takes a step."""

    def __init__(self, job, store, seconds_per_step):
        super().__init__()
        self._job, self._store, self._seconds = job, store, seconds_per_step

    def wait(self, timeout=None):
        age_files(self._store, self._seconds)
        self._job.step()
        self._job.flush()


def age_files(store, seconds):
    for path in Path(store, "data").iterdir():
        then = path.stat().st_mtime - seconds
        os.utime(path, (then, then))


def without_reconciling():
    """Planning its queries is most of a small commit's work, and it writes no file."""
    return patch.object(reconciling, "macros_for", return_value=[])


def follow_steps(job, store, seconds_per_step):
    """Yields once for each step, when its rows are committed."""
    job.step()
    job.flush()
    day = _Day(job, store, seconds_per_step)
    with patch.object(tidying, "TIDY_EVERY_S", 0):
        for outcome in following.follow([job.folder], Target(Path(store)), IngestOptions(), Progress(), day):
            assert (outcome.added + outcome.replaced, outcome.refusals) == (4 if job.has_dumped else 3, ())
            yield outcome


def rest(job, store):
    """The job has ended, and following goes on until the grace period has passed."""
    age_files(store, tidying.GRACE_S)
    stop = threading.Event()
    for _ in following.follow([job.folder], Target(Path(store)), IngestOptions(), Progress(), stop):
        stop.set()


def hurry(rounds):
    """In a child: follow without pauses, tidy after each round with no grace, and stop after so many rounds."""
    commit_often()
    without_reconciling().start()
    following.PAUSE_S = tidying.TIDY_EVERY_S = tidying.GRACE_S = 0
    tidy, done = tidying.Tidier.tidy_if_due, []

    def tidy_and_count(tidier):
        tidy(tidier)
        done.append(True)
        if len(done) == rounds:
            Path("cpu_seconds").write_bytes(b"%f" % time.process_time())
            raise KeyboardInterrupt

    tidying.Tidier.tidy_if_due = tidy_and_count


def kill_after(cpu_seconds):
    """Unlike a delay, time on the processor does not depend on what else the machine is doing."""

    def watch():
        while time.process_time() < cpu_seconds:
            time.sleep(0.002)
        os.kill(os.getpid(), signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()


class KilledFollower:
    """`ingest --follow` on a job in a new folder. The job appends before each start, and while the follower runs."""

    def __init__(self, folder, seed):
        self.job = GrowingJob(Path(folder, "job").absolute(), seed, logs_steps=True)
        self.store = Path(folder, "store").absolute()
        self._chance = random.Random(seed)
        self._cpu_seconds = None

    def run(self, *faults, rounds=1):
        """Returns the exit code."""
        self.job.step()
        self.job.flush(may_tear=self.job.steps > 1)
        command = ("ingest", self.job.folder, "--store", self.store, "--follow")
        with Child(*command, setup=[partial(hurry, rounds), *faults]) as child:
            for _ in range(2):
                time.sleep(self._chance.uniform(0, 0.1))
                self.job.step()
                self.job.flush(may_tear=True)
            ran = child.wait()
        assert ran.code in (0, -signal.SIGKILL), ran
        return ran.code

    def kill_at_random(self):
        """The moment lies within the first round and a half, so that some commits land and some do not."""
        if self._cpu_seconds is None:
            assert self.run() == 0
            self._cpu_seconds = float(Path("cpu_seconds").read_text())
        moment = self._chance.uniform(0, 1.5 * self._cpu_seconds)
        assert self.run(partial(kill_after, moment), rounds=None) == -signal.SIGKILL

    def faults_at_the_end(self):
        """Follows to the job's end. Returns the tables that differ from a fresh ingest, and any files left over."""
        self.job.step()
        self.job.flush()
        rest(self.job, self.store)
        rest(self.job, self.store)
        fresh = self.store.with_name("fresh")
        rollscope.ingest(self.job.folder, fresh)
        return [*differing_tables(self.store, fresh), *leftovers(self.store)]
