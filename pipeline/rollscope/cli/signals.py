"""signals."""

import tempfile
import textwrap
from contextlib import ExitStack
from itertools import groupby
from pathlib import Path
from typing import Any

import click

from rollscope.cli import options
from rollscope.cli.messages import styled
from rollscope.cli.options import Command, output_of, selection_of, session_of
from rollscope.options import store_path
from rollscope.plaintext import for_terminal
from rollscope.query.result import Record, Result
from rollscope.store.manifest import is_store

_WIDTH = 100


@click.command(cls=Command)
@options.stacked(options.run_filter, options.source)
def signals(**given: Any) -> None:
    """Show which logged names stand for reward, entropy and the other signals.

    Of a signal's names, the first that a trial has counts. Without PATH or a store, it shows the built-in names.
    """
    from rollscope.metrics.scalars import listing
    from rollscope.store.runs import Naming
    from rollscope.store.writer import name_run

    output = output_of(given)
    with ExitStack() as stack:
        if not (given["paths"] or given["store"] or is_store(store_path(None))):
            # An empty store lets the built-in names be listed by the same SQL.
            given["store"] = stack.enter_context(tempfile.TemporaryDirectory(prefix="rollscope-"))
            name_run(Path(given["store"]), None, Naming())
        session = stack.enter_context(session_of(given, for_logs=True))
        output.write(listing.signals(session, selection_of(given)), lambda result: _draw(result, output.width))


def _draw(result: Result, width: int | None) -> str:
    lines = []
    for signal, group in groupby(result.records(), key=lambda record: record["signal"]):
        records = list(group)
        found = ", ".join(dict.fromkeys(name for record in records for name in record["logged_as"] or ()))
        lines.append(styled(for_terminal(signal), bold=True) + (f": here {for_terminal(found)}" if found else ""))
        names = for_terminal(", ".join(map(_spelling, records)))
        lines += textwrap.wrap(names, width or _WIDTH, initial_indent="  ", subsequent_indent="  ")
    return "\n".join(lines)


def _spelling(record: Record) -> str:
    return f"-{record['name']}" if record["negated"] else str(record["name"])
