"""RLlib's JSON output: each line is a batch of parallel lists, and has no tie to where episodes begin or end.

A line holds many steps, and ingest orders steps by `_row`. So `_row` and the cursor's position count steps, not lines.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from rollscope.readers.base import ROW, Batches
from rollscope.readers.columns import PAYLOAD, candidates
from rollscope.readers.control.step_arrays import note_not_per_step
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.readers.spool import Spool, TypedSpool, schema_at
from rollscope.readers.tables.batches import table_batches
from rollscope.readers.text.json_rows import json_lines
from rollscope.readers.text.stream import line_blocks, line_cursor
from rollscope.readers.unify import MAX_DEPTH, column_of, common_schema
from rollscope.sources.cursor import Cursor

Columns = dict[str, list[Any]]

# The steps between landmarks, and so about the most that is parsed again to reach a cursor's step.
LANDMARK_STEPS = 2000
_FOR_FIGURES = ("eps_id", "rewards", "dones", "terminateds", "truncateds", "t", "agent_index", "env_id", "success")
_OPENING = re.compile(r'\s*\{\s*"type":\s*"(SampleBatch|MultiAgentBatch)"')


class _Landmark(NamedTuple):
    """A line and the number of its first step."""

    line: int
    step: int


def has_batches(probe: Probe) -> bool:
    if _OPENING.match(probe.text):
        return True
    first = probe.records[0] if probe.records else {}
    is_single_agent = isinstance(first.get("eps_id"), list) and "rewards" in first
    return is_single_agent or isinstance(first.get("policy_batches"), dict)


def fixed_roles(schema: pa.Schema) -> dict[str, str]:
    """The file does not say whether a row's info is from before or after its step, so none is taken as success."""
    return {"success": "success" if "success" in schema.names else ""}


def read(reading: Reading, since: Cursor | None) -> Batches:
    with Spool(reading.scratch, reading.options.resources.buffer_bytes) as spool:
        cursor = _spool_steps(spool, reading, since)
        # Whatever is reported from here on is about a step.
        reading.row_noun = "step"
        reading.open_line = None
        steps = TypedSpool.unified(spool, cursor, since)
        if steps.schema.names:
            yield from table_batches(steps.schema, steps.read_with_cursor, reading, fixed_roles(steps.schema))


def _spool_steps(spool: Spool, reading: Reading, since: Cursor | None) -> Cursor:
    """Add the steps from `since` on to the spool. Returns the cursor after the last whole line."""
    if since is None:
        first_wanted, landmarks, start = 1, [_Landmark(line=1, step=1)], None
    else:
        first_wanted = since.position
        landmarks = [_Landmark(line, step) for line, step in since.state["landmarks"] if step <= first_wanted]
        start = Cursor(landmarks[-1].line, since.state)
    known = schema_at(since)
    next_step = first_open_step = landmarks[-1].step

    for block in line_blocks(reading, start):
        first_step = next_step
        batches = []
        for line, record in json_lines(block, reading):
            if next_step - landmarks[-1].step >= LANDMARK_STEPS:
                landmarks.append(_Landmark(line, next_step))
            for batch in _batches(record, line, reading):
                batches.append(batch)
                next_step += _length(batch)
        if not block.is_open:
            first_open_step = next_step
        table = _table(batches, first_step, known).slice(max(0, first_wanted - first_step))
        if table.num_rows:
            spool.add(table, is_open=block.is_open)
            known = common_schema([known, table.schema])

    state = line_cursor(reading, {"landmarks": [list(landmark) for landmark in landmarks]}).state
    return Cursor(first_open_step, state)


def _table(batches: list[Columns], first_step: int, known: pa.Schema) -> pa.Table:
    """The batches' steps, numbered. A column that a batch lacks is null there."""
    known_types = dict(zip(known.names, known.types, strict=True))
    columns = {}
    for name in dict.fromkeys(name for batch in batches for name in batch):
        values: list[Any] = []
        for batch in batches:
            values += batch[name] if name in batch else [None] * _length(batch)
        columns[name] = column_of(values, known_types.get(name))
    steps = sum(map(_length, batches))
    return pa.table(columns | {ROW: np.arange(first_step, first_step + steps)})


def _length(batch: Columns) -> int:
    return len(batch["eps_id"])


def _batches(record: dict[str, Any], line: int, reading: Reading) -> Iterator[Columns]:
    """A line's one batch or, if it is a multi-agent line, that of each policy. Those without steps are left out."""
    by_policy = record.get("policy_batches", {None: record})
    if not isinstance(by_policy, dict) or not all(isinstance(batch, dict) for batch in by_policy.values()):
        reading.bad_rows(line, "it does not give a batch for each policy", "policy_batches")
        return
    for policy, batch in by_policy.items():
        columns = _columns(batch, line, reading)
        if columns is None or not _length(columns):
            continue
        if policy is not None:
            columns["policy"] = [policy] * _length(columns)
        yield columns


def _columns(batch: dict[str, Any], line: int, reading: Reading) -> Columns | None:
    """The lists that are to be read, each with a value per step. None if the batch is bad."""
    chosen = [name.partition(".")[0] for name in reading.options.columns.values()]
    needed = {*_FOR_FIGURES, *chosen}
    if pickled := [name for name, values in batch.items() if name in needed and isinstance(values, str)]:
        raise reading.error(
            f"'{pickled[0]}' is a compressed pickle, and loading one runs its code, so rollscope never does. "
            "Record again without it in output_compress_columns.",
            line,
        )
    if missing := [name for name in ("eps_id", "rewards") if not isinstance(batch.get(name), list)]:
        reading.bad_rows(line, "the batch has no such list", missing[0])
        return None

    steps = _length(batch)
    columns = {}
    for name, values in batch.items():
        if name == "type" or not (name in needed or _is_kept(name, reading)):
            continue
        rows = _rows(values, steps)
        if rows is not None:
            columns[name] = rows
        elif name in needed:
            reading.bad_rows(line, f"it does not have a value for each of the batch's {steps:,} steps", name)
            return None
        elif isinstance(values, str):
            message = f"'{name}' is a compressed pickle, which is never loaded, and was left out"
            reading.inform("column-left-out", message)
        else:
            note_not_per_step(name, reading)
    if "infos" in columns:
        # Arrow has no struct without fields.
        columns["infos"] = [None if info == {} else info for info in columns["infos"]]
    return columns


def _is_kept(name: str, reading: Reading) -> bool:
    role = _payload_role(name)
    return reading.keeps(role, payload=True) if role else reading.keeps(name)


@lru_cache(maxsize=256)
def _payload_role(name: str) -> str | None:
    """Such as `observation` for `obs`. Cached, since every line has the same names."""
    return next((role for role in PAYLOAD if candidates(role, [name])), None)


def _rows(values: Any, steps: int, depth: int = 0) -> list[Any] | None:
    """A value per step, or None if there is no such thing. A Dict space is written as an object of lists."""
    if isinstance(values, list):
        return values if len(values) == steps else None
    if not isinstance(values, dict) or not values or depth >= MAX_DEPTH:
        return None
    fields = []
    for field in values.values():
        rows = _rows(field, steps, depth + 1)
        if rows is None:
            return None
        fields.append(rows)
    return [dict(zip(values, row, strict=True)) for row in zip(*fields, strict=True)]
