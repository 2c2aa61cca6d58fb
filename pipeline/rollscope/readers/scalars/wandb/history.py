"""The numbers in history records, of which there is one for each row that `wandb.log` made."""

import json
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rollscope.readers.scalars.protobuf import Flags, Messages

# The fields of HistoryRecord, HistoryStep and HistoryItem, a line for each.
_ITEM, _STEP = 1, 2
_NUM = 1
_KEY, _NESTED_KEY, _INTEGER, _NUMBER, _VALUE_JSON = 1, 2, 5, 6, 16

_JSON_NUMBER = r"^(-?\d+(\.\d+)?([eE][-+]?\d+)?|NaN|-?Infinity)$"
# Joins nested keys until their names are made. Unlike a slash, it is in no key.
_NESTING = "\0"
# A dict with this key is a histogram, an image, a table or the like.
_MEDIA_KEY = "_type"
_ITEMS = pa.schema({"row": pa.int64(), "path": pa.binary(), "value": pa.float64()})


def values_of(history: Messages, rows_before: int) -> pa.Table:
    """Each value that the user logged: `row`, `name`, `value`, and its row's `counter`, `wall_time` and `elapsed_s`."""
    items = _numeric_items(history.children(_ITEM))
    paths = items["path"].combine_chunks().dictionary_encode()
    names = [path.decode(errors="replace").replace(_NESTING, "/") for path in paths.dictionary.to_pylist()]
    rows, codes, values = items["row"].to_numpy(), paths.indices.to_numpy(), items["value"].to_numpy()

    def of_each_row(name: str) -> NDArray[np.float64]:
        numbers = np.full(len(history), np.nan)
        if name in names:
            chosen = codes == names.index(name)
            numbers[rows[chosen]] = values[chosen]
        return numbers

    # Old versions have W&B's own step only as an item, and writers that share a run have none.
    counters = rows_before + np.arange(len(history))
    steps = of_each_row("_step")
    has_step = np.abs(steps) < 2**63
    counters[has_step] = steps[has_step]
    counters = np.where(history.has(_STEP), history.child(_STEP).integers(_NUM), counters)

    is_users = np.array([not name.startswith("_") for name in names], np.bool_)[codes]
    users_rows = rows[is_users]
    return pa.table(
        {
            "row": users_rows,
            "name": pa.array(names, pa.string()).take(codes[is_users]),
            "value": values[is_users],
            "counter": counters[users_rows],
            "wall_time": pa.array(of_each_row("_timestamp")[users_rows], from_pandas=True),
            "elapsed_s": pa.array(of_each_row("_runtime")[users_rows], from_pandas=True),
        }
    )


def _numeric_items(items: Messages) -> pa.Table:
    paths, texts = _paths(items), items.single(_VALUE_JSON).binary()
    is_text_number = pc.match_substring_regex(texts, _JSON_NUMBER).to_numpy(zero_copy_only=False)
    values = items.doubles(_NUMBER)
    values[is_text_number] = texts.filter(is_text_number).cast(pa.float64()).to_numpy()
    is_integer = items.has(_INTEGER)
    zigzag = items.integers(_INTEGER)[is_integer]
    values[is_integer] = (zigzag >> 1) ^ -(zigzag & 1)

    is_number = (is_text_number | is_integer | items.has(_NUMBER)) & ~_is_part_of_media(paths)
    everything = pa.table([items.parents, paths, values], schema=_ITEMS)
    numbers = everything.filter(is_number)

    is_dict = pc.and_not(pc.starts_with(texts, "{"), pc.starts_with(texts, f'{{"{_MEDIA_KEY}"'))
    if not is_dict.true_count:
        return numbers
    nested = _numbers_in_dicts(everything.filter(is_dict), texts.filter(is_dict).to_pylist())
    return pa.concat_tables([numbers, nested]).sort_by("row")


def _paths(items: Messages) -> pa.Array:
    """Old versions write one key, and new ones a list of nested keys."""
    parts = items.repeated(_NESTED_KEY)
    counts = np.bincount(parts.parents, minlength=len(items))
    lists = pa.ListArray.from_arrays(np.append(0, np.cumsum(counts)), parts.binary())
    return pc.if_else(counts > 0, pc.binary_join(lists, _NESTING.encode()), items.single(_KEY).binary())


def _is_part_of_media(paths: pa.Array) -> Flags:
    distinct = pc.unique(paths).to_pylist()
    mark = f"{_NESTING}{_MEDIA_KEY}".encode()
    media = tuple(path.removesuffix(_MEDIA_KEY.encode()) for path in distinct if path.endswith(mark))
    parts = pa.array([path for path in distinct if path.startswith(media)], pa.binary())
    return np.asarray(pc.is_in(paths, parts))


def _numbers_in_dicts(items: pa.Table, texts: list[bytes]) -> pa.Table:
    """Old versions write a nested dict as one JSON value."""
    found = []
    for row, path, text in zip(items["row"].to_pylist(), items["path"].to_pylist(), texts, strict=True):
        with suppress(ValueError, RecursionError):
            for keys, value in _numbers_in(json.loads(text, parse_int=float), ""):
                found.append({"row": row, "path": path + keys.encode(errors="replace"), "value": value})
    return pa.Table.from_pylist(found, _ITEMS)


def _numbers_in(value: object, keys: str) -> Iterator[tuple[str, float]]:
    if isinstance(value, float):
        yield keys, value
    elif isinstance(value, dict) and _MEDIA_KEY not in value:
        for key, inner in value.items():
            yield from _numbers_in(inner, f"{keys}{_NESTING}{key}")
