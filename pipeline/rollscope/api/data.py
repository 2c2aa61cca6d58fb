"""Opens whatever a query was given: a store, paths, or a table in memory."""

import os
import sys
import tempfile
import threading
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from rollscope.api.wording import for_python
from rollscope.buckets import bucket_url
from rollscope.errors import RollscopeWarning, UsageError, counted
from rollscope.notices import Notice
from rollscope.options import IngestOptions, Resources, StoreRoot, StrPath, seconds, store_path
from rollscope.query.duckdb_errors import translated_errors
from rollscope.query.flaws import ABOUT_FLAWS
from rollscope.query.origin import Origin
from rollscope.query.result import Result
from rollscope.query.selection import Selection
from rollscope.query.session import Session
from rollscope.store.manifest import commit_version, is_store, read_manifest

if TYPE_CHECKING:
    import polars as pl

    from rollscope.ingestion.report import Ingested, Progress
    from rollscope.store.upkeep import Damage, Tidied

# The reading options whose flag is not their name.
_OPTION_NAMES = {"columns": "column", "labels": "label", "payload": "no-payload"}


class Store:
    """An existing store, in a folder or a bucket. Each query sees its latest commit, and they share a connection."""

    def __init__(
        self, path: StrPath | None = None, *, threads: int | None = None, memory_limit: str | None = None
    ) -> None:
        self.path = store_path(path)
        self._resources = Resources(threads, memory_limit)
        self._lock = threading.RLock()
        self._open: Session | None = None
        self._open_version = commit_version(self.path)  # This also refuses a path that has no store.

    def __repr__(self) -> str:
        return f"Store({str(self.path)!r})"

    def __fspath__(self) -> str:
        return str(self.path)

    def verify(self) -> "list[Damage]":
        """The files that are missing, cut or altered."""
        from rollscope.store import maintenance

        return maintenance.verify(self.path)

    def compact(self) -> "Tidied":
        """Merge small files."""
        from rollscope.store import maintenance

        return maintenance.compact(self.path, self._resources)

    def vacuum(self, older_than: str | float = 0) -> "Tidied":
        """Delete the files that no table has listed for `older_than`: seconds, or a duration such as '12h'."""
        from rollscope.store import maintenance

        return maintenance.vacuum(self.path, seconds(older_than))

    def remove(self, run: str) -> "Tidied":
        """Take a run out of the store."""
        from rollscope.store import maintenance

        return maintenance.remove(self.path, run)

    def configure(
        self,
        run: str,
        *,
        config: StrPath | None = None,
        framework: str | None = None,
        algorithm: str | None = None,
        backend: str | None = None,
        profiled_iterations: Sequence[int] | None = None,
    ) -> None:
        """Change a run's MSTX config, backend or profiled iterations, without reading its files again."""
        from rollscope.store.runs import Naming
        from rollscope.store.writer import name_run

        options = IngestOptions(
            config=config,
            framework=framework,
            algorithm=algorithm,
            backend=backend,
            profiled_iterations=profiled_iterations,
        )
        raise_warnings(name_run(self.path, run, Naming.from_options(options)))

    @contextmanager
    def _session(self) -> Iterator[Session]:
        with self._lock:
            version = commit_version(self.path)
            if self._open is None or self._open_version != version:
                self._open, self._open_version = Session(self.path, self._resources), version
            yield self._open


class Table(Protocol):
    """An Arrow, Polars or pandas table."""

    @property
    def columns(self) -> Any: ...


Data = Store | StrPath | Sequence[StrPath] | Table | None


def as_paths(data: Data) -> list[StrPath] | None:
    """None for a table."""
    if isinstance(data, str | os.PathLike):
        return [data]
    return list(data) if isinstance(data, Sequence) else None


@contextmanager
def opened(
    data: Data,
    selection: Selection,
    options: IngestOptions,
    *,
    wanted: frozenset[str] | None = None,
    progress: "Progress | None" = None,
    for_logs: bool = False,
) -> Iterator[Session]:
    """A session on a store. Other data is first ingested into a throwaway one, with only the `wanted` columns.

    A query `for_logs` is about what was logged, and goes on without the dumps of rollouts that cannot be read.
    """
    paths = [str(store_path(None))] if data is None else as_paths(data)
    if paths and (data is None or isinstance(data, Store) or is_one_store(paths)):
        with _on_store(data if isinstance(data, Store) else paths[0], options) as session:
            session.origin = Origin.of(paths, options)
            yield session
        return

    options = with_run_named(options, paths, selection)
    if wanted and wanted & ABOUT_FLAWS:
        wanted = None
    with tempfile.TemporaryDirectory(prefix="rollscope-") as folder:
        report = write(data, Path(folder), options, progress, throwaway=True, wanted=wanted)
        notices = report.notices
        if for_logs and 0 < report.refused == report.refused_dumps and _has_logs(Path(folder)):
            notices = (*notices, _dumps_left_out(report))
        else:
            report.raise_if_refused()
        with Session(Path(folder), options.resources) as session:
            session.is_throwaway = True
            session.notices = notices
            # No command can name a table in memory, so its user has to put a file in place of this word.
            session.origin = Origin.of(paths or ["PATH"], options)
            yield session


def _has_logs(root: Path) -> bool:
    return is_store(root) and bool(read_manifest(root).files_of("scalars"))


def _dumps_left_out(report: "Ingested") -> Notice:
    problem = f"{counted(report.refused, 'dump')} of rollouts could not be read, and only logged values are complete"
    return Notice("dumps-left-out", f"{problem}. The first is {report.refusals[0]}")


def is_one_store(paths: Sequence[StrPath]) -> bool:
    return len(paths) == 1 and is_store(bucket_url(paths[0]) or Path(paths[0]))


def _on_store(store: StrPath, options: IngestOptions) -> AbstractContextManager[Session]:
    refuse_reading_options(replace(options, profiled_iterations=None, signals={}))
    resources = options.resources
    if isinstance(store, Store):
        if options == IngestOptions():
            return store._session()
        if resources == Resources():
            resources = store._resources
    return Session(store_path(store), resources, options.profiled_iterations, options.signals)


def write(
    data: Data,
    root: StoreRoot,
    options: IngestOptions,
    progress: "Progress | None" = None,
    *,
    throwaway: bool = False,
    wanted: frozenset[str] | None = None,
) -> "Ingested":
    from rollscope.ingestion.ingest import Target, ingest_paths
    from rollscope.ingestion.memory import ingest_table
    from rollscope.ingestion.report import Progress

    target, progress = Target(root, throwaway, wanted), progress or Progress()
    paths = as_paths(data)
    if paths is None:
        return ingest_table(data, target, options, progress)
    return ingest_paths(paths, target, options, progress)


def frame(result: Result) -> "pl.DataFrame":
    """The result as a Polars frame, with its notices raised as RollscopeWarning."""
    raise_warnings(result.notices)
    with translated_errors():
        return result.to_polars()


def raise_warnings(notices: Iterable[Notice]) -> None:
    """Each warning points at the nearest line outside rollscope, which is the user's call."""
    package = str(Path(__file__).parents[1])
    caller, level = sys._getframe(), 1
    while caller.f_back and caller.f_code.co_filename.startswith(package):
        caller, level = caller.f_back, level + 1
    for notice in notices:
        warnings.warn(RollscopeWarning(notice, for_python(notice.message)), stacklevel=level)


def with_run_named(options: IngestOptions, paths: Sequence[StrPath] | None, selection: Selection) -> IngestOptions:
    """With several paths, --run picks the one of that name. Otherwise it names the run that they all go into."""
    from rollscope.sources.roots import runs_of

    if len(selection.runs) != 1 or selection.runs[0] in runs_of(paths or ()):
        return options
    return replace(options, run=selection.runs[0])


def refuse_reading_options(options: IngestOptions) -> None:
    usual = vars(IngestOptions(threads=options.threads, memory_limit=options.memory_limit))
    given = [name for name, value in vars(options).items() if value != usual[name]]
    if given:
        option = _OPTION_NAMES.get(given[0], given[0].replace("_", "-"))
        raise UsageError(f"--{option} applies while files are read, not to a store. Give a PATH, or ingest with it.")
