"""episodes, show and runs."""

from dataclasses import replace
from typing import Any

import click

from rollscope.cli import options
from rollscope.cli.drawing import draw_known
from rollscope.cli.episode_page import draw_beside_siblings, draw_episode
from rollscope.cli.episode_table import draw_episodes
from rollscope.cli.options import Command, Given, output_of, selection_of, session_of
from rollscope.cli.output import Output
from rollscope.cli.quoting import Page
from rollscope.query import listing
from rollscope.query.result import Result
from rollscope.transcripts.rollout import rollout_of

_TABLE_ROWS = 20
_limit = click.option(
    "--limit",
    type=click.IntRange(0),
    metavar="N",
    help=f"At most N rows; 0 for all. [default: {_TABLE_ROWS} in a table, else all]",
)


@click.command(cls=Command)
@options.stacked(_limit, options.filtered)
def episodes(**given: Any) -> None:
    """List episodes, by episode_id. The best ten are `--sort -total_reward --limit 10`."""
    with session_of(given, whole=True) as session:
        result = listing.episodes(session, selection_of(given), output_of(given).sort, _limit_of(given))
        output = _output_of_sorted(given)
        output.write(result, lambda rows: draw_episodes(rows, session, Page(output.width)))


@click.command(cls=Command)
@click.argument("episode_id", metavar="ID", type=click.IntRange(0, 2**63 - 1))
@click.option("--group", is_flag=True, help="Set a rollout beside the others of its group, and say how they differ.")
@click.option("--full", is_flag=True, help="Leave nothing out of long messages.")
@click.option("--shapes", is_flag=True, help="Give frames by their shape in JSON, CSV and Parquet too.")
@options.stacked(_limit, options.source)
def show(episode_id: int, group: bool, full: bool, shapes: bool, **given: Any) -> None:
    """Show one episode and its steps, or a rollout as a transcript. ID is an episode_id from `rollscope episodes`."""
    output, limit = _output_of_sorted(given), _limit_of(given)
    page = Page(output.width, is_full=full)
    with session_of(given, whole=True) as session:
        rollout = rollout_of(
            session, episode_id, limit, output_of(given).sort, compared=group, shapes=shapes or output.is_for_people
        )
        shown = rollout.shown

        def draw(rows: Result) -> str:
            return draw_beside_siblings(rollout, rows, page, limit) if group else draw_episode(rollout, rows, page)

        output.write(
            shown.group.warn(*shown.steps.notices) if shown.group.rows else shown.steps,
            draw,
            episode=shown.episode.records()[0],
            messages=rollout.messages.records(),
            tool_calls=rollout.tool_calls.records(),
            reward_parts=rollout.reward_parts.records(),
        )


@click.command(cls=Command)
@options.source
def runs(**given: Any) -> None:
    """List the runs, with their sizes and configs."""
    with session_of(given) as session:
        output_of(given).write(listing.runs(session), draw_known)


def _output_of_sorted(given: Given) -> Output:
    """A query with a limit has to sort its rows itself."""
    return replace(output_of(given), sort=())


def _limit_of(given: Given) -> int | None:
    if given["limit"] is None and output_of(given).format == "table":
        return _TABLE_ROWS
    return given["limit"] or None
