"""groups, pass-at-k, prompts, lengths and waste."""

from collections import Counter
from typing import Any

import click

from rollscope.cli import options
from rollscope.cli.drawing import draw_card, draw_known, draw_table, without
from rollscope.cli.messages import styled
from rollscope.cli.options import Command, output_of, selection_of, session_of, settings_of
from rollscope.errors import counted
from rollscope.metrics import groups as analysis
from rollscope.query.result import Result

_TABLE_ROWS = 30
_incomplete = click.option(
    "--include-incomplete", is_flag=True, help="Count step files that are short of their neighbours."
)
_threshold = options.success_threshold_or("the source's flag, else 1")
_common = options.stacked(_threshold, _incomplete, options.grouped)


@click.command(cls=Command)
@options.stacked(options.tolerance, _common)
def groups(**given: Any) -> None:
    """Count the groups whose responses all got the same reward, and so teach nothing."""
    with session_of(given) as session:
        output_of(given).write(analysis.groups(session, selection_of(given), settings_of(analysis.Rules, given)), _draw)


@click.command("pass-at-k", cls=Command)
@click.option(
    "-k",
    "ks",
    multiple=True,
    default=["1"],
    callback=options.whole_numbers,
    metavar="K,K",
    help="The numbers of tries. [default: 1]",
)
@_common
def pass_at_k(ks: list[int], **given: Any) -> None:
    """Estimate the chance that one of k responses to a prompt is right."""
    with session_of(given) as session:
        output_of(given).write(
            analysis.pass_at_k(session, selection_of(given), settings_of(analysis.Rules, given), ks), _draw
        )


@click.command(cls=Command)
@click.option("--status", multiple=True, metavar="A,B", help=f"Only these: {', '.join(analysis.STATUSES)}.")
@click.option(
    "--min-iterations", type=click.IntRange(1), default=1, metavar="N", help="Only prompts seen at least N times."
)
@_common
def prompts(status: tuple[str, ...], min_iterations: int, **given: Any) -> None:
    """Say which prompts were never solved, always solved, learned or forgotten.

    A drop list is `--status never-solved,always-solved -o drop.json`.
    """
    with session_of(given, whole=True) as session:
        result = analysis.prompts(
            session, selection_of(given), settings_of(analysis.Rules, given), status, min_iterations
        )
        output_of(given).write(result, _draw_prompts)


@click.command(cls=Command)
@_common
def lengths(**given: Any) -> None:
    """Give length quantiles of right and wrong answers, by iteration unless --by or --window says otherwise."""
    with session_of(given) as session:
        output_of(given).write(
            analysis.lengths(session, selection_of(given), settings_of(analysis.Rules, given)), _draw
        )


@click.command(cls=Command)
@options.stacked(options.tolerance, _incomplete, options.by, options.filtered)
def waste(**given: Any) -> None:
    """Estimate each role's time on zero-advantage groups. The run needs rollouts, and traces or a trainer log.

    The groups are run and role, or run and those of role and iteration that --by names.
    """
    with session_of(given) as session:
        output_of(given).write(
            analysis.waste(session, selection_of(given), settings_of(analysis.Rules, given)), _draw_waste
        )


def _draw(result: Result) -> str:
    if next(iter(result.columns)) == "groups":
        return draw_card(without(result, ["non_finite"]))
    bases = set(result.column("success_basis"))
    if len(bases) != 1:
        return draw_table(without(result, ["non_finite"]))
    note = styled(f"Success: {bases.pop()}.", dim=True)
    return f"{draw_table(without(result, ['non_finite', 'success_basis']))}\n{note}"


def _draw_prompts(result: Result) -> str:
    counts = Counter(result.column("status"))
    shown = without(Result(result.columns, result.rows[:_TABLE_ROWS]), ["run"] * (len(set(result.column("run"))) == 1))
    total = ", ".join(f"{counts[status]:,} {status}" for status in analysis.STATUSES if counts[status])
    more = f" The table has the first {_TABLE_ROWS}; other formats have all." * (len(result.rows) > _TABLE_ROWS)
    return f"{_draw(shown)}\n{counted(len(result.rows), 'prompt')}{': ' * bool(total)}{total}.{more}"


def _draw_waste(result: Result) -> str:
    note = "An estimate: each iteration's time is apportioned by response length."
    return f"{draw_known(without(result, ['estimate', 'iteration_basis']))}\n{styled(note, dim=True)}"
