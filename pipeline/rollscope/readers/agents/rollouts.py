"""What a harness says of one rollout, and the way from there to episodes."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rollscope.readers.base import EXTRA, Batches
from rollscope.readers.conversations.model import Conversation
from rollscope.readers.conversations.usual_lines import usual_lines
from rollscope.readers.llm.dump_lines import dump_blocks
from rollscope.readers.llm.episodes import BY_ID, BY_TEXT, with_defaults
from rollscope.readers.llm.records import ADDED, Decoded, Field, Layout, Record
from rollscope.readers.llm.responses import Responses, read_responses
from rollscope.readers.llm.reward_parts import WEIGHT
from rollscope.readers.llm.tokens import DumpOptions
from rollscope.readers.reading import Reading
from rollscope.readers.text.json_rows import json_objects
from rollscope.readers.unify import column_of
from rollscope.readers.values import convert
from rollscope.schema.arrow import with_columns
from rollscope.sources.cursor import Cursor

_ROLLOUTS_IN_A_BLOCK = 256
_CHARACTERS_IN_A_BLOCK = 8_000_000
_LEAST_BYTES_FOR_ARROW = 200_000
# What taking a record apart raises when it has another shape.
MISSHAPEN = (msgspec.ValidationError, KeyError, IndexError, TypeError, AttributeError, ValueError, OverflowError)


@dataclass(kw_only=True)
class Rollout:
    """What is None is unknown. Values are checked later, with a message that names the row."""

    # None if the messages were not kept.
    conversation: Conversation | None
    # None if it crashed or was never scored.
    reward: object = None
    key: object = None
    # Shared by the attempts at one task, within this source. Without it, equal prompts make a group.
    group: object = None
    # The same in every source. Without it, a hash of the prompt.
    prompt_id: object = None
    iteration: object = None
    split: str | None = None
    env: object = None
    policy: object = None
    seed: object = None
    # How many tokens the policy wrote.
    tokens: object = None
    # Only where the conversation does not show them.
    turns: object = None
    done: object = None
    truncated: object = None
    success: object = None
    stop_reason: object = None
    # Of consecutive rows with one number, only the last is kept.
    draft_of: int | None = None
    # The parts of the reward, and those of their weights that are known.
    parts: dict[str, object] = field(default_factory=dict)
    weights: dict[str, float] = field(default_factory=dict)
    # Short texts that become columns of their own.
    tags: dict[str, str | None] = field(default_factory=dict)
    # The wrapper's other keys, which --column can name. They go to texts.extras, so they must not repeat the
    # conversation, and the numbers among them become columns.
    own: Record = field(default_factory=dict)


# It gives None for a record that is no rollout, a list for one that may hold several, and raises on a misshapen one.
ToRollout = Callable[[Any], Rollout | list[Rollout] | None]

# For each column: its type, and the attribute of a Rollout that fills it.
_COLUMNS = {
    "total_reward": (pa.float64(), "reward"),
    "episode_key": (pa.string(), "key"),
    "_group": (pa.string(), "group"),
    "_prompt": (pa.string(), "prompt_id"),
    "iteration": (pa.int64(), "iteration"),
    "split": (pa.string(), "split"),
    "env": (pa.string(), "env"),
    "policy": (pa.string(), "policy"),
    "seed": (pa.uint64(), "seed"),
    "length": (pa.int64(), "tokens"),
    "_given_turns": (pa.int64(), "turns"),
    "done": (pa.bool_(), "done"),
    "truncated": (pa.bool_(), "truncated"),
    "success": (pa.bool_(), "success"),
    "_draft_of": (pa.int64(), "draft_of"),
    "_stop_reason": (pa.string(), "stop_reason"),
}
_PARTS = f"{ADDED}parts"
_LAYOUT = Layout(
    framework=None,
    prompt="",
    response="",
    fields={name: Field(kind, (ADDED + attribute,)) for name, (kind, attribute) in _COLUMNS.items()},
    nested=((_PARTS, ""),),
)


def read_lines(
    reading: Reading, options: DumpOptions, since: Cursor | None, to_rollout: ToRollout, messages_key: str | None = None
) -> Batches:
    """A JSON Lines file with a rollout on each line. When it grows, it is read on from where it was left.

    It is quicker with the `messages_key` of a format that takes its conversation from there as it is.
    """
    blocks = _decoded_lines(reading, since, to_rollout, messages_key)
    with read_responses(blocks, _LAYOUT, reading, options, since) as responses:
        if responses.is_empty:
            return
        yield from _batches(responses)
        if cursor := responses.decisions.cursor(len(responses.facts)):
            yield cursor


def read_records(
    reading: Reading, options: DumpOptions, records: Iterable[tuple[int, Any]], to_rollout: ToRollout
) -> Batches:
    """Records from anywhere, each with its number in messages, such as `enumerate(samples, 1)`. They are read whole."""
    blocks = _decoded_records(iter(records), to_rollout, reading)
    with read_responses(blocks, _LAYOUT, reading, options) as responses:
        if not responses.is_empty:
            yield from _batches(responses)


def _decoded_records(records: Iterator[tuple[int, Any]], to_rollout: ToRollout, reading: Reading) -> Iterator[Decoded]:
    for first in records:
        block = chain([first], islice(records, _ROLLOUTS_IN_A_BLOCK - 1))
        yield _decoded(block, to_rollout, reading, most_characters=_CHARACTERS_IN_A_BLOCK)


def _decoded_lines(
    reading: Reading, since: Cursor | None, to_rollout: ToRollout, messages_key: str | None
) -> Iterator[Decoded]:
    for block in dump_blocks(reading, since):
        # Leaving a bad row out would put the parsed messages out of step with the rows.
        is_worth_trying = len(block.data) >= _LEAST_BYTES_FOR_ARROW and not (
            block.is_open or reading.options.skip_bad_rows
        )
        if messages_key and is_worth_trying:
            if usual := usual_lines(block, messages_key):
                yield _decoded(enumerate(usual.records, block.first_line), to_rollout, reading)._replace(
                    parsed=usual.arrays
                )
                continue
            messages_key = None  # Its other blocks are likely no more usual.
        yield _decoded(zip(*json_objects(block, reading), strict=True), to_rollout, reading)


def _decoded(
    block: Iterable[tuple[int, Any]], to_rollout: ToRollout, reading: Reading, most_characters: int | None = None
) -> Decoded:
    """With `most_characters`, the rest of the block is left unread once its messages have that many."""
    reading.column_names |= {ADDED + attribute: attribute for _, attribute in _COLUMNS.values()}
    numbers: list[int] = []
    rollouts: list[Rollout] = []
    characters = 0
    for number, record in block:
        try:
            rollout = to_rollout(record)
        except MISSHAPEN as error:
            problem = f"it lacks the key {error}" if isinstance(error, KeyError) else str(error)
            reading.bad_rows(number, f"this is not a rollout like the others ({problem})")
            continue
        if rollout is None:
            continue
        found = rollout if isinstance(rollout, list) else [rollout]
        numbers += [number] * len(found)
        rollouts += found
        if most_characters:
            characters += sum(map(_characters, found))
            if characters >= most_characters:
                break
    records = [_record(rollout) for rollout in rollouts]
    return Decoded(numbers, records, None, [rollout.conversation for rollout in rollouts], _columns(rollouts))


def _characters(rollout: Rollout) -> int:
    """About how long its messages are. Their form has not been checked yet."""
    messages = rollout.conversation.messages if rollout.conversation else None
    if not isinstance(messages, list):
        return 0
    return sum(len(str(message.get("content"))) for message in messages if isinstance(message, dict))


def _record(rollout: Rollout) -> Record:
    record = rollout.own | {f"{ADDED}reward": rollout.reward, _PARTS: rollout.parts}
    for _, attribute in _COLUMNS.values():
        if (value := getattr(rollout, attribute)) is not None:
            record[ADDED + attribute] = value
    return record


def _columns(rollouts: list[Rollout]) -> dict[str, pa.Array]:
    """The tags, and a column of weights for each part."""
    columns = {}
    for tag in dict.fromkeys(tag for rollout in rollouts for tag in rollout.tags if tag and tag.isprintable()):
        columns[EXTRA + tag] = pa.array([rollout.tags.get(tag) for rollout in rollouts], pa.string())
    for part in dict.fromkeys(part for rollout in rollouts for part in rollout.parts):
        weights = column_of([rollout.weights.get(part) for rollout in rollouts])
        columns[WEIGHT + part] = convert(pa.chunked_array([weights]), pa.float64()).values
    return columns


def _batches(responses: Responses) -> Batches:
    responses = _without_drafts(responses)
    facts = responses.facts
    ids = responses.column("_group", pa.string())
    groups = pc.coalesce(ids, facts["_prompt_hash"])
    facts = with_defaults(
        facts,
        group_id=groups,
        group_basis=pc.if_else(pc.is_valid(ids), BY_ID, pc.if_else(pc.is_valid(groups), BY_TEXT, None)),
        prompt_id=pc.coalesce(responses.column("_prompt", pa.string()), facts["_prompt_hash"]),
    )
    facts = with_columns(facts, {"_turns": pc.coalesce(responses.column("_given_turns", pa.int64()), facts["_turns"])})
    unscored = responses.column("total_reward", pa.float64()).null_count
    responses.reading.inform("unscored-rollouts", "{n} rollout(s) have no reward, and count in no mean", unscored)
    parts = [name.removeprefix(WEIGHT) for name in facts.column_names if name.startswith(WEIGHT)]
    yield from responses.batches(facts, parts=dict.fromkeys(parts))


def _without_drafts(responses: Responses) -> Responses:
    numbers = responses.column("_draft_of", pa.int64())
    is_draft = pc.fill_null(pc.equal(numbers[:-1], numbers[1:]), False)
    drafts = pc.sum(is_draft).as_py()
    if not drafts:
        return responses
    responses.decisions.give_up_cursor()  # The last row may be a draft too.
    message = "{n} row(s) without a reward are the start of the next row's conversation, and were left out"
    responses.reading.inform("drafts-left-out", message, drafts)
    return replace(responses, facts=responses.facts.filter(np.append(~is_draft.to_numpy(), True)))
