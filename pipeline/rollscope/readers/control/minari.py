"""Minari datasets, in HDF5, Arrow or Parquet storage."""

from collections.abc import Iterator

import pyarrow as pa

from rollscope.readers.base import Batches, NoOptions
from rollscope.readers.control import hdf5, minari_arrow, minari_hdf5
from rollscope.readers.control.dataset_files import check_total, read_metadata
from rollscope.readers.control.episode_groups import uniform_batches
from rollscope.readers.control.minari_metadata import METADATA_FILE, Metadata
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.sources.cursor import Cursor
from rollscope.sources.location import Location
from rollscope.sources.source import Source

_MAIN_FILE = "main_data.hdf5"
# Before version 0.5, episodes that were added later went into such files, and the main file links to them.
_LINKED_FILE_PREFIX = "additional_data_"

name = "minari"
version = 3
Options = NoOptions


def find(probe: Probe) -> Source | None:
    if probe.is_folder:
        return _find_in_folder(probe)
    if minari_arrow.is_part(probe):
        # The whole episode is read, whichever of its files is named.
        episode = probe.path.parent
        return probe.source(episode, episode.with_name(METADATA_FILE))
    names = hdf5.outline(probe)
    if names is not None and not any(minari_hdf5.EPISODE.fullmatch(name) for name in names):
        return None
    if probe.path.name != _MAIN_FILE:
        return probe.source()
    linked = [path for path in probe.path.parent.iterdir() if path.name.startswith(_LINKED_FILE_PREFIX)]
    return probe.source(METADATA_FILE, *linked)


def read(reading: Reading, options: NoOptions, since: Cursor | None) -> Batches:
    path = reading.path
    if (path / "data").is_dir():
        path /= "data"
    if (path / _MAIN_FILE).is_file():
        path /= _MAIN_FILE

    if path.is_file() and not minari_arrow.PART.fullmatch(path.name):
        yield from _read_hdf5(path, reading)
    elif path.is_file():
        yield from _read_episode(path.parent, reading)
    elif minari_arrow.part_files(path):
        yield from _read_episode(path, reading)
    else:
        yield from _read_storage(path, reading)


def _find_in_folder(probe: Probe) -> Source | None:
    if minari_arrow.is_episode_in_parts(probe):
        return probe.source(METADATA_FILE)
    storage = probe
    # A dataset's folder with more in it than `data` is walked, so that the rest is not passed over in silence.
    visible = {name for name in probe.entries if not name.startswith(".")}
    if visible == {"data"} and (probe.path / "data").is_dir():
        storage = Probe(probe.path / "data", probe.options, is_folder=True)
    return probe.source() if _is_storage(storage) else None


def _is_storage(probe: Probe) -> bool:
    if _MAIN_FILE not in probe.entries:
        return minari_arrow.is_storage(probe)
    others = probe.entries - {_MAIN_FILE, METADATA_FILE}
    return all(name.startswith((".", _LINKED_FILE_PREFIX)) for name in others)


def _read_hdf5(path: Location, reading: Reading) -> Batches:
    beside = read_metadata(path.with_name(METADATA_FILE)) if path.name == _MAIN_FILE else {}
    with hdf5.opened(path) as root:
        # Before version 0.5 the metadata was in the file's own attributes.
        metadata = Metadata(beside or {name: root.attribute(name) for name in root.attribute_names()})
    yield metadata.spaces(reading)
    yield from uniform_batches(_hdf5_tables(path, metadata, reading), reading)
    yield metadata.totals(METADATA_FILE if beside else f"the attributes of {path.name}")


def _hdf5_tables(path: Location, metadata: Metadata, reading: Reading) -> Iterator[pa.Table]:
    with hdf5.opened(path) as root:
        names = minari_hdf5.episode_names(root, reading)
        tables = minari_hdf5.tables(root, names, metadata, reading)
        yield from _checking_totals(tables, len(names), metadata, reading)


def _read_storage(storage: Location, reading: Reading) -> Batches:
    metadata = Metadata(read_metadata(storage / METADATA_FILE))
    folders = minari_arrow.episode_folders(storage)
    tables = _checking_totals(minari_arrow.tables(folders, metadata, reading), len(folders), metadata, reading)
    yield metadata.spaces(reading)
    yield from uniform_batches(tables, reading)
    yield metadata.totals(METADATA_FILE)


def _read_episode(folder: Location, reading: Reading) -> Batches:
    metadata = Metadata(read_metadata(folder.with_name(METADATA_FILE)))
    yield metadata.spaces(reading)
    yield from uniform_batches(minari_arrow.tables([folder], metadata, reading), reading)


def _checking_totals(
    tables: Iterator[pa.Table], episodes: int, metadata: Metadata, reading: Reading
) -> Iterator[pa.Table]:
    """The same tables. After the last, the dataset's own totals are compared with them."""
    steps = 0
    for table in tables:
        steps += table.num_rows - table["step"].null_count
        yield table
    check_total(metadata.fields.get("total_episodes"), episodes, "episodes", reading)
    check_total(metadata.fields.get("total_steps"), steps, "steps", reading)
