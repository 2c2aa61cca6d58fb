"""The store's tables, as Polars frames."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Unpack

import msgspec

from rollscope.api.data import Data, frame, opened, raise_warnings
from rollscope.api.wording import naming_arguments
from rollscope.errors import UsageError, did_you_mean
from rollscope.mstx.detect import named_configs
from rollscope.mstx.model import Config
from rollscope.options import IngestOptions, ReadArguments
from rollscope.query import listing
from rollscope.query.duckdb_errors import translated_errors
from rollscope.query.lazy import lazy_table
from rollscope.query.notices import data_notices, tables_behind
from rollscope.query.selection import Names, Selection, names_in
from rollscope.query.session import Session
from rollscope.store.sql_library import public_views
from rollscope.transcripts.rollout import rollout_of

if TYPE_CHECKING:
    import polars as pl


def _no_rows() -> "pl.DataFrame":
    import polars as pl

    return pl.DataFrame()


@dataclass(frozen=True)
class Episode:
    """One episode's row, and its steps with all of their columns or, for an LLM response, its group.

    `messages`, `tool_calls` and `reward_parts` are its rows of the views of those names, without `episode_id`.
    """

    episode: dict[str, Any]
    steps: "pl.DataFrame"
    group: "pl.DataFrame"
    messages: "pl.DataFrame" = field(default_factory=_no_rows)
    tool_calls: "pl.DataFrame" = field(default_factory=_no_rows)
    reward_parts: "pl.DataFrame" = field(default_factory=_no_rows)


@naming_arguments
def sql(
    query: str, data: Data = None, parameters: dict[str, Any] | None = None, **reading: Unpack[ReadArguments]
) -> "pl.DataFrame":
    """Run SQL with every view and macro defined.

    Args:
        query: The SQL.
        data: A store, one or more paths, or an Arrow, Polars or pandas table. By default the default store.
        parameters: The values of the query's `$name` placeholders.
        **reading: How to read paths or a table, as for `ingest`; and `threads` and `memory_limit`.
    """
    with opened(data, Selection(), IngestOptions.of(reading)) as session:
        return frame(listing.sql(session, query, parameters))


@naming_arguments
def runs(data: Data = None, **reading: Unpack[ReadArguments]) -> "pl.DataFrame":
    """One row per run, with its totals and config.

    Args:
        data: A store, one or more paths, or an Arrow, Polars or pandas table. By default the default store.
        **reading: How to read paths or a table, as for `ingest`; and `threads` and `memory_limit`.
    """
    with opened(data, Selection(), IngestOptions.of(reading), wanted=frozenset()) as session:
        return frame(listing.runs(session))


@naming_arguments
def config(data: Data = None, *, framework: str | None = None, algorithm: str | None = None) -> "pl.DataFrame":
    """A store's MSTX config table.

    Args:
        data: A store, one or more paths, or an Arrow, Polars or pandas table. By default the default store.
        framework: Only the configs of this framework.
        algorithm: Only the configs of this algorithm.
    """
    with opened(data, Selection(), IngestOptions(), wanted=frozenset()) as session:
        configs = named_configs(msgspec.convert(session.manifest.configs, list[Config]), framework, algorithm)
        return frame(listing.config(session, [each.key for each in configs]))


@naming_arguments
def episodes(
    data: Data = None,
    *,
    run: Names = None,
    where: str | None = None,
    sort: Names = None,
    limit: int | None = None,
    **reading: Unpack[ReadArguments],
) -> "pl.DataFrame":
    """The selected episodes, with their labels and other columns.

    Args:
        data: A store, one or more paths, or an Arrow, Polars or pandas table. By default the default store.
        run: Only this run, or these runs.
        where: Only the episodes for which this SQL is true, such as "env = 'CartPole-v1'".
        sort: The columns to order by, with a minus for descending, as in '-total_reward,length'. By default the id.
        limit: At most this many rows. None or 0 gives all.
        **reading: How to read paths or a table, as for `ingest`; and `threads` and `memory_limit`.
    """
    selection = Selection.of(run, where)
    with opened(data, selection, IngestOptions.of(reading)) as session, translated_errors():
        result = listing.episodes(session, selection, names_in(sort), limit or None)
        # A caller who gave a limit needs no telling that it applied.
        raise_warnings([notice for notice in result.notices if notice.code != listing.ROWS_NOT_SHOWN])
        return result.to_polars()


@naming_arguments
def show(
    episode_id: int,
    data: Data = None,
    *,
    limit: int | None = None,
    group: bool = False,
    shapes: bool = False,
    **reading: Unpack[ReadArguments],
) -> Episode:
    """One episode, read without scanning the others' steps.

    Args:
        episode_id: Its id, as `episodes` lists it.
        data: A store, one or more paths, or an Arrow, Polars or pandas table. By default the default store.
        limit: At most this many steps. None or 0 gives all.
        group: Compare a rollout with its siblings: each row of `group` gains `turns`, `tool_calls`, `failed_calls`,
            `tools`, `reward_parts`, `differs_at` and `snippet`.
        shapes: Give each frame as a text such as '<480x640x3 values>', so that the frames need not fit in memory.
        **reading: How to read paths or a table, as for `ingest`; and `threads` and `memory_limit`.
    """
    with opened(data, Selection(), IngestOptions.of(reading)) as session:
        rollout = rollout_of(session, episode_id, limit or None, compared=group, shapes=shapes)
        return Episode(
            episode=rollout.shown.episode.records()[0],
            steps=frame(rollout.shown.steps),
            group=rollout.shown.group.to_polars(),
            messages=rollout.messages.to_polars(),
            tool_calls=rollout.tool_calls.to_polars(),
            reward_parts=rollout.reward_parts.to_polars(),
        )


@naming_arguments
def scan(table: str, data: Data = None, *, run: str | None = None, **reading: Unpack[ReadArguments]) -> "pl.LazyFrame":
    """Any view as a lazy frame on the store as it is now.

    Args:
        table: The name of a view, such as 'episodes' or 'steps'; or 'transitions', for steps with all their columns.
        data: A store, one or more paths, or an Arrow, Polars or pandas table. By default the default store.
        run: Only this run. 'transitions' needs one.
        **reading: How to read paths or a table, as for `ingest`; and `threads` and `memory_limit`.
    """
    tables = [*public_views(), "transitions"]
    if table not in tables:
        raise UsageError(f"There is no table '{table}'. {did_you_mean(table, tables)}")
    if not isinstance(run, str | None):
        raise UsageError("scan takes one run. For several, filter the frame.")
    if table == "transitions" and run is None:
        raise UsageError("Runs differ in the shapes of their steps, so scan('transitions') needs run='NAME'.")
    selection = Selection.of(run)
    options = IngestOptions.of(reading)
    with opened(data, selection, options) as session:
        session.manifest.require_runs(selection.runs)
        raise_warnings(data_notices(session, selection, tables_behind(table)))
        if session.is_throwaway:
            return lazy_table(session, table, run).collect().lazy()
        # A connection of its own, since Polars may read several frames at once.
        own = Session(session.root, session.resources, options.profiled_iterations, options.signals)
        return lazy_table(own, table, run)
