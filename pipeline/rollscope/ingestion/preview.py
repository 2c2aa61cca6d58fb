"""What an ingest would make of some paths. Nothing is written."""

import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from rollscope.errors import InputError
from rollscope.ingestion.episodes.checked import checked_batches
from rollscope.ingestion.jobs import Part
from rollscope.ingestion.plan.checks import check_options, check_pattern
from rollscope.ingestion.plan.discover import Found, discover
from rollscope.ingestion.plan.remembered import OptionsByPath
from rollscope.ingestion.remarks import Remarks
from rollscope.options import IngestOptions, StoreRoot, StrPath
from rollscope.readers import registry
from rollscope.readers.base import ROW, Batch
from rollscope.readers.columns import ALIASES
from rollscope.readers.reading import Reading
from rollscope.sources.roots import roots_of
from rollscope.store.manifest import is_store, read_manifest

_OPENED_PER_READER = 3
_ROWS = 5


@dataclass
class Preview:
    run: str
    source: str
    reader: str
    labels: Mapping[str, str | None]
    # These are filled in for the first few sources of each reader.
    table: str | None = None
    roles: dict[str, str] = field(default_factory=dict)
    other_columns: list[str] = field(default_factory=list)
    first_rows: list[dict[str, Any]] = field(default_factory=list)


def preview(paths: Sequence[StrPath], options: IngestOptions, store: StoreRoot) -> tuple[list[Preview], Remarks]:
    """If there is a store, the options that it remembers apply."""
    check_options(options)
    roots, remarks = roots_of(paths, options.run), Remarks()
    runs = read_manifest(store).runs if is_store(store) else {}
    discovery = discover(roots, OptionsByPath(options, roots, runs), remarks)
    check_pattern(discovery.found, options, remarks)
    previews = []
    seen_of_reader: Counter[str] = Counter()
    for found in discovery.found:
        previews.append(Preview(found.root.run, found.name, found.claim.reader, found.labels))
        seen_of_reader[found.claim.reader] += 1
        if seen_of_reader[found.claim.reader] <= _OPENED_PER_READER:
            _look_inside(found, previews[-1], remarks)
    return previews, remarks


def _look_inside(found: Found, seen: Preview, remarks: Remarks) -> None:
    part = Part(found.entry.path, partial(registry.read, found.claim.reader))
    sidecars = tuple(sidecar.info() for sidecar in found.claim.sidecars)
    with tempfile.TemporaryDirectory(prefix="rollscope-") as scratch:
        reading = Reading.of(part.path, found.options.reading, Path(scratch), sidecars=sidecars, labels=seen.labels)
        try:
            with closing(checked_batches(part, reading)) as items:
                if first := next((item for item in items if isinstance(item, Batch)), None):
                    _describe(first, reading, seen)
        except InputError as error:
            remarks.refuse(found.root, str(error), found.name)
    for notice in reading.notices:
        remarks.add(found.root, replace(notice, message=f"{found.relative}: {notice.message}", sources=(found.name,)))


def _describe(batch: Batch, reading: Reading, seen: Preview) -> None:
    names = [name for name in batch.data.column_names if name != ROW]
    roles = ALIASES.keys() if batch.table in ("steps", "episodes") else ()
    seen.table = batch.table
    seen.first_rows = batch.data.select(names).slice(0, _ROWS).to_pylist()
    seen.roles = {name: reading.column_names.get(name, name) for name in names if name in roles}
    seen.other_columns = [name for name in names if name not in roles]
