"""Minari's HDF5 storage: a group per episode."""

import re
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

import pyarrow as pa

from rollscope.readers.control.arrays import Key
from rollscope.readers.control.dataset_files import note_unrelated
from rollscope.readers.control.episode_groups import Stretch, attribute_constants, packed
from rollscope.readers.control.hdf5 import Dataset, Group
from rollscope.readers.control.minari_metadata import (
    BEFORE_AND_AFTER,
    DERIVED,
    REQUIRED,
    ROLES,
    Metadata,
    note_no_final_observation,
)
from rollscope.readers.control.roles import column_paths, role_paths
from rollscope.readers.control.step_arrays import batch_bytes, open_columns, slices, with_steps
from rollscope.readers.reading import Reading

EPISODE = re.compile(r"episode_([0-9]{1,18})")


def episode_names(root: Group, reading: Reading) -> list[str]:
    names = root.names()
    note_unrelated([name for name in names if not EPISODE.fullmatch(name)], "episodes", reading)
    return sorted(filter(EPISODE.fullmatch, names), key=_number)


def tables(root: Group, names: list[str], metadata: Metadata, reading: Reading) -> Iterator[pa.Table]:
    root.shrink_cache(len(names))
    shared = metadata.constants(reading)
    budget = batch_bytes(reading)
    episodes = (_episode(root.group(name), name, shared, budget, reading) for name in names)
    return packed(chain.from_iterable(episodes), budget)


def _number(name: str) -> int:
    return int(name.removeprefix("episode_"))


def _episode(group: Group, name: str, shared: Mapping[Key, Any], budget: int, reading: Reading) -> Iterator[Stretch]:
    names = group.names()
    if missing := [each for each in REQUIRED if each not in names]:
        raise reading.error(f"{name} has no '{missing[0]}', which every Minari episode has. Write the dataset again.")
    roles = role_paths(ROLES, names, group.has, reading)
    datasets = open_columns(group, column_paths(roles, names, reading), roles, reading)
    # The rewards give the episode's length, also where --column takes the reward from another array.
    rewards = datasets.get(("reward",)) if roles.get("reward") == "rewards" else group.open("rewards")
    steps = rewards.rows if isinstance(rewards, Dataset) else None
    if steps is None:
        raise reading.error(f"the rewards of {name} are not one array with a row per step. Write the dataset again.")
    constants = {**shared, **attribute_constants(group, DERIVED, reading), ("episode_key",): _number(name)}
    if not steps:
        yield Stretch(range(0), {}, constants)
        return

    roles_in_infos = [role for role, path in roles.items() if path.startswith("infos/")]
    datasets = with_steps(datasets, steps, name, reading, with_reset=[*BEFORE_AND_AFTER, *roles_in_infos])
    datasets, after_step = _before_and_after(datasets, steps)
    columns = {key[0] for key in datasets}
    if "observation" in columns and "next_observation" not in columns:
        note_no_final_observation(reading)
    for rows, arrays in slices(datasets, steps, budget, from_second_row=after_step):
        yield Stretch(rows, arrays, constants)


def _before_and_after(datasets: Mapping[Key, Dataset], steps: int) -> tuple[dict[Key, Dataset], set[Key]]:
    """Lists each dataset that starts with the reset's row under both its columns. The set has the keys for 'after'.

    A role that is taken from the infos, such as success, has only the value after each step.
    """
    listed = dict(datasets)
    after_step = set()
    for key, dataset in datasets.items():
        if dataset.rows == steps + 1:
            column, *fields = key
            before, after = BEFORE_AND_AFTER.get(column, (column, column))
            listed[(before, *fields)] = dataset
            listed[(after, *fields)] = dataset
            after_step.add((after, *fields))
    return listed, after_step
