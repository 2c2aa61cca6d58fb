"""nightly."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rollscope.cli import options
from rollscope.cli.messages import progress_bar, say, tell, warn
from rollscope.cli.options import Command, Given, ingest_options, selection_of, settings_of
from rollscope.cli.output import Output
from rollscope.cli.verdicts import checking, comparing, intervals, rules_of
from rollscope.errors import UsageError
from rollscope.options import store_path
from rollscope.plaintext import for_terminal
from rollscope.query.result import Result
from rollscope.query.selection import Selection
from rollscope.verdicts.verdict import EXIT_CODES, Judged, overall

if TYPE_CHECKING:
    from rollscope.query.session import Session

_FOLDER = "nightly"
_GATES = ("compare.json", "check.json")
_FILES = (*_GATES, "evaluate.json", "report.html")


class _Nightly(Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A job whose options are wrong must not leave the last job's pass to be read."""
        lenient = click.Context(self, resilient_parsing=True, ignore_unknown_options=True)
        values, _, _ = self.make_parser(lenient).parse_args(list(args))
        try:
            return super().parse_args(ctx, args)
        except (click.UsageError, UsageError):
            folder = Path(given if isinstance(given := values.get("folder"), str) else _FOLDER)
            for name in _GATES if folder.is_dir() else ():
                (folder / name).unlink(missing_ok=True)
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
@options.stacked(
    comparing,
    checking,
    intervals,
    options.success_threshold,
    options.by,
    options.pool_splits,
    options.where,
    options.store,
    options.reading,
)
def nightly(paths: tuple[str, ...], folder: Path, **given: Any) -> int:
    """Ingest what is new, compare, check, and write the JSON and the report.

    The limits apply to the runs of PATH. All results are written also when a gate fails. It then exits 3 if a source
    was refused, 1 if a gate failed, and 4 if one could not tell.
    """
    from rollscope.ingestion.discover import roots_of
    from rollscope.ingestion.ingest import Target, ingest_paths
    from rollscope.query.session import Session
    from rollscope.verdicts.freshness import leftovers

    with _results_in(folder) as written:
        root, reading = store_path(given["store"]), ingest_options(given)
        runs = tuple(dict.fromkeys(each.run for each in roots_of(paths, given["run"])))
        given = _with_sides(given, runs)
        with progress_bar() as bar:
            ingested = ingest_paths(paths, Target(root), reading, bar)
        with Session(root, reading.resources) as session:
            notes, is_outdated = leftovers(session, runs, set(ingested.absent))
            session.warnings = (*ingested.refusals, *ingested.warnings, *notes)
            gates = dict(_gates(session, runs, given))
            for name, gate in gates.items():
                if ingested.refusals or is_outdated:  # What was refused may be just what would have failed.
                    gate = gates[name] = replace(gate, verdict=overall([gate.verdict, "undecided"]))
                Output("json", folder / name).write_silently(gate.result, verdict=gate.verdict)
                written.add(name)
            report = _describe(session, runs, _of_episodes(given), folder, [folder / name for name in gates])
            written.update(("evaluate.json", "report.html"))
    warn(
        dict.fromkeys(
            note for result in (*(gate.result for gate in gates.values()), report) for note in result.warnings
        )
    )
    for name, gate in gates.items():
        say(f"{Path(name).stem}: {gate.verdict}")
    if not gates:
        tell("note", "Nothing was judged. For a gate, pass --baseline, --min, --max, --max-age or --rules.")
    say(f"Wrote {for_terminal(str(folder / 'report.html'))}.")
    ingested.raise_if_refused()
    return EXIT_CODES[overall(gate.verdict for gate in gates.values())] if gates else 0


def _with_sides(given: Given, runs: tuple[str, ...]) -> Given:
    """A side that is left out, or is only a range, is of PATH's run, and not of all that the store holds."""
    if not given["baseline"]:
        for name in ("candidate", "metric", "fail_on", "margin", "paired", "better"):
            if given[name] is not None and given[name] is not False:
                raise UsageError(f"--{name.replace('_', '-')} is for a comparison, which needs --baseline.")
        return given
    sides = {name: given[name] or "" for name in ("candidate", "baseline")}
    unnamed = {name: runs[0] + side for name, side in sides.items() if side[:1] in ("", "@")}
    if unnamed and len(runs) > 1:
        raise UsageError("PATH is several runs, so --candidate and --baseline must each name a run or labels.")
    return given | unnamed


def _of_episodes(given: Given) -> Given:
    """In a comparison of time, --by names keys of time."""
    return given | {"by": ()} if given["metric"] == "time" else given


def _gates(session: "Session", runs: tuple[str, ...], given: Given) -> Iterator[tuple[str, Judged]]:
    from rollscope.verdicts.check import check
    from rollscope.verdicts.compare import Comparison, compare

    if given["baseline"]:
        yield "compare.json", compare(session, selection_of(given), settings_of(Comparison, given))
    rules = rules_of(_of_episodes(given) | {"runs": runs})
    for rule in rules if len(runs) > 1 else ():
        rule.by = ["run", *Selection.of(by=rule.by).by]  # So that a good run cannot make up for another.
    if not all(rule.is_empty for rule in rules):
        yield "check.json", check(session, rules, pool_splits=given["pool_splits"])


def _describe(session: "Session", runs: tuple[str, ...], given: Given, folder: Path, gates: list[Path]) -> Result:
    """The report covers the runs of PATH, and any that they were compared with."""
    from rollscope.metrics.evaluation.summary import evaluate
    from rollscope.reports.banners import Banner
    from rollscope.reports.report import write_report
    from rollscope.reports.request import Request
    from rollscope.verdicts.sides import runs_of

    compared = [run for side in (given["candidate"], given["baseline"]) if side for run in runs_of(session, side)]
    shown = tuple(run for run in dict.fromkeys((*runs, *compared)) if run in session.manifest.runs)
    selection = replace(selection_of(given), runs=shown) if shown else Selection(where="false")
    report = evaluate(session, replace(selection, by=("run", *selection.by)), given["success_threshold"])
    Output("json", folder / "evaluate.json").write_silently(report)
    request = Request(folder / "report.html", None, given["success_threshold"], tuple(map(Banner.read, gates)))
    write_report(session, selection, request)
    return report


@contextmanager
def _results_in(folder: Path) -> Iterator[set[str]]:
    """Jobs that share a folder take turns. Whatever one does not write is removed, so that no old pass stays there."""
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    lock, written = FileLock(folder / ".lock"), set[str]()
    try:
        lock.acquire(blocking=False)
    except Timeout:
        tell("note", f"Waiting for another job to finish with {folder}.")
        lock.acquire()
    try:
        yield written
    finally:
        for name in set(_FILES) - written:
            (folder / name).unlink(missing_ok=True)
        lock.release()
