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
from rollscope.errors import OUT_OF_MEMORY, RollscopeError, did_you_mean, is_lack_of_memory
from rollscope.executors.lean import start_lean

# Under each heading of --help, its commands: the module of each, and what it is for. A module is imported only when
# one of its commands is used. The commands of "metrics" are made from declarations. One without a line comes last.
_QUESTIONS = {
    "What happened, and since when?": {
        "diagnose": ("diagnosis", "Say what went wrong, and which rollouts show it."),
        "view": ("view", "Show it all in a browser, and follow a running job."),
        "report": ("report", "Write that page into one file that works offline."),
        "reconcile": ("metrics", "Check the figures against the run's own."),
    },
    "How did training go, and which setting is best?": {
        "curve": ("metrics", "Follow a signal or a logged name along training."),
        "sweep": ("metrics", "Rank the settings of a sweep."),
        "params": ("metrics", "List the trials, with the params that differ."),
        "metrics": ("metrics", "List what each trial logged."),
        "signals": ("signals", "Show which names stand for reward, entropy and so on."),
    },
    "How good is the policy, and did it regress?": {
        "evaluate": ("metrics", "Report returns, lengths, endings and the success rate."),
        "histogram": ("metrics", "Count episodes by return or by length."),
        "pass-at-k": ("metrics", "Estimate the chance that one of k responses is right."),
        "aggregate": ("verdicts", "Score each policy over many envs, with intervals."),
        "compare": ("verdicts", "Say whether a candidate improved on a baseline."),
        "check": ("verdicts", "Hold figures against limits."),
        "nightly": ("nightly", "Ingest, compare, check, diagnose and report, as one job."),
    },
    "What did the policy do, and what did that teach it?": {
        "episodes": ("browsing", "List episodes."),
        "show": ("browsing", "Show an episode's steps, or a rollout's transcript."),
        "search": ("search", "Find the episodes that have a text."),
        "phrases": ("phrases", "Find what it learned to say, and what that earns."),
        "tools": ("metrics", "Count each tool's calls and errors."),
        "groups": ("metrics", "Count the groups that taught nothing."),
        "prompts": ("metrics", "Say which prompts were solved, learned or forgotten."),
        "lengths": ("metrics", "Give the lengths of right and wrong answers."),
    },
    "Where did the time go?": {
        "time": ("metrics", "Give each task's time, from traces and trainer logs."),
        "stragglers": ("metrics", "Name the ranks that the others waited for."),
        "waste": ("metrics", "Estimate the time spent on groups that taught nothing."),
        "config": ("config", "Show or change the MSTX config that names the tasks."),
    },
    "How do I keep the data, and ask my own questions?": {
        "ingest": ("writing", "Read files and folders into the store."),
        "runs": ("browsing", "List the store's runs."),
        "sql": ("sql", "Run SQL with every view and macro defined."),
        "shell": ("sql", "Open the DuckDB shell with the same."),
        "export": ("export", "Write episodes as a table, chat JSONL or a dataset."),
        "generate": ("writing", "Write synthetic benchmark datasets."),
        "store": ("store", "Check and tidy the store."),
    },
}
COMMANDS = {name: module for commands in _QUESTIONS.values() for name, (module, _) in commands.items()}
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

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for question, commands in _QUESTIONS.items():
            formatter.write_paragraph()
            formatter.write_text(question)
            with formatter.indentation():
                formatter.write_dl([(name.ljust(width), purpose) for name, (_, purpose) in commands.items()])
        others = [self.get_command(ctx, name) for name in self.list_commands(ctx) if name not in COMMANDS]
        if others:
            with formatter.section("Other commands"):
                formatter.write_dl([(each.name or "", each.get_short_help_str()) for each in others if each])

    def invoke(self, ctx: click.Context) -> object:
        with ignoring_closed_pipe():
            return super().invoke(ctx)
        return 0


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="rollscope")
def cli() -> None:
    """Analytics for reinforcement-learning runs.

    Start with `rollscope diagnose FOLDER` on whatever a run left. Every query takes a folder, and `rollscope ingest
    FOLDER` keeps one for later queries. Options follow the command's name, and `rollscope COMMAND --help` lists them.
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
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As it is under nohup.
        signal.signal(signal.SIGHUP, _hang_up)
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115 (a scheduler may have closed it)
    start_lean()
    codes: list[int] = []
    atexit.register(_leave, codes)  # Registered first, so it runs after every library's own handler.
    codes.append(run(sys.argv[1:]))
    sys.exit(codes[0])


def _hang_up(*_: object) -> None:
    """A closed terminal is cleaned up like Ctrl-C."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # The shell and the kernel each send one.
    raise KeyboardInterrupt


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
    elif is_lack_of_memory(error):
        message, code = OUT_OF_MEMORY, RollscopeError.exit_code
    elif isinstance(error, OSError):
        message, code = f"{error.filename or 'I/O'}: {error.strerror or error}.", RollscopeError.exit_code
    else:
        message, code = f"This is a bug in rollscope: {error!r}. Run with --debug for a traceback to report.", _OUR_BUG
    tell("error", message)
    return code
