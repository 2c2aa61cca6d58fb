"""Runs the benchmarks, and rewrites their rows of the table in docs/performance.md."""

import compileall
import os
import platform
import re
import tempfile
from datetime import date
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import click
import psutil

import rollscope
from benchmarks.harness import RateRow, Row, SizeRow, installation
from benchmarks.install import install_cleanly

SUITES = (
    "install",
    "steps",
    "growth",
    "faults",
    "traces",
    "control",
    "llm",
    "small_files",
    "agents",
    "phrases",
    "scalars",
    "sweeps",
    "aggregate",
    "diagnosis",
    "findings",
    "report",
    "viewer",
    "listing",
    "buckets",
    "scale",
    "memory",
)
PAGE = Path(__file__).parents[1] / "docs/performance.md"
HEADER = "| Work | rollscope | Peak | Beside | Its time | Ratio | Target |\n|---|--:|--:|---|--:|--:|---|\n"


@click.command()
@click.argument("suites", nargs=-1, type=click.Choice(SUITES))
@click.option("--scale", default=1.0, help="A factor for the sizes. Only a run at 1 is written to the docs.")
@click.option("--folder", type=click.Path(file_okay=False), help="Where to put the data. It needs about 30 GB.")
@click.option(
    "--install",
    type=click.Choice(["clean", "dev"]),
    default="clean",
    help="Measure the commands of a new `pip install .`, as users have them, or those of this environment, which "
    "starts sooner. Only a run on a clean install is written to the docs.",
)
def main(suites: tuple[str, ...], scale: float, folder: str | None, install: str) -> None:
    """Run the named suites, or all."""
    # An installed package is compiled, and a checkout may not be.
    compileall.compile_dir(Path(rollscope.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory(prefix="rollscope-install-", dir=folder) as prefix:
        if install == "clean":
            installation.prefix = install_cleanly(Path(prefix).absolute())
        for suite in suites or SUITES:
            lines = _run(suite, scale, folder)
            if scale == 1 and install == "clean":
                _record(suite, lines)


def _run(suite: str, scale: float, folder: str | None) -> list[str]:
    """The suite's lines of the table. Each is printed as soon as it is measured."""
    lines = []
    with tempfile.TemporaryDirectory(prefix="rollscope-bench-", dir=folder) as scratch:
        for row in import_module(f"benchmarks.{suite}").rows(Path(scratch), scale):
            line = _line(row)
            click.echo(line)
            lines.append(line)
    return lines


def _line(row: Row | SizeRow | RateRow) -> str:
    if isinstance(row, SizeRow):
        return _size_line(row)
    if isinstance(row, RateRow):
        return _rate_line(row)
    return _time_line(row)


def _rate_line(row: RateRow) -> str:
    if row.at_most is not None:
        target = _outcome(f"at most {row.at_most:.0%}", row.share <= row.at_most)
    else:
        target = _outcome(f"at least {row.at_least:.0%}", row.share >= row.at_least)
    return f"| {row.work} | {row.share:.1%} |  |  |  |  | {target} |"


def _size_line(row: SizeRow) -> str:
    target = _outcome(f"at most {row.at_most_mb:,} MB", row.megabytes <= row.at_most_mb)
    return f"| {row.work} | {row.megabytes:,} MB |  |  |  |  | {target} |"


def _time_line(row: Row) -> str:
    ratio = row.ours.seconds / row.peer.seconds
    goals = []
    if row.at_most:
        goals.append((f"at most {row.at_most:g}x", ratio <= row.at_most))
    if row.faster:
        goals.append((f"{row.faster:g}x faster", 1 / ratio >= row.faster))
    if row.under_mb:
        goals.append((f"under {row.under_mb:,g} MB", row.ours.peak_mb is not None and row.ours.peak_mb < row.under_mb))
    cells = (
        row.work,
        _duration(row.ours.seconds),
        f"{row.ours.peak_mb:,.0f} MB" if row.ours.peak_mb else "",
        row.beside,
        _duration(row.peer.seconds),
        f"{1 / ratio:.1f}x faster" if row.faster else f"{ratio:.2f}x",
        "; ".join(_outcome(goal, is_met) for goal, is_met in goals),
    )
    return f"| {' | '.join(cells)} |"


def _outcome(goal: str, is_met: bool) -> str:
    return f"{goal}: met" if is_met else f"{goal}: **missed**"


def _duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


def _record(suite: str, lines: list[str]) -> None:
    """Each suite's first row carries its name, so that it can be rerun alone."""
    before, table, after = re.split(r"<!-- table -->\n|<!-- end -->", PAGE.read_text())
    # A suite's block runs from its name to the next suite's, or to the blank line that ends the table.
    blocks = dict(re.findall(r"\| <!-- (\w+) -->(.*?\n)(?=\| <!--|\n)", table, re.DOTALL))
    blocks[suite] = "\n".join(lines).removeprefix("|") + "\n"
    body = "".join(f"| <!-- {name} -->{blocks[name]}" for name in SUITES if name in blocks)
    PAGE.write_text(f"{before}<!-- table -->\n\n{HEADER}{body}\n{_machine()}\n\n<!-- end -->{after}")


def _machine() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    libraries = ", ".join(f"{name} {version(name)}" for name in ("duckdb", "polars", "pyarrow"))
    return (
        f"Each suite is as last run, the latest on {date.today()}: "
        f"{os.cpu_count()} cores of {model[1] if model else platform.machine()}, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()}, "
        f"Python {platform.python_version()}, {libraries}."
    )


if __name__ == "__main__":
    main()
