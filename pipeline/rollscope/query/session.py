"""A DuckDB connection to one snapshot of a store."""

import os
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import duckdb

from rollscope.errors import UsageError, did_you_mean
from rollscope.notices import Notice
from rollscope.options import Resources, StoreRoot, StrPath
from rollscope.plaintext import sql_name
from rollscope.query.duckdb_errors import translated_errors
from rollscope.query.origin import Origin
from rollscope.query.parts import as_reward
from rollscope.query.result import Result, Stream
from rollscope.query.selection import WINDOW, Selection
from rollscope.query.stored_notices import SourceWarning
from rollscope.query.trial_keys import TrialKeys
from rollscope.query.widening import Widening, widened, widening_for
from rollscope.schema.tables import JOINED, TABLES, WITH_EXTRAS
from rollscope.store.manifest import Manifest, read_manifest
from rollscope.store.sql_library import SqlFile, files_for, library

# The words by which a selection can refer to a column of the MSTX join. DuckDB's COLUMNS(...) can mean any.
_NEEDS_JOIN = {*JOINED, "task", "columns"}
# DuckDB would do the MSTX join even if nothing used its columns.
_WITHOUT_JOIN = {
    "episodes": "_stored('episodes') AS episodes",
    "responses(True)": "(FROM _stored('episodes') WHERE group_id IS NOT NULL) AS responses",
}
_PLACED = "_placed_episodes() AS episodes"
# A stored table and a column of `sources`, which have the names of views that are slow to create.
_NO_VIEW = re.compile(r"_stored\('\w+'\)|\bepisodes > 0")
_MOST_KEPT_RESULTS = 32
_MOST_KEPT_EPISODES = 200_000


class Session:
    """Views and macros are created when a query first needs them, since each costs a few milliseconds."""

    def __init__(
        self,
        root: StoreRoot,
        resources: Resources | None = None,
        profiled_iterations: Sequence[int] | None = None,
        signals: Mapping[str, str] | None = None,
        *,
        manifest: Manifest | None = None,
    ) -> None:
        """A given `manifest` takes the place of the store's own."""
        self.root, self.manifest = root, manifest or read_manifest(root)
        if profiled_iterations:
            for run in self.manifest.runs.values():
                run.profiled_iterations = list(profiled_iterations)
        for run in self.manifest.runs.values():
            run.signals |= signals or {}
        self.resources = resources = resources or Resources()
        self.is_throwaway = False
        self.origin = Origin((str(root),))
        self._has_monitors = self.manifest.has_monitors
        # What an ingest just before this session had to say. `data_notices` passes it on.
        self.notices: tuple[Notice, ...] = ()
        self._spill = Path(tempfile.gettempdir()) / f"rollscope-{os.urandom(6).hex()}"
        settings: dict[str, Any] = {"threads": resources.cores, "temp_directory": str(self._spill)}
        settings["async_threads"] = 0  # DuckDB would add eight for I/O, beyond what --threads allows.
        if resources.memory_bytes:
            settings["memory_limit"] = f"{resources.memory_bytes * 2 // 3}B"
        self.connection = duckdb.connect(config=settings | {"autoinstall_known_extensions": False})
        self.connection.execute("SET enable_progress_bar = false")
        self.connection.execute("SET parquet_metadata_cache = true")  # A store's files never change.
        if not isinstance(root, Path):
            from rollscope.store.bucket.file_system import SnapshotFiles  # Late, since a folder needs no client.

            self.connection.register_filesystem(SnapshotFiles(root, self.manifest))
        self.connection.execute("SET VARIABLE _root = $1", [str(root)])
        self.connection.execute("SET VARIABLE _manifest = $1", [self.manifest.to_json()])
        self._loaded: set[SqlFile] = set()
        self._commented: set[SqlFile] = set()
        self._kept: set[str] = set()
        self._fetched: dict[tuple[str, str], Result] = {}
        self._columns: dict[str, list[str]] = {}
        self._widenings: dict[tuple[Selection, str], Widening] = {}
        self.trial_keys = TrialKeys(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.close()
        shutil.rmtree(self._spill, ignore_errors=True)

    def confine(self) -> None:
        """From here on, DuckDB opens no file outside the store, and makes no connection."""
        real_root = self.root.resolve() if isinstance(self.root, Path) else self.root
        folders = [f"{folder}/" for folder in (self.root, real_root, self._spill)]
        self.connection.execute("SET allowed_directories = $1", [folders])
        self.connection.execute("SET enable_external_access = false")

    @cached_property
    def incomplete_sources(self) -> Result:
        """Every query on groups needs these, and a snapshot does not change."""
        return self.fetch("SELECT run, source, episodes, usual FROM incomplete_sources ORDER BY run, source")

    @cached_property
    def source_warnings(self) -> list[SourceWarning]:
        """The stored warnings of single sources, for the same reason."""
        query = (
            "SELECT run, source, is_of_format_1, code, message, tables FROM _source_notices "
            "WHERE severity = 'warning' ORDER BY source_id, message"
        )
        return [SourceWarning(*row) for row in self.fetch(query)]

    @cached_property
    def reset_seeded_sources(self) -> set[tuple[str, str]]:
        """The run and name of each source whose seeds only reset episodes."""
        if not self.manifest.may_have("seed"):
            return set()
        return set(self.fetch("SELECT run, source FROM reset_seeded_sources"))

    @cached_property
    def _placed_episodes(self) -> str:
        """What stands for the episodes in a store with monitors. A gate would otherwise plan it dozens of times."""
        if sum(file.rows for file in self.manifest.files_of("episodes")) > _MOST_KEPT_EPISODES:
            return _PLACED
        self.fetch(f"CREATE TEMP TABLE _kept_episodes AS FROM {_PLACED}")
        return "_kept_episodes AS episodes"

    def need(self, query: str) -> None:
        """Create the views and macros that a query mentions, or all of them if it asks the catalog."""
        query = query.replace(_PLACED, "_placed_episodes")
        for unjoined in _WITHOUT_JOIN.values():
            query = query.replace(unjoined, "_stored")
        query = query.replace('AS "episodes"', "")  # The alias of a widened view.
        query = _NO_VIEW.sub("_stored", query)
        words = set(re.findall(r"\w+", query.lower()))
        asks_catalog = "show" in words or any(
            word.startswith(("duckdb_", "information_schema", "pragma")) for word in words
        )
        with translated_errors():
            for file in files_for(library() if asks_catalog else sorted(words & library().keys())):
                if file not in self._loaded:
                    self.connection.execute(file.definitions)
                    self._loaded.add(file)
                if asks_catalog and file not in self._commented:
                    self.connection.execute(file.text.removeprefix(file.definitions))
                    self._commented.add(file)

    def keep(self, *views: str) -> None:
        """Turn small private views into tables, each in turn, before several queries read them."""
        for view in views:
            if view not in self._kept:
                self.fetch(
                    f"CREATE TEMP TABLE _kept AS FROM {view}; DROP VIEW {view}; ALTER TABLE _kept RENAME TO {view}"
                )
                self._kept.add(view)

    def fetch(self, query: str, parameters: Mapping[str, Any] | None = None) -> Result:
        """Run a query with a small result."""
        self.need(query)
        with translated_errors():
            cursor = self.connection.execute(query, parameters)
            return Result({name: str(kind) for name, kind, *_ in cursor.description}, cursor.fetchall())

    def fetch_once(self, query: str, parameters: Mapping[str, Any] | None = None) -> Result:
        """The same, for what one query after another asks about the trials. A snapshot does not change."""
        key = query, repr(parameters)
        if key not in self._fetched:
            if len(self._fetched) >= _MOST_KEPT_RESULTS:
                self._fetched.clear()
            self._fetched[key] = self.fetch(query, parameters)
        return self._fetched[key]

    def arrays(self, query: str, parameters: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """A NumPy array for each column, for a method that SQL lacks. The result must have no NULL."""
        self.need(query)
        with translated_errors():
            return self.connection.execute(query, parameters).fetchnumpy()

    def stream(self, query: str, parameters: Mapping[str, Any] | None = None) -> Result:
        """Bind a query with a result of any size. Read it inside `translated_errors`."""
        self.need(query)
        self.need(" ".join(name for file in self._loaded for name in file.defaults))
        with translated_errors():
            relation = self.connection.sql(query, params=parameters)
            if relation is None:  # A statement without rows, such as COPY.
                return Result({}, [])
            if len(set(relation.columns)) < len(relation.columns):
                relation = relation.project("*")  # This numbers repeated names.
            columns = dict(zip(relation.columns, map(str, relation.types), strict=True))
            return Stream(columns, rows=(), relation=relation, connection=self.connection, parameters=parameters)

    def call(self, macro: str, selection: Selection, view: str = "episodes", **arguments: Any) -> Result:
        """Call a table macro on the selected rows of a view, grouped as the selection says."""
        selection = self.checked(selection, view)
        rows, parameters = self.selected(selection, view)
        arguments = {"by": list(selection.by), **arguments}
        listed = ", ".join(f"{sql_name(name)} := ${name}" for name in arguments)
        query = f"WITH _selected AS NOT MATERIALIZED ({rows}) FROM {macro}({listed}, tbl := '_selected')"
        if len(selection.by) > 1:  # A macro gives its keys in the order of the view's columns.
            keys = ", ".join(map(sql_name, selection.by))
            query = f"SELECT {keys}, * EXCLUDE ({keys}) FROM ({query}) ORDER BY ALL"
        result = _with_distinct_keys(self.fetch(query, arguments | parameters), selection.by)
        if selection.window and set(result.column(WINDOW)) == {None}:
            message = "No selected episode has an iteration, so --window has nothing to go by."
            result = result.warn(Notice("no-iterations", message))
        return result

    def selected(
        self, selection: Selection, view: str = "episodes", *, joined: bool = False, as_if_at: int | None = None
    ) -> tuple[str, dict[str, Any]]:
        """A query for the selected rows, and its parameters. `joined` asks for all of the view's columns.

        With `as_if_at`, every row is taken to be at that iteration, and has its own in `_own_iteration`.
        """
        self.manifest.require_runs(selection.runs)
        conditions, parameters = [], {}
        if selection.runs:
            conditions.append("list_contains($runs, run)")
            parameters["runs"] = list(selection.runs)
        widening = self.widening(selection, view)
        if widening.where:
            conditions.append(f"({widening.where}\n)")
        rows = view
        if not joined and not _NEEDS_JOIN.intersection(selection.words()):
            rows = _WITHOUT_JOIN.get(view, view)
            if view == "episodes" and self._has_monitors:
                rows = self._placed_episodes
        rows = widened(self, view, rows, widening)
        if as_if_at is not None:
            moved = f"SELECT * REPLACE ({as_if_at:d} AS iteration), iteration AS _own_iteration FROM {rows}"
            rows = f"({moved}) AS {sql_name(view)}"
        if selection.window:
            # It comes first, since of two columns with one name DuckDB renames the second, which is then the source's.
            rows = f"(SELECT iteration_window(iteration, {selection.window:d}) AS {WINDOW}, * FROM {rows})"
        where = f" WHERE {' AND '.join(conditions)}" if conditions else ""
        if selection.part is not None:
            return f"FROM ({as_reward(f'FROM {rows}{where}', selection.part)})", parameters
        return f"FROM {rows}{where}", parameters

    def widening(self, selection: Selection, view: str = "episodes") -> Widening:
        """The params and labels that the view needs for this selection."""
        if (selection, view) not in self._widenings:
            self._widenings[selection, view] = widening_for(self, selection, view)
        return self._widenings[selection, view]

    def checked(self, selection: Selection, view: str = "episodes") -> Selection:
        """The selection with its keys spelled as the view, or the trials' params and labels, spell them."""
        if selection.window:
            selection = replace(selection, by=(*selection.by, WINDOW))
        if not selection.by:
            return selection
        columns = {name.lower(): name for name in self.columns(view)}
        columns |= {key.column.lower(): key.column for key in self.widening(selection, view).keys}
        columns |= {column.lower(): column for column in self.widening(selection, view).parts}
        if selection.window:
            columns[WINDOW] = WINDOW
        for key in selection.by:
            if key.lower() not in columns:
                known = dict.fromkeys([*columns.values(), *self.trial_keys.names(selection.runs)])
                raise UsageError(f"--by: there is no column '{key}'. {did_you_mean(key, known)}")
        return replace(selection, by=tuple(dict.fromkeys(columns[key.lower()] for key in selection.by)))

    def columns(self, view: str) -> list[str]:
        if self.is_of_episodes(view):
            columns = [*self.manifest.columns("episodes"), *JOINED]
            return columns if "trial" in map(str.lower, columns) else [*columns, "trial"]
        if view not in self._columns:
            self._columns[view] = list(self.fetch(f"FROM {view} LIMIT 0").columns)
        return self._columns[view]

    @staticmethod
    def is_of_episodes(view: str) -> bool:
        return view in ("episodes", "_outcomes()") or view.startswith("responses(")

    @cached_property
    def extra_text_columns(self) -> set[str]:
        """In lower case. Labels are among them."""
        return {
            name.lower()
            for table in WITH_EXTRAS
            for name, kind in self.manifest.columns(table).items()
            if kind == "VARCHAR" and name not in TABLES["episodes"] and name not in TABLES[table]
        }

    def has_logs(self, run: str | None = None) -> bool:
        """Whether the view trainer_metrics has rows of this run, or of any."""
        return bool(self.manifest.files_of("trainer_metrics", run) or self.manifest.files_of("scalars", run))

    def has_timers(self, run: str | None = None) -> bool:
        """Whether this run, or any, may have logged the time of its tasks. Most loggers' files hold none."""
        runs = self.manifest.selected_runs([run] if run else [])
        return any(
            self.manifest.files_of("trainer_metrics", each.run) or (each.tasks and self.has_logs(each.run))
            for each in runs
        )

    def refuse_source(self, output: StrPath) -> None:
        """Inputs are never modified, and so never written over."""
        if os.path.isfile(output):
            query = "FROM sources WHERE list_contains(paths, $path) LIMIT 1"
            if self.fetch(query, {"path": os.path.realpath(output)}).rows:
                raise UsageError(f"-o {output} is one of the sources, and would be overwritten. Write outside them.")


def _with_distinct_keys(result: Result, keys: tuple[str, ...]) -> Result:
    """Where a key has the name of a figure, as with --by terminated, DuckDB has called the figure `terminated_1`."""
    key_columns = dict(list(result.columns.items())[: len(keys)])
    if "length_unit" in key_columns:  # The figure would only repeat the key.
        result = result.without(["length_unit_1"])
    unnumbered = {f"{key}_1": key for key in key_columns}
    figures = {unnumbered.get(name, name): kind for name, kind in result.columns.items() if name not in key_columns}
    return Result.keyed(key_columns, figures, result.rows)
