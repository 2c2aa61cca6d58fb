"""Merges a run's small files. No row and no id changes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa

from rollscope.options import MB, Resources
from rollscope.schema.arrow import loosened
from rollscope.store.files import open_file, problem_with, row_groups
from rollscope.store.manifest import DataFile
from rollscope.store.packer import Packer
from rollscope.store.writer import Change, StoreWriter

_SMALL_ON_DISK = 4 * MB
# Files of like size are merged once there are this many. A row is then rewritten a logarithmic number of times.
_CROWD = 16
_TINY_IN_MEMORY = 1 * MB


def merge_small(writer: StoreWriter, run: str, resources: Resources) -> Change:
    """Merge all that can be merged. The writer must hold the run."""
    tables: dict[str, list[DataFile]] = defaultdict(list)
    for file in writer.manifest.files:
        if file.run == run and file.bytes < _SMALL_ON_DISK:
            tables[file.table].append(file)
    groups = (group for table, files in tables.items() for group in _alike(writer, files, exact=table == "steps"))
    return _merge(writer, run, groups, resources)


def merge_crowds(writer: StoreWriter, run: str, resources: Resources) -> None:
    """Keep the manifest short, however many commits there are. Left to a later commit if another writer has the run."""
    if _crowds(writer.manifest.files, run):
        with writer.holding(run) as is_held:
            crowds = _crowds(writer.manifest.files, run) if is_held else []
            _merge(writer, run, (group for files in crowds for group in _alike(writer, files, exact=True)), resources)


def _crowds(files: Iterable[DataFile], run: str) -> list[list[DataFile]]:
    tiers: dict[tuple[str, int], list[DataFile]] = defaultdict(list)
    for file in files:
        if file.run == run and (size := file.memory_bytes or file.bytes) < _TINY_IN_MEMORY:
            tiers[file.table, size.bit_length() // (_CROWD.bit_length() - 1)].append(file)
    return [tier for tier in tiers.values() if len(tier) >= _CROWD]


def _alike(writer: StoreWriter, files: Sequence[DataFile], *, exact: bool) -> Iterator[list[DataFile]]:
    """Sets of several sound files: with `exact`, those of one schema."""
    shapes: dict[pa.Schema | None, list[DataFile]] = defaultdict(list)
    for file in files:
        # A damaged file must not be copied under a fresh checksum.
        if not problem_with(writer.root, file):
            with open_file(writer.root, file) as parquet:
                shapes[loosened(parquet.schema_arrow) if exact else None].append(file)
    return (group for group in shapes.values() if len(group) > 1)


def _merge(writer: StoreWriter, run: str, groups: Iterable[list[DataFile]], resources: Resources) -> Change:
    old: list[DataFile] = []
    new: list[DataFile] = []
    for files in groups:
        packer = Packer(writer.destination, run, resources)
        for file in files:
            for group in row_groups(writer.root, file):
                packer.add(file.table, group, unfinished=file.table == "steps")
            packer.boundary(file.table)
        if len(merged := packer.finish()) < len(files):
            old += files
            new += merged
    change = Change(add=new, drop=old)
    if old:
        writer.commit(change)
    return change
