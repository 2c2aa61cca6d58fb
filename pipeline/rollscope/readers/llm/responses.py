"""One dump's responses. The figures are held whole, since a group can be anywhere in a file. The texts may spill."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash
from numpy.typing import NDArray

from rollscope.errors import did_you_mean, listing
from rollscope.readers.base import ROW, Batch, Batches
from rollscope.readers.columns import chosen_roles
from rollscope.readers.llm.fields import EXTRA, FLAGS, MOST_EXTRAS, Decoded, Field, Layout, columns_of, decode
from rollscope.readers.reading import Reading
from rollscope.readers.spool import Spool
from rollscope.readers.text.stream import line_blocks
from rollscope.schema.arrow import ARROW_TYPES, constant, with_columns
from rollscope.schema.tables import TABLES

# A row's place among all that were read, by which its texts are found.
POSITION = "_position"
BY_ID, BY_TEXT, BY_POSITION = "id", "prompt text", "position"
# The roles that --column can give to a key.
_ROLES = "total_reward success length truncated iteration group_id prompt_id episode_key env policy seed split"

Blocks = Iterable[Decoded]


@dataclass(frozen=True)
class Responses:
    reading: Reading
    # Columns whose names start with `_` are the reader's own, and are not stored.
    facts: pa.Table
    spool: Spool
    # The first position of each block, and then the number of rows.
    bounds: NDArray[np.int64]

    def column(self, name: str, kind: pa.DataType) -> pa.ChunkedArray:
        return column_or_nulls(self.facts, name, kind)

    def texts(self, positions: NDArray[np.int64]) -> pa.Table:
        """The texts at ascending positions."""
        parts = []
        for block, (start, end) in enumerate(pairwise(positions.searchsorted(self.bounds))):
            if end > start:
                texts = self.spool[block]
                parts.append(
                    texts if end - start == len(texts) else texts.take(positions[start:end] - self.bounds[block])
                )
        return pa.concat_tables(parts)

    def batches(self, facts: pa.Table, texts: Callable[[pa.Table], pa.Table] | None = None) -> Batches:
        """Rows of `facts`, still in order, with their groups. `texts` gives the texts for some of them."""
        facts = _finished(facts, self.reading)
        names = [name for name in facts.column_names if _is_stored(name, self.reading)]
        # Of two columns with one name, ingest renames the later.
        names.sort(key=lambda name: name.startswith(EXTRA))
        positions = facts[POSITION].to_numpy()
        for start, end in pairwise(positions.searchsorted(self.bounds)):
            if end > start:
                rows, words = facts.slice(start, end - start), None
                if self.reading.wanted is None:
                    words = texts(rows) if texts else self.texts(positions[start:end])
                yield Batch("episodes", rows.select(names), {} if words is None else {"texts": words})


def json_blocks(layout: Layout, reading: Reading) -> Blocks:
    return (decode(block, layout, reading) for block in line_blocks(reading))


@contextmanager
def read_responses(blocks: Blocks, layout: Layout, reading: Reading) -> Iterator[Responses]:
    reading.framework = layout.framework
    chosen = _chosen(reading)
    layout = replace(layout, fields={**layout.fields, **chosen})
    reading.column_names = {role: field.keys[0] for role, field in layout.fields.items() if len(field.keys) == 1}
    tables: list[pa.Table] = []
    keys: set[str] = set()
    with Spool(reading.scratch, reading.options.resources.buffer_bytes) as spool:
        for block in blocks:
            if not block.records:
                continue
            if chosen:
                keys.update(*block.records)
            try:
                facts, texts = columns_of(block, layout, reading)
            except RecursionError:
                raise reading.error("a row from here on is nested too deeply. Flatten it.", block.lines[0]) from None
            tables.append(facts)
            if texts is not None:
                spool.add(texts)
        for role, field in chosen.items():
            if keys and field.keys and not keys & {key := field.keys[0], key.partition(".")[0]}:
                raise reading.error(f"--column {role}={key} names no key of it. {did_you_mean(key, sorted(keys))}")
        facts = _joined(tables, reading)
        bounds = np.cumsum([0, *map(len, tables)])
        yield Responses(reading, facts.append_column(POSITION, pa.array(np.arange(len(facts)))), spool, bounds)


def column_or_nulls(facts: pa.Table, name: str, kind: pa.DataType) -> pa.ChunkedArray:
    return facts[name] if name in facts.column_names else pa.chunked_array([pa.nulls(len(facts), kind)])


def with_defaults(facts: pa.Table, **columns: object) -> pa.Table:
    """`facts` with each column or constant that is not None, unless a key of the dump has already given it."""
    for name, value in columns.items():
        if value is not None and name not in facts.column_names:
            is_column = isinstance(value, pa.Array | pa.ChunkedArray)
            facts = facts.append_column(name, value if is_column else constant(value, len(facts)))
    return facts


def _chosen(reading: Reading) -> dict[str, Field]:
    fields = {}
    for role, key in chosen_roles(reading.options.columns).items():
        role = "total_reward" if role == "reward" else role
        if role not in _ROLES.split():
            reading.warn(
                "TODO", f"--column {role}= does not apply to rollout dumps. These do: {listing(_ROLES.split(), 20)}"
            )
        else:
            kind = pa.float64() if role == "success" else ARROW_TYPES[TABLES["episodes"][role]]
            fields[role] = Field(kind, (key,) if key else ())
    return fields


def _joined(tables: list[pa.Table], reading: Reading) -> pa.Table:
    """The blocks as one table. An extra that is boolean in one and numeric in another is numeric."""
    if not tables:
        return pa.table({ROW: pa.array([], pa.int64())})
    types: dict[str, pa.DataType] = {}
    for field in (field for table in tables for field in table.schema):
        types[field.name] = field.type if types.get(field.name, field.type) == field.type else pa.float64()
    for name in [name for name in types if name.startswith(EXTRA)][MOST_EXTRAS:]:
        del types[name]
        reading.warn("TODO", f"only the first {MOST_EXTRAS} numeric extras are columns; the rest are in texts.extras")
    if len(tables) == 1:
        return tables[0].select(list(types))
    return pa.concat_tables(
        pa.table({name: column_or_nulls(table, name, kind).cast(kind) for name, kind in types.items()})
        for table in tables
    )


def _finished(facts: pa.Table, reading: Reading) -> pa.Table:
    rows = len(facts)
    chosen = chosen_roles(reading.options.columns)
    if chosen.get("group_id"):
        facts = with_columns(facts, {"group_basis": constant(BY_ID, rows)})
    _check_group_sizes(facts, reading)
    has_tokens = (
        bool(reading.options.reader_options.get("tokenizer"))
        or column_or_nulls(facts, "length", pa.int64()).null_count < rows
    )
    # Ids and prompts recur in the other files of a run, as from a second evaluation, and are other groups there.
    file = xxhash.xxh32_hexdigest(os.fsencode(reading.name or reading.path))
    columns = {
        "group_id": pc.binary_join_element_wise(facts["group_id"], file, "@"),
        "length": facts["length" if has_tokens else "response_chars"],
        "length_unit": constant("tokens" if has_tokens else "chars", rows),
        "task": constant("generate_sequences", rows),
    }
    flags = ["success"] if "success" in chosen else [EXTRA + name for name in FLAGS]
    if flag := next((name for name in flags if name in facts.column_names), None):
        columns["success"] = _success(facts[flag], chosen.get("success") or flag.removeprefix(EXTRA), reading)
    return with_defaults(with_columns(facts, columns), prompt_id=facts["_prompt_hash"])


def _success(flag: pa.ChunkedArray, name: str, reading: Reading) -> pa.ChunkedArray:
    """Partial credit is no success. Leaving it unknown would take the rate over the clear cases alone."""
    if flag.type == pa.bool_():
        return flag
    if pc.any(pc.greater(flag, 1)).as_py():
        reading.warn("TODO", f"'{name}' goes above 1, so it is not taken for a success flag")
        return pa.chunked_array([pa.nulls(len(flag), pa.bool_())])
    if pc.any(pc.and_(pc.greater(flag, 0), pc.less(flag, 1))).as_py():
        reading.warn("TODO", f"'{name}' has fractions, and only 1 counts as a success")
    return pc.if_else(pc.is_nan(flag), None, pc.equal(flag, 1))


def _check_group_sizes(facts: pa.Table, reading: Reading) -> None:
    keys = [name for name in ("iteration", "group_id") if name in facts.column_names]
    by_text = facts.select(keys).filter(pc.equal(facts["group_basis"], BY_TEXT))
    if not by_text.num_rows:
        return
    sizes = by_text.group_by(keys, use_threads=False).aggregate([([], "count_all")])["count_all"]
    if len(pc.unique(sizes)) > 1:
        reading.warn(
            "TODO",
            "groups were found by prompt text, and differ in size: prompts with the same text may have been merged, "
            "or the file is unfinished. If a key names the prompt, pass --column group_id=KEY",
        )


def _is_stored(name: str, reading: Reading) -> bool:
    if name.startswith(EXTRA):
        return reading.keeps(name.removeprefix(EXTRA))
    return name == ROW or not name.startswith("_")
