"""LeRobot datasets, versions 2 and 3. The path templates in their metadata are often wrong, and are not used."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rollscope.errors import InputError
from rollscope.readers.base import Batches, NoOptions
from rollscope.readers.control.dataset_files import (
    ParquetFiles,
    check_total,
    json_object,
    parquet_files,
    read_metadata,
)
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.readers.tables import table_batches
from rollscope.schema.arrow import is_text, with_columns
from rollscope.sources.cursor import Cursor
from rollscope.sources.source import Source

_INFO = "meta/info.json"
_EPISODE, _FRAME, _INDEX, _TASK = "episode_index", "frame_index", "index", "task_index"


name = "lerobot"
version = 1
Options = NoOptions


def find(probe: Probe) -> Source | None:
    return probe.source() if _is_mine(probe) else None


def _is_mine(probe: Probe) -> bool:
    # Below the root only a path that the user named can be a source, since a walk stops at the root.
    if not ("meta" in probe.entries or (probe.named and (probe.is_folder or probe.schema is not None))):
        return False
    if (root := _root(probe.path)) is None:
        return False
    info = json_object((root / _INFO).read_bytes())
    return "codebase_version" in info or any(root.glob("data/chunk-*"))


def read(reading: Reading, options: NoOptions, since: Cursor | None) -> Batches:
    if (root := _root(reading.path)) is None:
        raise reading.error(f"there is no {_INFO} in or above it. Give the path of the whole dataset.")
    info = read_metadata(root / _INFO)
    below = root / "data" if reading.path == root else reading.path
    paths = [below] if below.is_file() else parquet_files(below)
    if not paths:
        raise reading.error(f"there is no Parquet file in {below}. Download the dataset's data folder too.")
    files = ParquetFiles(paths, reading)
    for name in (_EPISODE, _FRAME if _FRAME in files.schema.names else _INDEX):
        if name not in files.schema.names or not pa.types.is_integer(files.schema.field(name).type):
            raise reading.error(
                f"it has no column '{name}' of whole numbers. To read it as a table, pass --reader arrow."
            )

    reading.success_rule = "any"
    frames = _Frames.of(files, root, reading)
    # LeRobot's task is an instruction in words, and has nothing to do with an MSTX task.
    yield from table_batches(
        frames.schema(), frames.read, reading, {"episode_id": _EPISODE, "step": _FRAME, "task": ""}
    )
    if below == root / "data":
        check_total(info.get("total_episodes"), len(frames.episodes), "episodes", reading)
        check_total(info.get("total_frames"), frames.rows, "frames", reading)


def _root(path: Path) -> Path | None:
    """The dataset that is this folder, or whose data folder holds this path."""
    folders = [path, *(each.parent for each in (path, *path.parents[:2]) if each.name == "data")]
    return next((folder for folder in folders if (folder / _INFO).is_file()), None)


@dataclass
class _Frames:
    """The data files as one table, with dotted columns gathered into structs, and each frame's instruction."""

    files: ParquetFiles
    root: Path
    reading: Reading
    structs: dict[str, list[str]]
    episodes: set[int]
    rows: int = 0

    @classmethod
    def of(cls, files: ParquetFiles, root: Path, reading: Reading) -> "_Frames":
        names = [name for name in files.schema.names if name not in reading.options.columns.values()]
        structs = {
            role: members
            for role in ("observation", "action")
            if role not in files.schema.names and (members := [name for name in names if name.startswith(f"{role}.")])
        }
        return cls(files, root, reading, structs, set())

    def schema(self) -> pa.Schema:
        types = {field.name: field.type for field in self.files.schema}
        for role, members in self.structs.items():
            types[role] = pa.struct([(name.partition(".")[2], types.pop(name)) for name in members])
        if _TASK in types and pa.types.is_integer(types[_TASK]):
            types.setdefault("instruction", pa.string())
        return pa.schema(({_FRAME: pa.int64()} | types).items())

    def read(self, names: list[str]) -> Iterator[pa.Table]:
        stored = self.files.schema.names
        tasks = _tasks(self.root, self.reading) if "instruction" in names and "instruction" not in stored else None
        firsts = None if _FRAME in stored else self._first_indices()
        needed = [_EPISODE, _FRAME if firsts is None else _INDEX, *([] if tasks is None else [_TASK])]
        needed += [member for name in names for member in self.structs.get(name, [name]) if member in stored]
        last = None
        for table in self.files.read(list(dict.fromkeys(needed))):
            self.rows += table.num_rows
            self.episodes.update(pc.unique(table[_EPISODE]).to_pylist())
            added = {
                role: pc.make_struct(
                    *(table[name] for name in members), field_names=[n[len(role) + 1 :] for n in members]
                )
                for role, members in self.structs.items()
                if role in names
            }
            if firsts is not None:
                added[_FRAME] = pc.subtract(table[_INDEX], _looked_up(table[_EPISODE], firsts))
            if tasks is not None:
                added["instruction"] = _looked_up(table[_TASK], tasks)
            table = with_columns(table, added)
            repeats = self._repeats(table, last)
            last = table.slice(table.num_rows - 1)
            self.reading.warn(
                "TODO", "{n} closing frames repeat the frame before, and are not steps", int(repeats.sum())
            )
            yield table.filter(~repeats) if repeats.any() else table

    def _first_indices(self) -> pa.Table:
        """Each episode's lowest `index`, which counts frames over the whole dataset."""
        parts = [table.group_by(_EPISODE).aggregate([(_INDEX, "min")]) for table in self.files.read([_EPISODE, _INDEX])]
        if not parts:
            return pa.table({_EPISODE: [0], _INDEX: [0]})
        return pa.concat_tables(parts).group_by(_EPISODE).aggregate([(f"{_INDEX}_min", "min")])

    def _repeats(self, table: pa.Table, last: pa.Table | None) -> np.ndarray[tuple[int], np.dtype[np.bool_]]:
        """LeRobot's evaluation closes an episode with a copy of its last row, to carry the final observation.

        Any other repeated frame is left for ingest to refuse.
        """
        both = pa.concat_tables([table.slice(0, 1) if last is None else last, table])
        same = {}
        for name in filter(None, (_EPISODE, _FRAME, self.reading.column_names.get("reward"))):
            if name in both.column_names:
                values = both[name]
                while pa.types.is_list(values.type) or pa.types.is_fixed_size_list(values.type):
                    values = pc.list_element(values, 0)
                same[name] = pc.equal(values[1:], values[:-1]).fill_null(False).to_numpy()
        repeats = np.logical_and.reduce([*same.values(), np.append(~same[_EPISODE][1:], True)])
        repeats[0] &= last is not None
        return np.asarray(repeats)


def _looked_up(keys: pa.ChunkedArray, pairs: pa.Table) -> pa.ChunkedArray:
    return pairs.column(1).take(pc.index_in(keys, pairs.column(0).combine_chunks()))


def _tasks(root: Path, reading: Reading) -> pa.Table:
    """Each task's index and text."""
    pairs: list[tuple[object, object]] = []
    if (path := root / "meta/tasks.parquet").is_file():
        files = ParquetFiles([path], reading)
        # The text is a pandas index, whose column may have any name.
        texts = [field.name for field in files.schema if is_text(field.type)]
        if not texts or _TASK not in files.schema.names:
            raise InputError(f"{path}: it does not give a text for each {_TASK}. Restore it, or move it away.")
        for table in files.read([_TASK, "task" if "task" in texts else texts[0]]):
            pairs += zip(*(column.to_pylist() for column in table.columns), strict=True)
    elif (path := root / "meta/tasks.jsonl").is_file():
        records = [json_object(line) for line in path.read_bytes().splitlines() if line.strip()]
        pairs = [(record.get(_TASK), record.get("task")) for record in records]
    good = {key: text for key, text in pairs if type(key) is int and 0 <= key < 1 << 63 and isinstance(text, str)}
    if len(good) < len(pairs):
        reading.damaged("TODO", f"some tasks in {path.name} cannot be read, so their instructions are unknown")
    return pa.table([pa.array(good, pa.int64()), pa.array(good.values(), pa.string())], [_TASK, "instruction"])
