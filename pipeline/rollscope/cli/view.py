"""view."""

from contextlib import suppress
from typing import Any

import click

from rollscope.cli.following import tell_changes
from rollscope.cli.messages import progress_bar, say, tell
from rollscope.cli.options import Command, ingest_options, selection_of
from rollscope.cli.report import page_options
from rollscope.errors import UsageError


@click.command(cls=Command)
@click.option(
    "--host",
    default="127.0.0.1",
    metavar="ADDRESS",
    help="Listen on this address. Any but a loopback one needs the token in the URL. [default: 127.0.0.1]",
)
@click.option("--port", type=int, metavar="N", help="Listen on this port; 0 is any free one. [default: 7655 if free]")
@click.option(
    "--allow-host",
    "allowed_hosts",
    multiple=True,
    metavar="NAME",
    help="Also answer to this name in the Host header, such as a proxy's. Can be repeated.",
)
@page_options
def view(host: str, port: int | None, allowed_hosts: tuple[str, ...], **given: Any) -> None:
    """Serve the diagnosis, curves and rollouts to a browser, and follow a running job.

    It prints its URL, and runs until Ctrl-C. PATH is read into a temporary store. To keep that, run `rollscope ingest
    PATH --follow`, and view its store.
    """
    from rollscope.api.data import Store
    from rollscope.api.view import Viewing, viewer_of
    from rollscope.views.context import Settings

    if given["paths"] and given["store"]:
        raise UsageError("Give PATH or --store, not both. To keep a store up to date, use `rollscope ingest --follow`.")
    settings = Settings(given["title"], given["success_threshold"], given["tolerance"], given["metrics"])
    data = given["paths"] or Store(given["store"])
    viewing = Viewing(data, selection_of(given), ingest_options(given), settings, host, port, allowed_hosts)
    with suppress(KeyboardInterrupt), viewer_of(viewing) as viewer, progress_bar() as bar:
        say(viewer.url)
        tell("note", "Open this URL in a browser. Ctrl-C stops the server.")
        tell_changes(viewer.follow(bar), lambda _: bar.close())
