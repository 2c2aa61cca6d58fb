"""AReaL's trajectory dumps, `rollout/<policy version>/<task id>.jsonl`."""

from collections import defaultdict
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from rollscope.readers.base import Batches, NoOptions
from rollscope.readers.llm.fields import Field, Layout
from rollscope.readers.llm.responses import BY_ID, json_blocks, read_responses, with_defaults
from rollscope.readers.llm.splits import TRAIN, dump_folder, named_split
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.sources.cursor import Cursor
from rollscope.sources.source import Source

_LAYOUT = Layout(
    "AReaL",
    prompt="prompt",
    response="completion",
    fields={
        "total_reward": Field(pa.float64(), ("reward",), required=True),
        "_task": Field(pa.string(), ("task_id",), required=True),
        "_sample": Field(pa.int64(), ("sample_idx",), required=True),
        "_tokens": Field(pa.int64(), ("seqlen",)),
        "prompt_len": Field(pa.int64(), ("prompt_len",)),
        "_version": Field(pa.int64(), ("tail_version",)),
    },
)


class _Sample(NamedTuple):
    row: int
    number: int
    prompt: str | None
    version: int | None


name = "areal"
version = 1
Options = NoOptions


def find(probe: Probe) -> Source | None:
    return probe.source() if _is_mine(probe) else None


def _is_mine(probe: Probe) -> bool:
    return set(_LAYOUT.required).issubset(probe.keys)


def read(reading: Reading, options: NoOptions, since: Cursor | None) -> Batches:
    with read_responses(json_blocks(_LAYOUT, reading), _LAYOUT, reading) as responses:
        if not (facts := responses.facts):
            return
        tokens, prompt_tokens, versions = (
            responses.column(name, pa.int64()) for name in ("_tokens", "prompt_len", "_version")
        )
        if tokens.null_count < len(tokens):
            # These are the trained tokens, which no tokenizer can count from the text.
            own = pc.subtract_checked(tokens, prompt_tokens)
            if "length" in facts.column_names and "length" not in reading.options.columns:
                own, facts = pc.coalesce(own, facts["length"]), facts.drop_columns("length")
            facts = with_defaults(facts, length=own)
        groups = _groups(facts, versions)
        reading.warn("TODO", "left out {n} row(s) that a restart wrote again", len(facts) - len(groups))
        facts = facts.take(groups["row"])
        facts = with_defaults(
            facts,
            episode_key=pc.binary_join_element_wise(facts["_task"], facts["_sample"].cast(pa.string()), "_"),
            **{name: groups[name] for name in ("group_id", "prompt_id", "iteration")},
            group_basis=BY_ID,
            split=named_split(dump_folder(reading.path)) or TRAIN,
        )
        yield from responses.batches(facts)


def _groups(facts: pa.Table, versions: pa.ChunkedArray) -> pa.Table:
    """The rows to keep, each with its group's id, prompt and newest policy version."""
    tasks: dict[str | None, list[_Sample]] = defaultdict(list)
    columns = (facts["_task"], pc.fill_null(facts["_sample"], 0), facts["_prompt_hash"], versions)
    for row, (task, *rest) in enumerate(zip(*(column.to_pylist() for column in columns), strict=True)):
        tasks[task].append(_Sample(row, *rest))
    rows = []
    for task, samples in tasks.items():
        for index, group in enumerate(_attempts(samples)):
            name = task if task is None or not index else f"{task}.{index}"
            prompt = min(group, key=lambda sample: sample.number).prompt
            version = max((sample.version for sample in group if sample.version is not None), default=None)
            rows += [(sample.row, name, prompt, version) for sample in group]
    schema = pa.schema({"row": pa.int64(), "group_id": pa.string(), "prompt_id": pa.string(), "iteration": pa.int64()})
    return pa.table(list(zip(*sorted(rows), strict=True)), schema=schema)


def _attempts(samples: list[_Sample]) -> list[list[_Sample]]:
    """The last attempt at each prompt.

    Files are appended to, and task ids start from 0 in every process and after every restart, so one file can hold a
    prompt twice, or two prompts. Prompts alone do not part them: those of a multi-turn group differ.
    """
    if len({sample.number for sample in samples}) == len(samples):
        return [samples]
    latest: dict[str | None, list[_Sample]] = {}
    current: list[_Sample] = []
    for sample in samples:
        current = latest.get(sample.prompt, current)
        if not current or sample.number <= current[-1].number:
            current = latest[sample.prompt] = []
        current.append(sample)
    return list(latest.values())
