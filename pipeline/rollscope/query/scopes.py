"""Divides a selection into scopes, whose returns are on one scale, and those into series that are never pooled."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Self

from rollscope.errors import UsageError
from rollscope.plaintext import sql_name, sql_text
from rollscope.query.selection import Selection
from rollscope.query.session import Session

MAX_SERIES = 100_000
# No series pools episodes that differ in one of these.
KEPT_APART = ("run", "env", "policy", "split", "length_unit")


@dataclass(frozen=True)
class ScopeName:
    """One env or, where that is unknown, one run."""

    env: str | None
    runs: tuple[str, ...]
    episodes: int

    @property
    def name(self) -> str:
        return self.runs[0] if self.env is None else self.env

    @property
    def id(self) -> str:
        return f"{'run' if self.env is None else 'env'}:{self.name}"


@dataclass(frozen=True)
class Scope(ScopeName):
    # Its episodes. `by` has the keys that tell its series apart.
    selection: Selection
    # The keys' values for each series in the selection.
    series: list[tuple[Any, ...]]
    # The SQL of `series_digest`, and its value for each of those series.
    digest_sql: str
    digests: list[int]

    def only(self, places: Collection[int]) -> Self:
        """With the series at these places, in the order that they had."""
        if len(places) == len(self.series):
            return self
        digests = [self.digests[place] for place in sorted(places)]
        selection = self.selection.narrowed(f"{self.digest_sql} IN ({', '.join(map(str, digests))})")
        series = [self.series[place] for place in sorted(places)]
        return replace(self, selection=selection, series=series, digests=digests)


def kept_apart(session: Session, selection: Selection) -> Selection:
    """The selection, grouped by all that must not be pooled, then by its own keys."""
    keys = (*(key for key in KEPT_APART if key != "split" or not selection.pool_splits), *selection.by)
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


def series_digest(apart: Selection) -> str:
    """The SQL of a number that tells an episode's series."""
    return f"hash({_listed(apart.by)})"


def scope_names(session: Session, apart: Selection) -> list[ScopeName]:
    """Those with iterations come first, then named envs, by size."""
    rows, parameters = session.selected(apart)
    found = session.fetch(
        f"SELECT env, list(DISTINCT run ORDER BY run) AS _runs, count(*) {rows} GROUP BY env, if(env IS NULL, run, '') "
        "ORDER BY count(iteration) = 0, env IS NULL, count(*) DESC, env, _runs",
        parameters,
    ).rows
    return [ScopeName(env, tuple(runs), count) for env, runs, count in found]


def scope_of(session: Session, apart: Selection, named: ScopeName) -> Scope:
    selection = replace(apart, runs=named.runs).narrowed(equals("env", named.env))
    rows, parameters = session.selected(selection)
    keys = _listed(apart.by)
    query = f"SELECT {series_digest(apart)}, {keys} {rows} GROUP BY {keys} ORDER BY {keys}"
    found = {digest: values for digest, *values in session.fetch(query, parameters)}
    # Only the keys that differ name the series. Values are compared by repr, since one can be NaN or a list.
    varying = [index for index in range(len(apart.by)) if len({repr(values[index]) for values in found.values()}) > 1]
    series = [tuple(values[index] for index in varying) for values in found.values()]
    selection = replace(selection, by=tuple(apart.by[index] for index in varying))
    return Scope(named.env, named.runs, named.episodes, selection, series, series_digest(apart), list(found))


def _listed(keys: tuple[str, ...]) -> str:
    return ", ".join(map(sql_name, keys))
