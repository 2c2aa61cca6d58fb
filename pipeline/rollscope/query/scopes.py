"""Divides a selection into scopes, whose returns are on one scale, and those into series that are never pooled."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from rollscope.errors import UsageError
from rollscope.plaintext import sql_name, sql_text
from rollscope.query.selection import Selection
from rollscope.query.session import Session

MAX_SERIES = 100_000


@dataclass(frozen=True)
class Scope:
    """One env or, where that is unknown, one run."""

    env: str | None
    runs: tuple[str, ...]
    episodes: int
    # Its episodes. `by` has the keys that tell its series apart.
    selection: Selection
    # The keys' values for each series in the selection, and the number that there were before the limit.
    series: list[tuple[Any, ...]]
    all_series: int


class _Series(NamedTuple):
    episodes: int
    # DuckDB's hash of the values, by which a query can select the series.
    digest: int
    values: list[Any]


def kept_apart(session: Session, selection: Selection) -> Selection:
    """The selection, grouped by all that must not be pooled, then by its own keys."""
    split = () if selection.pool_splits else ("split",)
    keys = ("run", "env", "policy", *split, "length_unit", *selection.by)
    apart = session.checked(Selection(selection.runs, selection.where, keys, pool_splits=True))
    rows, parameters = session.selected(apart)
    ((count,),) = session.fetch(f"SELECT count(DISTINCT hash({_listed(apart.by)})) {rows}", parameters)
    if count > MAX_SERIES:
        raise UsageError(f"A report is limited to {MAX_SERIES:,} groups, not {count:,}. Use less --by, or --where.")
    return apart


def equals(column: str, text: str | None) -> str:
    if text is None:
        return f"{column} IS NULL"
    # A literal cannot hold the character NUL.
    literal = " || chr(0) || ".join(sql_text(part) for part in text.split("\0"))
    return f"{column} = ({literal})"


def scopes(session: Session, apart: Selection, most: int, most_series: int) -> tuple[list[Scope], int]:
    """The first `most` scopes and the number of all. Those with iterations come first, then named envs, by size."""
    rows, parameters = session.selected(apart)
    found = session.fetch(
        f"SELECT env, list(DISTINCT run ORDER BY run) AS _runs, count(*) {rows} GROUP BY env, if(env IS NULL, run, '') "
        "ORDER BY count(iteration) = 0, env IS NULL, count(*) DESC, env, _runs",
        parameters,
    ).rows
    chosen = [_scope(session, apart, env, tuple(runs), count, most_series) for env, runs, count in found[:most]]
    return chosen, len(found)


def _scope(
    session: Session, apart: Selection, env: str | None, runs: tuple[str, ...], episodes: int, most: int
) -> Scope:
    selection = replace(apart, runs=runs).narrowed(equals("env", env))
    rows, parameters = session.selected(selection)
    keys = _listed(apart.by)
    query = f"SELECT count(*), hash({keys}), {keys} {rows} GROUP BY {keys} ORDER BY {keys}"
    found = [_Series(size, digest, values) for size, digest, *values in session.fetch(query, parameters)]
    # Only the keys that differ name the series. Values are compared by repr, since one can be NaN or a list.
    varying = [index for index in range(len(apart.by)) if len({repr(each.values[index]) for each in found}) > 1]
    largest = {each.digest for each in sorted(found, key=lambda each: -each.episodes)[:most]}
    if len(found) > most:
        selection = selection.narrowed(f"hash({keys}) IN ({', '.join(map(str, sorted(largest)))})")
    series = [tuple(each.values[index] for index in varying) for each in found if each.digest in largest]
    selection = replace(selection, by=tuple(apart.by[index] for index in varying))
    return Scope(env, runs, episodes, selection, series, len(found))


def _listed(keys: tuple[str, ...]) -> str:
    return ", ".join(map(sql_name, keys))
