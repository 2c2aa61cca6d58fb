"""Compares the sources that were found with those in the store, and decides which to read."""

import json
import os
from collections import ChainMap, Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path, PurePosixPath

import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from rollscope.errors import UsageError, counted, listing
from rollscope.ingestion.discover import Discovery, Found, Root, discover, printable
from rollscope.ingestion.families import family_of
from rollscope.ingestion.identity import Known, Stored, is_linked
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
_STORED = ["source", "found_as", "source_id", "reader", "paths", "fingerprint", "sample", "settings", "labels", "bytes"]
_STORED += ["modified", "rows", "family", "skipped_rows", "warnings"]


@dataclass
class Plan:
    jobs: list[Job] = field(default_factory=list)
    # Sources that need no reading, as jobs in case one must be linked with a new file.
    unchanged: list[Job] = field(default_factory=list)
    # The stored family of each unchanged source that has fragments of episodes.
    families: dict[int, str] = field(default_factory=dict)
    refused: list[str] = field(default_factory=list)
    skipped_files: int = 0
    # The ids of the runs' sources that the paths do not have.
    absent: list[int] = field(default_factory=list)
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
        self._writer = writer
        self._known = {
            run: Known(writer.sources(run).select(_STORED).to_pylist(), moved=options.moved, is_named=bool(options.run))
            for run in {root.run for root in roots}
        }
        self._lost_labels: Counter[str] = Counter()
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
        stored_paths = ChainMap(*(known.by_path for known in self._known.values()))
        stored_ids = {each["source_id"]: each for known in self._known.values() for each in known.by_path.values()}
        _keep_linked_whole(stored_ids, plan)
        seen = {number for job in (*plan.jobs, *plan.unchanged) for number in (job.source_id, *job.replaces)}
        plan.absent = sorted(stored_ids.keys() - seen)
        if lost := [path for path in discovery.skipped if os.path.realpath(path) in stored_paths]:
            plan.warnings.append(f"No longer readable, so their earlier rows stay: {listing(lost, 4)}.")
        plan.warnings += [
            f"{counted(count, 'source')} had the label {name}, which this ingest does not give, and so takes away."
            for name, count in self._lost_labels.items()
        ]
        plan.warnings += self._in_other_runs(plan.jobs)
        return plan

    def _stored(self, found: Found) -> Stored | None:
        return self._known[found.root.run].by_path.get(printable(found.real))

    def _in_other_runs(self, jobs: Sequence[Job]) -> Iterator[str]:
        """A new run is often an old one's files under another name, and a query on the whole store counts both."""
        runs = self._writer.manifest.runs
        paths = pa.array(
            [printable(str(path)) for job in jobs if job.run not in runs for path in job.paths], pa.string()
        )
        for run in runs if paths else ():
            held = pc.list_flatten(self._writer.sources(run)["paths"])
            if count := pc.sum(pc.is_in(held, paths)).as_py():
                yield f"Run '{run}' already has {counted(count, 'file')} of these. A query on both counts them twice."

    def _known_reader(self, run: str, real: str) -> str | None:
        stored = self._known[run].by_path.get(printable(real))
        if stored is None or (self._options.reader and registry.reader_name(self._options.reader) != stored["reader"]):
            return None
        stamp = self._known[run].current_stamp(stored)
        is_same = len(stored["paths"]) > 1 or (stamp and stamp.fingerprint == stored["fingerprint"])
        return stored["reader"] if is_same else None

    def _plan_source(self, group: list[Found], plan: Plan) -> None:
        found, stored = group[0], self._stored(group[0])
        if stored is None:
            self._plan_new(found, plan)
            return
        stamp = self._known[found.root.run].current_stamp(stored)
        job = self._job(group, stored["source"], stamp)
        job = replace(job, source_id=stored["source_id"], found_as=stored["found_as"])
        if len(group) < len(stored["paths"]):
            self._plan_incomplete(job, stored, plan)
            return
        # Rows that were skipped or left out are grounds for refusal under stricter options.
        stricter = (stored["skipped_rows"] and not self._options.skip_bad_rows) or (
            stored["warnings"] and self._options.strict
        )
        as_stored = stored["fingerprint"], stored["settings"], stored["reader"]
        if (job.stamp.fingerprint, job.settings, job.reader) != as_stored or stricter:
            self._note_labels(job, stored)
            # Where logs rotate, a known path can now hold the file that another source was.
            former = None if is_linked(stored) else self._known[job.run].renamed_from(found, job)
            plan.jobs.append(replace(job, replaces=(job.source_id, *([former["source_id"]] if former else []))))
        else:
            plan.unchanged.append(job)
            if stored["family"]:
                plan.families[job.source_id] = stored["family"]

    def _plan_incomplete(self, job: Job, stored: Stored, plan: Plan) -> None:
        """Some files of a linked source are gone or were not named. Reading the rest alone would lose their rows."""
        stamp = self._known[job.run].current_stamp(stored)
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
        known, name = self._known[found.root.run], found.root.prefix + found.relative
        job = self._job([found], name, None)
        identity = known.identify(found, job)
        if identity.refusal:
            plan.refused.append(identity.refusal)
            return
        if identity.warning and identity.warning not in plan.warnings:
            plan.warnings.append(identity.warning)
        if former := identity.replaces:
            # The files of a linked source are read one by one, and linked again.
            number = former["source_id"]
            job = replace(job, source_id=-1 if is_linked(former) else number, replaces=(number,))
            if name in (former["source"], former["found_as"]):
                known.names.discard(former["source"])
            self._note_labels(job, former)
        parents = iter(found.path.parents[len(PurePosixPath(name).parts) - 1 :])
        while name in known.names:
            name = f"{printable(next(parents, Path('_')).name)}/{name}"
        known.names.add(name)
        plan.jobs.append(replace(job, source=name, found_as=job.source))

    def _note_labels(self, job: Job, stored: Stored) -> None:
        self._lost_labels.update(name for name in stored["labels"] or () if name not in job.label_names)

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


def _keep_linked_whole(stored: dict[int, Stored], plan: Plan) -> None:
    """A linked source can be replaced only by all of its files, or the rows of the others would be lost."""
    members = Counter(number for job in plan.jobs if job.source_id < 0 for number in job.replaces)
    short = {number for number, count in members.items() if count < len(stored[number]["paths"])}
    plan.refused += [
        f"{job.paths[0]}: it is one of {len(stored[number]['paths']):,} files that share episodes, and not all of them "
        "have moved or been compressed with it. The stored rows stay. Ingest all of the files, or these as a new --run."
        for job in plan.jobs
        for number in short.intersection(job.replaces)
    ]
    plan.jobs = [job for job in plan.jobs if short.isdisjoint(job.replaces)]


def _digest(value: object) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(value, sort_keys=True, default=str).encode())
