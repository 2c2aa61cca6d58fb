"""Ingest, generate and the queries, on 40M steps with observations."""

import json
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

import rollscope as api
from benchmarks import peers
from benchmarks.harness import Measured, Row, agree, python, race, rollscope
from benchmarks.step_data import FIGURES, POLARS_COPY, write_steps

ENGINES = ("Polars", "DuckDB", "pandas")
# The same random numbers and columns as `generate random`, written by pyarrow with its defaults.
PYARROW_GENERATE = """
import sys, pyarrow.parquet as pq
from rollscope.generation.cases import RandomCase
from rollscope.generation.datasets import random_steps
from rollscope.mstx.files import builtin_configs
episodes, writer = int(sys.argv[1]), None
for first in range(0, episodes, 20_000):
    for table in random_steps(RandomCase(), range(first, min(episodes, first + 20_000)), builtin_configs()[0]):
        writer = writer or pq.ParquetWriter(sys.argv[2], table.schema)
        writer.write_table(table)
writer.close()
"""


def rows(folder: Path, scale: float) -> Iterator[Row]:
    source = write_steps(folder / "steps.parquet", int(20e6 * scale))
    yield _ingest(source, "20M steps in 100k episodes", at_most=1.1)

    write_steps(source, int(40e6 * scale))
    ours, peer = race(rollscope("evaluate", source, "--format", "json"), python(peers.__file__, source), rounds=5)
    agree([ours.rows[0][name] for name in FIGURES], json.loads(peer.answer))
    yield Row("`evaluate PATH` on 40M steps in 200k episodes, no store", "a Polars script", ours, peer, at_most=1.3)


def further_rows(folder: Path, scale: float) -> Iterator[Row]:
    """These run in the suite `scale`."""
    store, copy = folder / "store", folder / "copy.parquet"
    clear = partial(_clear, store, copy)

    episodes = str(int(200_000 * scale))
    ours, peer = race(
        rollscope("generate", "random", "--episodes", episodes, "--store", store, "--format", "json"),
        python("-c", PYARROW_GENERATE, episodes, copy),
        before=clear,
    )
    agree([ours.rows[0]["rows"]], [pq.read_metadata(copy).num_rows])
    yield Row("`generate random`, 40M steps", "pyarrow writing the same table", ours, peer, at_most=1.25)

    for millions, length in ((20, 200), (40, 1000), (40, 200)):
        size = f"{millions}M steps in {millions * 1000 // length}k episodes"
        source = write_steps(folder / "steps.parquet", int(millions * 1e6 * scale), length)
        clear()
        if (millions, length) == (40, 200):
            yield _ingest(source, size, at_most=1.25)
        else:
            api.ingest(source, store)
        yield _in_process(f"The report in process, {size}", partial(_report, api.Store(store)), "report", source)

    opened = api.Store(store)
    yield _in_process(
        "The reward histogram in process, the same",
        lambda: api.reward_histogram(opened, -160, 160),
        "histogram",
        source,
        "reward",
        -160,
        32,
    )
    yield _in_process(
        "The length histogram in process, the same",
        lambda: api.length_histogram(opened, 10, 32),
        "histogram",
        source,
        "length",
        0,
        32,
    )

    ours, peer = race(
        rollscope("evaluate", "--store", store, "--format", "json"), python("-c", "import duckdb"), rounds=15
    )
    agree([ours.rows[0][name] for name in FIGURES], peers.polars_report(str(source)))
    yield Row("`evaluate` on that store", "`python -c 'import duckdb'`", ours, peer, at_most=1.75)


def _ingest(source: Path, size: str, at_most: float) -> Row:
    """Leaves its store beside the source."""
    store, copy = source.with_name("store"), source.with_name("copy.parquet")
    ours, peer = race(
        rollscope("ingest", source, "--store", store, "--format", "json"),
        python("-c", POLARS_COPY, source, copy),
        before=partial(_clear, store, copy),
    )
    agree([ours.rows[0]["rows"]], [pq.read_metadata(copy).num_rows])
    return Row(f"`ingest` of Parquet, {size}", "a Polars Parquet copy", ours, peer, at_most=at_most, under_mb=1000)


def _clear(store: Path, copy: Path) -> None:
    shutil.rmtree(store, ignore_errors=True)
    copy.unlink(missing_ok=True)


def _report(store: api.Store) -> list[float]:
    summary = api.summarize(store)
    return [getattr(summary, name) for name in FIGURES]


def _in_process(work: str, ours: Callable[[], Any], kind: str, source: Path, *arguments: Any) -> Row:
    """Beside the fastest engine, which a first round picks."""
    functions = {name: partial(getattr(peers, f"{name.lower()}_{kind}"), str(source), *arguments) for name in ENGINES}
    trial: dict[str, Measured] = dict(zip(functions, race(*functions.values(), rounds=2), strict=True))
    best = min(trial, key=lambda name: trial[name].seconds)
    mine, peer = race(ours, functions[best], rounds=9)
    for each in trial.values():
        agree(mine.answer, each.answer)
    return Row(work, f"{best} over the steps, the best of three engines", mine, peer, faster=20)
