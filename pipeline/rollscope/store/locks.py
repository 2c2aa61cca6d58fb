"""A store's three kinds of lock, all in writers/, and all released by the system when their process dies.

- The commit lock is held for the moment in which the manifest is read again and replaced.
- A run lock is held for as long as a writer may replace that run's files, so two ingests of one run take turns.
- A lease is held for a writer's whole life. It shields the writer's uncommitted files from vacuum, and its claim on
  source ids from other writers.
"""

import zlib
from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock, Timeout

from rollscope.store.manifest import WRITERS

# Runs share this many lock files, so that ingesting thousands of runs at once needs few descriptors.
_RUN_LOCKS = 128


def commit_lock(root: Path) -> FileLock:
    (root / WRITERS).mkdir(exist_ok=True)
    return FileLock(root / WRITERS / "commit.lock")


def run_locks(root: Path, runs: Iterable[str]) -> dict[str, FileLock]:
    """The runs' locks, each under one of its runs. Taken in this order, two writers never wait for each other."""
    slots = {zlib.crc32(run.encode()) % _RUN_LOCKS: run for run in runs}
    return {slots[slot]: FileLock(root / WRITERS / f"run-{slot}.lock") for slot in sorted(slots)}


def lease_path(root: Path, token: str) -> Path:
    return root / WRITERS / f"{token}.lease"


def live_tokens(root: Path) -> set[str]:
    """The tokens of running writers. Call it under the commit lock, under which leases are made and removed."""
    live = set()
    for lease in (root / WRITERS).glob("*.lease"):
        try:
            with FileLock(lease, blocking=False):
                continue
        except Timeout:
            live.add(lease.stem)
    return live
