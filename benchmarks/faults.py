"""A day of following beside one ingest of the same files, and kills of a follower while its job appends."""

import shutil
import warnings
from collections.abc import Iterable, Iterator
from contextlib import chdir, closing
from functools import partial
from pathlib import Path

import rollscope as api
from benchmarks.harness import Measured, RateRow, Row, SizeRow, race
from tests.faults.following import KilledFollower, follow_steps, rest, without_reconciling
from tests.faults.growing_job import GrowingJob, bytes_in, differing_tables

_COMMITS_IN_A_DAY = 10_000
_SECONDS_PER_COMMIT = 24 * 3600 / _COMMITS_IN_A_DAY
_TIMED_COMMITS = 7
_KILLS = 1000
_KILLS_PER_JOB = 25
# They run in this process, since the start of a command would hide most of the difference.
_QUERIES = {
    "`evaluate`": api.evaluate,
    "`groups`": api.groups,
    "`metrics`": api.metrics,
    "A scan of `texts`": lambda store: api.sql("SELECT sum(length(response)) FROM texts", store),
}


def rows(folder: Path, scale: float) -> Iterator[Row | SizeRow | RateRow]:
    yield from day_rows(folder, range(int(_COMMITS_IN_A_DAY * scale) - 2 * _TIMED_COMMITS))
    yield kill_row(folder, max(1, round(_KILLS * scale / _KILLS_PER_JOB)))


def day_rows(folder: Path, commits: Iterable[int]) -> Iterator[Row | SizeRow]:
    """The commits follow each other at once, and after each the store's files are made older by a day's pace."""
    warnings.simplefilter("ignore", api.RollscopeWarning)
    job, followed, fresh = GrowingJob(folder / "job", steps_per_dump=10), folder / "followed", folder / "fresh"
    with closing(follow_steps(job, followed, _SECONDS_PER_COMMIT)) as steps:
        (early,) = race(partial(next, steps), rounds=_TIMED_COMMITS)
        with without_reconciling():
            for _ in commits:
                next(steps)
        (late,) = race(partial(next, steps), rounds=_TIMED_COMMITS)
    api.ingest(job.folder, fresh)
    if differing := differing_tables(followed, fresh):
        raise AssertionError(f"These tables differ from those of one ingest: {differing}")

    after = f"after {job.steps:,} commits of `--follow`"
    for name, query in _QUERIES.items():
        ours, peer = race(partial(query, followed), partial(query, fresh), rounds=7)
        yield Row(f"{name} {after}", "the same after one ingest", ours, peer, at_most=2)
    yield _size_row(f"The store {after}", followed, fresh)

    # A commit looks at each dump, so its peer includes an ingest that does only that.
    (looking,) = race(lambda: api.ingest(job.folder, fresh))
    peer = Measured(early.seconds + looking.seconds, None, None)
    yield Row(f"A commit {after}", "one of the first, and an ingest that finds nothing new", late, peer)

    rest(job, followed)
    yield _size_row("The same store, once the job has ended and the grace period has passed", followed, fresh)


def _size_row(work: str, followed: Path, fresh: Path) -> SizeRow:
    ours, peer = bytes_in(followed) / 1e6, bytes_in(fresh) / 1e6
    return SizeRow(f"{work}: {ours / peer:.2f} times its size after one ingest", round(ours, 1), round(2 * peer, 1))


def kill_row(folder: Path, jobs: int, first_seed: int = 0) -> RateRow:
    warnings.simplefilter("ignore", api.RollscopeWarning)
    failures = 0
    with chdir(folder):
        for seed in range(first_seed, first_seed + jobs):
            follower = KilledFollower("killed", seed)
            for _ in range(_KILLS_PER_JOB):
                follower.kill_at_random()
            failures += bool(follower.faults_at_the_end())
            shutil.rmtree("killed")
    work = (
        f"Stores that differ from a fresh ingest, of {jobs:,} whose `--follow` was killed {jobs * _KILLS_PER_JOB:,} "
        "times in all while the job appended"
    )
    return RateRow(work, failures / jobs, at_most=0)
