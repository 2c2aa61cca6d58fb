"""Cuts a source's logged values into series: those of one name, from one start or restart of one log."""

from collections.abc import Iterator
from copy import deepcopy

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash
from numpy.typing import NDArray

from rollscope.schema.arrow import with_columns, without_columns

Indices = NDArray[np.int64]

# So many of a series' first points are kept, by which two loggers are seen to have logged one job.
HEAD_POINTS = 8
# A log that goes back more often than this is not restarting. The rest of it is taken as it comes.
MOST_RESTARTS = 1000


class Attempt(msgspec.Struct):
    """How far a log has come since it last started."""

    number: int = 0
    first_iteration: int | None = None
    last_iterations: dict[str, int] = {}


class SeriesCutter:
    """Takes the batches of one source in order. `attempts` is what an earlier ingest left, by log."""

    def __init__(self, source_id: int, attempts: dict[str, Attempt] | None = None) -> None:
        self._source_id = source_id
        self._attempts = deepcopy(attempts or {})
        self._before_open_rows: dict[str, Attempt] | None = None

    @property
    def final_attempts(self) -> dict[str, Attempt]:
        """As they were at the cursor."""
        return self._attempts if self._before_open_rows is None else self._before_open_rows

    def cut(self, data: pa.Table, *, is_open: bool, finds_restarts: bool) -> tuple[pa.Table, pa.Table]:
        """The rows with their `series_id`, and a row of the series table for each series among them."""
        if is_open and self._before_open_rows is None:
            self._before_open_rows = deepcopy(self._attempts)
        rows, summaries = [], []
        for log, of_log in _by_log(data):
            attempt = self._attempts.setdefault(log, Attempt())
            for part in _by_attempt(of_log, attempt) if finds_restarts else [of_log]:
                with_ids, summary = self._summarized(part, log, attempt)
                rows.append(with_ids)
                summaries.append(summary)
        return pa.concat_tables(rows), pa.concat_tables(summaries)

    def _summarized(self, data: pa.Table, log: str, attempt: Attempt) -> tuple[pa.Table, pa.Table]:
        names, codes = _coded(data["name"])
        order = np.argsort(codes, kind="stable")
        points = np.bincount(codes)
        starts = np.cumsum(points) - points
        lasts = order[starts + points - 1]
        iterations = data["iteration"].to_numpy()
        ids = np.array([self._series_id(log, attempt.number, name) for name in names], np.int64)
        head_sizes = np.minimum(points, HEAD_POINTS)
        head_offsets = np.append(0, np.cumsum(head_sizes))
        heads = order[np.arange(head_offsets[-1]) + np.repeat(starts - head_offsets[:-1], head_sizes)]
        summary = {
            "series_id": ids,
            "log": pa.array([log or None] * len(names), pa.string()),
            "attempt": np.full(len(names), attempt.number),
            "name": pa.array(names, pa.string()),
            "points": points,
            "first_iteration": np.minimum.reduceat(iterations[order], starts),
            "last_iteration": np.maximum.reduceat(iterations[order], starts),
            "head_iterations": pa.ListArray.from_arrays(head_offsets, pa.array(iterations[heads])),
            "head_values": pa.ListArray.from_arrays(head_offsets, data["value"].take(heads).combine_chunks()),
            "last_value": data["value"].take(lasts),
        }
        for column, ending in (("wall_time", "time"), ("elapsed_s", "elapsed_s")):
            if column in data.column_names:
                times = data[column].to_numpy()[order]  # An unknown time is NaN here, which fmin passes over.
                summary[f"first_{ending}"] = pa.array(np.fmin.reduceat(times, starts), from_pandas=True)
                summary[f"last_{ending}"] = pa.array(np.fmax.reduceat(times, starts), from_pandas=True)
        attempt.last_iterations.update(zip(names, iterations[lasts].tolist(), strict=True))
        return with_columns(data, {"series_id": ids[codes]}), pa.table(summary)

    def _series_id(self, log: str, attempt: int, name: str) -> int:
        """A digest, so that a series keeps its id from batch to batch and from ingest to ingest."""
        return xxhash.xxh3_64_intdigest(f"{self._source_id}\0{log}\0{attempt}\0{name}".encode()) >> 1


def _by_log(data: pa.Table) -> Iterator[tuple[str, pa.Table]]:
    """The only log of a source is called ''."""
    if "log" not in data.column_names:
        yield "", data
        return
    logs, codes = _coded(pc.fill_null(data["log"], ""))
    data = without_columns(data, ["log"])
    if len(logs) > 1:
        data = data.take(np.argsort(codes, kind="stable"))
    sizes = np.bincount(codes)
    for log, start, size in zip(logs, np.cumsum(sizes) - sizes, sizes, strict=True):
        yield log, data.slice(start, size)


def _by_attempt(data: pa.Table, attempt: Attempt) -> Iterator[pa.Table]:
    """Cuts the rows at each restart, and moves `attempt` on to the one that each part belongs to.

    A restart is a row whose iteration is below that of the name's last value in this attempt. Right after a restart,
    the same iteration again is one too: the job died once more, before it got any further.
    """
    names, codes = _coded(data["name"])
    iterations = data["iteration"].to_numpy()
    previous_rows, previous_iterations = _previous_of_same_name(names, codes, iterations, attempt)
    goes_back = iterations < previous_iterations
    restart_iterations = iterations[goes_back]
    if attempt.first_iteration is not None:
        restart_iterations = np.append(restart_iterations, attempt.first_iteration)
    repeats = (iterations == previous_iterations) & np.isin(iterations, restart_iterations)

    start = 0
    # -1 stands for the rows of earlier batches.
    first_row_of_attempt = -1
    for row in np.flatnonzero(goes_back | repeats).tolist():
        is_restart = goes_back[row] or iterations[row] == attempt.first_iteration
        if not is_restart or previous_rows[row] < first_row_of_attempt or attempt.number >= MOST_RESTARTS:
            continue
        if row > start:
            yield data.slice(start, row - start)
        start = first_row_of_attempt = row
        attempt.number += 1
        attempt.first_iteration = int(iterations[row])
        attempt.last_iterations = {}
    yield data.slice(start)


def _previous_of_same_name(
    names: list[str], codes: NDArray[np.integer], iterations: Indices, attempt: Attempt
) -> tuple[Indices, Indices]:
    """For each row, the row and the iteration of that name's value before it."""
    order = np.argsort(codes, kind="stable")
    previous_rows = np.empty(len(codes), np.int64)
    previous_rows[order] = np.roll(order, 1)
    points = np.bincount(codes)
    firsts = order[np.cumsum(points) - points]
    previous_iterations = iterations[previous_rows]
    previous_rows[firsts] = -1
    previous_iterations[firsts] = [attempt.last_iterations.get(name, np.iinfo(np.int64).min) for name in names]
    return previous_rows, previous_iterations


def _coded(column: pa.ChunkedArray) -> tuple[list[str], NDArray[np.integer]]:
    """The distinct texts, and each row's number among them. NumPy sorts 16-bit numbers many times faster."""
    coded = column.combine_chunks().dictionary_encode()
    codes = coded.indices.to_numpy()
    return coded.dictionary.to_pylist(), codes.astype(np.int16) if len(coded.dictionary) < 2**15 else codes
