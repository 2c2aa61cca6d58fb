"""Keeps a gate that does not finish from leaving its last pass to be read."""

import re
from pathlib import Path

import click

from rollscope.cli.options import Command

# How a gate's result begins: as JSON, or as the heading of the table of `check`, `compare` or `diagnose`.
_JSON = b'{"schema_version": '
_HEADING = re.compile(rb"bound\W+limit\W+verdict|n_baseline\W+test\W+verdict|finding\W+severity\W+since")
_LONGEST_HEADING = 4096


def output_named_in(arguments: list[str]) -> str | None:
    """The value of -o, whatever is wrong with the other arguments."""
    command = click.Command(None, params=[click.Option(["-o", "--output"])], add_help_option=False)
    lenient = click.Context(command, resilient_parsing=True, ignore_unknown_options=True)
    values, _, _ = command.make_parser(lenient).parse_args(list(arguments))
    named = values.get("output")
    return named if isinstance(named, str) else None


class Gate(Command):
    """It removes its earlier result before it starts. Any other file at -o stays, since it may be a source."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        named = output_named_in(args)
        only_asks = ctx.resilient_parsing or set(ctx.help_option_names).intersection(args)
        if named and not only_asks and _is_result_of_gate(Path(named)):
            Path(named).resolve().unlink(missing_ok=True)
        return super().parse_args(ctx, args)


def _is_result_of_gate(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        heading = file.readline(_LONGEST_HEADING)
        if heading.startswith(_JSON):
            return any(line.startswith(b'], "verdict": ') for line in file)
    return _HEADING.search(heading) is not None
