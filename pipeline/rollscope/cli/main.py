"""The `rollscope` command, and its exit codes."""

import atexit
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

import click

from rollscope import __version__
from rollscope.cli.messages import ignoring_closed_pipe, tell
from rollscope.errors import RollscopeError, did_you_mean
from rollscope.executors.lean import start_lean

# Each command and its module, in the order of --help. A module is imported only when one of its commands is used.
# The commands of "metrics" are made from declarations, and need a line here only to have a place in the order.
COMMANDS = {
    "diagnose": "diagnosis",
    "view": "view",
    "ingest": "writing",
    "generate": "writing",
    "reconcile": "metrics",
    "evaluate": "metrics",
    "histogram": "metrics",
    "metrics": "metrics",
    "curve": "metrics",
    "params": "metrics",
    "sweep": "metrics",
    "signals": "signals",
    "compare": "verdicts",
    "check": "verdicts",
    "aggregate": "verdicts",
    "report": "report",
    "nightly": "nightly",
    "time": "metrics",
    "stragglers": "metrics",
    "groups": "metrics",
    "pass-at-k": "metrics",
    "prompts": "metrics",
    "lengths": "metrics",
    "waste": "metrics",
    "tools": "metrics",
    "search": "search",
    "phrases": "phrases",
    "episodes": "browsing",
    "show": "browsing",
    "export": "export",
    "runs": "browsing",
    "config": "config",
    "sql": "sql",
    "shell": "sql",
    "store": "store",
}
_OUR_BUG = 70
_INTERRUPTED = 130


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        from rollscope.cli.metrics import command_names

        return list(dict.fromkeys([*COMMANDS, *command_names()]))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = COMMANDS.get(cmd_name, "metrics")
        if module != "metrics":
            handwritten: click.Command = getattr(import_module(f"rollscope.cli.{module}"), cmd_name)
            return handwritten
        from rollscope.cli.metrics import command_named

        command = command_named(cmd_name)
        if command is None and not ctx.resilient_parsing and not cmd_name.startswith("-"):
            ctx.fail(f"There is no command '{cmd_name}'. {did_you_mean(cmd_name, self.list_commands(ctx))}")
        return command

    def invoke(self, ctx: click.Context) -> object:
        with ignoring_closed_pipe():
            return super().invoke(ctx)
        return 0


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="rollscope")
def cli() -> None:
    """Analytics for reinforcement-learning runs.

    Start with `rollscope diagnose FOLDER` on whatever a run left. `rollscope evaluate FOLDER` gives the figures of its
    episodes, and `rollscope ingest FOLDER` keeps it for later queries. Options follow the command's name.
    """


def run(arguments: Sequence[str]) -> int:
    """Run a command, and return its exit code."""
    try:
        code = cli.main(list(arguments), "rollscope", standalone_mode=False)
        return code if isinstance(code, int) else 0
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except (click.Abort, KeyboardInterrupt):
        click.echo("Interrupted. What was committed is intact; run the command again to finish.", err=True)
        return _INTERRUPTED
    except Exception as error:
        return _report(error, debug="--debug" in arguments)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # A scheduler's stop is cleaned up like Ctrl-C.
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115 (a scheduler may have closed it)
    start_lean()
    codes: list[int] = []
    atexit.register(_leave, codes)  # Registered first, so it runs after every library's own handler.
    codes.append(run(sys.argv[1:]))
    sys.exit(codes[0])


def _leave(codes: list[int]) -> None:
    """Exit without taking every module apart, which is a tenth of the time of a short query."""
    if codes:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            with suppress(OSError):  # Results are flushed as they are written, so that failure has been reported.
                stream.flush()
        os._exit(codes[0])


def _report(error: Exception, *, debug: bool) -> int:
    if debug:
        import traceback

        traceback.print_exception(error)
    if isinstance(error, RollscopeError):
        message, code = str(error), error.exit_code
    elif isinstance(error, OSError):
        message, code = f"{error.filename or 'I/O'}: {error.strerror or error}.", RollscopeError.exit_code
    else:
        message, code = f"This is a bug in rollscope: {error!r}. Run with --debug for a traceback to report.", _OUR_BUG
    tell("error", message)
    return code
