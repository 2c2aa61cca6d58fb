"""A writer for episodes and steps."""

import atexit
import os
import threading
from collections.abc import Hashable, Mapping
from contextlib import ExitStack
from typing import Any, Self

import numpy as np

from rollscope.errors import UsageError
from rollscope.ingestion.append import Appender
from rollscope.options import MB, IngestOptions, StrPath, store_path
from rollscope.recording import values

Row = dict[str, Any]
# Finished episodes are committed early once they take this much memory.
_MOST_HELD_BYTES = 128 * MB
_RESERVED_COLUMNS = {"run", "episode_id", "episode_key", "step", "_row"}
# These identify an episode, so a value given on any step holds for all of its steps.
_EPISODE_LABELS = ("env", "policy", "seed", "split")
# Each column of whole numbers, and the first number that is too large for it.
_WHOLE_NUMBER_LIMITS = {"seed": 2**64, "iteration": 2**63, "length": 2**63}
_FLAGS = {"success", "done", "terminated", "truncated"}


class Recorder:
    """Writes episodes into a store as they happen. Several processes may record at once, into one run too.

    Finished episodes are committed on a background thread every `commit_every` seconds, and on close, so a crash
    loses no more than that. An episode that is still open at the close is stored as unfinished, if `keep_unfinished`.
    """

    def __init__(
        self,
        store: StrPath | None = None,
        *,
        run: str,
        labels: Mapping[str, str | int | float] | None = None,
        commit_every: float = 30,
        keep_unfinished: bool = True,
    ) -> None:
        if not commit_every > 0:
            raise UsageError("commit_every is a number of seconds above 0.")
        self._stack = ExitStack()
        self._appender = self._stack.enter_context(
            Appender.open(store_path(store), IngestOptions(run=run, labels=labels or {}))
        )
        self._keep_unfinished = keep_unfinished
        self._pid = os.getpid()
        self._open: dict[Hashable, list[Row]] = {}
        self._finished: dict[str, list[Row]] = {"steps": [], "episodes": []}
        # A row of the table `spaces`, which a wrapper sets. It goes with each commit of steps.
        self._spaces: Row | None = None
        self._episode_count = 0
        self._held_bytes = 0
        # The rows of a commit that has not been seen to succeed, and their size.
        self._in_doubt: tuple[dict[str, list[Row]], int] | None = None
        self._rows_lock = threading.Lock()
        self._commit_lock = threading.Lock()
        self._closed = threading.Event()
        self._failure: Exception | None = None
        self._timer = threading.Thread(target=self._commit_regularly, args=(commit_every,), daemon=True)
        self._timer.start()
        atexit.register(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def add_step(
        self, reward: float, terminated: bool = False, truncated: bool = False, *, env_index: int = 0, **columns: Any
    ) -> None:
        """Add a step to the open episode of an environment. Either flag finishes it.

        `columns` may be observation, action, next_observation, success, iteration or anything of your own.
        """
        self._check_usable()
        if "done" in columns:
            raise UsageError("Say how the episode ended: pass terminated or truncated instead of done.")
        row = _checked(columns) | {
            "reward": _number("reward", reward),
            "terminated": bool(terminated),
            "truncated": bool(truncated),
        }
        steps = self._open.setdefault(env_index, [])
        steps.append(row | {"step": len(steps), "env_index": int(env_index)})
        if row["terminated"] or row["truncated"]:
            self.end_episode(env_index)

    def end_episode(self, env_index: int = 0) -> None:
        """Store an environment's open episode as it is. Without an end flag, it counts as unfinished."""
        if steps := self._open.pop(env_index, None):
            self._finish("steps", steps)

    def discard_episode(self, env_index: int = 0) -> None:
        """Forget an environment's open episode."""
        self._open.pop(env_index, None)

    def add_episode(self, total_reward: float, length: int | None = None, **columns: Any) -> None:
        """Add a whole episode by its totals. `columns` may be terminated, truncated, success, iteration or your own."""
        self._check_usable()
        row = _checked(columns | {"length": length})
        row["total_reward"] = _number("total_reward", total_reward)
        self._finish("episodes", [row])

    def commit(self) -> None:
        """Make the finished episodes visible now. If that fails, they stay for the next attempt."""
        with self._commit_lock:
            if self._in_doubt and self._appender.has_last_landed():
                self._forget(*self._in_doubt)
            self._in_doubt = None
            with self._rows_lock:
                taken = {table: list(rows) for table, rows in self._finished.items() if rows}
                taken_bytes = self._held_bytes
            if taken:
                tables = {table: values.table(rows) for table, rows in taken.items()}
                if self._spaces and "steps" in tables:
                    # It comes first, so that ingest can hold the actions to it.
                    tables = {"spaces": values.table([self._spaces]), **tables}
                self._in_doubt = taken, taken_bytes
                self._appender.append(tables)
                self._forget(taken, taken_bytes)

    def close(self) -> None:
        # A forked child, such as a vector environment's worker, inherits this object but must not write its rows.
        if self._closed.is_set() or os.getpid() != self._pid:
            return
        atexit.unregister(self.close)
        self._closed.set()
        self._timer.join()
        with self._stack:
            if self._keep_unfinished:
                for env_index in list(self._open):
                    self._finish("steps", self._open.pop(env_index))
            self.commit()

    def _forget(self, committed: dict[str, list[Row]], size: int) -> None:
        with self._rows_lock:
            self._in_doubt = None
            for table, rows in committed.items():
                del self._finished[table][: len(rows)]
            self._held_bytes -= size

    def _finish(self, table: str, rows: list[Row]) -> None:
        labels = {name: row[name] for row in rows for name in _EPISODE_LABELS if row.get(name) is not None}
        with self._rows_lock:
            self._finished[table] += [row | labels | {"episode_key": self._episode_count} for row in rows]
            self._episode_count += 1
            self._held_bytes += values.size(rows[0]) * len(rows)
        if self._held_bytes > _MOST_HELD_BYTES:
            self.commit()

    def _check_usable(self) -> None:
        if self._closed.is_set() or os.getpid() != self._pid:
            raise UsageError("This recorder is closed, or belongs to another process. Make one in each process.")
        if self._failure:
            self._failure = None
            self.commit()  # The background commit failed. Trying again here raises the error where it is seen.

    def _commit_regularly(self, interval: float) -> None:
        while not self._closed.wait(interval):
            try:
                self.commit()
            except Exception as error:
                self._failure = error


def _number(name: str, value: Any) -> float:
    if np.size(value) != 1 or np.asarray(value).dtype.kind not in "biuf":
        raise UsageError(f"{name} must be a number, not {value!r}.")
    return float(np.ravel(value)[0])


def _checked(columns: Mapping[str, Any]) -> Row:
    """A value that the store would refuse is refused here, where it cannot take other episodes with it."""
    if taken := columns.keys() & _RESERVED_COLUMNS:
        raise UsageError(f"The recorder sets '{taken.pop()}' itself. Use another name.")
    row = {name: values.copied(value) for name, value in columns.items() if value is not None}
    for name in row.keys() & _WHOLE_NUMBER_LIMITS.keys():
        if not isinstance(row[name], int | np.integer) or not 0 <= row[name] < _WHOLE_NUMBER_LIMITS[name]:
            raise UsageError(f"{name} must be a whole number from 0 up, not {row[name]!r}.")
        row[name] = int(row[name])
    for name in row.keys() & _FLAGS:
        if np.size(row[name]) != 1 or np.ravel(row[name])[0] not in (0, 1):
            raise UsageError(f"{name} must be true or false, not {row[name]!r}.")
        row[name] = bool(np.ravel(row[name])[0])
    return row
