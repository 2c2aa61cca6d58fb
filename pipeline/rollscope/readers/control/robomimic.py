"""robomimic's HDF5 layout, which Isaac Lab uses too: a group `data/demo_<n>` per episode."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from rollscope.errors import listing
from rollscope.plaintext import natural_key
from rollscope.readers.base import Batches, NoOptions
from rollscope.readers.control import hdf5
from rollscope.readers.control.arrays import Key, to_column
from rollscope.readers.control.dataset_files import check_total, json_object
from rollscope.readers.control.episode_groups import Stretch, attributes, constants, packed, uniform, wanted
from rollscope.readers.control.roles import column_paths, role_paths
from rollscope.readers.control.step_arrays import batch_bytes, open_columns, slices, with_steps
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.sources.cursor import Cursor
from rollscope.sources.source import Source

_DEMO = re.compile(r"demo_[0-9]+")
# `dones` has no role: depending on how the file was converted, it marks success, the last row, or either.
_ROLES = {
    "reward": ("rewards",),
    "observation": ("obs",),
    "action": ("actions",),
    "next_observation": ("next_obs",),
}
_SPLITS = ("train", "valid", "test")


name = "robomimic"
version = 1
Options = NoOptions


def find(probe: Probe) -> Source | None:
    return probe.source() if _is_mine(probe) else None


def _is_mine(probe: Probe) -> bool:
    names = hdf5.outline(probe)
    return names is None or any(name.startswith("data/") and _DEMO.fullmatch(name[5:]) for name in names)


def read(reading: Reading, options: NoOptions, since: Cursor | None) -> Batches:
    return uniform(_tables(reading), reading)


def _tables(reading: Reading) -> Iterator[pa.Table]:
    with hdf5.opened(reading.path) as root:
        yield from packed(_stretches(root, reading), batch_bytes(reading))


def _stretches(root: hdf5.Group, reading: Reading) -> Iterator[Stretch]:
    data, masks, total = root.group("data"), _masks(root), 0
    about = {name: data.attribute(name) for name in data.attribute_names() if name in ("env_args", "total")}
    env = json_object(about.get("env_args")).get("env_name")
    names = data.names()
    data.shrink_cache(len(names))
    if others := [name for name in names if not _DEMO.fullmatch(name)]:
        reading.warn("TODO", f"these are not demos, and were left out: {listing(others, 4)}")
    for name in sorted(filter(_DEMO.fullmatch, names), key=natural_key):
        splits = [mask for mask in masks[name] if mask in _SPLITS]
        known = {
            "env": env if env and isinstance(env, str) else None,
            "split": splits[0] if len(splits) == 1 else None,
            "masks": ",".join(masks[name]) or None,
        }
        shared = constants({key: known[key] for key in wanted(known, (), reading)}, reading)
        for stretch in _demo(data.group(name), name, shared, reading):
            total += len(stretch.steps)
            yield stretch
    check_total(about.get("total"), total, "steps", reading)


def _demo(group: hdf5.Group, name: str, shared: dict[Key, Any], reading: Reading) -> Iterator[Stretch]:
    names = group.names()
    known = shared | attributes(group, ("num_samples",), reading) | {("episode_key",): name}
    counter = next((each for each in ("actions", "rewards") if each in names), None)
    lengths = {dataset.rows for dataset in group.datasets(counter).values()} if counter else set()
    if not names or lengths == {0}:
        yield Stretch(range(0), {}, known)
        return
    if len(lengths) != 1 or (steps := lengths.pop()) is None:
        raise reading.error(f"{name} has no 'actions' with a row per step, so its length is unknown. Write it again.")
    roles = role_paths(_ROLES, names, group.has, reading)
    datasets = open_columns(group, column_paths(roles, names, reading), roles, reading)
    for rows, arrays in slices(with_steps(datasets, steps, name, reading), steps, batch_bytes(reading)):
        yield Stretch(rows, arrays, known)


def _masks(root: hdf5.Group) -> defaultdict[str, list[str]]:
    """The masks that list each demo."""
    masks: defaultdict[str, list[str]] = defaultdict(list)
    for key, dataset in root.datasets("mask").items() if root.has("mask") else ():
        if dataset.rows and dataset.dtype.kind in "OS":
            for demo in set(to_column(dataset.read(0, dataset.rows).reshape(-1)).to_pylist()):
                masks[demo].append("/".join(key))
    return masks
