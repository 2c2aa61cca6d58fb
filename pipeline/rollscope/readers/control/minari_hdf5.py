"""Minari's HDF5 storage: a group per episode."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa

from rollscope.errors import listing
from rollscope.readers.control.arrays import Key
from rollscope.readers.control.episode_groups import Stretch, attributes, packed
from rollscope.readers.control.hdf5 import Dataset, Group
from rollscope.readers.control.minari_metadata import (
    BEFORE_AND_AFTER,
    DERIVED,
    NO_FINAL_OBSERVATION,
    REQUIRED,
    ROLES,
    Metadata,
)
from rollscope.readers.control.roles import column_paths, role_paths
from rollscope.readers.control.step_arrays import batch_bytes, open_columns, slices, with_steps
from rollscope.readers.reading import Reading

EPISODE = re.compile(r"episode_([0-9]{1,18})")


def episode_names(root: Group, reading: Reading) -> list[str]:
    names = root.names()
    if others := [name for name in names if not EPISODE.fullmatch(name)]:
        reading.warn("TODO", f"these are not episodes, and were left out: {listing(others, 4)}")
    return sorted(filter(EPISODE.fullmatch, names), key=_number)


def tables(root: Group, names: list[str], metadata: Metadata, reading: Reading) -> Iterator[pa.Table]:
    root.shrink_cache(len(names))
    shared, budget = metadata.constants(reading), batch_bytes(reading)
    return packed(
        (each for name in names for each in _episode(root.group(name), name, shared, budget, reading)), budget
    )


def _number(name: str) -> int:
    return int(name.removeprefix("episode_"))


def _episode(group: Group, name: str, shared: Mapping[Key, Any], budget: int, reading: Reading) -> Iterator[Stretch]:
    names = group.names()
    if missing := [each for each in REQUIRED if each not in names]:
        raise reading.error(f"{name} has no '{missing[0]}', which every Minari episode has. Write the dataset again.")
    roles = role_paths(ROLES, names, group.has, reading)
    datasets = open_columns(group, column_paths(roles, names, reading), roles, reading)
    rewards = datasets.get(("reward",)) if roles.get("reward") == "rewards" else group.open("rewards")
    if not isinstance(rewards, Dataset) or (steps := rewards.rows) is None:
        raise reading.error(f"the rewards of {name} are not one array with a row per step. Write the dataset again.")
    constants = {**shared, **attributes(group, DERIVED, reading), ("episode_key",): _number(name)}
    if not steps:
        yield Stretch(range(0), {}, constants)
        return

    with_reset = [*BEFORE_AND_AFTER, *(role for role, path in roles.items() if path.startswith("infos/"))]
    datasets = with_steps(datasets, steps, name, reading, with_reset)
    first_rows = {}
    for key, dataset in list(datasets.items()):
        if dataset.rows != steps:
            before, after = BEFORE_AND_AFTER.get(key[0], (key[0], key[0]))
            datasets |= {(before, *key[1:]): dataset, (after, *key[1:]): dataset}
            first_rows[after, *key[1:]] = 1
    columns = {key[0] for key in datasets}
    reading.warn("TODO", NO_FINAL_OBSERVATION, "observation" in columns and "next_observation" not in columns)
    for rows, arrays in slices(datasets, steps, budget, first_rows):
        yield Stretch(rows, arrays, constants)
