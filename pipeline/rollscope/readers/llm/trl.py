"""The completions that TRL's GRPOTrainer logs, `completions_<step>.parquet`. They hold neither total nor group."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Annotated, Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rollscope.options import ReadOptions
from rollscope.readers import arrow_files
from rollscope.readers.base import EXTRA, ROW, Batches, Decided
from rollscope.readers.columns import chosen_roles
from rollscope.readers.llm.episodes import BY_POSITION, BY_TEXT, with_defaults
from rollscope.readers.llm.records import Decoded, Field, Layout, Record
from rollscope.readers.llm.responses import read_responses
from rollscope.readers.llm.splits import dump_folder, named_split
from rollscope.readers.llm.tokens import DumpOptions
from rollscope.readers.llm.trl_advantages import Fit, fits
from rollscope.readers.llm.trl_decision import Decision, Reward
from rollscope.readers.llm.trl_groups import Division, divisions_of
from rollscope.readers.llm.trl_scores import Floats, Scores, numeric_names
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.schema.arrow import is_list
from rollscope.schema.splits import TRAIN, VALIDATION
from rollscope.sources.cursor import Cursor
from rollscope.sources.location import Location
from rollscope.sources.source import Source

name = "trl"
version = 4


@dataclass(frozen=True)
class Options(DumpOptions):
    # The weight of each column that is a part of the reward.
    reward_columns: dict[str, float] | None = None
    # Responses per prompt.
    group_size: Annotated[int, msgspec.Meta(ge=1)] | None = None


_LAYOUT = Layout(
    "TRL",
    prompt="prompt",
    response="completion",
    fields={"iteration": Field(pa.int64(), ("step",), required=True)},
    # A tool's exception becomes a dict with this one key, as Python prints it.
    error_wording=re.compile(r"\{'error': "),
)
_FIXED_COLUMNS = {*_LAYOUT.required, "advantage"}
# The most that the advantages of one group can add up to by rounding.
_NEARLY_ZERO = 0.05


def find(probe: Probe) -> Source | None:
    if probe.schema is None or not _FIXED_COLUMNS.issubset(probe.schema.names):
        return None
    previous = _previous_step(probe.path)
    return probe.source(previous) if previous else probe.source()


def job_of(path: Location) -> str:
    return path.path.rpartition("/")[0]


def decide(stored: Mapping[Location, Decided | None], shared: ReadOptions, options: Options) -> dict[Location, Decided]:
    from rollscope.readers.llm.trl_trial import Given, decide_folder

    chosen = chosen_roles(shared.columns)
    has_total = bool(chosen.get("total_reward") or chosen.get("reward"))
    return decide_folder(stored, Given(options.reward_columns, options.group_size, has_total))


def read(reading: Reading, options: Options, since: Cursor | None) -> Batches:
    schema = arrow_files.read_schema(reading.path)
    if len(set(schema.names)) < len(schema):
        raise reading.error("two of its columns have the same name. Rename one.")
    numbers: list[pa.Table] = []
    with read_responses(_blocks(schema, reading, numbers), _LAYOUT, reading, options) as responses:
        if responses.is_empty:
            return
        facts = responses.facts
        decision = _decision(reading, options)
        # Rows are counted from 1, and bad ones may have been skipped.
        kept_numbers = pa.concat_tables(numbers).take(pc.subtract(facts[ROW], 1))
        scores = Scores.of(kept_numbers, facts["_prompt_hash"].to_pylist())
        division = _division(scores, decision, reading, options.group_size)
        totals = _totals(scores, decision.reward, reading, is_named=bool(options.reward_columns))
        _check_repeat(reading, decision)
        facts = with_defaults(
            facts,
            total_reward=totals,
            # The rest of a cut group is gone, and a part of it would look more uniform than it was.
            group_id=pa.array(division.groups, mask=np.arange(scores.rows) < division.cut_rows).cast(pa.string()),
            group_basis=BY_TEXT if division.is_by_text else BY_POSITION,
            split=None if "split" in facts.column_names else _splits(division, decision, reading),
        )
        weights = decision.reward.formula.weights if decision.reward.formula else {}
        yield from responses.batches(_with_parts(facts, scores, weights), parts=weights)


def _decision(reading: Reading, options: Options) -> Decision:
    """An ingest has decided before it reads. Whoever else reads a file has it decided now."""
    text = reading.decision or decide({reading.path: None}, reading.options, options)[reading.path].decision
    decision = msgspec.json.decode(text, type=Decision)
    if decision.reward.refusal:
        raise reading.error(decision.reward.refusal)
    return decision


def _division(scores: Scores, decision: Decision, reading: Reading, given_size: int | None) -> Division:
    """The first way to divide the rows under which the trial's formula gives their advantages."""
    if given_size and scores.rows % given_size and not decision.evaluation:
        raise reading.error(f"its {scores.rows:,} rows do not make groups of {given_size}. Check --group-size.")
    divisions = divisions_of(scores, decision.group_size, decision.evaluation, is_size_given=bool(given_size))
    formula = decision.reward.formula
    if formula is None:
        return divisions[0]
    for fit, division in product(Fit, divisions):
        if fits(formula, scores, division, fit):
            return division

    if not _is_plausible(divisions[0], scores):
        if given_size:
            problem = f"neither its prompts nor its 'advantage' fit groups of {given_size}. Check --group-size."
            raise reading.error(problem)
        message = "'advantage' does not add up to 0 in each group. If the groups are wrong, pass --group-size N"
        reading.warn("groups-disagree", message)
    message = f"the reward {formula} does not give the logged 'advantage'. Check the parts and their weights"
    reading.warn("reward-disagrees", message)
    return divisions[0]


def _is_plausible(division: Division, scores: Scores) -> bool:
    """Whether each group has one prompt, and advantages that add up to 0, as under every trainer derived from TRL's."""
    whole = slice(division.cut_rows, None)
    sums = np.bincount(division.groups[whole], np.nan_to_num(scores.advantages[whole]))
    prompt_changes_in_group = (np.diff(scores.runs) != 0) & (np.diff(division.groups) == 0)
    return not (prompt_changes_in_group.any() or (np.abs(sums) > _NEARLY_ZERO).any())


def _totals(scores: Scores, reward: Reward, reading: Reading, *, is_named: bool) -> pa.Array | None:
    if reward.formula is None:
        return None
    if reward.doubt:
        reading.warn("reward-guessed", reward.doubt)
    elif not is_named and reward.formula.weights != dict.fromkeys(scores.floats, 1):
        reading.inform("reward-formula", f"the trial's files show that the reward is {reward.formula}")
    return _nan_as_null(reward.formula.totals(scores))


def _splits(division: Division, decision: Decision, reading: Reading) -> pa.Array | str:
    if named := named_split(dump_folder(reading.path)):
        return named
    if "split" in reading.labels:
        return TRAIN  # The label takes its place.
    _tell_of_evaluation(division, decision, reading)
    return pa.array(np.where(np.arange(len(division.groups)) < division.training_rows, TRAIN, VALIDATION))


def _tell_of_evaluation(division: Division, decision: Decision, reading: Reading) -> None:
    if decision.evaluation and decision.evaluation.guessed_from:
        reading.warn(
            "split-guessed",
            f"it is taken to hold an evaluation that no log names, since {decision.evaluation.guessed_from}. "
            "If the job had no evaluation, pass --label split=train",
        )
    elif decision.may_be_evaluation:
        reading.warn(
            "split-guessed",
            "it is taken for training, but all files of its trial end with the same prompts, as when an evaluation "
            "overwrites each. If so, put trainer_state.json beside the folder 'completions'",
        )
    if division.has_evaluation and division.training_rows:
        message = "an evaluation wrote its last rows, so only a part of the step's training batch is left"
        reading.inform("batch-overwritten", message)
    prompts = decision.evaluation.prompts if decision.evaluation else None
    kept = len(np.unique(division.groups[division.training_rows :]))
    if prompts and kept < prompts:
        reading.warn(
            "evaluation-in-part",
            f"TRL kept the responses to only the last {kept:,} of its {prompts:,} evaluation prompts, so validation "
            "figures differ from the logged eval_reward, which is over all of them",
        )


def _with_parts(facts: pa.Table, scores: Scores, parts: Iterable[str]) -> pa.Table:
    """Each part is a column, also if --column has given it a role or it applied to no response."""
    for part in parts:
        if part in scores.columns and part.isprintable() and EXTRA + part not in facts.column_names:
            facts = facts.append_column(EXTRA + part, _nan_as_null(scores.columns[part]))
    return facts


def _nan_as_null(values: Floats) -> pa.Array:
    return pa.array(values, mask=np.isnan(values))


def _blocks(schema: pa.Schema, reading: Reading, numbers: list[pa.Table]) -> Iterator[Decoded]:
    """Adds each block's numeric columns to `numbers`."""
    row = 1
    for table in arrow_files.read_tables(reading.path, schema.names, memory_limit=reading.memory_limit):
        table.validate(full=True)
        numbers.append(table.select(numeric_names(schema)))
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
        elif pa.types.is_floating(field.type):
            # TRL writes NaN where a function returned None.
            for row in np.flatnonzero(np.isnan(table[field.name].to_numpy())):
                records[row][field.name] = None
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


def _check_repeat(reading: Reading, decision: Decision) -> None:
    """A batch that serves several steps is logged at each of them."""
    if decision.previous_file is None:
        return
    previous = reading.path.with_name(decision.previous_file)
    # The previous step may be missing or damaged. Its own reading says so.
    with suppress(OSError, KeyError, StopIteration, UnicodeError, pa.ArrowException):
        if _first_texts(previous).equals(_first_texts(reading.path)):
            message = "it repeats the completions of the step before, and they count in both iterations"
            reading.warn("repeated-batch", message)


def _first_texts(path: Location) -> pa.Table:
    return next(arrow_files.read_tables(path, [_LAYOUT.prompt, _LAYOUT.response]))
