"""A command for each declared metric."""

from typing import Any

import click

from rollscope.cli import options
from rollscope.cli.metric_tables import draw_metric
from rollscope.cli.options import Command, output_of, selection_of, session_of
from rollscope.cli.parameters import option_for
from rollscope.metrics.catalog import METRICS
from rollscope.metrics.declaration import Metric

# For the commands that have two words.
_HELP_OF_GROUPS = {"histogram": "Count episodes by return or by length."}


def commands() -> dict[str, click.Command]:
    found: dict[str, click.Command] = {}
    groups: dict[str, click.Group] = {}
    for metric in METRICS.values():
        group, _, name = (metric.command or metric.name.replace("_", "-")).rpartition(" ")
        command = _command(metric, name)
        if group:
            groups.setdefault(group, click.Group(group, help=_HELP_OF_GROUPS.get(group))).add_command(command)
        else:
            found[name] = command
    return found | groups


def _command(metric: Metric, name: str) -> click.Command:
    decorators = [*map(option_for, metric.parameters), options.by]
    if metric.takes_window:
        decorators.append(options.window)
    if metric.separates_splits:
        decorators.append(options.pool_splits)

    @click.command(name, cls=Command, help=metric.help)
    @options.stacked(*decorators, options.filtered)
    def command(**given: Any) -> None:
        arguments = {parameter.name: given.pop(parameter.name) for parameter in metric.parameters}
        output = output_of(given)
        with session_of(given, whole=metric.reads_all_columns) as session:
            result = metric.run(session, selection_of(given), **arguments)
            output.write(result, lambda result: draw_metric(metric, result, output.width))

    return command
