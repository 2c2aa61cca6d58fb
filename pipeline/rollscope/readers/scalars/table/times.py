"""Finds when each row of a log was written."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rollscope.readers.columns import normal
from rollscope.readers.scalars.table.cells import Cells
from rollscope.readers.scalars.table.trainers import Trainer

Seconds = NDArray[np.float64]

_CLOCKS = ("timestamp", "wall_time", "walltime", "unix_time", "ts", "time", "datetime", "created_at")
_STOPWATCHES = (
    *("elapsed_s", "elapsed", "elapsed_time", "time_elapsed", "elapsed_sec", "elapsed_seconds"),
    *("wall_time", "walltime", "wall_time_s", "wall_clock", "wallclock"),
)
# The years 2001 to 2286, in seconds since 1970.
_EARLIEST, _LATEST = 1e9, 1e10
_DATE_AND_TIME = r"^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d{1,9})?"


def is_time_of_day(seconds: Seconds) -> NDArray[np.bool_]:
    return (seconds >= _EARLIEST) & (seconds < _LATEST)


def wall_times(cells: Cells) -> Seconds:
    """Seconds since 1970, or NaN. Columns may have them in seconds, in milliseconds or as ISO dates."""
    times = np.full(len(cells), np.nan)
    for name in _named(_CLOCKS, {*cells.number_names, *cells.text_names}):
        numbers = cells.floats(name)
        readings = [numbers, numbers / 1000]
        if name in cells.text_names:
            readings += _dates(cells.texts[name])
        for seconds in readings:
            times = np.where(np.isnan(times) & is_time_of_day(seconds), seconds, times)
    return times


def elapsed_times(cells: Cells, trainer: Trainer | None) -> Seconds:
    """Seconds since the job started, or NaN. A column `time` is not taken, as it is often one step's duration."""
    if trainer and trainer.elapsed:
        return cells.floats(trainer.elapsed)
    times = cells.floats("_runtime")
    for name in _named(_STOPWATCHES, set(cells.number_names)):
        seconds = cells.floats(name)
        times = np.where(np.isnan(times) & (seconds < _EARLIEST), seconds, times)
    return times


def _named(wanted: tuple[str, ...], names: set[str]) -> list[str]:
    return [name for spelling in wanted for name in sorted(names) if normal(name) == spelling]


def _dates(texts: pa.ChunkedArray) -> list[Seconds]:
    """The dates that have a zone, and those that have none and are taken as UTC."""
    readings = []
    for ending, zone in ((r"(Z|[-+]\d\d:?\d\d)$", "UTC"), ("$", None)):
        dates = pc.if_else(pc.match_substring_regex(texts, _DATE_AND_TIME + ending), texts, None)
        with suppress(pa.ArrowInvalid):
            nanoseconds = dates.cast(pa.timestamp("ns", zone)).cast(pa.int64()).cast(pa.float64(), safe=False)
            readings.append(nanoseconds.to_numpy() / 1e9)
    return readings
