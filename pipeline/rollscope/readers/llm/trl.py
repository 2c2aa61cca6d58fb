"""The completions that TRL's GRPOTrainer logs, `completions_<step>.parquet`. They hold neither total nor group."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
import numpy as np
import pyarrow as pa

from rollscope.readers import arrow_files
from rollscope.readers.base import Batches
from rollscope.readers.llm.episodes import BY_POSITION, BY_TEXT, with_defaults
from rollscope.readers.llm.records import Decoded, Field, Layout, Record
from rollscope.readers.llm.responses import read_responses
from rollscope.readers.llm.splits import dump_folder, named_split
from rollscope.readers.llm.tokens import DumpOptions
from rollscope.readers.llm.trl_rewards import groupings_of, guessed_rewards, named_rewards
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.schema.arrow import is_list
from rollscope.schema.splits import TRAIN
from rollscope.sources.cursor import Cursor
from rollscope.sources.location import Location
from rollscope.sources.source import Source

name = "trl"
version = 1


@dataclass(frozen=True)
class Options(DumpOptions):
    # The weight of each column that is a part of the reward.
    reward_columns: dict[str, float] | None = None
    # Responses per prompt.
    group_size: Annotated[int, msgspec.Meta(ge=1)] | None = None


_LAYOUT = Layout(
    "TRL", prompt="prompt", response="completion", fields={"iteration": Field(pa.int64(), ("step",), required=True)}
)
_FIXED_COLUMNS = {*_LAYOUT.required, "advantage"}


def find(probe: Probe) -> Source | None:
    if probe.schema is None or not _FIXED_COLUMNS.issubset(probe.schema.names):
        return None
    previous = _previous_step(probe.path)
    return probe.source(previous) if previous else probe.source()


def read(reading: Reading, options: Options, since: Cursor | None) -> Batches:
    schema = arrow_files.read_schema(reading.path)
    if len(set(schema.names)) < len(schema):
        raise reading.error("two of its columns have the same name. Rename one.")
    with read_responses(_blocks(schema, reading), _LAYOUT, reading, options) as responses:
        if responses.is_empty:
            return
        facts = responses.facts
        groupings = groupings_of(responses, options.group_size)
        parts = [field for field in schema if field.name not in _FIXED_COLUMNS]
        if "total_reward" in facts.column_names:
            groups, totals = groupings[0], None
        elif options.reward_columns:
            groups, totals = named_rewards(responses, groupings, parts, options.reward_columns, options.group_size)
        else:
            groups, totals = guessed_rewards(responses, groupings, parts)
        _check_repeat(reading)
        sizes = np.bincount(groups)
        facts = with_defaults(
            facts,
            total_reward=None if totals is None else pa.array(totals),
            group_id=pa.array(groups).cast(pa.string()),
            group_basis=BY_POSITION if sizes.min() == sizes.max() else BY_TEXT,
            split=named_split(dump_folder(reading.path)) or TRAIN,
        )
        yield from responses.batches(facts)


def _blocks(schema: pa.Schema, reading: Reading) -> Iterator[Decoded]:
    row = 1
    for table in arrow_files.read_tables(reading.path, schema.names):
        table.validate(full=True)
        try:
            records = _records(table)
        except (ValueError, OverflowError, RecursionError) as error:
            problem = f"a value from here on is damaged ({error}). Check that the file is whole."
            raise reading.error(problem, row) from None
        yield Decoded(range(row, row + len(records)), records)
        row += len(records)


def _records(table: pa.Table) -> list[Record]:
    records: list[Record] = table.to_pylist()
    for field in table.schema:
        if pa.types.is_nested(field.type) or isinstance(field.type, pa.JsonType):
            for record in records:
                record[field.name] = _plain(record[field.name], field.type)
    return records


def _plain(value: Any, kind: pa.DataType) -> Any:
    """A value as the trainer held it: JSON text decoded, and without the nulls that stand for other rows' keys."""
    if value is None:
        return None
    if isinstance(kind, pa.JsonType):
        return json.loads(value)
    if is_list(kind):
        return [_plain(item, kind.value_type) for item in value]
    if pa.types.is_struct(kind):
        return {key: _plain(item, kind.field(key).type) for key, item in value.items() if item is not None}
    return value


def _previous_step(path: Location) -> Location | None:
    """`completions_00006.parquet` for `completions_00007.parquet`."""
    match = re.fullmatch(r"(.*_)(\d+)\.parquet", path.name)
    if not match:
        return None
    prefix, step = match.groups()
    return path.with_name(f"{prefix}{str(int(step) - 1).zfill(len(step))}.parquet")


def _check_repeat(reading: Reading) -> None:
    """A batch that serves several steps is logged at each of them."""
    previous = _previous_step(reading.path)
    if previous is None:
        return
    # The previous step may be missing or damaged. Its own reading says so.
    with suppress(OSError, KeyError, StopIteration, UnicodeError, pa.ArrowException):
        if _first_texts(previous).equals(_first_texts(reading.path)):
            message = "it repeats the completions of the step before, and they count in both iterations"
            reading.warn("repeated-batch", message)


def _first_texts(path: Location) -> pa.Table:
    return next(arrow_files.read_tables(path, [_LAYOUT.prompt, _LAYOUT.response]))
