"""Ends an ingest before it plans, if nothing that the last plan for its paths rested on has changed.

That is each file and folder that the plan looked at, the options, the runs in the store, and the readers. The record of
them is only a cache. This module runs before the readers are imported, so it stays light.
"""

import json
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import msgspec
import xxhash

from rollscope.buckets import bucket_url
from rollscope.errors import StoreError
from rollscope.ingestion.report import Ingested
from rollscope.notices import Notice
from rollscope.options import IngestOptions
from rollscope.sources.looks import Looks, State, digest_now, file_state
from rollscope.store.manifest import EMPTY_FILE, OPEN_SQL, WRITERS, Manifest, read_manifest

_REGISTRY = "rollscope.readers.registry"


@dataclass(frozen=True)
class Seen:
    """The record of one list of paths, in one store."""

    root: Path
    file: Path
    options: IngestOptions
    # That of the --config file, before it is read.
    config_state: State | None

    @classmethod
    def of(cls, paths: Sequence[object], root: object, options: IngestOptions) -> Self | None:
        """None where there is no record. In a bucket, the listing is most of the work anyway."""
        local = [path for path in paths if isinstance(path, str | os.PathLike) and not bucket_url(path)]
        if not isinstance(root, Path) or len(local) < len(paths):
            return None
        if options.reread or options.moved or options.forget_options:
            return None
        config_state = file_state(os.fspath(options.config)) if options.config else None
        places = [(os.path.abspath(path), os.path.realpath(path)) for path in local]
        return cls(root, root / WRITERS / f"{_digest([places, options.run])}.seen", options, config_state)

    def report(self) -> Ingested | None:
        """What the ingest would report, if it would find nothing to do."""
        try:
            record = json.loads(self.file.read_bytes())
            told = record["report"]
            if record["grounds"] != self._grounds(read_manifest(self.root), told["runs"]):
                return None
            if _REGISTRY in sys.modules and record["readers"] != _reader_versions():
                return None
            if record["looks"] != digest_now(record["folders"], record["files"]):
                return None
        except (OSError, ValueError, KeyError, TypeError, StoreError):
            return None
        notices = tuple(Notice(**notice | {"sources": tuple(notice["sources"])}) for notice in told["notices"])
        lists = {name: tuple(value) for name, value in told.items() if isinstance(value, list)}
        return Ingested(**told | lists | {"notices": notices})

    @cached_property
    def looks(self) -> Looks:
        """For the plan to fill."""
        return Looks(ignored=os.path.abspath(self.root))

    def keep(self, manifest: Manifest, report: Ingested) -> None:
        """`report` is what the same ingest would say if it were run again now."""
        record = {
            "grounds": self._grounds(manifest, report.runs),
            "readers": _reader_versions(),
            "looks": self.looks.digest,
            "folders": list(self.looks.folders),
            "files": list(self.looks.files),
            "report": asdict(report),
        }
        with suppress(OSError):
            self.file.write_text(json.dumps(record))

    def _grounds(self, manifest: Manifest, runs: Sequence[str]) -> str:
        """A digest of the options, of what the store has of the runs, and of the program."""
        files = [file for file in manifest.files if file.run in runs]
        stored = msgspec.json.encode([[manifest.runs.get(run) for run in runs], files, manifest.configs])
        sources = [file_state(f"{self.root}/{file.path}") for file in files if file.table == "sources"]
        is_whole = [(self.root / name).exists() for name in (OPEN_SQL, EMPTY_FILE)]
        return _digest([self.options, self.config_state, stored, sources, is_whole, _program()])


def _program() -> list[object]:
    """It changes when a reader is edited or upgraded, and when any package, such as a plug-in, is installed."""
    readers = os.walk(Path(__file__).parents[1] / "readers")
    modules = [f"{folder}/{name}" for folder, _, names in readers for name in names if name.endswith(".py")]
    installed = [(folder, os.stat(folder).st_mtime_ns) for folder in sys.path if os.path.isdir(folder)]
    return [[file_state(module) for module in modules], installed]


def _reader_versions() -> dict[str, int]:
    """Those of this process, which can differ from those in the files."""
    return {name: reader.version for name, reader in sys.modules[_REGISTRY].all_readers().items()}


def _digest(value: object) -> str:
    return xxhash.xxh3_128_hexdigest(ascii(value).encode())
