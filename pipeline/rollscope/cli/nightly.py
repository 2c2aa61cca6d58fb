"""nightly."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rollscope.analysis.selection import Selection
from rollscope.analysis.verdict import EXIT_CODES, Judged, overall
from rollscope.cli import options
from rollscope.cli.messages import progress_bar, tell
from rollscope.cli.options import Command, Given, ingest_options, selection_of
from rollscope.cli.output import Output
from rollscope.cli.verdicts import checking, comparing, comparison_of, rules_of, write_verdict
from rollscope.errors import UsageError
from rollscope.options import store_path
from rollscope.plaintext import for_terminal

if TYPE_CHECKING:
    from rollscope.analysis.session import Session

_FILES = ("evaluate.json", "compare.json", "check.json", "report.html")


@click.command(cls=Command)
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option(
    "-o",
    "--output",
    "folder",
    type=Path,
    default="nightly",
    metavar="DIR",
    help="Where the results go. [default: nightly]",
)
@click.option("--run", metavar="NAME", help="The run to put PATH in. [default: the name of each folder or file]")
@click.option("--baseline", metavar="SIDE", help="What to compare with, written as for `compare`.")
@click.option("--candidate", metavar="SIDE", help="What to compare. [default: the run of PATH]")
@options.stacked(
    comparing, checking, options.success_threshold, options.by, options.where, options.store, options.reading
)
def nightly(paths: tuple[str, ...], folder: Path, **given: Any) -> int:
    """Ingest what is new, compare, check, and write the JSON and the report.

    The limits apply to the runs of PATH. All results are written also when a gate fails. It then exits 3 if a source
    was refused, 1 if a gate failed, and 4 if one could not tell.
    """
    from rollscope.analysis.session import Session
    from rollscope.ingestion.discover import roots_of
    from rollscope.ingestion.ingest import Target, ingest_paths

    root, reading = store_path(given["store"]), ingest_options(given)
    with _results_in(folder) as written:
        runs = tuple(dict.fromkeys(each.run for each in roots_of(paths, given["run"])))
        if (given["candidate"] and not given["baseline"]) or (
            given["baseline"] and not given["candidate"] and len(runs) > 1
        ):
            raise UsageError("A comparison needs --baseline and, unless PATH is one run, --candidate.")
        with progress_bar() as bar:
            ingested = ingest_paths(paths, Target(root), reading, bar)
        with Session(root, reading.resources) as session:
            session.warnings = (*ingested.refusals, *ingested.warnings)
            gates = dict(_gates(session, runs, given))
            if ingested.refusals:  # What was refused may be just what would have failed.
                gates = {
                    name: replace(gate, verdict=overall([gate.verdict, "undecided"])) for name, gate in gates.items()
                }
            for name, gate in gates.items():
                write_verdict(gate, Output("json", folder / name))
                written.add(name)
                click.echo(f"{Path(name).stem}: {gate.verdict}")
            _describe(session, runs, given, folder, [folder / name for name in gates])
            written.update(("evaluate.json", "report.html"))
    click.echo(f"Wrote {for_terminal(str(folder / 'report.html'))}.")
    ingested.raise_if_refused()
    return EXIT_CODES[overall(gate.verdict for gate in gates.values())] if gates else 0


def _gates(session: "Session", runs: tuple[str, ...], given: Given) -> Iterator[tuple[str, Judged]]:
    from rollscope.analysis.checking import check
    from rollscope.analysis.comparison import compare

    if given["baseline"]:
        asked = comparison_of(given | {"candidate": given["candidate"] or runs[0]})
        yield "compare.json", compare(session, selection_of(given), asked)
    rules = rules_of(given | {"runs": runs})
    if not all(rule.is_empty for rule in rules):
        yield "check.json", check(session, rules)


def _describe(session: "Session", runs: tuple[str, ...], given: Given, folder: Path, gates: list[Path]) -> None:
    """The report covers the runs of PATH, and any that they were compared with."""
    from rollscope.analysis.evaluation import evaluate
    from rollscope.analysis.sides import runs_of
    from rollscope.reports.report import write_report
    from rollscope.reports.request import Request
    from rollscope.reports.verdicts import Verdict

    compared = [run for side in (given["candidate"], given["baseline"]) if side for run in runs_of(session, side)]
    shown = tuple(run for run in dict.fromkeys((*runs, *compared)) if run in session.manifest.runs)
    selection = replace(selection_of(given), runs=shown) if shown else Selection(where="false")
    report = evaluate(session, replace(selection, by=("run", *selection.by)), given["success_threshold"])
    Output("json", folder / "evaluate.json").write(report)
    request = Request(folder / "report.html", None, given["success_threshold"], tuple(map(Verdict.read, gates)))
    write_report(session, selection, request)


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
