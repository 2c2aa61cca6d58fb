"""An ingest of many files that finds nothing new, beside a bare listing of them."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Row, agree, measure, python, race, rollscope

_BARE_LISTING = "import os, sys; print(sum(entry.stat().st_size > 0 for entry in os.scandir(sys.argv[1])))"


def rows(folder: Path, scale: float) -> Iterator[Row]:
    logs, count = folder / "logs", max(2, int(50_000 * scale))
    logs.mkdir()
    for number in range(count):
        (logs / f"{number}.csv").write_text(f"return,length\n{number},10\n")
    ingest = rollscope("ingest", logs, "--store", folder / "store", "--format", "json")
    measure(ingest)
    ours, peer = race(ingest, python("-c", _BARE_LISTING, logs), rounds=9)
    agree([ours.rows[0]["unchanged"]], [int(peer.answer)], tolerance=0)
    yield Row("`ingest` of 50,000 files that finds nothing new", "`os.scandir` with `stat`", ours, peer, at_most=3)
