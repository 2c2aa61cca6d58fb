"""What an ingest would make of some paths, without a store."""

import tempfile
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from rollscope.errors import InputError
from rollscope.ingestion.discover import Discovery, Found, discover, roots_of
from rollscope.ingestion.jobs import Part
from rollscope.ingestion.labels import Labeller, Labels
from rollscope.ingestion.plan import check_options, check_pattern
from rollscope.ingestion.source import validated_batches
from rollscope.options import IngestOptions, StrPath
from rollscope.readers import registry
from rollscope.readers.base import ROW
from rollscope.readers.columns import ALIASES
from rollscope.readers.reading import Reading
from rollscope.sources.location import Location

_OPENED_PER_READER = 3
_ROWS = 5


@dataclass
class Preview:
    run: str
    source: str
    reader: str
    labels: Labels
    # These are filled in for the first few sources of each reader.
    table: str | None = None
    roles: dict[str, str] = field(default_factory=dict)
    other_columns: list[str] = field(default_factory=list)
    first_rows: list[dict[str, Any]] = field(default_factory=list)


def preview(paths: Sequence[StrPath], options: IngestOptions) -> tuple[list[Preview], Discovery]:
    check_options(options)
    discovery, labeller = discover(roots_of(paths, options.run), options, lambda *_: None), Labeller(options)
    discovery.warnings += check_pattern(discovery, options)
    previews: list[Preview] = []
    opened: Counter[str] = Counter()
    with tempfile.TemporaryDirectory(prefix="rollscope-") as scratch:
        for found in discovery.found:
            previews.append(
                Preview(
                    found.root.run, found.root.prefix + found.relative, found.reader, labeller.labels(found.label_path)
                )
            )
            opened[found.reader] += 1
            if opened[found.reader] <= _OPENED_PER_READER:
                reading = Reading.of(Location.local(found.path), options, Path(scratch), labels=previews[-1].labels)
                try:
                    _look(found, reading, previews[-1])
                except InputError as error:
                    discovery.refused.append(str(error))
                discovery.warnings += [f"{found.relative}: {note.message}" for note in reading.notices]
    return previews, discovery


def _look(found: Found, reading: Reading, seen: Preview) -> None:
    with closing(validated_batches(Part(found.path, partial(registry.read, found.reader)), reading)) as batches:
        if batch := next(batches, None):
            names = [name for name in batch.data.column_names if name != ROW]
            is_role = ALIASES.keys() if batch.table in ("steps", "episodes") else ()
            seen.table, seen.first_rows = batch.table, batch.data.select(names).slice(0, _ROWS).to_pylist()
            seen.roles = {name: reading.column_names.get(name, name) for name in names if name in is_role}
            seen.other_columns = [name for name in names if name not in is_role]
