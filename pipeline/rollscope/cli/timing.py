"""time and stragglers."""

from typing import Any

import click

from rollscope.cli import options
from rollscope.cli.drawing import bar, draw_known, without
from rollscope.cli.messages import styled
from rollscope.cli.options import Command, output_of, selection_of, session_of
from rollscope.query.result import Result


@click.command(cls=Command)
@options.stacked(options.by, options.window, options.filtered)
def time(**given: Any) -> None:
    """Say where the time went, from traces and trainer logs.

    The groups are role and task, unless --by names others, such as iteration, rank or micro_batch_type.
    """
    from rollscope.metrics.time import timing

    with session_of(given) as session:
        output_of(given).write(timing.time(session, selection_of(given)), _draw_time)


@click.command(cls=Command)
@options.stacked(options.by, options.window, options.filtered)
def stragglers(**given: Any) -> None:
    """Name the slowest rank of each task, and how long the others waited.

    The groups are run and task, and any that --by adds.
    """
    from rollscope.metrics.time import timing

    with session_of(given) as session:
        result = timing.stragglers(session, selection_of(given))
        output_of(given).write(result, lambda rows: draw_known(rows, quiet=rows.columns))


def _draw_time(result: Result) -> str:
    hidden = ["iteration_basis"] * ("iteration" not in result.columns)
    if {"role", "task"} & result.columns.keys() or all(result.column("attributed")):
        hidden.append("attributed")
    shares = result.column("share")
    shown = without(result, hidden)
    lines = draw_known(shown, quiet=shown.columns).split("\n")
    width = max(map(len, click.unstyle("\n".join(lines)).split("\n")))
    rows = (
        f"{line:<{width}}  {bar(share or 0, 1, 20)}".rstrip() for line, share in zip(lines[2:], shares, strict=True)
    )
    note = "Traced iterations and the other, logged ones are added up separately."
    return "\n".join([*lines[:2], *rows, *[styled(note, dim=True)] * (len(set(result.column("basis"))) > 1)])
