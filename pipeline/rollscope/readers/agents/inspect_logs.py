"""The logs of Inspect: a .json file, or an .eval archive with a member for each sample."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from rollscope.errors import counted
from rollscope.options import ReadOptions
from rollscope.plaintext import natural_key
from rollscope.readers.agents.archives import Archive, ArchiveError, open_archive
from rollscope.readers.agents.documents import Document, leading_members, load, naming, refusing
from rollscope.readers.agents.inspect_samples import rollout_of
from rollscope.readers.agents.inspect_scores import Scores
from rollscope.readers.agents.rollouts import Rollout, read_records
from rollscope.readers.base import Batches, Decided
from rollscope.readers.llm.tokens import DumpOptions
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.sources.cursor import Cursor
from rollscope.sources.location import Location, printable
from rollscope.sources.source import Source

name = "inspect"
version = 1
Options = DumpOptions

_ZIP = b"PK\x03\x04"
# A log that has not finished has only the second.
_HEADERS = ("header.json", "_journal/start.json")
# The decision about a log that no later one replaces. That about any other is the later one's name.
_COUNTS = "/"


def find(probe: Probe) -> Source | None:
    if probe.magic.startswith(_ZIP):
        return probe.source() if probe.path.suffix == ".eval" or probe.options.reader == name else None
    members = leading_members(probe, mentioning='"run_id"')
    has_spec = isinstance(members.get("eval"), dict) and members["eval"].keys() >= {"run_id", "task", "dataset"}
    return probe.source() if has_spec or members.keys() >= {"version", "status", "eval"} else None


def job_of(path: Location) -> str:
    return path.parent.path


def decide(
    stored: Mapping[Location, Decided | None], shared: ReadOptions, options: DumpOptions
) -> Mapping[Location, Decided]:
    """A retry copies the finished samples into a new log with the same task id, so only the latest counts."""
    evidence = {path: before.evidence if before else _identity(path, shared) for path, before in stored.items()}
    by_task = defaultdict(list)
    for path, identity in evidence.items():
        task_id, created = json.loads(identity)
        # `inspect score` keeps the time, and lengthens the name.
        by_task[task_id or path].append((created, len(path.name), path))
    decided = {}
    for logs in by_task.values():
        *_, latest = max(logs)
        for *_, path in logs:
            decided[path] = Decided(_COUNTS if path == latest else printable(latest.name), evidence[path])
    return decided


def read(reading: Reading, options: DumpOptions, since: Cursor | None) -> Batches:
    reading.row_noun = "sample"
    if reading.decision not in (None, _COUNTS):
        reading.inform("log-superseded", f"its samples were left out: {reading.decision} is a retry or a copy of it")
    elif Probe(reading.path, reading.options).magic.startswith(_ZIP):
        yield from _read_archive(reading, options)
    else:
        with refusing(reading):
            log = load(reading.path, reading)
            samples = log.elements("samples")
        yield from _read_samples(log, samples, Document, reading, options)


def _read_archive(reading: Reading, options: DumpOptions) -> Batches:
    try:
        with open_archive(reading.path) as archive:
            archive.check_names()

            def sample_in(member: str) -> Document:
                with naming(member):
                    return Document(archive.read(member))

            with refusing(reading):
                header = Document(_header_of(archive))
            members = [each for each in archive.names if each.startswith("samples/") and each.endswith(".json")]
            yield from _read_samples(header, sorted(members, key=natural_key), sample_in, reading, options)
    except ArchiveError as error:
        raise reading.error(str(error)) from None


def _read_samples(
    header: Document, samples: Sequence[Any], opened: Callable[[Any], Document], reading: Reading, options: DumpOptions
) -> Batches:
    with refusing(reading):
        spec, status = header["eval"], header.get("status") or "started"
        scores = Scores(spec, header.get("results") or {}, reading)

    def to_rollout(sample: Any) -> Rollout:
        return rollout_of(opened(sample), spec, scores)

    yield from read_records(reading, options, enumerate(samples, 1), to_rollout)
    if status != "success":
        count = counted(len(samples), "sample")
        reading.warn("unfinished-run", f"the eval did not finish: it has the status '{status}' and {count}")
    elif not samples:
        reading.warn("no-transcript", "it was written without its samples, so it gives no episodes")
    if samples:
        with refusing(reading):
            yield scores.stated(is_finished=status == "success")


def _header_of(archive: Archive) -> bytes:
    for member in _HEADERS:
        if member in archive.names:
            return archive.read(member)
    raise ArchiveError(f"it is no log of Inspect: it has neither {' nor '.join(_HEADERS)}. Move it away.")


def _identity(path: Location, options: ReadOptions) -> str:
    """Its task id and when it was created, as JSON. They are near its start, and are empty if it is damaged."""
    probe = Probe(path, options)
    text = ""
    with suppress(ArchiveError, OSError):
        if probe.magic.startswith(_ZIP):
            with open_archive(path) as archive:
                text = _header_of(archive).decode(errors="replace")
        else:
            text = probe.text
    matches = [re.search(rf'"{key}":\s*"([^"]*)"', text) for key in ("task_id", "created")]
    return json.dumps([match[1] if match else "" for match in matches])
