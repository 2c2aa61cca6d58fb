"""What a command says beside its result: errors, warnings, notes and the progress bar."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import click

from rollscope.errors import listing
from rollscope.ingestion.report import Progress
from rollscope.notices import Notice
from rollscope.plaintext import for_terminal

_COLOURS = {"error": "red", "warning": "yellow", "note": "cyan"}


def styled(text: str, **style: Any) -> str:
    """click removes the style again where the stream is not a terminal."""
    return text if os.environ.get("NO_COLOR") else click.style(text, **style)


def tell(kind: str, message: str) -> None:
    label, text = styled(f"{kind}:", fg=_COLOURS[kind], bold=True), for_terminal(message, keep="\n")
    with suppress(OSError):  # There is nowhere to report it, and it must not change the exit code.
        click.echo(f"{label} {text}", err=True)


def say(line: str) -> None:
    with ignoring_closed_pipe():
        click.echo(line)


@contextmanager
def ignoring_closed_pipe() -> Iterator[None]:
    """`| head` has seen enough. The command goes on to its exit code, and further output is dropped."""
    try:
        yield
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def warn(notices: Iterable[Notice]) -> None:
    """Prints each message once. One that leaves the figures right is a note, so that true warnings stand out."""
    lines = [("note" if notice.severity == "info" else "warning", notice.message) for notice in notices]
    for kind, message in dict.fromkeys(lines):
        tell(kind, message)


class _Bar(Progress):
    def __init__(self) -> None:
        self._bar: Any = None
        self._rows = 0

    def waiting(self, run: str) -> None:
        tell("note", f"Waiting for another writer to finish with run '{run}'.")

    def overtaken(self, runs: Sequence[str]) -> None:
        tell(
            "note",
            f"Another writer keeps changing {listing(repr(run) for run in runs)}, so the ingest has to begin again. "
            "If that goes on, stop the other writer meanwhile, or give each a run of its own with --run.",
        )

    def start(self, sources: int) -> None:
        if sources and sys.stderr.isatty():
            from tqdm import tqdm

            self.close()
            layout = "{percentage:3.0f}% {bar:30} {n:,}/{total:,} sources{postfix}, {elapsed}"
            self._bar = tqdm(total=sources, bar_format=layout, leave=False, miniters=0)

    def advance(self, sources: int, rows: int) -> None:
        self._rows += rows
        if self._bar is not None:
            self._bar.set_postfix_str(f"{self._rows:,} rows", refresh=False)
            self._bar.update(sources)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


@contextmanager
def progress_bar() -> Iterator[_Bar]:
    bar = _Bar()
    try:
        yield bar
    finally:
        bar.close()
