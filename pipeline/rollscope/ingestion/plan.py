"""Compares the sources that were found with those in the store, and decides which to read."""

import filecmp
import json
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any

import xxhash

from rollscope.errors import UsageError, counted, listing
from rollscope.ingestion.discover import COMPRESSED, Discovery, Found, Root, discover, printable
from rollscope.ingestion.families import family_of
from rollscope.ingestion.jobs import Job, Part, Stamp
from rollscope.ingestion.labels import Labeller
from rollscope.options import IngestOptions
from rollscope.plaintext import natural_key
from rollscope.readers import registry
from rollscope.readers.columns import chosen_roles
from rollscope.store.writer import StoreWriter

# Options that change no row of a source that was read without error.
_NEUTRAL = {"run", "reader", "labels", "path_labels", "config", "framework", "algorithm", "backend", "moved"}
_NEUTRAL |= {"strict", "skip_bad_rows", "threads", "memory_limit", "profiled_iterations", "executor", "ray_address"}
_STORED = [
    "source",
    "source_id",
    "reader",
    "paths",
    "fingerprint",
    "settings",
    "bytes",
    "modified",
    "family",
    "skipped_rows",
    "warnings",
]


@dataclass
class Plan:
    jobs: list[Job] = field(default_factory=list)
    # Sources that need no reading, as jobs in case one must be linked with a new file.
    unchanged: list[Job] = field(default_factory=list)
    # The stored family of each unchanged source that has fragments of episodes.
    families: dict[int, str] = field(default_factory=dict)
    refused: list[str] = field(default_factory=list)
    skipped_files: int = 0
    warnings: list[str] = field(default_factory=list)


def check_options(options: IngestOptions) -> None:
    """Refuse wrong usage before anything is read or made."""
    Labeller(options)
    chosen_roles(options.columns)
    if options.reader:
        registry.reader_name(options.reader)


def check_pattern(discovery: Discovery, options: IngestOptions) -> list[str]:
    """A warning if --path-labels misses some sources, and an error if it misses all."""
    labeller = Labeller(options)
    missed = [found.relative for found in discovery.found if labeller.matched(found.label_path) is None]
    if missed and len(missed) == len(discovery.found):
        raise UsageError(
            f"--path-labels '{options.path_labels}' fits no source. "
            f"It is matched against paths below PATH, such as {listing(missed, 2)}."
        )
    return [f"--path-labels does not fit {counted(len(missed), 'source')}: {listing(missed, 3)}."] * bool(missed)


class Planner:
    def __init__(self, writer: StoreWriter, roots: Sequence[Root], options: IngestOptions) -> None:
        self._roots, self._options, self._labeller = roots, options, Labeller(options)
        self._by_path: dict[tuple[str, str], dict[str, Any]] = {}
        self._by_name: dict[tuple[str, str], tuple[dict[str, Any], Path]] = {}
        self._by_stamp: dict[tuple[str, int, datetime], list[dict[str, Any]]] = defaultdict(list)
        self._taken: set[tuple[str, str]] = set()
        for run in {root.run for root in roots}:
            for stored in writer.sources(run).select(_STORED).to_pylist():
                self._taken.add((run, stored["source"]))
                self._by_stamp[run, stored["bytes"], stored["modified"]].append(stored)
                for path in stored["paths"]:
                    self._by_path[run, path] = stored
                    self._by_name[run, _member_name(stored, path)] = stored, Path(path)
        self._claimed: set[int] = set()
        self._stamps: dict[int, Stamp | None] = {}
        defaults = vars(IngestOptions())
        self._shaping = {
            key: value for key, value in vars(options).items() if key not in _NEUTRAL and value != defaults[key]
        }

    def plan(self) -> Plan:
        discovery = discover(self._roots, self._options, self._known_reader)
        plan = Plan(refused=discovery.refused, skipped_files=len(discovery.skipped), warnings=discovery.warnings)
        plan.warnings += check_pattern(discovery, self._options)
        members: dict[int | Path, list[Found]] = defaultdict(list)
        for found in discovery.found:
            stored = self._stored(found)
            members[stored["source_id"] if stored else found.path].append(found)
        for group in members.values():
            try:
                self._plan_source(group, plan)
            except OSError as error:
                plan.refused.append(f"{error.filename}: {error.strerror}. Run the ingest again.")
        runs = {root.run for root in self._roots}
        if lost := [
            path for path in discovery.skipped if any((run, os.path.realpath(path)) in self._by_path for run in runs)
        ]:
            plan.warnings.append(f"No longer readable, so their earlier rows stay: {listing(lost, 4)}.")
        return plan

    def _stored(self, found: Found) -> dict[str, Any] | None:
        return self._by_path.get((found.root.run, printable(found.real)))

    def _current_stamp(self, stored: dict[str, Any]) -> Stamp | None:
        if stored["source_id"] not in self._stamps:
            try:
                self._stamps[stored["source_id"]] = Stamp.of(map(Path, stored["paths"]))
            except OSError:
                self._stamps[stored["source_id"]] = None
        return self._stamps[stored["source_id"]]

    def _known_reader(self, run: str, real: str) -> str | None:
        stored = self._by_path.get((run, printable(real)))
        if stored is None or (self._options.reader and registry.reader_name(self._options.reader) != stored["reader"]):
            return None
        stamp = self._current_stamp(stored)
        is_same = len(stored["paths"]) > 1 or (stamp and stamp.fingerprint == stored["fingerprint"])
        return stored["reader"] if is_same else None

    def _plan_source(self, group: list[Found], plan: Plan) -> None:
        found, stored = group[0], self._stored(group[0])
        if stored is None:
            self._plan_new(found, plan)
            return
        stamp = self._current_stamp(stored)
        job = replace(self._job(group, stored["source"], stamp), source_id=stored["source_id"])
        if len(group) < len(stored["paths"]):
            self._plan_incomplete(job, stored, plan)
            return
        # Rows that were skipped or left out are grounds for refusal under stricter options.
        stricter = (stored["skipped_rows"] and not self._options.skip_bad_rows) or (
            stored["warnings"] and self._options.strict
        )
        if (job.stamp.fingerprint, job.settings, job.reader) != (
            stored["fingerprint"],
            stored["settings"],
            stored["reader"],
        ) or stricter:
            plan.jobs.append(replace(job, replaces=(job.source_id,)))
        else:
            plan.unchanged.append(job)
            if stored["family"]:
                plan.families[job.source_id] = stored["family"]

    def _plan_incomplete(self, job: Job, stored: dict[str, Any], plan: Plan) -> None:
        """Some files of a linked source are gone or were not named. Reading the rest alone would lose their rows."""
        stamp = self._current_stamp(stored)
        if stamp and stamp.fingerprint == stored["fingerprint"]:
            plan.unchanged.append(job)
            return
        absent = sorted(set(stored["paths"]) - {str(path) for path in job.paths})
        problem = f"{job.paths[0]}: its episodes run across files, and {listing(absent, 3)} is gone or was not named"
        if stamp is None and job.stamp.modified <= stored["modified"]:
            plan.unchanged.append(job)
            plan.warnings.append(f"{problem}. The stored rows stay, and new files cannot continue them.")
        else:
            plan.refused.append(f"{problem}. The stored rows stay. Ingest all of the files, or these as a new --run.")

    def _plan_new(self, found: Found, plan: Plan) -> None:
        run, name = found.root.run, found.root.prefix + found.relative
        job = self._job([found], name, None)
        if (run, name) in self._by_name:
            namesake, old = self._by_name[run, name]
            number, linked, gone = namesake["source_id"], len(namesake["paths"]) > 1, not old.exists()
            if self._options.moved or (gone and job.stamp.fingerprint == namesake["fingerprint"]):
                self._claimed.add(number)
                # The files of a linked source are read one by one, and linked again.
                plan.jobs.append(replace(job, source_id=-1 if linked else number, replaces=(number,)))
                return
            if linked or job.settings == namesake["settings"]:
                if gone or _same_content(old, found.path):
                    plan.refused.append(
                        f"{found.path}: run '{run}' already has '{name}', from {old}. If this is that data in a new "
                        "place, pass --moved to replace it. If it is other data, give it its own --run or --label."
                    )
                    return
                note = f"Run '{run}' now pools {found.root.path} with another path. Use --run to part them."
                if not self._options.run and note not in plan.warnings:
                    plan.warnings.append(note)
        if former := self._former_self(found, job):
            job = replace(job, source_id=former["source_id"], replaces=(former["source_id"],))
        parents = iter(found.path.parents[len(PurePosixPath(name).parts) - 1 :])
        while (run, name) in self._taken:
            name = f"{printable(next(parents, Path('_')).name)}/{name}"
        self._taken.add((run, name))
        plan.jobs.append(replace(job, source=name))

    def _former_self(self, found: Found, job: Job) -> dict[str, Any] | None:
        """The stored source that this one is, since it was renamed, moved, compressed or decompressed."""
        stem = found.real.rpartition(".")[0] if found.real.endswith(COMPRESSED) else found.real
        forms = (self._by_path.get((job.run, printable(stem + suffix))) for suffix in ("", *COMPRESSED))
        for stored in chain(
            filter(None, forms), self._by_stamp.get((job.run, job.stamp.bytes, job.stamp.modified), ())
        ):
            is_free = len(stored["paths"]) == 1 and stored["source_id"] not in self._claimed
            if is_free and stored["reader"] == job.reader and self._current_stamp(stored) is None:
                self._claimed.add(stored["source_id"])
                return stored
        return None

    def _job(self, group: list[Found], name: str, stamp: Stamp | None) -> Job:
        group = sorted(group, key=lambda found: natural_key(found.real))
        first = group[0]
        read = partial(registry.read, first.reader)
        parts = tuple(Part(Path(each.real), read, self._labeller.labels(each.label_path)) for each in group)
        stamp = stamp or Stamp.of(part.path for part in parts)
        family = None if first.is_folder else _digest([first.reader, family_of(parts[0].path, parts[0].labels)])
        return Job(first.root.run, name, first.reader, parts, stamp, self.settings(parts), family=family)

    def settings(self, parts: Sequence[Part]) -> str:
        return _digest([self._shaping, [part.labels for part in parts]])


def _member_name(stored: dict[str, Any], path: str) -> str:
    """The name that one of a source's files would have as a source of its own."""
    if path == stored["paths"][0]:
        return str(stored["source"])
    return os.path.normpath(os.path.join(stored["source"], os.path.relpath(path, stored["paths"][0])))


def _same_content(first: Path, second: Path) -> bool:
    return first.is_file() and second.is_file() and filecmp.cmp(first, second, shallow=False)


def _digest(value: object) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(value, sort_keys=True, default=str).encode())
