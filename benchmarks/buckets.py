"""Ingest from a bucket on loopback, beside the same files on disk. The server shares the machine's cores."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bucket_servers import loopback_bucket
from benchmarks.harness import Row, agree, measure, race, rollscope
from benchmarks.llm import Dumps
from benchmarks.step_data import write_steps
from tests.bucket_server import Bucket

_TOTALS = "SELECT count(*), sum(total_reward), sum(length)::BIGINT FROM episodes"


def rows(folder: Path, scale: float) -> Iterator[Row]:
    (folder / "steps").mkdir()
    write_steps(folder / "steps/steps.parquet", int(20e6 * scale))
    dumps = Dumps()
    for step in range(max(2, round(200 * scale))):
        dumps.write(folder / "dump", step + 1)
    with loopback_bucket(folder) as (bucket, server):
        yield _both_ways(f"`ingest` of 20M steps in Parquet from {server} on loopback", folder / "steps", bucket)
        yield _both_ways(f"`ingest` of a verl dump of 200 files from {server} on loopback", folder / "dump", bucket)


def _both_ways(work: str, inputs: Path, bucket: Bucket) -> Row:
    stores = {bucket.upload(inputs, inputs.name): inputs.parent / "from-bucket", inputs: inputs.parent / "from-disk"}

    def remove_stores() -> None:
        for store in stores.values():
            shutil.rmtree(store, ignore_errors=True)

    ours, peer = race(
        *(rollscope("ingest", path, "--store", store) for path, store in stores.items()), before=remove_stores
    )
    totals = (measure(rollscope("sql", _TOTALS, "--store", store, "--format", "json")) for store in stores.values())
    agree(*(list(each.rows[0].values()) for each in totals))
    return Row(work, "the same from disk", ours, peer, at_most=1.5)
