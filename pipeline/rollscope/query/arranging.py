"""--sort and --columns: the order of a result's rows, and which of its columns it keeps."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from rollscope.errors import UsageError, did_you_mean, listing
from rollscope.plaintext import sql_name
from rollscope.query.result import Result, Row, Stream

_FLOATS = ("FLOAT", "DOUBLE")
_POSITION = "_rollscope_position"


def column_named(asked: str, columns: Collection[str], option: str) -> str:
    """The name as the table spells it. Letter case need not match, and `lr` will do for the only `optim.lr`."""
    if asked in columns:
        return asked
    for name in columns:
        if name.lower() == asked.lower():
            return name
    dotted = [name for name in columns if name.lower().endswith(f".{asked.lower()}")]
    if len(dotted) == 1:
        return dotted[0]
    if dotted:
        raise UsageError(f"{option}: '{asked}' could be any of {listing(dotted)}. Give the whole name.")
    raise UsageError(f"{option}: there is no column '{asked}'. {did_you_mean(asked, columns)}")


def order_terms(sort: Sequence[str], columns: Mapping[str, str]) -> list[str]:
    """The terms of an ORDER BY that sorts as `sorted_by` does. `columns` has names and DuckDB types."""
    terms = []
    for name, is_descending in _sort_keys(sort, columns):
        if columns[name] in _FLOATS:
            terms.append(f"isnan({sql_name(name)}) NULLS LAST")
        terms.append(f"{sql_name(name)} {'DESC' if is_descending else 'ASC'} NULLS LAST")
    return terms


def sorted_by(result: Result, sort: Sequence[str]) -> Result:
    """`sort` has columns, each with a leading minus for descending order.

    In either direction NaN comes after the numbers, and unknown values come last. Ties keep their order.
    """
    if not sort:
        return result
    if isinstance(result, Stream):
        assert result.relation is not None
        numbered = result.relation.project(f"*, row_number() OVER () AS {_POSITION}")
        ordered = numbered.order(", ".join([*order_terms(sort, result.columns), _POSITION]))
        return replace(result, relation=ordered.project(f"* EXCLUDE ({_POSITION})"))
    rows = list(result)
    # Each sort keeps the order of its ties, so the key that counts most is applied last.
    for name, is_descending in reversed(_sort_keys(sort, result.columns)):
        rows = _sorted_rows(rows, list(result.columns).index(name), is_descending)
    return replace(result, rows=rows)


def with_columns(result: Result, names: Sequence[str]) -> Result:
    """Only these columns, in this order. The names must be spelled as in the result."""
    columns = {name: result.columns[name] for name in names}
    if isinstance(result, Stream):
        assert result.relation is not None
        return replace(result, columns=columns, relation=result.relation.project(", ".join(map(sql_name, columns))))
    positions = [list(result.columns).index(name) for name in columns]
    return Result(columns, [tuple(row[position] for position in positions) for row in result], result.notices)


def first_rows(result: Result, count: int) -> Result:
    if isinstance(result, Stream):
        assert result.relation is not None
        return replace(result, relation=result.relation.limit(count))
    return replace(result, rows=result.rows[:count])


def _sort_keys(sort: Sequence[str], columns: Collection[str]) -> list[tuple[str, bool]]:
    """Each column, and whether it descends."""
    return [(column_named(key.removeprefix("-"), columns, "--sort"), key.startswith("-")) for key in sort]


def _sorted_rows(rows: list[Row], position: int, is_descending: bool) -> list[Row]:
    known, not_numbers, unknown = [], [], []
    for row in rows:
        value = row[position]
        if value is None:
            unknown.append(row)
        elif isinstance(value, float) and math.isnan(value):
            not_numbers.append(row)
        else:
            known.append(row)
    known.sort(key=lambda row: _comparable(row[position]), reverse=is_descending)
    return known + not_numbers + unknown


def _comparable(value: Any) -> Any:
    """Python cannot compare dicts, or lists that hold None, so these sort as their text."""
    return str(value) if isinstance(value, dict | list) else value
