"""Minari datasets, in HDF5, Arrow or Parquet storage."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from rollscope.readers.base import Batches, NoOptions
from rollscope.readers.control import hdf5, minari_arrow, minari_hdf5
from rollscope.readers.control.dataset_files import check_total, read_metadata
from rollscope.readers.control.episode_groups import uniform
from rollscope.readers.control.minari_metadata import FILE, Metadata
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.sources.cursor import Cursor
from rollscope.sources.source import Source

_MAIN = "main_data.hdf5"


name = "minari"
version = 1
Options = NoOptions


def find(probe: Probe) -> Source | None:
    return probe.source() if _is_mine(probe) else None


def _is_mine(probe: Probe) -> bool:
    if not probe.is_folder:
        names = hdf5.outline(probe)
        return names is None or any(map(minari_hdf5.EPISODE.fullmatch, names)) or minari_arrow.is_part(probe)
    visible = {name for name in probe.entries if not name.startswith(".")}
    # A folder with more in it is walked, so that the rest is not passed over in silence.
    if visible == {"data"} and (probe.path / "data").is_dir():
        return _is_storage(Probe(probe.path / "data", probe.options, is_folder=True))
    return _is_storage(probe)


def read(reading: Reading, options: NoOptions, since: Cursor | None) -> Batches:
    path = reading.path / "data" if (reading.path / "data").is_dir() else reading.path
    if (path / _MAIN).is_file():
        path /= _MAIN
    return uniform(_hdf5_tables(path, reading) if _is_hdf5(path) else _arrow_tables(path, reading), reading)


def _is_storage(probe: Probe) -> bool:
    if _MAIN in probe.entries:
        return all(name in (_MAIN, FILE) or name.startswith((".", "additional_data_")) for name in probe.entries)
    return minari_arrow.is_storage(probe)


def _is_hdf5(path: Path) -> bool:
    return path.is_file() and not minari_arrow.PART.fullmatch(path.name)


def _hdf5_tables(path: Path, reading: Reading) -> Iterator[pa.Table]:
    beside = read_metadata(path.with_name(FILE)) if path.name == _MAIN else {}
    with hdf5.opened(path) as root:
        # Before version 0.5 the metadata was in the file's own attributes.
        metadata = Metadata(beside or {name: root.attribute(name) for name in root.attribute_names()})
        names = minari_hdf5.episode_names(root, reading)
        yield from _counted(minari_hdf5.tables(root, names, metadata, reading), len(names), metadata, reading)


def _arrow_tables(path: Path, reading: Reading) -> Iterator[pa.Table]:
    if path.is_file():
        metadata = Metadata(read_metadata(path.parent.parent / FILE))
        return minari_arrow.tables([path.parent], metadata, reading)
    metadata, folders = Metadata(read_metadata(path / FILE)), minari_arrow.episode_folders(path)
    return _counted(minari_arrow.tables(folders, metadata, reading), len(folders), metadata, reading)


def _counted(tables: Iterator[pa.Table], episodes: int, metadata: Metadata, reading: Reading) -> Iterator[pa.Table]:
    steps = 0
    for table in tables:
        steps += table.num_rows - table["step"].null_count
        yield table
    check_total(metadata.fields.get("total_episodes"), episodes, "episodes", reading)
    check_total(metadata.fields.get("total_steps"), steps, "steps", reading)
