"""episodes, show and runs."""

from dataclasses import replace
from typing import Any

import click

from rollscope.cli import options
from rollscope.cli.drawing import draw_card, draw_known
from rollscope.cli.messages import styled
from rollscope.cli.options import Command, Given, output_of, selection_of, session_of
from rollscope.cli.output import Output
from rollscope.plaintext import for_terminal
from rollscope.query import listing
from rollscope.query.result import Result

_TABLE_ROWS = 20
# What the table format leaves to `show` and to the other formats.
_DETAILS = (
    "done",
    "first_step",
    "last_step",
    "framework",
    "algorithm",
    "backend",
    "group_id",
    "group_basis",
    "t_start",
)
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
        _output_of_sorted(given).write(result, _draw_episodes)


@click.command(cls=Command)
@click.argument("episode_id", metavar="ID", type=click.IntRange(0, 2**63 - 1))
@options.stacked(_limit, options.source)
def show(episode_id: int, **given: Any) -> None:
    """Show one episode and its steps, or a response and its group. ID is an episode_id from `rollscope episodes`."""
    with session_of(given, whole=True) as session:
        shown = listing.show(session, episode_id, _limit_of(given), output_of(given).sort)
        rows = shown.group.warn(*shown.steps.notices) if shown.group.rows else shown.steps
        (episode,) = shown.episode.records()
        _output_of_sorted(given).write(rows, lambda rows: _draw_episode(shown.episode, rows), episode=episode)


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


def _draw_episodes(result: Result) -> str:
    result = Result(result.columns, list(result))  # A stream is read only once.
    hidden = list(_DETAILS)
    if set(result.column("length_unit")) <= {"steps"}:
        hidden.append("length_unit")
    return draw_known(result.without(hidden))


def _draw_episode(episode: Result, rows: Result) -> str:
    (record,) = episode.records()
    parts = [draw_card(episode.without(listing.TEXTS), skip_unknown=True)]
    for name in listing.TEXTS:
        if record.get(name):
            # Indented, so that no line of a model's output can pass for one of ours.
            text = for_terminal(str(record[name]), keep="\n\t").replace("\n", "\n  ")
            parts.append(f"{styled(name, bold=True)}\n  {text}")
    if record["group_id"] is not None:
        parts.append(f"{styled('group', bold=True)}\n{draw_known(rows.without(['length_unit']))}")
    else:
        steps = rows.without(["run", "episode_id"])
        if steps.rows:
            parts.append(draw_known(steps))
    return "\n\n".join(parts)
