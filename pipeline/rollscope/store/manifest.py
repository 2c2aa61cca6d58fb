"""manifest.json: the one list of what a store holds. Queries import this module, so it stays light."""

import os
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from rollscope.errors import StoreError, UsageError, did_you_mean
from rollscope.notices import Notice, Severity
from rollscope.options import StoreRoot
from rollscope.schema.tables import IDS_PER_SOURCE, OF_CONVERSATIONS, TABLES, common_type
from rollscope.store.storage import storage_of

# Version 2 only adds fields, so a store of version 1 is read as it is. A program that knows only version 1 would drop
# them when it commits, and the higher number makes it refuse.
FORMAT_VERSION = 2
MANIFEST = "manifest.json"
OPEN_SQL = "open.sql"
DATA = "data"
WRITERS = "writers"
# DuckDB refuses an empty list of files, so a table without any is given this one, which has no rows.
EMPTY_FILE = "empty.parquet"


@dataclass(frozen=True)
class DataFile:
    """An immutable Parquet file with rows of one table and one run."""

    path: str
    table: str
    run: str
    rows: int
    bytes: int
    checksum: str
    # The range of its episode ids. Tables without episodes use each source's first possible id.
    first_id: int
    last_id: int
    # Labels and other columns of an episodes file that the table does not define, with their types.
    extra_columns: dict[str, str] = field(default_factory=dict)
    # Its size as an Arrow table, or 0 if that was not recorded.
    memory_bytes: int = 0
    # Its rows lie after the cursors of their sources, and are replaced when those grow.
    is_open: bool = False
    # Those of policy, env and seed that a file of episodes lacks. Empty if that was not recorded.
    absent_columns: list[str] = field(default_factory=list)

    @property
    def row_bytes(self) -> int:
        """The mean size of a row in memory. For a file of an early version, that on disk stands in."""
        return max(self.memory_bytes, self.bytes) // max(1, self.rows)

    @property
    def source_ids(self) -> range:
        return range(self.first_id // IDS_PER_SOURCE, self.last_id // IDS_PER_SOURCE + 1)


@dataclass(frozen=True)
class RememberedOptions:
    """The reading options that were given with one PATH."""

    path: str
    values: dict[str, Any]
    # The same, as they are typed on the command line.
    flags: str


@dataclass(frozen=True)
class Doubt:
    """The episodes that a notice casts doubt on. What is None does not narrow them."""

    trial: str | None = None
    source: str | None = None
    is_held_out: bool | None = None
    first_iteration: int | None = None
    last_iteration: int | None = None


@dataclass(frozen=True)
class Agreement:
    """How many of a run's own figures agree with those of its stored data, and how many do not."""

    agree: int = 0
    disagree: int = 0


@dataclass(frozen=True)
class RunNotice:
    """A notice on a run's paths, or on several of its sources. One on a single source is in that source's row."""

    code: str
    message: str
    severity: Severity
    sources: list[str]
    # The PATH whose ingest raised it, and whose next ingest may take it back.
    path: str | None = None
    # It matters only to a query that also selects this run.
    other_run: str | None = None
    # The stored tables that it is about, if not all. Such a notice is worked out anew from the sources, at each commit.
    tables: list[str] | None = None
    # If there are any, it matters only to a query that selects some of these episodes.
    doubts: list[Doubt] = field(default_factory=list)

    @property
    def plain(self) -> Notice:
        return Notice(self.code, self.message, self.severity, tuple(self.sources))


@dataclass
class Run:
    """A run's config and backend, how it is read, and what queries need to know of its sources."""

    run: str
    framework: str | None = None
    algorithm: str | None = None
    backend: str = "unknown"
    config_basis: str = ""
    # What the user asked for: any of framework, algorithm, backend, and the keys of a file's configs.
    named: dict[str, Any] = field(default_factory=dict)
    # Each name in the run's data that its config knows: name, role, task.
    tasks: list[dict[str, Any]] = field(default_factory=list)
    # The values that its episodes have. A split of "" stands for episodes with none.
    splits: list[str] = field(default_factory=list)
    length_units: list[str] = field(default_factory=list)
    # The outcomes table covers all of its sources.
    has_outcomes: bool = False
    # Sources of which rows or events were left out.
    partial_sources: int = 0
    # The trainer steps that its traces cover, where they do not say so themselves.
    profiled_iterations: list[int] | None = None
    # The logged name that the user gave for each signal.
    signals: dict[str, str] = field(default_factory=dict)
    options: list[RememberedOptions] = field(default_factory=list)
    notices: list[RunNotice] = field(default_factory=list)
    # Some source has a notice that queries repeat.
    has_warnings: bool = False
    # Some source is an SB3 monitor file. None in a store of format 1.
    has_monitors: bool | None = None
    # The paths of its episodes do, as ppo/returns.csv beside dqn/returns.csv.
    names_several_algorithms: bool = False
    # None if it has not been reconciled since its rows last changed, or has nothing to reconcile.
    agreement: Agreement | None = None


@dataclass
class Manifest:
    store_id: str = field(default_factory=lambda: os.urandom(8).hex())
    commit: int = 0
    committed_at: float = field(default_factory=time.time)
    next_source_id: int = 0
    runs: dict[str, Run] = field(default_factory=dict)
    # In the format of a config file, the user's first. `own_configs` counts those.
    configs: list[dict[str, Any]] = field(default_factory=list)
    own_configs: int = 0
    files: list[DataFile] = field(default_factory=list)

    def files_of(self, table: str, run: str | None = None) -> list[DataFile]:
        return [file for file in self.files if file.table == table and run in (None, file.run)]

    def columns(self, table: str) -> dict[str, str]:
        """The table's own columns, then its labels and other extras under a type that suits every file."""
        # SQL ignores letter case, so the first spelling of a name stands for all.
        spellings: dict[str, str] = {}
        kinds: dict[str, str] = {}
        for file in self.files_of(table):
            for name, kind in file.extra_columns.items():
                spelling = spellings.setdefault(name.lower(), name)
                kinds[spelling] = common_type(kinds.get(spelling, kind), kind)
        if table == "episodes":
            kinds |= {name: kind for name, kind in OF_CONVERSATIONS.items() if name not in spellings}
        return TABLES[table] | {name: kinds[name] for name in sorted(kinds, key=str.lower)}

    @property
    def has_monitors(self) -> bool:
        """Whether there may be monitor files. A store of format 1 tells that only by their column of times."""
        unknown = {run.run for run in self.runs.values() if run.has_monitors is None}
        return any(run.has_monitors for run in self.runs.values()) or any(
            file.run in unknown and "t" in file.extra_columns for file in self.files
        )

    def may_have(self, column: str) -> bool:
        """Whether any episode may have a policy, an env or a seed."""
        return any(column not in file.absent_columns for file in self.files_of("episodes"))

    def selected_runs(self, runs: Sequence[str]) -> list[Run]:
        """The named runs, or with no name all."""
        self.require_runs(runs)
        return [self.runs[name] for name in runs or self.runs]

    def require_runs(self, runs: Iterable[str]) -> None:
        for run in runs:
            if run not in self.runs:
                raise UsageError(f"The store has no run '{run}'. {did_you_mean(run, self.runs)}")

    def to_json(self, **more: object) -> str:
        columns = [
            {"table": table, "name": name, "type": kind}
            for table in TABLES
            for name, kind in self.columns(table).items()
        ]
        fields = vars(self) | {"runs": list(self.runs.values()), "has_monitors": self.has_monitors}
        return msgspec.json.encode({"format_version": FORMAT_VERSION, **fields, "columns": columns, **more}).decode()


class _Versioned(msgspec.Struct):
    format_version: int


class _OnDisk(msgspec.Struct, kw_only=True):
    """A Manifest as its file has it, where the runs are a list."""

    store_id: str
    commit: int
    committed_at: float
    next_source_id: int
    runs: list[Run]
    configs: list[dict[str, Any]]
    own_configs: int
    files: list[DataFile]


def is_store(root: StoreRoot) -> bool:
    storage = storage_of(root)
    return storage.version(MANIFEST) is not None and storage.version(OPEN_SQL) is not None


def no_store(root: StoreRoot) -> StoreError:
    return StoreError(
        f"There is no store at {root}. Give a PATH, make one with `rollscope ingest PATH`, or name one with --store."
    )


def commit_version(root: StoreRoot) -> str:
    """What changes with each commit, since that replaces the manifest."""
    version = storage_of(root).version(MANIFEST)
    if version is None:
        raise no_store(root)
    return version


def read_manifest(root: StoreRoot) -> Manifest:
    try:
        content = storage_of(root).read(MANIFEST)
    except (FileNotFoundError, NotADirectoryError):
        raise no_store(root) from None
    return parse_manifest(content, root)


def parse_manifest(content: bytes, root: StoreRoot) -> Manifest:
    path = root / MANIFEST
    try:
        version = msgspec.json.decode(content, type=_Versioned).format_version
        if version > FORMAT_VERSION:
            raise StoreError(
                f"{root} has format version {version}, and this rollscope reads up to {FORMAT_VERSION}. "
                "Upgrade rollscope."
            )
        stored = msgspec.json.decode(content, type=_OnDisk)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise StoreError(
            f"{path} is damaged, or is not rollscope's ({error}). Restore it from a backup, or use a new store."
        ) from error
    fields = msgspec.structs.asdict(stored)
    fields["runs"] = {run.run: run for run in stored.runs}
    return Manifest(**fields)
