"""manifest.json: the one list of what a store holds. Queries import this module, so it stays light."""

import json
import os
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rollscope.errors import StoreError, UsageError, did_you_mean
from rollscope.schema.tables import IDS_PER_SOURCE, TABLES, common_type

FORMAT_VERSION = 1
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

    @property
    def source_ids(self) -> range:
        return range(self.first_id // IDS_PER_SOURCE, self.last_id // IDS_PER_SOURCE + 1)


@dataclass
class Run:
    """A run's config and backend, and how they were chosen."""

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
        extras: dict[str, tuple[str, str]] = {}
        for file in self.files_of(table):
            for name, kind in file.extra_columns.items():
                spelling, known = extras.get(name.lower(), (name, kind))
                extras[name.lower()] = spelling, common_type(known, kind)
        return TABLES[table] | dict(extras[key] for key in sorted(extras))

    def selected_runs(self, runs: Sequence[str]) -> list[Run]:
        """The named runs, or with no name all."""
        self.require_runs(runs)
        return [self.runs[name] for name in runs or self.runs]

    def require_runs(self, runs: Iterable[str]) -> None:
        for run in runs:
            if run not in self.runs:
                raise UsageError(f"The store has no run '{run}'. {did_you_mean(run, self.runs)}")

    def to_json(self) -> str:
        columns = [
            {"table": table, "name": name, "type": kind}
            for table in TABLES
            for name, kind in self.columns(table).items()
        ]
        parts = {"runs": [vars(run) for run in self.runs.values()], "files": [vars(file) for file in self.files]}
        return json.dumps({"format_version": FORMAT_VERSION} | vars(self) | parts | {"columns": columns})


def is_store(folder: Path) -> bool:
    return (folder / MANIFEST).is_file() and (folder / OPEN_SQL).is_file()


def no_store(root: Path) -> StoreError:
    return StoreError(
        f"There is no store at {root}. Give a PATH, make one with `rollscope ingest PATH`, or name one with --store."
    )


def read_manifest(root: Path) -> Manifest:
    path = root / MANIFEST
    try:
        fields = json.loads(path.read_bytes())
        if (version := fields.pop("format_version")) > FORMAT_VERSION:
            raise StoreError(
                f"{root} has format version {version}, and this rollscope reads up to {FORMAT_VERSION}. "
                "Upgrade rollscope."
            )
        fields["runs"] = {run["run"]: Run(**_known(Run, run)) for run in fields["runs"]}
        fields["files"] = [DataFile(**_known(DataFile, file)) for file in fields["files"]]
        return Manifest(**_known(Manifest, fields))
    except (FileNotFoundError, NotADirectoryError):
        raise no_store(root) from None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise StoreError(
            f"{path} is damaged, or is not rollscope's ({error!r}). Restore it from a backup, or use a new store."
        ) from error


def _known(kind: type[Any], fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name in kind.__dataclass_fields__}
