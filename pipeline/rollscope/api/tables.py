"""The store's tables, as Polars frames."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

import msgspec

from rollscope.api.data import Data, frame, opened, raise_warnings
from rollscope.errors import UsageError, did_you_mean
from rollscope.mstx.detect import named_configs
from rollscope.mstx.model import Config
from rollscope.options import IngestOptions, ReadArguments
from rollscope.query import listing
from rollscope.query.duckdb_errors import translated_errors
from rollscope.query.lazy import lazy_table
from rollscope.query.selection import Names, Selection
from rollscope.query.session import Session
from rollscope.store.sql_library import public_views

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Episode:
    """One episode's row, and its steps with all of their columns or, for an LLM response, its group."""

    episode: dict[str, Any]
    steps: "pl.DataFrame"
    group: "pl.DataFrame"


def sql(
    query: str, data: Data = None, parameters: dict[str, Any] | None = None, **options: Unpack[ReadArguments]
) -> "pl.DataFrame":
    """Run SQL with every view and macro defined. `parameters` are bound to `$name`."""
    with opened(data, Selection(), IngestOptions.of(options)) as session:
        return frame(session.stream(query, parameters))


def runs(data: Data = None, **options: Unpack[ReadArguments]) -> "pl.DataFrame":
    """One row per run, with its totals and config."""
    with opened(data, Selection(), IngestOptions.of(options), wanted=frozenset()) as session:
        return frame(listing.runs(session))


def config(data: Data = None, *, framework: str | None = None, algorithm: str | None = None) -> "pl.DataFrame":
    """A store's MSTX config table."""
    with opened(data, Selection(), IngestOptions(), wanted=frozenset()) as session:
        configs = named_configs(msgspec.convert(session.manifest.configs, list[Config]), framework, algorithm)
        return frame(listing.config(session, [each.key for each in configs]))


def episodes(
    data: Data = None,
    *,
    run: Names = None,
    where: str | None = None,
    sort: Names = None,
    limit: int | None = None,
    **options: Unpack[ReadArguments],
) -> "pl.DataFrame":
    """The selected episodes. `sort` is written as in '-total_reward,length'. A `limit` of 0 is none."""
    selection = Selection.of(run, where)
    with opened(data, selection, IngestOptions.of(options)) as session, translated_errors():
        raise_warnings(session.warnings)
        return listing.episodes(session, selection, Selection.of(by=sort).by, limit or None).to_polars()


def show(episode_id: int, data: Data = None, *, limit: int | None = None, **options: Unpack[ReadArguments]) -> Episode:
    """One episode, read without scanning the others' steps."""
    with opened(data, Selection(), IngestOptions.of(options)) as session:
        shown = listing.show(session, episode_id, limit or None)
        return Episode(shown.episode.records()[0], frame(shown.steps), shown.group.to_polars())


def scan(table: str, data: Data = None, *, run: str | None = None, **options: Unpack[ReadArguments]) -> "pl.LazyFrame":
    """Any view as a lazy frame on the store as it is now. The table 'transitions' needs `run`."""
    if table not in (tables := [*public_views(), "transitions"]):
        raise UsageError(f"There is no table '{table}'. {did_you_mean(table, tables)}")
    if not isinstance(run, str | None):
        raise UsageError("scan takes one run. For several, filter the frame.")
    if table == "transitions" and run is None:
        raise UsageError("Runs differ in the shapes of their steps, so scan('transitions') needs run='NAME'.")
    selection = Selection.of(run)
    with opened(data, selection, IngestOptions.of(options)) as session:
        session.manifest.require_runs(selection.runs)
        raise_warnings(session.warnings)
        if session.is_throwaway:
            return lazy_table(session, table, run).collect().lazy()
        # A connection of its own, since Polars may read several frames at once.
        return lazy_table(Session(session.root, session.resources), table, run)
