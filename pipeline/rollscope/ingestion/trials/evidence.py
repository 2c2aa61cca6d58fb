"""What the store holds of a run from which its trials are worked out: its sources, and a summary of each log."""

import posixpath
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rollscope.ingestion.trials.series import HEAD_POINTS
from rollscope.options import StoreRoot
from rollscope.schema.tables import IDS_PER_SOURCE
from rollscope.store.files import open_file
from rollscope.store.manifest import DataFile

MONITOR_READER, EVALUATIONS_READER = "sb3-monitor", "sb3-evaluations"
MONITOR_READERS = (MONITOR_READER, EVALUATIONS_READER)
_FACTS = ("job", "title", "folder", "status", "resumes_at")


class StoredSource(msgspec.Struct, gc=False):
    source: str
    source_id: int
    reader: str
    paths: list[str]
    labels: list[str] | None = None
    label_values: list[str | None] | None = None
    tables: list[str] | None = None
    splits: list[str] | None = None

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.paths[0])

    @property
    def label_map(self) -> dict[str, str | None]:
        """Empty for a source of a store of format 1, which has only the names."""
        return dict(zip(self.labels or (), self.label_values or (), strict=False))


class Series(msgspec.Struct, gc=False):
    """The values of one name, from one start or restart of one log."""

    source_id: int
    series_id: int
    attempt: int
    name: str
    points: int
    first_iteration: int
    last_iteration: int
    head_iterations: list[int]
    head_values: list[float | None]
    last_value: float | None = None
    log: str | None = None
    first_time: float | None = None
    last_time: float | None = None
    first_elapsed_s: float | None = None
    last_elapsed_s: float | None = None

    def extend(self, later: "Series") -> None:
        self.points += later.points
        self.last_iteration = later.last_iteration
        self.last_value = later.last_value
        self.head_iterations = (self.head_iterations + later.head_iterations)[:HEAD_POINTS]
        self.head_values = (self.head_values + later.head_values)[:HEAD_POINTS]
        if self.first_time is None:
            self.first_time = later.first_time
        if self.first_elapsed_s is None:
            self.first_elapsed_s = later.first_elapsed_s
        self.last_time = later.last_time or self.last_time
        self.last_elapsed_s = later.last_elapsed_s or self.last_elapsed_s


@dataclass(eq=False)
class Log:
    """A source with scalars or params, or one of the several jobs in such a source."""

    source: StoredSource
    log: str | None
    # The job's own folder, as far as the log knows.
    folder: str
    job: str | None = None
    title: str | None = None
    status: str | None = None
    resumes_at: int | None = None
    series: list[Series] = field(default_factory=list)
    has_params: bool = False

    @property
    def is_config(self) -> bool:
        """It has only params, and is no logger's record of a job that has yet to log a value."""
        is_of_a_logger = self.job is not None or self.source.reader == "tensorboard"
        return self.has_params and not self.series and not is_of_a_logger

    @property
    def start_time(self) -> float | None:
        return min((each.first_time for each in self.series if each.first_time is not None), default=None)

    @property
    def end_time(self) -> float | None:
        return max((each.last_time for each in self.series if each.last_time is not None), default=None)


@dataclass(frozen=True)
class Episodes:
    """Those of one source, in order. What is unknown is NaN."""

    ids: NDArray[np.int64]
    returns: NDArray[np.float64]
    lengths: NDArray[np.float64]
    iterations: NDArray[np.float64]


class RunFiles:
    """The files that a run will have once a commit is made."""

    def __init__(self, root: StoreRoot, files: Sequence[DataFile]) -> None:
        self._root = root
        self._files = files

    def tables(
        self, table: str, columns: Sequence[str] | None = None, sources: Collection[int] = ()
    ) -> Iterator[pa.Table]:
        """Each file's rows, in those of the columns that it has. With `sources`, only files that may hold theirs."""
        for file in sorted((each for each in self._files if each.table == table), key=lambda each: each.is_open):
            if sources and not any(number in file.source_ids for number in sources):
                continue
            with open_file(self._root, file) as parquet:
                names = [name for name in parquet.schema_arrow.names if columns is None or name in columns]
                yield parquet.read(names, use_threads=False)

    def rows(self, table: str, columns: Sequence[str] | None = None) -> list[dict[str, Any]]:
        return [row for data in self.tables(table, columns) for row in data.to_pylist()]

    def episodes(self, source_ids: Collection[int]) -> dict[int, Episodes]:
        """By source id, for those of the sources that have any."""
        figures = ["total_reward", "length", "iteration"]
        tables = list(self.tables("episodes", ["episode_id", *figures], source_ids))
        if not tables:
            return {}
        no_rows = pa.schema(dict.fromkeys(figures, pa.null())).empty_table()
        data = pa.concat_tables([*tables, no_rows], promote_options="permissive").sort_by("episode_id")
        ids = data["episode_id"].to_numpy()
        columns = [data[name].cast(pa.float64(), safe=False).to_numpy() for name in figures]
        found = {}
        for number in source_ids:
            start, end = ids.searchsorted([number * IDS_PER_SOURCE, (number + 1) * IDS_PER_SOURCE])
            if start < end:
                found[number] = Episodes(ids[start:end], *(column[start:end] for column in columns))
        return found

    def may_have_trials(self) -> bool:
        """Whether anything could tell trials apart. Without it, the run is one trial, and nothing is stored."""
        if any(file.table in ("series", "params", "logs") for file in self._files):
            return True
        readers = (data["reader"] for data in self.tables("sources", ["reader"]))
        return any(pc.any(pc.is_in(column, pa.array(MONITOR_READERS))).as_py() for column in readers)


def read_sources(files: RunFiles) -> list[StoredSource]:
    """Those that are files. Recorded and generated ones lie nowhere."""
    sources = msgspec.convert(files.rows("sources", StoredSource.__struct_fields__), list[StoredSource])
    for source in sources:
        # Folders are compared as paths, so s3://bucket/key counts as /s3/bucket/key.
        source.paths = [f"/{path.replace('://', '/', 1)}" if "://" in path else path for path in source.paths]
    return sorted((source for source in sources if source.paths), key=lambda source: source.source_id)


def read_logs(files: RunFiles, sources: Sequence[StoredSource]) -> list[Log]:
    by_id = {source.source_id: source for source in sources}
    logs: dict[tuple[int, str], Log] = {}

    def log_of(source_id: int, name: str | None) -> Log:
        key = source_id, name or ""
        if key not in logs:
            logs[key] = Log(by_id[source_id], name, by_id[source_id].folder)
        return logs[key]

    for series in whole_series(files):
        log_of(series.source_id, series.log).series.append(series)
    for data in files.tables("params", ["source_id", "log"]):
        for row in data.group_by(data.column_names, use_threads=False).aggregate([]).to_pylist():
            log_of(row["source_id"], row.get("log")).has_params = True
    for row in files.rows("logs"):
        log = log_of(row["source_id"], row.get("log"))
        facts = {name: row[name] for name in _FACTS if row.get(name) is not None}
        if "folder" in facts:
            facts["folder"] = posixpath.normpath(posixpath.join(log.source.folder, facts["folder"]))
        vars(log).update(facts)
    return [logs[key] for key in sorted(logs)]


def whole_series(files: RunFiles) -> list[Series]:
    """A series is stored in parts, one for each batch and each ingest."""
    parts = msgspec.convert(files.rows("series"), list[Series])
    whole: dict[int, Series] = {}
    for part in sorted(parts, key=lambda part: (part.first_iteration, part.last_iteration)):
        if part.series_id in whole:
            whole[part.series_id].extend(part)
        else:
            whole[part.series_id] = part
    return list(whole.values())
