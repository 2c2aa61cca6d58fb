"""ingest and generate."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import replace
from typing import Any

import click

from rollscope.cli import options
from rollscope.cli.messages import progress_bar
from rollscope.cli.options import Command, Given, ingest_options, output_of
from rollscope.errors import UsageError, counted, listing
from rollscope.generation.cases import RandomCase, benchmark_cases, resolve_cases
from rollscope.ingestion.report import Ingested, Progress
from rollscope.options import store_path
from rollscope.plaintext import for_terminal
from rollscope.query.result import Result

_COUNTS = (
    "added",
    "replaced",
    "unchanged",
    "refused",
    "skipped_files",
    "episodes",
    "rows",
    "continued",
    "figures_agree",
    "figures_disagree",
)

_executor = options.stacked(
    click.option(
        "--executor",
        type=click.Choice(["local", "ray"]),
        default="local",
        help="Work on this machine's cores, or on a running Ray cluster. [default: local]",
    ),
    click.option("--ray-address", metavar="HOST:PORT", help="The Ray cluster. [default: $RAY_ADDRESS, then auto]"),
)


@click.command(cls=Command)
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option("--run", metavar="NAME", help="The run to put them in. [default: the name of each folder or file]")
@click.option(
    "--moved", is_flag=True, help="These are the run's sources in a new place: replace those of the same name."
)
@click.option("--reread", is_flag=True, help="Read every source again, even if it has not changed.")
@click.option("--forget-options", is_flag=True, help="Drop the options that the run remembers for these paths.")
@click.option(
    "--dry-run", is_flag=True, help="Show the readers, the columns' roles and the first rows, and write nothing."
)
@click.option("--follow", is_flag=True, help="Go on reading what a running job writes, until Ctrl-C.")
@options.stacked(_executor, options.output, options.store, options.reading)
def ingest(paths: tuple[str, ...], dry_run: bool, follow: bool, **given: Any) -> None:
    """Read files and folders into the store.

    Only what is new or has changed is read, with the options that the run remembers. A source with a bad row is
    refused, the others land, and it exits 3.
    """
    output, chosen = output_of(given), ingest_options(given)
    if follow:
        if dry_run:
            raise UsageError("--dry-run writes nothing, so there is nothing to --follow. Give one of them.")
        _follow(paths, given)
        return
    if dry_run:
        from rollscope.cli.preview import print_preview

        print_preview(paths, chosen, store_path(given["store"]), output)
        return
    from rollscope.ingestion.unchanged import Seen

    root = store_path(given["store"])
    seen = Seen.of(paths, root, chosen)
    report = seen.report() if seen else None
    if report is None:
        from rollscope.ingestion.ingest import Target, ingest_paths  # Late, since this takes longer than the look.

        with _working() as bar:
            report = ingest_paths(paths, Target(root), chosen, bar)
    _print(report, given)
    report.raise_if_refused()


@click.command(cls=Command)
@click.argument("cases", nargs=-1, metavar="CASE...|all")
@click.option("--list", "only_list", is_flag=True, help="List the cases, and write nothing.")
@click.option("--episodes", type=int, metavar="N", help="How many episodes.")
@click.option("--steps", type=int, metavar="N", help="Steps per episode; for random, their mean.")
@click.option("--reward-scale", type=float, metavar="X", help="The reward of each last step; for random, a factor.")
@click.option("--seed", type=int, metavar="N", help="The seed of the random case. [default: 0]")
@click.option("--run", metavar="NAME", help="The run to put one case in. [default: the name of the case]")
@options.stacked(_executor, options.output, options.store, options.label, options.naming)
def generate(cases: tuple[str, ...], only_list: bool, **given: Any) -> None:
    """Write synthetic benchmark datasets into the store, a run each.

    CASE is a listed case, `random`, or a new name with --episodes and --steps. `all` is the four standard cases.
    """
    chosen = resolve_cases(cases, **{name: given[name] for name in ("episodes", "steps", "reward_scale", "seed")})
    if only_list:
        columns = {
            "name": "VARCHAR",
            "episodes": "BIGINT",
            "steps": "BIGINT",
            "reward_scale": "DOUBLE",
            "total_steps": "BIGINT",
        }
        listed = chosen or [*benchmark_cases(), RandomCase()]
        output_of(given).write(
            Result.of(columns, ({**vars(case), "total_steps": getattr(case, "total_steps", None)} for case in listed))
        )
        return
    if not chosen:
        raise UsageError("Name a case, or `all`. `rollscope generate --list` shows them.")
    settings = ingest_options(given)
    from rollscope.generation.generate import generate_cases
    from rollscope.ingestion.ingest import Target

    with _working() as bar:
        report = generate_cases(chosen, Target(store_path(given["store"])), settings, bar)
    _print(report, given)
    report.raise_if_refused()


def _follow(paths: tuple[str, ...], given: Given) -> None:
    """Being stopped is how it ends, and so is no failure."""
    from rollscope.cli.following import tell_changes
    from rollscope.ingestion.follow import follow
    from rollscope.ingestion.ingest import Target

    def print_read(report: Ingested) -> None:
        bar.close()
        _print(replace(report, notices=()), given)

    with suppress(KeyboardInterrupt), progress_bar() as bar:
        tell_changes(follow(paths, Target(store_path(given["store"])), ingest_options(given), bar), print_read)


@contextmanager
def _working() -> Iterator[Progress]:
    # Ray prints its notices, such as a worker's death, to stdout, where they would spoil the result.
    with redirect_stdout(sys.stderr), progress_bar() as bar:
        yield bar


def _print(report: Ingested, given: Given) -> None:
    columns = {"runs": "VARCHAR[]"} | dict.fromkeys(_COUNTS, "BIGINT")
    result = Result.of(columns, [vars(report)], report.notices)
    output_of(given).write(result, lambda _: _sentence(report), refusals=report.refusals)


def _sentence(report: Ingested) -> str:
    """Such as: logs: 3 sources (2 added, 1 unchanged). Read 20 episodes in 400 rows."""
    by_fate = {
        "added": report.added,
        "grown": report.continued,
        "replaced": report.replaced - report.continued,
        "unchanged": report.unchanged,
        "refused": report.refused,
    }
    fates = ", ".join(f"{count:,} {fate}" for fate, count in by_fate.items() if count)
    sentence = f"{counted(sum(by_fate.values()), 'source')} ({fates})."
    if report.runs:
        sentence = f"{for_terminal(listing(report.runs, 4))}: {sentence}"
    if amount := _amount_read(report):
        sentence += f" Read {amount}."
    if compared := report.figures_agree + report.figures_disagree:
        sentence += f"\nReconciled with the writer's own figures: {report.figures_agree:,} of {compared:,} agree."
        if report.figures_disagree:
            sentence += " See `rollscope reconcile`."
    return sentence


def _amount_read(report: Ingested) -> str:
    if report.continued:
        return counted(max(0, report.rows - report.rows_kept), "new row")
    amounts = []
    if report.episodes:
        amounts.append(counted(report.episodes, "episode"))
    if report.rows not in (0, report.episodes):
        amounts.append(counted(report.rows, "row"))
    return " in ".join(amounts)
