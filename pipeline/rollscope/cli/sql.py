"""sql and shell."""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import click

from rollscope.cli import options
from rollscope.cli.messages import warn
from rollscope.cli.options import Command, output_of, session_of
from rollscope.errors import UsageError
from rollscope.query import listing
from rollscope.query.notices import data_notices
from rollscope.query.selection import Selection
from rollscope.schema.tables import TABLES
from rollscope.store.sql_library import pinned_script


@click.command(cls=Command)
@click.argument("query")
@options.source
def sql(query: str, **given: Any) -> None:
    """Run SQL with every view and macro defined.

    QUERY is the SQL itself, the path of a .sql file, or - for standard input.
    """
    if query == "-":
        query = sys.stdin.read()
    elif query.endswith(".sql") and (os.path.exists(query) or " " not in query):
        query = Path(query).read_text(encoding="utf-8-sig", errors="replace")
    with session_of(given, whole=True) as session:
        output_of(given).write(listing.sql(session, query))


class _ShellCommand(Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        cut = args.index("--") if "--" in args else len(args)
        ctx.meta["duckdb_arguments"] = args[cut + 1 :]
        return super().parse_args(ctx, args[:cut])


@click.command(cls=_ShellCommand)
@options.stacked(options.paths, options.store, options.reading)
@click.pass_context
def shell(ctx: click.Context, /, **given: Any) -> int:
    """Open the DuckDB shell with every view and macro defined.

    Arguments after -- go to DuckDB, as in `rollscope shell -- -csv -c 'FROM runs'`.
    """
    with (
        session_of(given, whole=True) as session,
        tempfile.TemporaryDirectory() as folder,
    ):
        if not isinstance(session.root, Path):
            copying = shlex.join(["aws", "s3", "cp", "--recursive", str(session.root), "copy"])
            example = f", as with `{copying}`," if session.root.scheme == "s3" else " named copy,"
            raise UsageError(
                f"The DuckDB shell cannot read {session.root}, since it has no client for object storage. Use "
                f"`rollscope sql`, or copy the store into a new folder{example} and run `rollscope shell --store copy`."
            )
        warn(data_notices(session, Selection(), TABLES))
        settings = f"SET threads = {session.resources.cores};\n"
        if limit := session.resources.memory_bytes:
            settings += f"SET memory_limit = '{limit}B';\n"
        script = Path(folder) / "open.sql"
        script.write_text(settings + pinned_script(session.root, session.manifest.to_json()), encoding="utf-8")
        # Ctrl-C belongs to the shell, where it stops a query.
        previous = signal.signal(signal.SIGINT, lambda *_: None)
        try:
            code = subprocess.call([duckdb_binary(), "-init", str(script), *ctx.meta["duckdb_arguments"]])
        finally:
            signal.signal(signal.SIGINT, previous)
    return UsageError.exit_code if code else 0


def duckdb_binary() -> str:
    """The shell that the duckdb-cli package holds. Its own launcher would try a download if it were missing."""
    from importlib.metadata import files

    for file in files("duckdb-cli") or ():
        if file.parts[0] == "duckdb_cli" and file.stem == "duckdb":
            return str(file.locate())
    raise UsageError(
        "The duckdb-cli package has no binary for this platform. Install DuckDB, and use the store's open.sql."
    )
