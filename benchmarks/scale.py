"""The slow rows: ten times the usual size beside the usual size, and the further rows of four other suites."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import rollscope as api
from benchmarks import control, llm, steps, traces
from benchmarks.harness import FLAT, LINEAR, Measured, Row, agree, measure, race, rollscope
from benchmarks.step_data import write_steps

_BATCH = 1 << 20


def rows(folder: Path, scale: float) -> Iterator[Row]:
    for rows_in in (steps.further_rows, traces.further_rows, control.further_rows, llm.further_rows, _tenfold_rows):
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            yield from rows_in(Path(scratch), scale)


def _tenfold_rows(folder: Path, scale: float) -> Iterator[Row]:
    steps, files = int(20e6 * scale), max(2, int(5000 * scale))
    yield _tenfold("`ingest` of 200M steps", "20M steps", folder, lambda path, n: write_steps(path, n * steps))
    small, large = race(*(rollscope("show", 77, "--store", folder / f"store-{n}") for n in (1, 10)), rounds=7)
    yield Row("`show` of one episode among 200M steps", "among 20M", large, small, at_most=FLAT)

    yield _tenfold(
        "`ingest` of 10M episodes of 5 steps",
        "1M episodes",
        folder,
        lambda path, n: write_steps(path, n * steps // 4, 5),
    )
    small, large = race(*(rollscope("evaluate", "--store", folder / f"store-{n}") for n in (1, 10)))
    yield Row("`evaluate` of those 10M episodes", "1M episodes", large, small, at_most=LINEAR, under_mb=1000)

    yield _tenfold(
        "`ingest` of one episode of 200M steps",
        "20M steps",
        folder,
        lambda path, n: _plain(path, n * steps, n * steps, 1),
    )
    # A stride that shares no factor with the count visits every row once, far from the row before.
    yield _tenfold(
        "`ingest` of 200M shuffled steps",
        "20M steps",
        folder,
        lambda path, n: _plain(path, n * steps, 200, 123_456_791),
    )

    yield _tenfold(
        "`ingest` of 50,000 small files",
        "5,000 files",
        folder,
        lambda path, n: _small_files(path, n * files),
        keep=True,
    )

    commits = max(2, int(100 * scale))
    small, large = (measure(lambda n=n: _commit(folder / f"commits-{n}", n * commits)) for n in (1, 10))
    size = (folder / "commits-10/manifest.json").stat().st_size / 1e3
    yield Row(f"1,000 commits in process, to a manifest of {size:,.0f} kB", "100 commits", large, small, at_most=LINEAR)
    small, large = race(*(rollscope("evaluate", "--store", folder / f"commits-{n}") for n in (1, 10)))
    yield Row("`evaluate` after those, without `compact`", "100 commits", large, small, at_most=LINEAR)


def _tenfold(work: str, beside: str, folder: Path, write: Callable[[Path, int], Path], *, keep: bool = False) -> Row:
    """Run once at each size. The stores stay for the next row to query."""
    results: list[Measured] = []
    for factor in (1, 10):
        store = folder / f"store-{factor}"
        shutil.rmtree(store, ignore_errors=True)
        source = write(folder / f"input-{factor}", factor)
        results.append(measure(rollscope("ingest", source, "--store", store, "--format", "json")))
        written = sum(pq.read_metadata(path).num_rows for path in (source.iterdir() if keep else [source]))
        agree([api.summarize(store).total_steps], [written], tolerance=0)
        if not keep:
            source.unlink()
    return Row(work, beside, results[1], results[0], at_most=LINEAR, under_mb=1000)


def _plain(path: Path, steps: int, length: int, stride: int) -> Path:
    """Steps with a reward and no observation."""
    random, writer = np.random.default_rng(0), None
    for start in range(0, steps, _BATCH):
        episode, step = np.divmod(np.arange(start, min(steps, start + _BATCH)) * stride % steps, length)
        table = pa.table(
            {"episode_id": episode, "step": step, "reward": random.random(len(step)), "done": step == length - 1}
        )
        writer = writer or pq.ParquetWriter(path, table.schema, use_dictionary=False)
        writer.write_table(table)
    assert writer
    writer.close()
    return path


def _small_files(folder: Path, count: int) -> Path:
    folder.mkdir()
    content = _plain(folder / "0.parquet", 200, 100, 1).read_bytes()
    for number in range(1, count):
        (folder / f"{number}.parquet").write_bytes(content)
    return folder


def _commit(store: Path, count: int) -> None:
    with api.Recorder(store, run="run", commit_every=3600) as recorder:
        for _ in range(count):
            recorder.add_step(1.0, terminated=True)
            recorder.commit()
