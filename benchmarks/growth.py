"""Ingest of a step log that has grown by a few lines, beside an ingest that plans and finds nothing new."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import Row, agree, measure, race, rollscope

_APPENDED_LINES = 100
_ROUNDS = 5
# It does not divide the line counts, so the appended lines carry on an episode that was left open.
_EPISODE_LENGTH = 170


class _StepLog:
    """A .csv or .jsonl file, and the totals of what has been written to it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lines = 0
        self.total_reward = 0.0
        self._random = np.random.default_rng(0)

    def append(self, count: int) -> None:
        episode, step = np.divmod(np.arange(self.lines, self.lines + count), _EPISODE_LENGTH)
        reward = self._random.random(count).round(6)
        steps = pl.DataFrame(
            {"episode_id": episode, "step": step, "reward": reward, "done": step == _EPISODE_LENGTH - 1}
        )
        with self.path.open("ab") as file:
            if self.path.suffix == ".csv":
                steps.write_csv(file, include_header=self.lines == 0)
            else:
                steps.write_ndjson(file)
        self.lines += count
        self.total_reward += reward.sum()


def rows(folder: Path, scale: float) -> Iterator[Row]:
    lines = max(1000, int(1_000_000 * scale))
    yield _appended("CSV", folder / "steps.csv", folder / "csv-store", lines)
    yield _appended("JSON Lines", folder / "steps.jsonl", folder / "jsonl-store", lines)


def _appended(format_name: str, path: Path, store: Path, lines: int) -> Row:
    log = _StepLog(path)
    log.append(lines)
    ingest = rollscope("ingest", path, "--store", store)
    measure(ingest)
    size_before = _bytes_in(store)

    # In each round, the first ingest finds the appended lines, and the second finds nothing. There are no options
    # to forget, but the flag makes it plan, where it would otherwise end before it has imported the readers.
    ours, peer = race(ingest, [*ingest, "--forget-options"], rounds=_ROUNDS, before=lambda: log.append(_APPENDED_LINES))
    growth = (_bytes_in(store) - size_before) / _ROUNDS

    totals = "SELECT count(*) AS steps, sum(reward) AS reward FROM steps"
    (stored,) = measure(rollscope("sql", totals, "--store", store, "--format", "json")).rows
    agree([stored["steps"], stored["reward"]], [log.lines, log.total_reward])
    work = (
        f"`ingest` after {_APPENDED_LINES} lines are appended to a {format_name} step log of {lines:,}: "
        f"the store grows by {growth / 1e3:,.0f} kB"
    )
    return Row(work, "an ingest that plans and finds nothing new", ours, peer, at_most=1.5)


def _bytes_in(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
