"""The command `diagnose`."""

from typing import Any

import click

from rollscope.cli import options
from rollscope.cli.options import Command, output_of, selection_of, session_of
from rollscope.query.selection import names_in


@click.command(cls=Command)
@click.option("--silence", multiple=True, metavar="A,B", help="Leave out these findings, such as plateau.")
@options.filtered
def diagnose(silence: tuple[str, ...], **given: Any) -> None:
    """Say what went wrong, since when, and which rollouts show it."""
    from rollscope.diagnosis import examination

    with session_of(given, whole=True, for_logs=True) as session:
        diagnosis = examination.diagnose(session, selection_of(given), names_in(silence))
        output_of(given).write(diagnosis.result, verdict=diagnosis.verdict)
