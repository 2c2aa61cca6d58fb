"""nightly."""

from pathlib import Path
from typing import Any

import click

from rollscope.api.nightly_job import Job, clear_unless_busy, result_folder, run_job, split_fail_on
from rollscope.cli import options, parameters
from rollscope.cli.diagnosis import silencing
from rollscope.cli.messages import progress_bar, say, tell, warn
from rollscope.cli.options import Command, ingest_options, selection_of
from rollscope.cli.output import Output
from rollscope.cli.stale import output_named_in
from rollscope.cli.verdicts import checking, comparing, draw_judged, intervals, rule_of
from rollscope.options import store_path
from rollscope.plaintext import for_terminal
from rollscope.query.selection import names_in
from rollscope.verdicts.verdict import EXIT_CODES

_FOLDER = "nightly"


class _Nightly(Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A job whose options are wrong must not leave the last job's pass to be read."""
        folder = Path(output_named_in(args) or _FOLDER)
        try:
            return super().parse_args(ctx, args)
        except click.exceptions.Exit:  # --help
            raise
        except BaseException:
            clear_unless_busy(folder)
            raise


@click.command(cls=_Nightly)
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option(
    "-o",
    "--output",
    "folder",
    type=Path,
    default=_FOLDER,
    metavar="DIR",
    help="Where the results go. [default: nightly]",
)
@click.option("--run", metavar="NAME", help="The run to put PATH in. [default: the name of each folder or file]")
@click.option(
    "--baseline", metavar="SIDE", help="What to compare with, written as for `compare`. A range alone is of PATH's run."
)
@click.option("--candidate", metavar="SIDE", help="What to compare. [default: the run of PATH]")
@click.option(
    "--fail-on",
    multiple=True,
    type=click.Choice(["regressed", "inconclusive", "problem", "note"]),
    help="Exit 1 on this verdict of the comparison, or on a finding of this severity, or a worse one. "
    "Can be given once for each. [default: regressed, and no finding]",
)
@options.stacked(
    silencing,
    comparing,
    checking,
    intervals,
    parameters.success_threshold,
    options.by,
    options.pool_splits,
    options.where,
    options.store,
    options.reading,
)
def nightly(paths: tuple[str, ...], folder: Path, **given: Any) -> int:
    """Ingest what is new, compare, check, diagnose, and write the JSON and the report.

    The limits and the diagnosis are of the runs of PATH. All results are written also when a gate fails. It then exits
    3 if a source was refused, 1 if a gate failed, and 4 if one could not tell.
    """
    from rollscope.cli.account import draw_account
    from rollscope.verdicts.nightly import COMPARING

    def waiting() -> None:
        tell("note", f"Waiting for another job to finish with {folder}.")

    with result_folder(folder, waiting) as results, progress_bar() as bar:
        given["fail_on"], fail_on_finding = split_fail_on(given["fail_on"])
        job = Job(
            paths,
            store_path(given["store"]),
            ingest_options(given),
            selection_of(given),
            comparing={name: given[name] for name in ("baseline", *COMPARING)},
            rule=rule_of(given),
            rules_file=given["rules"],
            fail_on_finding=fail_on_finding,
            silenced=names_in(given["silence"]),
        )
        night = run_job(job, results, bar)
    warn(night.notices)
    say(draw_account(night.diagnosis, Output.of(None, None).width) + "\n")
    for gate in night.gates.values():
        say(draw_judged(gate.result, gate) + "\n")
    for name, outcome in night.outcomes.items():
        say(f"{name}: {outcome}")
    for line in (night.headline.text, *night.headline.details):
        say(for_terminal(line))
    say(f"Wrote {for_terminal(str(night.report.path))}.")
    night.ingested.raise_if_refused()
    return EXIT_CODES[night.verdict] if night.verdict else 0
