"""The `results.jsonl` of verifiers 0.1, and prime-rl's rollout files with the same records."""

import json
import re

import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from rollscope.readers.base import Batches
from rollscope.readers.llm.episodes import BY_ID, BY_TEXT, stored_group_ids, with_defaults
from rollscope.readers.llm.records import Field, Layout
from rollscope.readers.llm.responses import Responses, read_json_responses
from rollscope.readers.llm.splits import dump_folder, named_split
from rollscope.readers.llm.tokens import DumpOptions
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.schema.splits import VALIDATION
from rollscope.sources.cursor import CannotContinueError, Cursor
from rollscope.sources.source import Source

name = "verifiers"
version = 2
Options = DumpOptions

_LAYOUT = Layout(
    "verifiers",
    prompt="prompt",
    response="completion",
    fields={
        "total_reward": Field(pa.float64(), ("reward",), required=True),
        "length": Field(pa.int64(), ("token_usage.output_tokens",)),
        "truncated": Field(pa.bool_(), ("is_truncated",)),
        "done": Field(pa.bool_(), ("is_completed",)),
        "env": Field(pa.string(), ("env_name",)),
        "_example": Field(pa.string(), ("example_id", "id")),
        "_task": Field(pa.string(), ("task",)),
    },
    nested=(("metrics", ""), ("timing", "timing_"), ("token_usage", "")),
)
_METADATA = "metadata.json"


def find(probe: Probe) -> Source | None:
    keys = set(probe.keys)
    if keys.issuperset(_LAYOUT.required) and keys & {"example_id", "id"}:
        return probe.source(_METADATA)
    return None


def read(reading: Reading, options: DumpOptions, since: Cursor | None) -> Batches:
    with read_json_responses(_LAYOUT, reading, options, since) as responses:
        if responses.is_empty:
            return
        facts = responses.facts
        examples = _examples(responses)
        groups = pc.coalesce(examples, facts["_prompt_hash"])
        env, model = _metadata(reading)
        step = re.fullmatch(r"step_(\d{1,18})", reading.path.parent.name)
        facts = with_defaults(
            facts,
            group_id=groups,
            group_basis=pc.if_else(pc.is_valid(examples), BY_ID, BY_TEXT),
            prompt_id=None if "prompt_id" in facts.column_names else _prompt_ids(groups, responses),
            iteration=int(step[1]) if step else None,
            split=_split(reading),
            env=env,
            policy=model,
        )
        yield from responses.batches(facts)
        if cursor := responses.decisions.cursor(len(facts)):
            yield cursor


def _examples(responses: Responses) -> pa.ChunkedArray:
    """Each row's example. In a mix, each environment numbers its own, so there the id starts with the environment."""
    examples = responses.column("_example", pa.string())
    envs = pc.coalesce(responses.column("env", pa.string()), responses.column("_task", pa.string()))
    decisions = responses.decisions
    # Two are enough to tell a mix. They are hashed for the cursor, since a task can be a long text.
    seen = {xxhash.xxh3_64_hexdigest(env.encode()) for env in pc.unique(envs).drop_null()[:2].to_pylist()}
    if earlier_env := decisions.before("some_env"):
        seen.add(earlier_env)
    decisions.keep("some_env", min(seen, default=None))
    if decisions.for_all_rows("mixes_envs", len(seen) > 1):
        return pc.binary_join_element_wise(pc.fill_null(envs, ""), examples, "/")
    return examples


def _split(reading: Reading) -> str:
    first_word = reading.path.name.partition("_")[0]
    return named_split(first_word) or named_split(dump_folder(reading.path)) or VALIDATION


def _prompt_ids(groups: pa.ChunkedArray, responses: Responses) -> pa.ChunkedArray:
    """Example and text together: examples can share a text, and an id is only a place in one dataset.

    A failed rollout can lack its prompt, so a group's rows take one text between them.
    """
    rows = pa.table({"group": groups, "text": responses.facts["_prompt_hash"]})
    by_group = rows.group_by("group", use_threads=False).aggregate([("text", "min")])
    texts = by_group["text_min"].take(pc.index_in(groups, by_group["group"]))
    examples = responses.column("_example", pa.string())
    prompt_ids = pc.coalesce(pc.binary_join_element_wise(examples, texts, "-"), texts, examples)
    if not responses.decisions.goes_on or not len(groups):
        return prompt_ids

    stored_ids = _stored_prompt_ids(groups, responses)
    is_other_text = pc.and_(pc.is_valid(texts), pc.not_equal(prompt_ids, stored_ids))
    if pc.any(is_other_text).as_py():
        raise CannotContinueError
    return pc.coalesce(stored_ids, prompt_ids)


def _stored_prompt_ids(groups: pa.ChunkedArray, responses: Responses) -> pa.ChunkedArray:
    """For each row, the prompt_id that the rows of its group before the cursor have. Null for a new group."""
    if "group_id" in responses.facts.column_names:
        # --column gave the stored groups, so they are not these.
        raise CannotContinueError
    stored = responses.decisions.earlier(group_id=pa.string(), prompt_id=pa.string())
    return stored["prompt_id"].take(pc.index_in(stored_group_ids(groups, responses.reading), stored["group_id"]))


def _metadata(reading: Reading) -> tuple[str | None, str | None]:
    """The environment and the model. The counts and averages beside them are often wrong."""
    try:
        metadata = json.loads(reading.path.with_name(_METADATA).read_bytes())
        env, model = metadata.get("env_id") or metadata.get("env"), metadata.get("model")
    except FileNotFoundError:
        return None, None
    except (OSError, ValueError, AttributeError, RecursionError):
        message = f"the {_METADATA} beside it cannot be read. Pass --label env=NAME --label policy=NAME"
        reading.warn("unreadable-sidecar", message)
        return None, None
    return _as_name(env), _as_name(model)


def _as_name(value: object) -> str | None:
    return value if isinstance(value, str) and value.isprintable() else None
