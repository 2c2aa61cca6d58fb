"""A SQLite tracking store, with a log for each run."""

import sqlite3
import sys
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from rollscope.readers.base import Batch, Batches
from rollscope.readers.reading import Reading
from rollscope.readers.scalars.batches import Status, log_batch, params_batch
from rollscope.readers.traces.database import Database, opened

_STATUSES: dict[str, Status] = {"FINISHED": "finished", "FAILED": "failed", "KILLED": "killed"}
# Old versions have the run's name only in the tag.
_RUNS = """
    SELECT CAST(runs.run_uuid AS TEXT), CAST(coalesce(tags.value, runs.name) AS TEXT), runs.status,
        runs.lifecycle_stage IS 'deleted' OR experiments.lifecycle_stage IS 'deleted'
    FROM runs
    LEFT JOIN experiments USING (experiment_id)
    LEFT JOIN tags ON tags.run_uuid = runs.run_uuid AND tags.key = 'mlflow.runName'
    ORDER BY runs.start_time, runs.run_uuid
"""
_PARAMS = "SELECT run_uuid, key, value FROM params ORDER BY run_uuid, key"
_METRICS = """
    SELECT CAST(key AS TEXT), CAST(step AS INTEGER), CAST(value AS REAL), is_nan IS 1, CAST(timestamp AS INTEGER)
    FROM metrics WHERE run_uuid = ? ORDER BY timestamp, step, rowid
"""


def read_runs(reading: Reading) -> Batches:
    try:
        with opened(reading.path, reading) as database:
            yield from _runs(database, reading)
    except sqlite3.DatabaseError as error:
        reading.damaged("damaged-log", f"the database could not be read to its end ({error})")


def _runs(database: Database, reading: Reading) -> Batches:
    jobs = []
    for job, title, status, is_deleted in database.connection.execute(_RUNS).fetchall():
        if is_deleted:
            reading.inform("deleted-runs", "runs that are marked as deleted were left out: {n}")
        else:
            jobs.append(job)
            yield log_batch(log=job, job=job, title=title or None, status=_STATUSES.get(status))

    for job in jobs:
        try:
            yield from _scalars(database, job)
        except sqlite3.DatabaseError as error:
            reading.damaged("damaged-log", f"the metrics of {{n}} of its runs could not be read to their end ({error})")

    configs: dict[str, dict[str, object]] = defaultdict(dict)
    for job, name, value in database.connection.execute(_PARAMS):
        configs[job][name] = value
    for job in jobs:
        yield params_batch(configs[job], log=job)


def _scalars(database: Database, job: str) -> Iterator[Batch]:
    for names, steps, stored_values, is_nan, millis in database.blocks(_METRICS, job):
        # MLflow stores NaN as 0 with a flag, and an infinity as the largest double.
        values = np.array(stored_values, np.float64)
        values[np.array(is_nan, np.bool_)] = np.nan
        values[values == sys.float_info.max] = np.inf
        values[values == -sys.float_info.max] = -np.inf
        columns = {
            "log": pa.repeat(job, len(values)),
            "iteration": pa.array(steps, pa.int64()),
            "name": pa.array(names, pa.string()),
            "value": values,
            "wall_time": np.array(millis, np.float64) / 1000,
        }
        yield Batch("scalars", pa.table(columns))
