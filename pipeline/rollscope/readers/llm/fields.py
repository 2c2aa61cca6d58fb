"""Turns a block of a dump's records into typed columns, and their texts."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, compress
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from rollscope.readers.base import ROW
from rollscope.readers.llm.messages import generated_text, is_plain, stored_text
from rollscope.readers.llm.tokens import count_tokens
from rollscope.readers.reading import Reading
from rollscope.readers.text.json_rows import flat_objects, json_objects
from rollscope.readers.text.stream import Block
from rollscope.readers.unify import column_of
from rollscope.readers.values import convert

Record = dict[str, Any]

# Starts the name of a column that is the source's own. Ingest takes it off, and renames what would then collide.
EXTRA = "="
# In order of preference.
FLAGS = ("acc", "success", "is_success", "is_correct", "correct")
MOST_EXTRAS = 256
# An answer that happens to be a number is no measurement.
_ANSWERS = {"gts", "pred", "answer", "ground_truth"}
_NUMERIC = {bool, int, float}
_EXPECTED = {pa.float64(): "a number", pa.int64(): "a whole number", pa.bool_(): "true or false"}
_encoder = msgspec.json.Encoder(enc_hook=str)


@dataclass(frozen=True)
class Field:
    """Where a column comes from: the first of the keys that has a value. `a.b` is key `b` of the object `a`."""

    kind: pa.DataType
    keys: tuple[str, ...]
    required: bool = False


@dataclass(frozen=True)
class Layout:
    """The keys of one format."""

    framework: str
    prompt: str
    response: str
    fields: Mapping[str, Field]
    # Objects whose numbers become columns too, and what the columns' names start with.
    nested: tuple[tuple[str, str], ...] = ()

    @property
    def required(self) -> list[str]:
        return [self.prompt, self.response, *(field.keys[0] for field in self.fields.values() if field.required)]


class Decoded(NamedTuple):
    """A block of a dump."""

    lines: Sequence[int]
    records: list[Record]
    # The prompts and responses, if the records have all other keys but not those.
    texts: tuple[pa.Array, pa.Array] | None = None


def decode(block: Block, layout: Layout, reading: Reading) -> Decoded:
    """Texts are most of a dump, so where its rows are uniform they go to Arrow without becoming Python strings."""
    texts = [layout.prompt, layout.response]
    table = None if set(texts) & set(reading.options.columns.values()) else flat_objects(block)
    types = {field.name: field.type for field in table.schema} if table else {}
    if (
        table
        and types.keys() >= set(layout.required)
        and all(types[key] == pa.string() for key in texts)
        # The answer 18 must not become 18.0 because another is 0.5.
        and not any(types.get(key) == pa.float64() for key in _ANSWERS)
    ):
        prompts, responses = (table[key].chunk(0) for key in texts)
        lines = range(block.first_line, block.first_line + block.lines)
        return Decoded(lines, table.drop_columns(texts).to_pylist(), (prompts, responses))
    return Decoded(*json_objects(block, reading))


def columns_of(decoded: Decoded, layout: Layout, reading: Reading) -> tuple[pa.Table, pa.Table | None]:
    """The good rows' figures, and their texts if those are wanted. The records are used up."""
    lines, records, ready = decoded
    keys = list(records[0] if ready else dict.fromkeys(chain.from_iterable(records)))
    is_uniform = ready or (min(map(len, records)) == len(keys) and set(layout.required).issubset(keys))
    bad = set() if is_uniform else _incomplete(lines, records, layout, reading)
    columns = {ROW: pa.array(np.array(lines, np.int64))}
    for name, field in layout.fields.items():
        if given := [key for key in field.keys if key in keys or key.partition(".")[0] in keys]:
            columns[name] = pc.coalesce(*(_typed(lines, records, key, field.kind, bad, reading) for key in given))
    prompts, responses, generated = (*ready, ready[1]) if ready else _texts(records, layout)
    columns["_prompt_hash"] = _hashes(prompts)
    columns["response_chars"] = pc.utf8_length(generated).cast(pa.int64())
    if reading.options.reader_options.get("tokenizer"):
        known = columns.get("length", pa.nulls(len(records), pa.int64()))
        uncounted = pc.if_else(pc.is_null(known), generated, pa.scalar(None, pa.string()))
        columns["length"] = pc.coalesce(
            known, count_tokens(pa.chunked_array(uncounted), reading.options.reader_options.get("tokenizer"))
        )
    taken = {layout.prompt, layout.response, *(key for field in layout.fields.values() for key in field.keys)}
    columns |= _numeric_extras(records, [key for key in keys if key not in taken], layout)

    facts, texts = pa.table(columns), None
    if reading.wanted is None:
        texts = pa.table({"prompt": prompts, "response": responses, "extras": _extras(records, layout.required)})
    if bad:
        good = pa.array([line not in bad for line in lines], pa.bool_())
        return facts.filter(good), None if texts is None else texts.filter(good)
    return facts, texts


def _texts(records: list[Record], layout: Layout) -> tuple[pa.Array, pa.Array, pa.Array]:
    """The prompts, the responses, and what the model wrote of those."""
    prompts = stored_text([record.get(layout.prompt) for record in records])
    written = [record.get(layout.response) for record in records]
    responses = stored_text(written)
    return prompts, responses, responses if is_plain(written) else generated_text(written)


def _incomplete(lines: Sequence[int], records: list[Record], layout: Layout, reading: Reading) -> set[int]:
    required = set(layout.required)
    bad = set()
    for line, record in compress(zip(lines, records, strict=True), [not each.keys() >= required for each in records]):
        reading.bad_rows(line, "the row lacks this key", min(required - record.keys()))
        bad.add(line)
    return bad


def _values(records: list[Record], key: str) -> list[Any]:
    outer, dot, inner = key.partition(".")
    if not dot:
        return [record.get(key) for record in records]
    return [held.get(inner) if isinstance(held := each.get(outer), dict) else each.get(key) for each in records]


def _typed(
    lines: Sequence[int], records: list[Record], key: str, kind: pa.DataType, bad: set[int], reading: Reading
) -> pa.ChunkedArray:
    """One key's values. Lines where it is not of the type are reported, and added to `bad`."""
    values = _values(records, key)
    converted = convert(pa.chunked_array([column_of(values)]), kind)
    for index in () if converted.bad is None else np.flatnonzero(converted.bad.to_numpy()).tolist():
        if lines[index] not in bad:
            reading.bad_rows(lines[index], f"{values[index]!r:.60} is not {_EXPECTED.get(kind, 'one value')}", key)
            bad.add(lines[index])
    return converted.values


def _hashes(texts: pa.Array) -> pa.Array:
    coded = texts.dictionary_encode()
    digests = map(xxhash.xxh3_64_hexdigest, coded.dictionary.view(pa.binary()).to_pylist())
    return pa.array(digests, pa.string()).take(coded.indices)


def _numeric_extras(records: list[Record], keys: list[str], layout: Layout) -> dict[str, pa.Array]:
    paths = {key: key for key in keys if key not in _ANSWERS}
    for outer, prefix in layout.nested:
        objects = (held for record in records if isinstance(held := record.get(outer), dict))
        paths |= {prefix + key: f"{outer}.{key}" for key in dict.fromkeys(chain.from_iterable(objects))}
    columns: dict[str, pa.Array] = {}
    for name, path in paths.items():
        if name and name.isprintable() and (column := _numbers(_values(records, path), name in FLAGS)) is not None:
            columns[EXTRA + name] = column
            if len(columns) > MOST_EXTRAS:
                break
    return columns


def _numbers(values: list[Any], is_flag: bool) -> pa.Array | None:
    """The booleans or numbers among the values, with null for the rest. None if there are none."""
    kinds = set(map(type, values)) - {type(None)}
    # verl writes NumPy's booleans as text.
    if str in kinds and (is_flag or all(value in ("True", "False") for value in values if isinstance(value, str))):
        values = [_spelled(value) if isinstance(value, str) else value for value in values]
        kinds = set(map(type, values)) - {type(None)}
    if not kinds & _NUMERIC:
        return None
    if kinds in ({bool}, {float}):
        return pa.array(values)
    # Through text, a whole number too large for a float becomes infinite instead of raising.
    floats = [float(str(+value)) if type(value) in _NUMERIC else None for value in values]
    return pa.array(floats, pa.float64())


def _spelled(text: str) -> bool | float | None:
    with suppress(ValueError):
        return float(text)
    return {"true": True, "false": False}.get(text.strip().lower())


def _extras(records: list[Record], left_out: list[str]) -> pa.Array:
    for key in left_out:
        for record in records:
            record.pop(key, None)
    return pa.array([_encoder.encode(record) if record else None for record in records], pa.binary()).view(pa.string())
