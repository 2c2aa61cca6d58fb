"""The completions that TRL's GRPOTrainer logs, `completions_<step>.parquet`. They hold neither total nor group."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa

from rollscope.errors import did_you_mean, listing
from rollscope.readers import arrow_files
from rollscope.readers.base import Batches, NoOptions
from rollscope.readers.llm.fields import EXTRA, Decoded, Field, Layout
from rollscope.readers.llm.responses import BY_POSITION, BY_TEXT, Blocks, Responses, read_responses, with_defaults
from rollscope.readers.llm.splits import TRAIN, dump_folder, named_split
from rollscope.readers.llm.trl_advantages import Floats, Groups, fitting_total, varies, weighted_total
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.schema.arrow import is_list
from rollscope.sources.cursor import Cursor
from rollscope.sources.source import Source

_LAYOUT = Layout(
    "TRL", prompt="prompt", response="completion", fields={"iteration": Field(pa.int64(), ("step",), required=True)}
)
# The tight one comes first: in groups of two, little but the sign of a difference survives the scaling.
_TOLERANCES = (5e-6, 1e-3)


name = "trl"
version = 1
Options = NoOptions


def find(probe: Probe) -> Source | None:
    return probe.source() if _is_mine(probe) else None


def _is_mine(probe: Probe) -> bool:
    return probe.schema is not None and {*_LAYOUT.required, "advantage"}.issubset(probe.schema.names)


def read(reading: Reading, options: NoOptions, since: Cursor | None) -> Batches:
    schema = arrow_files.read_schema(reading.path)
    if len(set(schema.names)) < len(schema):
        raise reading.error("two of its columns have the same name. Rename one.")
    with read_responses(_blocks(schema, reading), _LAYOUT, reading) as responses:
        if not (facts := responses.facts):
            return
        groupings = _groupings(responses)
        if "total_reward" in facts.column_names:
            groups, total = groupings[0], None
        else:
            groups, total = _rewards(responses, groupings, _formulas(schema, reading))
        _check_repeat(reading)
        facts = with_defaults(
            facts,
            total_reward=None if total is None else pa.array(total),
            group_id=pa.array(groups).cast(pa.string()),
            group_basis=BY_POSITION if np.ptp(np.bincount(groups)) == 0 else BY_TEXT,
            split=named_split(dump_folder(reading.path)) or TRAIN,
        )
        yield from responses.batches(facts)


def _blocks(schema: pa.Schema, reading: Reading) -> Blocks:
    row = 1
    for table in arrow_files.read_tables(reading.path, schema.names):
        table.validate(full=True)
        try:
            records = table.to_pylist()
            for field in table.schema:
                if pa.types.is_nested(field.type) or isinstance(field.type, pa.JsonType):
                    for record in records:
                        record[field.name] = _plain(record[field.name], field.type)
        except (ValueError, OverflowError, RecursionError) as error:
            raise reading.error(
                f"a value from here on is damaged ({error}). Check that the file is whole.", row
            ) from None
        yield Decoded(range(row, row + len(records)), records)
        row += len(records)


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


def _groupings(responses: Responses) -> list[Groups]:
    """The ways that consecutive rows may form groups, the likeliest first. Neighbours can share their prompt."""
    facts, size = responses.facts, responses.reading.options.reader_options.get("group_size")
    rows = np.arange(len(facts))
    if size:
        if len(facts) % size:
            raise responses.reading.error(f"its {len(facts):,} rows do not make groups of {size}. Check --group-size.")
        return [rows // size]
    steps = responses.column("iteration", pa.int64()).to_pylist()
    prompts = list(zip(steps, facts["_prompt_hash"].to_pylist(), strict=True))
    runs = np.cumsum([0, *(this != last for this, last in zip(prompts[1:], prompts, strict=False))])
    common = int(np.gcd.reduce(np.bincount(runs)))
    # Runs differ in length where evaluation, with its own group size, has overwritten part of the batch.
    return [*(rows // size for size in range(common, 1, -1) if common % size == 0), runs]


def _formulas(schema: pa.Schema, reading: Reading) -> list[Mapping[str, float]]:
    """The user's reward columns, or else guesses, longest first. Rewards are floats, and come before logged extras."""
    others = [field for field in schema if field.name not in (*_LAYOUT.required, "advantage")]
    floats = [field.name for field in others if pa.types.is_floating(field.type) or pa.types.is_null(field.type)]
    if named := reading.options.reader_options.get("reward_columns"):
        numeric = floats + [f.name for f in others if pa.types.is_integer(f.type) or pa.types.is_boolean(f.type)]
        for name in named:
            if name not in numeric:
                raise reading.error(f"--reward-column {name} names no numeric column. {did_you_mean(name, numeric)}")
        return [named]
    if not floats:
        raise reading.error("it has no column of rewards. Name one with --reward-column NAME[=WEIGHT].")
    return [dict.fromkeys(floats[:count], 1.0) for count in range(len(floats), 0, -1)]


def _rewards(
    responses: Responses, groupings: list[Groups], formulas: list[Mapping[str, float]]
) -> tuple[Groups, Floats]:
    """The first groups and totals that give the logged advantages."""
    reading = responses.reading
    names = (*formulas[0], "advantage")
    values = {name: responses.column(EXTRA + name, pa.float64()).cast(pa.float64()).to_numpy() for name in names}
    terms = [(np.stack([values[name] for name in each]), np.array(list(each.values()))) for each in formulas]
    for tolerance, groups in product(_TOLERANCES, groupings):
        totals = (fitting_total(*each, groups, values["advantage"], tolerance) for each in terms)
        if fits := [(list(each), total) for each, total in zip(formulas, totals, strict=True) if total is not None]:
            (longest, total), (shortest, _) = fits[0], fits[-1]
            if not reading.options.reader_options.get("reward_columns"):
                unchecked = [name for name in longest if name not in shortest or not varies(values[name], groups)]
                _announce_guess(longest, unchecked, reading)
            return groups, total
    if not reading.options.reader_options.get("reward_columns"):
        raise reading.error(
            f"no plain sum of its columns gives its 'advantage'. Pass --reward-column NAME[=WEIGHT] for each part of "
            f"the reward, from {listing(formulas[0], 20)}; and --group-size N if the prompts in a group can differ."
        )
    # Trainers derived from TRL's have other estimators, but all centre a group's advantages.
    sums = np.bincount(groupings[0], np.nan_to_num(values["advantage"]))
    hashes = responses.facts["_prompt_hash"].to_numpy()
    mixed = (hashes[1:] != hashes[:-1]) & (np.diff(groupings[0]) == 0)
    if mixed.any() or (np.abs(sums) > 0.05).any():
        if size := reading.options.reader_options.get("group_size"):
            raise reading.error(f"neither its prompts nor its 'advantage' fit groups of {size}. Check --group-size.")
        reading.warn(
            "TODO", "'advantage' does not add up to 0 in each group. If the groups are wrong, pass --group-size"
        )
    reading.warn("TODO", "the named reward columns do not give the logged 'advantage'. Check them and their weights")
    return groupings[0], weighted_total(*terms[0])


def _announce_guess(names: list[str], unchecked: list[str], reading: Reading) -> None:
    doubt = f", though that says nothing of {listing(unchecked)} in this batch" if unchecked else ""
    reading.warn(
        "TODO",
        f"the reward is guessed to be {' + '.join(names)}, which agrees with 'advantage' up to a common factor{doubt}. "
        "To settle it, pass --reward-column NAME[=WEIGHT]",
    )


def _check_repeat(reading: Reading) -> None:
    """A batch that serves several steps is logged at each of them."""
    if not (match := re.fullmatch(r"(.*_)(\d+)(\.parquet)", reading.path.name)):
        return
    before = reading.path.with_name(f"{match[1]}{int(match[2]) - 1:0{len(match[2])}}{match[3]}")
    with suppress(OSError, KeyError, StopIteration, UnicodeError, pa.ArrowException):
        earlier, this = (
            next(arrow_files.read_tables(path, ["prompt", "completion"])) for path in (before, reading.path)
        )
        if earlier.equals(this):
            reading.warn("TODO", "it repeats the completions of the step before, and they count in both iterations")
