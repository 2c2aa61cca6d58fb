"""Ten times the usual size beside the usual size."""

import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import rollscope as api
from benchmarks.harness import FLAT, LINEAR, Measured, Row, agree, measure, race, rollscope
from benchmarks.step_data import write_steps
from tests.samples import traces

_BATCH = 1 << 20


def rows(folder: Path, scale: float) -> Iterator[Row]:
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
    small, large = race(
        *(rollscope("ingest", folder / f"input-{n}", "--store", folder / f"store-{n}") for n in (1, 10))
    )
    yield Row("`ingest` again, with nothing to do", "5,000 files", large, small, at_most=LINEAR, under_mb=1000)

    commits = max(2, int(100 * scale))
    small, large = (measure(lambda n=n: _commit(folder / f"commits-{n}", n * commits)) for n in (1, 10))
    size = (folder / "commits-10/manifest.json").stat().st_size / 1e3
    yield Row(f"1,000 commits in process, to a manifest of {size:,.0f} kB", "100 commits", large, small, at_most=LINEAR)
    small, large = race(*(rollscope("evaluate", "--store", folder / f"commits-{n}") for n in (1, 10)))
    yield Row("`evaluate` after those, without `compact`", "100 commits", large, small, at_most=LINEAR)

    stores = [_ranks(folder / f"ranks-{n}", n * max(1, int(100 * scale))) for n in (1, 10)]
    small, large = race(
        *(lambda store=store: api.time(store, by="micro_batch_type")["count"].sum() for store in stores)
    )
    agree([large.answer], [10 * small.answer])
    yield Row("`time --by micro_batch_type` in process, 1,000 ranks", "100 ranks", large, small, at_most=LINEAR)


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


def _ranks(folder: Path, count: int) -> api.Store:
    """Three iterations a rank, each of 8 micro-batches through 16 layers."""
    ranges = []
    for start in range(0, 3_000_000, 1_000_000):
        ranges.append(("update_actor", start, start + 900_000))
        for at in range(start, start + 800_000, 100_000):
            ranges.append(("TransformerBlock", at, at + 40_000))
            forward_start, backward_start = at + 1, at + 50_000
            for pass_start in (forward_start, backward_start):
                for layer in range(16):
                    layer_start = pass_start + 2000 * layer
                    ranges.append(("TransformerLayer", layer_start, layer_start + 1000))
    for rank in range(count):
        traces.kineto_json(folder / f"traces/{rank}.json", ranges, rank=rank, pid=1000 + rank)
    api.ingest(folder / "traces", folder / "store")
    return api.Store(folder / "store")
