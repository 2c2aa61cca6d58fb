"""The three kinds of rows that a reader of logs yields. Ingest works out the restarts and the trials from them.

A source holds one *log*, unless the column `log` tells several apart, as for the runs in one MLflow database.

`scalars` has `iteration`, `name` and `value`, and if they are known `wall_time` in seconds since 1970, `elapsed_s`
since the job started, and `log`. Its rows must come in the order in which they were logged: where the iteration of a
name goes back, the job is taken to have restarted.
"""

import json
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import pyarrow as pa

from rollscope.readers.base import Batch
from rollscope.readers.scalars.secrets import redacted

Status = Literal["finished", "failed", "killed"]

# A whole number stays as it is written, since 007 may be a name. So does a hash such as 1234e56.
_FRACTION = re.compile(r"[-+]?((\d+\.\d*|\.\d+)(e[-+]?\d+)?|\d+e[-+]\d+|\d{1,3}e\d\d?)", re.ASCII | re.IGNORECASE)
# Python prints where an object is in memory, which differs between equal runs.
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]{6,}")
# Up to here, a float that is a whole number is exactly that number.
_LARGEST_EXACT = 2**53
_SPELLED = {"True": True, "False": False, "None": None, "null": None}


def log_batch(
    *,
    log: str | None = None,
    job: str | None = None,
    title: str | None = None,
    folder: str | None = None,
    status: Status | None = None,
    resumes_at: int | None = None,
) -> Batch:
    """What a log says of itself. It may be yielded several times, and each fact then holds as it was last given.

    Args:
        log: Which of the source's logs this is about.
        job: The logger's id of the job. Logs of one reader with one id are one trial. With two ids they are two,
            unless one takes up the other part of the way along.
        title: The name that the job has in the logger's own pages.
        folder: The job's own folder, relative to the one that holds the source, such as `..` for a file in a
            checkpoint. Left out, it is the one that holds the source.
        status: How the job ended, if the log says.
        resumes_at: The log begins with a restart, and says that earlier values from this iteration on are void.
    """
    texts = {"log": log, "job": job, "title": title, "folder": folder, "status": status}
    columns = {name: pa.array([value], pa.string()) for name, value in texts.items()}
    return Batch("logs", pa.table(columns | {"resumes_at": pa.array([resumes_at], pa.int64())}))


def params_batch(config: Mapping[Any, Any], *, log: str | None = None) -> Batch:
    """A row for each leaf of a config, with nested keys joined by dots, and secrets redacted."""
    params = {name: redacted(name, text_of(value)) for name, value in _leaves(config, "")}
    columns = {"log": [log] * len(params), "name": list(params), "value": list(params.values())}
    return Batch("params", pa.table({name: pa.array(values, pa.string()) for name, values in columns.items()}))


def text_of(value: object) -> str | None:
    """One spelling for each value, whichever logger wrote it: `1e-4` and `0.0001` are one, as are `8` and `8.0`."""
    plain = _plain(value)
    if plain is None:
        return None
    text = str(plain) if isinstance(plain, str | float) else json.dumps(plain, ensure_ascii=False, sort_keys=True)
    return text.encode(errors="replace").decode()


def _plain(value: object) -> object:
    """The value with each number, flag and null that is written as text turned into what it spells."""
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, float):
        return int(value) if value.is_integer() and abs(value) < _LARGEST_EXACT else float(value)
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    text = str(value)
    if _FRACTION.fullmatch(text) and math.isfinite(float(text)):
        return _plain(float(text))
    return _SPELLED.get(text, _ADDRESS.sub("", text))


def _leaves(config: Mapping[Any, Any], prefix: str) -> Iterator[tuple[str, object]]:
    for key, value in config.items():
        name = f"{prefix}{key}".encode(errors="replace").decode()
        if isinstance(value, Mapping):
            yield from _leaves(value, f"{name}.")
        else:
            yield name, value
