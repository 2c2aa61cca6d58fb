"""A run's folder: meta.yaml, and a file for each metric, param and tag, whose path is its name."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rollscope.readers.base import Batch, Batches
from rollscope.readers.reading import Reading
from rollscope.readers.scalars.batches import Status, log_batch, params_batch
from rollscope.readers.scalars.yaml_nodes import load_yaml
from rollscope.sources.location import Location, printable

_STATUSES: dict[str, Status] = {"3": "finished", "4": "failed", "5": "killed"}
# Old versions have no step, and newer ones may add a dataset's name and digest.
_LINE = (
    r"^(?P<millis>-?\d{1,18}) (?P<value>[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|nan|inf))"
    r"(?: (?P<step>-?\d{1,18})(?: .+ \S+)?)?\r?$"
)
_BATCH_ROWS = 250_000


def read_run(reading: Reading) -> Batches:
    folder = reading.path
    meta = _meta(reading)
    if meta.get("lifecycle_stage") == "deleted":
        reading.inform("deleted-runs", "the run is marked as deleted, and was left out")
        return
    name_tag = folder / "tags" / "mlflow.runName"
    title = _text_of(name_tag) if name_tag.is_file() else meta.get("run_name")
    yield log_batch(
        job=printable(meta.get("run_id") or meta.get("run_uuid") or folder.name),
        title=printable(title) if title else None,
        status=_STATUSES.get(str(meta.get("status"))),
    )
    yield params_batch({name: _text_of(file) for name, file in _named_files(folder / "params")})
    yield from _scalars(reading)


def _meta(reading: Reading) -> dict[str, Any]:
    try:
        meta = load_yaml(_text_of(reading.path / "meta.yaml"))
    except (ValueError, RecursionError):
        meta = None
    if isinstance(meta, dict) and "lifecycle_stage" in meta:
        return meta
    reading.damaged("damaged-log", "its meta.yaml cannot be read, so the run may be one that was deleted")
    return {}


def _scalars(reading: Reading) -> Iterator[Batch]:
    """Each metric has its own file, so only their times tell in which order they were logged."""
    names: list[str] = []
    tables = []
    for name, file in _named_files(reading.path / "metrics"):
        points = _points(file, name, reading)
        tables.append(points.append_column("code", pa.array(np.full(points.num_rows, len(names), np.int32))))
        names.append(name)
    if not tables:
        return
    points = pa.concat_tables(tables).sort_by([("millis", "ascending"), ("step", "ascending")])
    for part in points.to_batches(_BATCH_ROWS):
        columns = {
            "iteration": part["step"],
            "name": pa.array(names).take(part["code"]),
            "value": part["value"],
            "wall_time": part["millis"].to_numpy() / 1000,
        }
        yield Batch("scalars", pa.table(columns))


def _points(file: Location, name: str, reading: Reading) -> pa.Table:
    # What follows the last newline is still being written.
    lines = pc.split_pattern(pa.array([file.read_bytes()], pa.large_binary()), "\n").flatten()[:-1]
    fields = pc.extract_regex(lines, _LINE)
    is_bad = pc.and_(fields.is_null(), pc.greater(pc.binary_length(lines), 0))
    if is_bad.true_count:
        first = pc.index(is_bad, True).as_py() + 1
        problem = f"metrics/{name} has lines that were left out as unreadable: {{n}}, starting with line {first}"
        reading.damaged("damaged-log", problem, is_bad.true_count)
    millis, values, steps = fields.drop_null().flatten()
    steps = pc.if_else(pc.equal(pc.binary_length(steps), 0), pa.scalar(b"0", steps.type), steps)
    return pa.table(
        {"millis": millis.cast(pa.int64()), "value": values.cast(pa.float64()), "step": steps.cast(pa.int64())}
    )


def _named_files(folder: Location) -> Iterator[tuple[str, Location]]:
    if folder.is_dir():
        for file, _ in folder.files():
            yield printable(file.pure.relative_to(folder.pure)), file


def _text_of(file: Location) -> str:
    return file.read_bytes().decode(errors="replace")
