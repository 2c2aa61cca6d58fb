"""Times commands and functions beside their peers."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

# What "about linear" and "no growth" are taken to mean, as the ratio of ten times the size to the usual size.
LINEAR, FLAT = 13, 1.5
Command = Sequence[str | Path]


@dataclass
class Installation:
    """The virtual environment whose `rollscope` and `python` commands are measured."""

    prefix: Path

    @property
    def is_clean(self) -> bool:
        return self.prefix != Path(sys.prefix)


# The one that runs the benchmarks, until `main` replaces its prefix with that of a clean install.
installation = Installation(Path(sys.prefix))


@dataclass(frozen=True)
class Measured:
    seconds: float
    # The largest sum over the process and its children, with shared pages counted once. None in process.
    peak_mb: float | None
    # What a command printed, or what a function returned.
    answer: Any

    @property
    def rows(self) -> list[dict[str, Any]]:
        """The rows of a rollscope command run with --format json."""
        return list(json.loads(self.answer)["rows"])


@dataclass(frozen=True)
class Row:
    """One line of the table. `at_most` bounds our time over the peer's, and `faster` the peer's over ours."""

    work: str
    beside: str
    ours: Measured
    peer: Measured
    at_most: float | None = None
    faster: float | None = None
    under_mb: float | None = None


@dataclass(frozen=True)
class SizeRow:
    """A line of the table that gives a size on disk instead of a time."""

    work: str
    megabytes: float
    at_most_mb: float


@dataclass(frozen=True)
class RateRow:
    """A line of the table that gives a share of runs. It has one of the two bounds."""

    work: str
    share: float
    at_most: float | None = None
    at_least: float | None = None


def rollscope(*arguments: str | Path) -> Command:
    return [installation.prefix / "bin/rollscope", *arguments]


def python(*arguments: str | Path) -> Command:
    return [installation.prefix / "bin/python", *arguments]


def environment_variables(*, clean: bool) -> dict[str, str]:
    """PYTHONPATH would bring other code into a clean install."""
    variables = dict(os.environ)
    if clean:
        variables.pop("PYTHONPATH", None)
    return variables


def measure(work: Command | Callable[[], Any]) -> Measured:
    start = time.perf_counter()
    if callable(work):
        answer = work()
        return Measured(time.perf_counter() - start, None, answer)
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        variables = environment_variables(clean=installation.is_clean)
        process = subprocess.Popen([str(part) for part in work], stdout=out, stderr=err, env=variables)
        done, peaks = threading.Event(), [0]
        watcher = threading.Thread(target=_sample_memory, args=(psutil.Process(process.pid), done, peaks))
        watcher.start()
        code = process.wait()
        seconds = time.perf_counter() - start
        done.set()
        watcher.join()
        out.seek(0)
        err.seek(0)
        if code:
            raise RuntimeError(f"{work} exited with {code}:\n{err.read().decode()}")
        return Measured(seconds, max(peaks) / 1e6 or None, out.read().decode())


def race(
    *works: Command | Callable[[], Any], rounds: int = 3, before: Callable[[], object] = lambda: None
) -> list[Measured]:
    """Each work's median time and highest peak. They take turns, so that a slow minute falls on all alike."""
    results: list[list[Measured]] = [[] for _ in works]
    for _ in range(rounds):
        before()
        for work, measured in zip(works, results, strict=True):
            measured.append(measure(work))
    return [
        Measured(
            statistics.median(each.seconds for each in measured),
            max(each.peak_mb or 0 for each in measured) or None,
            measured[-1].answer,
        )
        for measured in results
    ]


def agree(ours: Sequence[Any], theirs: Sequence[Any], tolerance: float = 1e-9) -> None:
    """A faster wrong answer is no result."""
    for mine, other in zip(ours, theirs, strict=True):
        if abs(mine - other) > tolerance * max(1, abs(other)):
            raise AssertionError(f"The answers differ: {list(ours)} and {list(theirs)}")


def _sample_memory(process: psutil.Process, done: threading.Event, peaks: list[int]) -> None:
    while not done.wait(0.1):
        with suppress(psutil.Error):
            memory = [each.memory_info() for each in (process, *process.children(recursive=True))]
            private = sum(each.rss - each.shared for each in memory)
            peaks.append(private + max(each.shared for each in memory))
