"""store verify, compact, vacuum and remove."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from rollscope.api.data import Store
from rollscope.cli import options
from rollscope.cli.duration import Duration
from rollscope.cli.options import Command, Given, output_of
from rollscope.errors import StoreError, counted
from rollscope.plaintext import for_terminal
from rollscope.query.result import Result

if TYPE_CHECKING:
    from rollscope.store.upkeep import Tidied

_common = options.stacked(options.output, options.store)


@click.group()
def store() -> None:
    """Check and tidy the store."""


@store.command(cls=Command)
@_common
def verify(**given: Any) -> None:
    """Check every file against its size and checksum. Exits 3 if one is missing, cut or altered."""
    damage = _store(given).verify()
    result = Result.of(dict.fromkeys(("file", "run", "problem", "remedy"), "VARCHAR"), map(asdict, damage))
    lines = [for_terminal(f"{each.file}: {each.problem}. {each.remedy}") for each in damage]
    output_of(given).write(result, lambda _: "\n".join(lines) or "Every file is as it was written.")
    if damage:
        raise StoreError(f"The store has {counted(len(damage), 'damaged file')}.")


@store.command(cls=Command)
@_common
def compact(**given: Any) -> None:
    """Merge small files, which makes queries faster. The old ones stay until vacuum."""
    done = _store(given).compact()
    _print(done, f"Merged {counted(done.files_removed, 'file')} into {done.files_written:,}.", given)


@store.command(cls=Command)
@click.option(
    "--older-than",
    type=Duration(),
    default="0s",
    help="Spare files replaced more recently, such as 12h, for queries and shells still open.",
)
@_common
def vacuum(older_than: float, **given: Any) -> None:
    """Delete the files that no table lists. A running writer's files are safe."""
    done = _store(given).vacuum(older_than)
    _print(done, f"Deleted {counted(done.files_removed, 'file')}, {done.bytes_removed / 1e6:,.1f} MB.", given)


@store.command(cls=Command)
@click.argument("run")
@_common
def remove(run: str, **given: Any) -> None:
    """Take RUN out of every table. Its files stay until vacuum."""
    _print(
        _store(given).remove(run),
        f"Removed run '{for_terminal(run)}'. `rollscope store vacuum` frees its space.",
        given,
    )


def _store(given: Given) -> Store:
    output_of(given)  # A wrong format is refused before the work is done.
    return Store(given["store"], threads=given["threads"], memory_limit=given["memory_limit"])


def _print(done: "Tidied", sentence: str, given: Given) -> None:
    output_of(given).write(Result.of(dict.fromkeys(asdict(done), "BIGINT"), [asdict(done)]), lambda _: sentence)
