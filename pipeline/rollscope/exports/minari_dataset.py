"""Writes steps as a Minari dataset in HDF5 storage. It needs h5py alone."""

import json
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from rollscope.errors import UsageError
from rollscope.exports.minari_arrays import Leaves, UnfitError, are_equal, fields_of, leaves_of
from rollscope.exports.minari_group import EpisodeGroup
from rollscope.exports.minari_spaces import Space
from rollscope.schema.arrow import episode_slices

# Minari opens only the versions that it knows, so this is the oldest one that the export is tested with.
_VERSION = "0.5.3"
_ATTRIBUTES = ("seed", "env", "policy", "split", "iteration", "agent_id", "options")
_SCORES = ("ref_min_score", "ref_max_score")
_NOT_INFOS = {"run", "episode_id", "step", "reward", "terminated", "truncated", "done", *_ATTRIBUTES, *_SCORES}
_NOT_INFOS |= {"observation", "action", "next_observation", "infos", "previous_infos"}
_INSTEAD = "Leave such episodes out with --where, or export as Parquet."


def write_minari(tables: Iterator[pa.Table], folder: Path, *, name: str) -> list[str]:
    """Write steps, given in episode and step order, to `folder/data`, and return warnings. A failure leaves no data."""
    import h5py

    if (folder / "data").exists():
        raise UsageError(f"{folder} already holds a dataset. Remove it, or choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(prefix=".draft-", dir=folder)) / "data"
    try:
        draft.mkdir()
        with h5py.File(draft / "main_data.hdf5", "w", track_order=True, locking=False) as file:
            dataset = _Dataset(file)
            for key, parts in groupby(
                chain.from_iterable(map(episode_slices, tables)), lambda part: part["episode_id"][0].as_py()
            ):
                dataset.add(key, parts)
        size = round((draft / "main_data.hdf5").stat().st_size / 1e6, 1)
        metadata = dataset.metadata() | {"dataset_id": _dataset_id(name), "dataset_size": size}
        (draft / "metadata.json").write_text(json.dumps(metadata))
        draft.rename(folder / "data")
    finally:
        shutil.rmtree(draft.parent)
    return [note.replace("{n}", f"{count:,}") for note, count in dataset.notes.items() if count]


def _dataset_id(name: str) -> str:
    """Minari takes only [namespace/]name-v<number>."""
    *namespace, last = (re.sub(r"[^-\w]+", "_", part) or "_" for part in name.strip("/").split("/"))
    last = last if re.fullmatch(r".+-v[0-9]+", last) else f"{last}-v0"
    return "/".join([*namespace, last]) if len("/".join(namespace)) > 1 else "_".join([*namespace, last])


class _Dataset:
    def __init__(self, file: Any) -> None:
        self._file = file
        self._episodes = self._steps = 0
        self._spaces: dict[str, Space] = {}
        self._scores: dict[str, set[Any]] = {name: set() for name in _SCORES}
        self.notes: Counter[str] = Counter()

    def add(self, key: int, parts: Iterator[pa.Table]) -> None:
        group = self._file.create_group(f"episode_{self._episodes}")
        arrays, steps, part = EpisodeGroup(group), 0, next(parts)
        arrays.extend(self._reset_infos(part))
        attributes = self._attributes(part)
        while True:
            following = next(parts, None)
            arrays.extend(self._step_arrays(key, part, following is None))
            steps += part.num_rows
            if following is None:
                break
            part = following
        for path in arrays.close(steps + 1):
            self.notes[f"'{path}' has gaps, and was left out of {{n}} episodes"] += 1
        group.attrs.update(attributes | {"id": self._episodes, "total_steps": steps})
        self._episodes += 1
        self._steps += steps

    def metadata(self) -> dict[str, Any]:
        if not self._episodes:
            raise UsageError("The selection has no steps, and a Minari dataset is made of steps. Select some that do.")
        has_jpeg = any(space.frame for space in self._spaces.values())
        if has_jpeg and any(space.is_raw_image for space in self._spaces.values()):
            raise UsageError("Minari cannot hold both JPEG frames and raw images in one dataset. Export as Parquet.")
        scores = {name: next(iter(values)) for name, values in self._scores.items() if len(values) == 1}
        return {name: value for name, value in scores.items() if isinstance(value, float)} | {
            "data_format": "hdf5",
            "minari_version": _VERSION,
            "total_episodes": self._episodes,
            "total_steps": self._steps,
            "jpeg_encoding": has_jpeg,
            "observation_space": json.dumps(self._space("observations")),
            "action_space": json.dumps(self._space("actions")),
        }

    def _step_arrays(self, key: int, part: pa.Table, is_last: bool) -> Leaves:
        if "reward" not in part.column_names or part["reward"].null_count:
            raise UsageError(f"Episode {key} has steps without a reward, which Minari cannot hold. {_INSTEAD}")
        observations = self._required(key, part, "observation")
        if is_last:
            final = self._final_observation(part, observations)
            observations = {path: np.concatenate([values, final[path]]) for path, values in observations.items()}
        spaced = observations | self._required(key, part, "action")
        if self._spaces and spaced.keys() != self._spaces.keys():
            raise UsageError(
                f"Episode {key} has other fields in its observations or actions than the first. {_INSTEAD}"
            )
        for path, values in spaced.items():
            if not self._spaces.setdefault(path, Space(values.dtype, values.shape[1:])).takes(values):
                raise UsageError(
                    f"Episode {key}: '{path}' does not keep one type and shape, or holds bytes that are not JPEG "
                    f"frames of at least 32 by 32, and a Minari dataset has one space for all steps. {_INSTEAD}"
                )
        return spaced | {"rewards": part["reward"].to_numpy()} | self._flags(part, is_last) | self._infos(part, "infos")

    def _required(self, key: int, part: pa.Table, column: str) -> Leaves:
        if column not in part.column_names or part[column].null_count == part.num_rows:
            raise UsageError(
                f"Episode {key} has no {column}s, which Minari needs. If its source has them, ingest it without "
                f"--no-payload, or with --column {column}=NAME. Otherwise export as Parquet."
            )
        try:
            return leaves_of(part[column], f"{column}s")
        except UnfitError as error:
            raise UsageError(f"Episode {key}: {error}, which Minari cannot hold. {_INSTEAD}") from None

    def _final_observation(self, part: pa.Table, observations: Leaves) -> Leaves:
        def layout(leaves: Leaves) -> object:
            return {path: values.shape[1:] for path, values in leaves.items()}

        if "next_observation" in part.column_names:
            try:
                after = leaves_of(part["next_observation"], "observations")
            except UnfitError:
                after = {}
            if layout(after) == layout(observations):
                follows = all(are_equal(after[path][:-1], values[1:]) for path, values in observations.items())
                self.notes[
                    "in {n} episodes a next_observation is not the next step's observation, which alone is kept"
                ] += not follows
                return {path: values[-1:] for path, values in after.items()}
        self.notes["{n} episodes have no final observation, so their last one is repeated in its place"] += 1
        return {path: values[-1:] for path, values in observations.items()}

    def _flags(self, part: pa.Table, is_last: bool) -> Leaves:
        columns = [
            part[name] if name in part.column_names else pa.chunked_array([pa.nulls(part.num_rows, pa.bool_())])
            for name in ("terminated", "truncated")
        ]
        terminations, truncations = (np.array(column.fill_null(False).to_numpy(), bool) for column in columns)
        if is_last and not (terminations[-1] or truncations[-1]) and not all(each[-1].is_valid for each in columns):
            self.notes["{n} episodes do not say how they ended, and are marked as truncated"] += 1
            truncations[-1] = True
        return {"terminations": terminations, "truncations": truncations}

    def _infos(self, part: pa.Table, source: str) -> Leaves:
        """The fields of the column `source`, and the other columns that Minari has no place for."""
        columns = fields_of(part, source)
        for name in part.column_names:
            if name not in _NOT_INFOS and not (name == "success" and "is_success" in columns):
                columns.setdefault(name, part[name])
        leaves: Leaves = {}
        for name, column in columns.items():
            if column.null_count < len(column):
                try:
                    leaves |= leaves_of(column, f"infos/{name.replace('/', '_')}")
                except UnfitError as error:
                    self.notes[f"{error}, and was left out where it does"] += 1
        return leaves

    def _reset_infos(self, part: pa.Table) -> Leaves:
        first = part.slice(0, 1)
        infos, before = self._infos(first, "infos"), self._infos(first, "previous_infos")
        known = {
            f"infos/{name}" for name, column in fields_of(first, "previous_infos").items() if not column.null_count
        }
        self.notes["the infos of {n} episodes have no row from the reset, so the first step's stands in for it"] += any(
            "/".join(path.split("/")[:2]) not in known for path in infos
        )
        return {path: before.get(path, values) for path, values in infos.items()}

    def _attributes(self, part: pa.Table) -> dict[str, Any]:
        first = part.select([name for name in (*_ATTRIBUTES, *_SCORES) if name in part.column_names]).slice(0, 1)
        for name, values in self._scores.items():
            values.add(first[name][0].as_py() if name in first.column_names else None)
        attributes: dict[str, Any] = {}
        for name in _ATTRIBUTES:
            if name in first.column_names and not first[name].null_count:
                try:
                    attributes |= {path: values[0] for path, values in leaves_of(first[name], name).items()}
                except UnfitError as error:
                    self.notes[f"{error}, and was left out where it does"] += 1
        return attributes

    def _space(self, path: str) -> dict[str, Any]:
        if path in self._spaces:
            return self._spaces[path].described()
        below = [
            each.removeprefix(f"{path}/").partition("/")[0] for each in self._spaces if each.startswith(f"{path}/")
        ]
        spaces = {name: self._space(f"{path}/{name}") for name in dict.fromkeys(below)}
        if list(spaces) == [f"_index_{n}" for n in range(len(spaces))]:
            return {"type": "Tuple", "subspaces": list(spaces.values())}
        return {"type": "Dict", "subspaces": spaces}
