"""compare, check and aggregate."""

import os
from pathlib import Path
from typing import Any

import click

from rollscope.cli import options, parameters
from rollscope.cli.drawing import draw_known
from rollscope.cli.duration import Duration
from rollscope.cli.messages import styled
from rollscope.cli.options import Command, Given, output_of, selection_of, session_of, settings_of
from rollscope.cli.output import Output
from rollscope.cli.stale import Gate
from rollscope.options import numbers, store_path
from rollscope.plaintext import for_terminal
from rollscope.query.result import Result
from rollscope.store.manifest import is_store, read_manifest
from rollscope.verdicts import extent
from rollscope.verdicts.rules import METRIC_SETTINGS, Rule, columns_named_by, gather_rules, need_all_columns
from rollscope.verdicts.verdict import EXIT_CODES, Judged

_COLOURS = {"passed": "green", "failed": "red", "undecided": "yellow"}


def _limits(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> dict[str, float]:
    try:
        return {name: float(value) for name, value in options.pairs(ctx, param, values).items()}
    except ValueError:
        raise click.BadParameter("write it as FIGURE=NUMBER, such as mean_reward=100.") from None


class _OpenChoice(click.Choice[str]):
    """The shell completes its choices, and any other text is taken too."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return str(value)


comparing = options.stacked(
    click.option(
        "--metric",
        type=_OpenChoice(["reward", "success", "length", "time"]),
        metavar="NAME",
        help="reward, success, length, time, a signal, a logged name or a part of the reward. [default: reward]",
    ),
    click.option("--margin", type=float, metavar="X", help="A loss of up to X is no_worse."),
    click.option("--paired", is_flag=True, help="The two sides share their seeds."),
    click.option(
        "--better",
        type=click.Choice(["higher", "lower"]),
        help="[default: lower for length, time, losses and the like, else higher]",
    ),
)
intervals = options.stacked(parameters.unit, parameters.confidence)
checking = options.stacked(
    click.option(
        "--min", "least", multiple=True, callback=_limits, metavar="FIGURE=X", help="The figure must be X or more."
    ),
    click.option(
        "--max", "most", multiple=True, callback=_limits, metavar="FIGURE=X", help="The figure must be X or less."
    ),
    click.option("--max-age", type=Duration(), help="The newest selected file must be this recent, such as 26h."),
    click.option("--last", type=int, metavar="N", help="Only the latest N iterations of each trial, seed and split."),
    click.option("--rules", metavar="FILE", help="A TOML file with more limits."),
    parameters.tolerance,
)


@click.command(cls=Gate)
@click.argument("candidate")
@click.argument("baseline")
@click.option(
    "--fail-on", type=click.Choice(["regressed", "inconclusive"]), help="Exit 1 on this verdict, or a worse one."
)
@options.stacked(comparing, intervals, parameters.success_threshold, options.grouped)
def compare(**given: Any) -> int:
    """Say whether CANDIDATE improved on BASELINE, or regressed.

    Each is a run, a trial, labels or params such as policy=ppo,lr=0.1, or a folder. Add @FIRST..LAST for a range of
    iterations, in which -1 is the latest. Too little data for a verdict exits 4.
    """
    from rollscope.verdicts import compare as comparison
    from rollscope.verdicts.comparison import Comparison

    given = _with_folders(given)
    asked = settings_of(Comparison, given)
    with session_of(given, mentions=f"{asked.candidate} {asked.baseline}") as session:
        judged = comparison.compare(session, selection_of(given), asked)
    if given["fail_on"]:
        write_verdict(judged, output_of(given))
        return EXIT_CODES[judged.verdict]
    output_of(given).write(judged.result, lambda result: draw_judged(result, judged), **judged.more_json)
    return 0 if judged.is_complete else EXIT_CODES["undecided"]


@click.command(cls=Gate)
@options.stacked(checking, intervals, parameters.success_threshold, options.by, options.pool_splits, options.filtered)
def check(**given: Any) -> int:
    """Hold figures against limits. Exits 1 if one fails, and 4 if the data is absent, unknown or too old.

    A FIGURE may be a signal or a logged name. A limit on a reward is on its mean at the end of training, and on any
    other name on every value. NAME:final and NAME:every say otherwise.
    """
    from rollscope.verdicts import check as checking

    rules = gather_rules(rule_of(given), selection_of(given), given["rules"])
    with session_of(given, whole=need_all_columns(rules), mentions=columns_named_by(rules)) as session:
        judged = checking.check(session, rules, pool_splits=given["pool_splits"])
    write_verdict(judged, output_of(given))
    return EXIT_CODES[judged.verdict]


@click.command(cls=Command)
@click.option("--baselines", type=Path, metavar="FILE", help="A CSV file of env, low and high, which become 0 and 1.")
@click.option("--metric", metavar="NAME", help="Score a signal, logged name or reward part. [default: reward]")
@click.option("--improvement", is_flag=True, help="Add the probability that each policy improves on each other.")
@click.option(
    "--profile",
    multiple=True,
    callback=lambda ctx, param, values: numbers(",".join(values), float, "--profile"),
    metavar="X,X",
    help="Add the performance profile: the share of scores above each X.",
)
@click.option("--draws", type=int, default=50_000, metavar="N", help="Bootstrap draws. [default: 50000]")
@click.option("--seed", type=int, default=0, metavar="N", help="The seed of the bootstrap. [default: 0]")
@options.stacked(parameters.confidence, options.grouped)
def aggregate(baselines: Path | None, **given: Any) -> None:
    """Give each policy's IQM, mean, median and optimality gap across envs and seeds, with bootstrap intervals."""
    from rollscope.verdicts import aggregate as aggregation

    scale = None
    if baselines:
        from rollscope.readers.baselines import read_baselines

        scale = read_baselines(baselines)
    asked = settings_of(aggregation.Aggregation, given, baselines=scale)
    output = output_of(given)
    with session_of(given, mentions=aggregation.REFERENCE_SCORES) as session:
        result = aggregation.aggregate(session, selection_of(given), asked)
        output.write(aggregation.for_people(result) if output.is_for_people else result, draw_known)


def rule_of(given: Given) -> Rule:
    settings = {name: given[name] for name in ("max_age", "last", *METRIC_SETTINGS)}
    return Rule(given["least"], given["most"], **settings)


def write_verdict(judged: Judged, output: Output) -> None:
    word = styled(judged.verdict.capitalize() + ".", fg=_COLOURS[judged.verdict], bold=True)
    output.write(
        judged.result,
        lambda result: f"{draw_judged(result, judged)}\n{word}",
        **judged.more_json,
    )


def draw_judged(result: Result, judged: Judged) -> str:
    """The table, and below it the sentences that stand for the columns of iterations."""
    hidden = set(extent.COLUMNS)
    if "over" in result.columns and len(set(result.column("over"))) > 1:
        hidden.remove("over")
    return "\n".join([draw_known(result.without(hidden)), *map(for_terminal, judged.compared)])


def _with_folders(given: Given) -> Given:
    """Sides that are paths, and not runs of the store, are read as PATHs and named as their runs."""
    from rollscope.verdicts.sides import split_range

    if given["paths"] or given["store"]:
        return given
    paths, ranges = [], []
    for side in (given["candidate"], given["baseline"]):
        # A folder's own name may end in what looks like a range.
        path, its_range = (side, "") if os.path.exists(side) else split_range(side)
        paths.append(path)
        ranges.append(its_range)
    if not all(os.path.exists(path) or "://" in path for path in paths):
        return given
    root = store_path(None)
    if is_store(root) and read_manifest(root).runs.keys() >= set(paths):
        return given
    from rollscope.sources.roots import runs_of

    runs = runs_of(paths)
    candidate, baseline = runs[0], runs[-1]  # Two ranges of one folder give only one run.
    candidate_range, baseline_range = ranges
    return given | {
        "paths": tuple(paths),
        "candidate": candidate + candidate_range,
        "baseline": baseline + baseline_range,
    }
