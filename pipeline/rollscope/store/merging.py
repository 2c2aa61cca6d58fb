"""Merges a run's small files. No row and no id changes."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import pyarrow as pa

from rollscope.options import MB, Resources
from rollscope.schema.arrow import loosened
from rollscope.store.files import open_file, problem_with, row_groups
from rollscope.store.manifest import DataFile
from rollscope.store.packer import Packer
from rollscope.store.writer import Change, StoreWriter

_SMALL_ON_DISK = 4 * MB
# Files of like size are merged once there are this many. A row is then rewritten a logarithmic number of times.
_CROWD_BITS = 4
_CROWD = 2**_CROWD_BITS
_TINY_IN_MEMORY = 1 * MB
_FEWEST_WORTH_MERGING = 4


def merge_small(writer: StoreWriter, run: str, resources: Resources) -> Change:
    """Merge all that can be merged. The writer must hold the run."""
    small = [file for file in writer.manifest.files if file.run == run and file.bytes < _SMALL_ON_DISK]
    groups = _mergeable(writer, small, lambda file: file.table == "steps")
    return _merge(writer, run, groups, resources)


def merge_crowds(writer: StoreWriter, run: str, resources: Resources) -> None:
    """Keep the manifest short, however many commits there are. Left to a later commit if another writer has the run."""
    if not _crowds(writer.manifest.files, run):
        return
    with writer.committer.holding(run) as is_held:
        if is_held:
            crowds = _crowds(writer.manifest.files, run)
            groups = [group for crowd in crowds for group in _mergeable(writer, crowd, lambda file: True)]
            _merge(writer, run, groups, resources)


def merge_smallest(writer: StoreWriter, run: str, resources: Resources) -> None:
    """Leave a handful of small files of each kind, for a little work each time. The writer must hold the run."""
    most_in_memory = resources.buffer_bytes // _FEWEST_WORTH_MERGING
    by_table: dict[tuple[str, bool], list[DataFile]] = defaultdict(list)
    for file in writer.manifest.files:
        if file.run == run and file.bytes < _SMALL_ON_DISK and file.memory_bytes < most_in_memory:
            by_table[file.table, file.is_open].append(file)
    small = [file for files in by_table.values() if len(files) >= _FEWEST_WORTH_MERGING for file in files]
    groups = [_smallest(group) for group in _mergeable(writer, small, lambda file: True)]
    _merge(writer, run, [group for group in groups if len(group) >= _FEWEST_WORTH_MERGING], resources)


def _smallest(files: list[DataFile]) -> list[DataFile]:
    """All up to the last that the smaller ones would enlarge by half. A row is so rewritten only a few times."""
    limit = smaller_bytes = 0
    for size in sorted(file.bytes for file in files):
        if size <= 2 * smaller_bytes:
            limit = size
        smaller_bytes += size
    return [file for file in files if file.bytes <= limit]


def _crowds(files: Iterable[DataFile], run: str) -> list[list[DataFile]]:
    """The sets of many tiny files of one table and of like size."""
    tiers: dict[tuple[str, bool, int], list[DataFile]] = defaultdict(list)
    for file in files:
        size = file.memory_bytes or file.bytes
        if file.run == run and size < _TINY_IN_MEMORY:
            # Each tier holds sizes that are _CROWD times those of the one below, so a merged crowd moves up by one.
            tier = size.bit_length() // _CROWD_BITS
            tiers[file.table, file.is_open, tier].append(file)
    return [files for files in tiers.values() if len(files) >= _CROWD]


def _mergeable(
    writer: StoreWriter, files: Sequence[DataFile], needs_same_schema: Callable[[DataFile], bool]
) -> list[list[DataFile]]:
    """The sets of several sound files that may become one. Open rows stay apart from final ones."""
    groups: dict[tuple[str, bool, pa.Schema | None], list[DataFile]] = defaultdict(list)
    for file in files:
        if problem_with(writer.root, file):
            continue  # A damaged file must not be copied under a fresh checksum.
        with open_file(writer.root, file) as parquet:
            schema = loosened(parquet.schema_arrow) if needs_same_schema(file) else None
        groups[file.table, file.is_open, schema].append(file)
    return [group for group in groups.values() if len(group) > 1]


def _merge(writer: StoreWriter, run: str, groups: Iterable[list[DataFile]], resources: Resources) -> Change:
    old: list[DataFile] = []
    new: list[DataFile] = []
    for files in groups:
        packer = Packer(writer.destination, run, resources, is_open=files[0].is_open)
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
