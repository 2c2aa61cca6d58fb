"""The command `phrases`."""

from typing import Any

import click

from rollscope.cli import options
from rollscope.cli.options import Command, output_of, selection_of, session_of


@click.command(cls=Command)
@options.filtered
def phrases(**given: Any) -> None:
    """Find what the policy learned to say, and what that earns.

    It lists the phrases that spread during training or beat their siblings, strongest first, for each trial apart.
    Only the policy's own text counts, and validation only where a trial has nothing else.
    """
    from rollscope.cli.phrase_table import draw_phrases
    from rollscope.diagnosis.phrases import trials

    output = output_of(given)
    with session_of(given, whole=True) as session:
        result, speeches = trials.phrases(session, selection_of(given))
        output.write(result, lambda shown: draw_phrases(shown, speeches, output.width))
