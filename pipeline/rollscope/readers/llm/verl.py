"""verl's rollout and validation dumps, `<step>.jsonl`, from the trainer that writes `uid` and the one that does not."""

from functools import partial

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rollscope.readers.base import ROW, Batches, NoOptions
from rollscope.readers.llm.fields import EXTRA, Field, Layout
from rollscope.readers.llm.responses import (
    BY_ID,
    BY_TEXT,
    POSITION,
    Responses,
    column_or_nulls,
    json_blocks,
    read_responses,
    with_defaults,
)
from rollscope.readers.llm.splits import TRAIN, VALIDATION, dump_folder, named_split, words_of
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.schema.arrow import with_columns
from rollscope.sources.cursor import Cursor
from rollscope.sources.source import Source

_LAYOUT = Layout(
    "verl",
    prompt="input",
    response="output",
    fields={
        "total_reward": Field(pa.float64(), ("score",), required=True),
        "iteration": Field(pa.int64(), ("step",), required=True),
        "_uid": Field(pa.string(), ("uid",)),
        "_request": Field(pa.string(), ("request_id",)),
    },
)
_UID = r"_\d+_\d{1,9}$"
_FILLER = r"^pad[0-9a-f]{32}_\d+_\d+$"


name = "verl"
version = 1
Options = NoOptions


def find(probe: Probe) -> Source | None:
    return probe.source() if _is_mine(probe) else None


def _is_mine(probe: Probe) -> bool:
    return set(_LAYOUT.required).issubset(probe.keys)


def read(reading: Reading, options: NoOptions, since: Cursor | None) -> Batches:
    with read_responses(json_blocks(_LAYOUT, reading), _LAYOUT, reading) as responses:
        facts = responses.facts
        if "_uid" in facts.column_names:
            facts = _by_uid(_without_filler(facts, reading), reading)
        if not facts.num_rows:
            return
        facts = with_defaults(
            facts,
            episode_key=column_or_nulls(facts, "_request", pa.string()),
            group_id=facts["_prompt_hash"],
            group_basis=BY_TEXT,
            split=_split(facts, reading),
        )
        folded = "_outputs" in facts.column_names
        yield from responses.batches(facts, partial(_folded_texts, responses) if folded else None)


def _split(facts: pa.Table, reading: Reading) -> str:
    folder = dump_folder(reading.path)
    if named := named_split(folder):
        if named == VALIDATION and f"{EXTRA}reward" not in facts.column_names and "split" not in reading.labels:
            reading.warn(
                "TODO",
                f"its keys are those of training, but its folder '{folder}' says validation. "
                "If it is training, pass --label split=train",
            )
        return named
    if pc.max(column_or_nulls(facts, "iteration", pa.int64())).as_py() == 0:
        return VALIDATION
    # Validation always writes `reward`, but a reward function can add it to training rows too.
    if f"{EXTRA}reward" not in facts.column_names and "reward" not in reading.options.columns.values():
        return TRAIN
    is_rollouts = words_of(folder) & {"rollout", "rollouts"} and "_uid" not in facts.column_names
    split, other = (TRAIN, VALIDATION) if is_rollouts else (VALIDATION, TRAIN)
    if "split" not in reading.labels and "split" not in facts.column_names and "_uid" not in facts.column_names:
        reason = "its folder's name" if is_rollouts else "its 'reward' key"
        reading.warn(
            "TODO", f"the split is taken to be {split}, from {reason} alone. If not, pass --label split={other}"
        )
    return split


def _without_filler(facts: pa.Table, reading: Reading) -> pa.Table:
    filler = pc.fill_null(pc.match_substring_regex(facts["_uid"], _FILLER), False)
    count = pc.sum(filler).as_py() or 0
    reading.warn("TODO", "left out {n} filler row(s), which only pad the batch", count)
    return facts.filter(pc.invert(filler)) if count else facts


def _by_uid(facts: pa.Table, reading: Reading) -> pa.Table:
    """A uid is `<prompt>_<rollout>_<output>`. One of any other form names the prompt."""
    if not facts.num_rows or reading.options.columns.get("group_id") == "uid":
        return facts
    uid = facts["_uid"]
    # Splitting is several times faster than a pattern with groups.
    numbered = pc.if_else(pc.match_substring_regex(uid, _UID), uid, None)
    parts = pc.split_pattern(numbered, "_", max_splits=2, reverse=True)
    group, rollout, output = (pc.list_element(parts, index) for index in range(3))
    episode = pc.binary_join_element_wise(group, rollout, "_")
    facts = with_defaults(
        facts,
        episode_key=pc.coalesce(episode, column_or_nulls(facts, "_request", pa.string())),
        group_id=pc.coalesce(group, uid, facts["_prompt_hash"]),
        group_basis=pc.if_else(pc.is_valid(uid), BY_ID, BY_TEXT),
    )
    if pc.count_distinct(episode).as_py() == len(episode) - episode.null_count:
        return facts
    return _folded(facts, episode.to_pylist(), output.cast(pa.int64()).to_pylist(), reading)


def _folded(facts: pa.Table, episodes: list[str | None], outputs: list[int | None], reading: Reading) -> pa.Table:
    """One row per episode: the last output's reward, the first one's prompt, and the length of them all."""
    steps = column_or_nulls(facts, "iteration", pa.int64()).to_pylist()
    found: dict[object, dict[int, int]] = {}
    for row, (step, episode, output) in enumerate(zip(steps, episodes, outputs, strict=True)):
        if found.setdefault((step, episode) if episode else row, {}).setdefault(output or 0, row) != row:
            problem = "an earlier row has the same uid (if it names the prompt, pass --column group_id=uid)"
            reading.bad_rows(facts[ROW][row].as_py(), problem, "uid")
    members = sorted(([rows[output] for output in sorted(rows)] for rows in found.values()), key=lambda rows: rows[-1])
    counts = np.array([len(rows) for rows in members])
    order, starts = np.concatenate(members), np.cumsum(counts) - counts
    columns = {
        "_prompt_hash": facts["_prompt_hash"].take(order[starts]),
        "_outputs": pa.ListArray.from_arrays(np.append(starts, len(order)), facts[POSITION].to_numpy()[order]),
        "outputs": pa.array(counts, pa.float64()),
    }
    for name in {"response_chars", "length"}.intersection(facts.column_names):
        # A null length arrives as NaN, and makes the sum unknown.
        sums = np.add.reduceat(facts[name].to_numpy()[order], starts)
        columns[name] = pa.array(sums, from_pandas=True).cast(pa.int64(), safe=False)
    return with_columns(facts.take(order[starts + counts - 1]), columns)


def _folded_texts(responses: Responses, facts: pa.Table) -> pa.Table:
    """The first prompt and the last response. Each output's own texts go into the extras."""
    positions = np.sort(pc.list_flatten(facts["_outputs"]).to_numpy())
    texts = dict(zip(positions.tolist(), responses.texts(positions).to_pylist(), strict=True))
    rows = []
    for members in facts["_outputs"].to_pylist():
        outputs = [texts[position] for position in members]
        row = outputs[-1]
        if len(outputs) > 1:
            extras = [msgspec.json.decode(each["extras"], type=dict[str, msgspec.Raw]) for each in outputs]
            every = [
                {"input": each["prompt"], "output": each["response"], **rest}
                for each, rest in zip(outputs, extras, strict=True)
            ]
            merged = msgspec.json.encode({**extras[-1], "all_outputs": every})
            row = row | {"prompt": outputs[0]["prompt"], "extras": merged}
        rows.append(row)
    return pa.Table.from_pylist(rows, pa.schema(dict.fromkeys(("prompt", "response", "extras"), pa.string())))
