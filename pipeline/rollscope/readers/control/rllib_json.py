"""RLlib's JSON output: each line is a batch of parallel lists, and has no tie to where episodes begin or end."""

import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from rollscope.readers.base import Batches
from rollscope.readers.columns import PAYLOAD, candidates
from rollscope.readers.control.step_arrays import note_not_per_step
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.readers.spool import Spool, TypedSpool
from rollscope.readers.tables import table_batches
from rollscope.readers.text.json_rows import json_lines
from rollscope.readers.text.stream import line_blocks
from rollscope.readers.unify import MAX_DEPTH, column_of

Columns = dict[str, list[Any]]
_FOR_FIGURES = ("eps_id", "rewards", "dones", "terminateds", "truncateds", "t", "agent_index", "env_id", "success")
_OPENING = re.compile(r'\s*\{\s*"type":\s*"(SampleBatch|MultiAgentBatch)"')


def has_batches(probe: Probe) -> bool:
    if _OPENING.match(probe.text):
        return True
    first = probe.records[0] if probe.records else {}
    return isinstance(first.get("policy_batches"), dict) or (
        isinstance(first.get("eps_id"), list) and "rewards" in first
    )


def fixed_roles(schema: pa.Schema) -> dict[str, str]:
    """The file does not say whether a row's info is from before or after its step, so none is taken as success."""
    return {"success": "success" if "success" in schema.names else ""}


def read(reading: Reading) -> Batches:
    with Spool(reading.scratch, reading.options.resources.buffer_bytes) as spool:
        for block in line_blocks(reading):
            columns: Columns = {}
            rows = 0
            for line, record in json_lines(block, reading):
                for batch in _batches(record, line, reading):
                    for name in dict.fromkeys([*columns, *batch]):
                        held = columns[name] if name in columns else columns.setdefault(name, [None] * rows)
                        held.extend(batch.get(name) or [None] * len(batch["eps_id"]))
                    rows += len(batch["eps_id"])
            if rows:
                spool.add(pa.table({name: column_of(values) for name, values in columns.items()}))
        # From here on, a row's number counts steps and not lines.
        reading.row_noun, reading.open_line = "step", None
        if (typed := TypedSpool.unified(spool)).rows:
            yield from table_batches(typed.schema, typed.read, reading, fixed_roles(typed.schema))


def _batches(record: dict[str, Any], line: int, reading: Reading) -> Iterator[Columns]:
    policies = record.get("policy_batches", {None: record})
    if not isinstance(policies, dict) or not all(isinstance(batch, dict) for batch in policies.values()):
        reading.bad_rows(line, "it does not give a batch for each policy", "policy_batches")
        return
    for policy, batch in policies.items():
        if columns := _columns(batch, line, reading):
            yield columns if policy is None else columns | {"policy": [policy] * len(columns["eps_id"])}


def _columns(batch: dict[str, Any], line: int, reading: Reading) -> Columns | None:
    needed = {*_FOR_FIGURES, *(name.partition(".")[0] for name in reading.options.columns.values())}
    if packed := [name for name, values in batch.items() if name in needed and isinstance(values, str)]:
        raise reading.error(
            f"'{packed[0]}' is a compressed pickle, and loading one runs its code, so rollscope never does. "
            "Record again without it in output_compress_columns.",
            line,
        )
    for name in ("eps_id", "rewards"):
        if not isinstance(batch.get(name), list):
            reading.bad_rows(line, "the batch has no such list", name)
            return None
    steps, columns = len(batch["eps_id"]), {}
    for name, values in batch.items():
        if name == "type" or not (name in needed or _is_kept(name, reading)):
            continue
        if (rows := _rows(values, steps)) is not None:
            # Arrow has no struct without fields.
            columns[name] = [None if row == {} else row for row in rows] if name == "infos" else rows
        elif name in needed:
            reading.bad_rows(line, f"it does not have a value for each of the batch's {steps:,} steps", name)
            return None
        elif isinstance(values, str):
            reading.inform(
                "column-left-out", f"'{name}' is a compressed pickle, which is never loaded, and was left out"
            )
        else:
            note_not_per_step(name, reading)
    return columns


def _is_kept(name: str, reading: Reading) -> bool:
    role = next((role for role in PAYLOAD if candidates(role, [name])), None)
    return reading.keeps(role or name, payload=role is not None)


def _rows(values: Any, steps: int, depth: int = 0) -> list[Any] | None:
    """A value per step. A Dict space is written as an object of lists."""
    if isinstance(values, dict) and values and depth < MAX_DEPTH:
        fields = [rows for each in values.values() if (rows := _rows(each, steps, depth + 1)) is not None]
        if len(fields) == len(values):
            return [dict(zip(values, row, strict=True)) for row in zip(*fields, strict=True)]
    return values if isinstance(values, list) and len(values) == steps else None
