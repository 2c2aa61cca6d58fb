"""report."""

from pathlib import Path
from typing import Any

import click

from rollscope.cli import options, parameters
from rollscope.cli.messages import warn
from rollscope.cli.options import Command, selection_of, session_of
from rollscope.errors import counted
from rollscope.plaintext import for_terminal
from rollscope.reports.request import Request
from rollscope.verdicts.banners import Banner

page_options = options.stacked(
    click.option("--title", metavar="TEXT", help="The page's heading. [default: the runs' names]"),
    click.option(
        "--metric",
        "metrics",
        multiple=True,
        metavar="NAME",
        help="Open with this signal or logged name too. The first ranks the settings. Can be repeated.",
    ),
    parameters.success_threshold,
    parameters.tolerance,
    options.by,
    options.pool_splits,
    options.run_filter,
    options.where,
    options.paths,
    options.store,
    options.reading,
)


@click.command(cls=Command)
@click.option(
    "-o",
    "--output",
    "destination",
    default="report.html",
    type=Path,
    metavar="FILE",
    help="The page to write, atomically. [default: report.html]",
)
@click.option(
    "--verdict",
    "verdicts",
    multiple=True,
    type=Path,
    metavar="FILE",
    help="Show a gate's JSON at the top. Can be repeated.",
)
@page_options
def report(title: str | None, verdicts: tuple[Path, ...], metrics: tuple[str, ...], **given: Any) -> None:
    """Write one HTML page that works offline: the diagnosis, curves, time and a sample of rollouts."""
    banners = tuple(Banner.read(path) for path in verdicts)
    request = Request(given["destination"], title, given["success_threshold"], banners, given["tolerance"], metrics)
    from rollscope.reports.report import write_report

    with session_of(given, whole=True) as session:
        done = write_report(session, selection_of(given), request)
    warn(done.notices)
    click.echo(f"Wrote {counted(done.charts, 'chart')} to {for_terminal(str(done.path))}.")
