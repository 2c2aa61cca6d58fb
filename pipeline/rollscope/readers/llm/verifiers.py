"""The `results.jsonl` of verifiers 0.1, and prime-rl's rollout files with the same records."""

import json
import re

import pyarrow as pa
import pyarrow.compute as pc

from rollscope.readers.base import Batches, NoOptions
from rollscope.readers.llm.fields import Field, Layout
from rollscope.readers.llm.responses import BY_ID, BY_TEXT, json_blocks, read_responses, with_defaults
from rollscope.readers.llm.splits import VALIDATION, dump_folder, named_split
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.sources.cursor import Cursor
from rollscope.sources.source import Source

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


name = "verifiers"
version = 1
Options = NoOptions


def find(probe: Probe) -> Source | None:
    return probe.source() if _is_mine(probe) else None


def _is_mine(probe: Probe) -> bool:
    return _is_results(probe)


def read(reading: Reading, options: NoOptions, since: Cursor | None) -> Batches:
    with read_responses(json_blocks(_LAYOUT, reading), _LAYOUT, reading) as responses:
        if not (facts := responses.facts):
            return
        example = responses.column("_example", pa.string())
        # Each environment of a mix numbers its own examples.
        scope = pc.coalesce(responses.column("env", pa.string()), responses.column("_task", pa.string()))
        if pc.count_distinct(scope).as_py() > 1:
            example = pc.binary_join_element_wise(pc.fill_null(scope, ""), example, "/")
        group = pc.coalesce(example, facts["_prompt_hash"])
        env, model = _metadata(reading)
        step = re.fullmatch(r"step_(\d{1,18})", reading.path.parent.name)
        facts = with_defaults(
            facts,
            group_id=group,
            group_basis=pc.if_else(pc.is_valid(example), BY_ID, BY_TEXT),
            prompt_id=_prompt_ids(group, responses.column("_example", pa.string()), facts["_prompt_hash"]),
            iteration=int(step[1]) if step else None,
            split=named_split(reading.path.name.partition("_")[0]) or _folder_split(reading),
            env=env,
            policy=model,
        )
        yield from responses.batches(facts)


def _is_results(probe: Probe) -> bool:
    keys = set(probe.keys)
    return keys.issuperset(_LAYOUT.required) and bool(keys & {"example_id", "id"})


def _folder_split(reading: Reading) -> str:
    return named_split(dump_folder(reading.path)) or VALIDATION


def _prompt_ids(group: pa.ChunkedArray, example: pa.ChunkedArray, text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Example and text together: examples can share a text, and an id is only a place in one dataset.

    A failed rollout can lack its prompt, so a group's rows take one text between them.
    """
    texts = pa.table({"group": group, "text": text}).group_by("group", use_threads=False).aggregate([("text", "min")])
    shared = texts["text_min"].take(pc.index_in(group, texts["group"]))
    return pc.coalesce(pc.binary_join_element_wise(example, shared, "-"), shared, example)


def _metadata(reading: Reading) -> tuple[str | None, str | None]:
    """The environment and the model. The counts and averages beside them are often wrong."""
    try:
        metadata = json.loads(reading.path.with_name("metadata.json").read_bytes())
        env, model = metadata.get("env_id") or metadata.get("env"), metadata.get("model")
    except FileNotFoundError:
        return None, None
    except (OSError, ValueError, AttributeError, RecursionError):
        reading.warn("TODO", "the metadata.json beside it cannot be read. Pass --label env=NAME --label policy=NAME")
        return None, None
    env, model = (name if isinstance(name, str) and name.isprintable() else None for name in (env, model))
    return env, model
