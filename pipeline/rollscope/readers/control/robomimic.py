"""robomimic's HDF5 layout, which Isaac Lab uses too: a group `data/demo_<n>` per episode."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from rollscope.errors import listing
from rollscope.plaintext import natural_key
from rollscope.readers.base import Batches, Context
from rollscope.readers.control import hdf5
from rollscope.readers.control.arrays import Key, to_column
from rollscope.readers.control.dataset_files import check_total, json_object
from rollscope.readers.control.episode_groups import Stretch, attributes, constants, packed, uniform, wanted
from rollscope.readers.control.roles import column_paths, role_paths
from rollscope.readers.control.step_arrays import batch_bytes, open_columns, slices, with_steps
from rollscope.readers.probe import Probe

_DEMO = re.compile(r"demo_[0-9]+")
# `dones` has no role: depending on how the file was converted, it marks success, the last row, or either.
_ROLES = {
    "reward": ("rewards",),
    "observation": ("obs",),
    "action": ("actions",),
    "next_observation": ("next_obs",),
}
_SPLITS = ("train", "valid", "test")


def find(probe: Probe) -> bool:
    names = hdf5.outline(probe)
    return names is None or any(name.startswith("data/") and _DEMO.fullmatch(name[5:]) for name in names)


def read(context: Context) -> Batches:
    return uniform(_tables(context), context)


def _tables(context: Context) -> Iterator[pa.Table]:
    with hdf5.opened(context.path) as root:
        yield from packed(_stretches(root, context), batch_bytes(context))


def _stretches(root: hdf5.Group, context: Context) -> Iterator[Stretch]:
    data, masks, total = root.group("data"), _masks(root), 0
    about = {name: data.attribute(name) for name in data.attribute_names() if name in ("env_args", "total")}
    env = json_object(about.get("env_args")).get("env_name")
    names = data.names()
    data.shrink_cache(len(names))
    if others := [name for name in names if not _DEMO.fullmatch(name)]:
        context.warn(f"these are not demos, and were left out: {listing(others, 4)}")
    for name in sorted(filter(_DEMO.fullmatch, names), key=natural_key):
        splits = [mask for mask in masks[name] if mask in _SPLITS]
        known = {
            "env": env if env and isinstance(env, str) else None,
            "split": splits[0] if len(splits) == 1 else None,
            "masks": ",".join(masks[name]) or None,
        }
        shared = constants({key: known[key] for key in wanted(known, (), context)}, context)
        for stretch in _demo(data.group(name), name, shared, context):
            total += len(stretch.steps)
            yield stretch
    check_total(about.get("total"), total, "steps", context)


def _demo(group: hdf5.Group, name: str, shared: dict[Key, Any], context: Context) -> Iterator[Stretch]:
    names = group.names()
    known = shared | attributes(group, ("num_samples",), context) | {("episode_key",): name}
    counter = next((each for each in ("actions", "rewards") if each in names), None)
    lengths = {dataset.rows for dataset in group.datasets(counter).values()} if counter else set()
    if not names or lengths == {0}:
        yield Stretch(range(0), {}, known)
        return
    if len(lengths) != 1 or (steps := lengths.pop()) is None:
        raise context.error(f"{name} has no 'actions' with a row per step, so its length is unknown. Write it again.")
    roles = role_paths(_ROLES, names, group.has, context)
    datasets = open_columns(group, column_paths(roles, names, context), roles, context)
    for rows, arrays in slices(with_steps(datasets, steps, name, context), steps, batch_bytes(context)):
        yield Stretch(rows, arrays, known)


def _masks(root: hdf5.Group) -> defaultdict[str, list[str]]:
    """The masks that list each demo."""
    masks: defaultdict[str, list[str]] = defaultdict(list)
    for key, dataset in root.datasets("mask").items() if root.has("mask") else ():
        if dataset.rows and dataset.dtype.kind in "OS":
            for demo in set(to_column(dataset.read(0, dataset.rows).reshape(-1)).to_pylist()):
                masks[demo].append("/".join(key))
    return masks
