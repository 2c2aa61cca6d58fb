"""The peak memory of work on long texts and on frames, at the usual size and at ten times that."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.harness import Measured, Row, agree, measure, rollscope
from benchmarks.memory_data import ATARI, CAMERA, GROUP_SIZE, write_frames, write_responses

_LIMIT = ("--memory-limit", "500MB")
_UNDER_MB = 750


def rows(folder: Path, scale: float) -> Iterator[Row]:
    def scaled(count: int) -> int:
        return max(2, round(count * scale))

    responses = GROUP_SIZE * scaled(1024)
    of_usual, of_large = (_on_responses(folder / "responses", responses, steps) for steps in (1, 10))
    for work in of_usual:
        yield from _both(work + " of {:,} responses of 32 to 128 kB", responses, of_usual[work], of_large[work])

    for count, shape, as_bytes in ((600, CAMERA, False), (5000, ATARI, False), (1000, CAMERA, True)):
        frames = scaled(count)
        size = "x".join(map(str, shape))
        # An episode grows with the file, so that `show` is measured on ten times the frames too.
        length = scaled(500)
        (usual, shown), (large, shown_large) = (
            _ingest_and_show(folder / "frames", times * frames, times * length, shape, as_bytes=as_bytes)
            for times in (1, 10)
        )
        noun = "binary frames" if as_bytes else "frames"
        yield from _both(f"`ingest` of {{:,}} {noun} of {size}", frames, usual, large)
        if shape == CAMERA and not as_bytes:
            yield from _both(f"`show` of an episode of {{:,}} frames of {size}", length, shown, shown_large)


def _both(work: str, count: int, usual: Measured, large: Measured) -> Iterator[Row]:
    limit = f" with `{' '.join(_LIMIT)}`"
    yield Row(work.format(count) + limit, "ten times as many", usual, large, under_mb=_UNDER_MB)
    yield Row(work.format(10 * count) + limit, "a tenth as many", large, usual, under_mb=_UNDER_MB)


def _on_responses(folder: Path, responses: int, steps: int) -> dict[str, Measured]:
    """The dumps are large, so each is ingested and deleted before the next is written."""
    dumps, store, output = folder / "dumps", folder / "store", folder / "exported.parquet"
    dumps.mkdir(parents=True)
    characters = 0
    for step in range(1, steps + 1):
        dump = dumps / f"{step}.jsonl"
        characters += write_responses(dump, responses)
        measure(rollscope("ingest", dumps, "--store", store, *_LIMIT))
        dump.unlink()
    measured = measure(rollscope("export", "--store", store, "-o", output, *_LIMIT))
    with pq.ParquetFile(output) as file:
        batches = file.iter_batches(256, columns=["response"])
        exported = sum(pc.sum(pc.binary_length(batch["response"])).as_py() for batch in batches)
        agree([file.metadata.num_rows, exported], [steps * responses, characters], tolerance=0)
    output.unlink()

    listing = folder / "texts.json"
    listed = measure(rollscope("sql", "FROM texts", "--store", store, "-o", listing, *_LIMIT))
    with listing.open("rb") as lines:
        agree([sum(line.startswith(b"  {") for line in lines)], [steps * responses], tolerance=0)
    diagnosed = measure(rollscope("diagnose", "--store", store, *_LIMIT))
    shutil.rmtree(folder)
    return {"`export` to Parquet": measured, "`sql` to JSON": listed, "`diagnose`": diagnosed}


def _ingest_and_show(
    folder: Path, frames: int, length: int, shape: tuple[int, ...], *, as_bytes: bool
) -> tuple[Measured, Measured]:
    folder.mkdir(parents=True)
    path, store = folder / "frames.parquet", folder / "store"
    write_frames(path, frames, shape, length=length, as_bytes=as_bytes)
    ingested = measure(rollscope("ingest", path, "--store", store, *_LIMIT))
    report = measure(rollscope("evaluate", "--store", store, "--format", "json")).rows[0]
    agree([report["total_steps"], report["total_reward"]], [frames, frames])
    shown = measure(rollscope("show", 0, "--store", store, *_LIMIT))
    cell = " bytes>" if as_bytes else f"<{'x'.join(map(str, shape))} values>"
    if cell not in shown.answer:
        raise AssertionError(f"`show` does not give the size of a frame:\n{shown.answer}")
    shutil.rmtree(folder)
    return ingested, shown
