"""Many small sources: CSV step logs and monitors beside DuckDB, and the traces of many ranks beside the release."""

import json
import shutil
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import duckdb
import numpy as np

from benchmarks.harness import Command, Measured, Row, agree, measure, python, race, rollscope
from tests.samples import traces

_PROJECT = Path(__file__).parents[1]
_RELEASE = "5fbef2a"
# So many files differ in their rows, and the rest repeat them under other ids or times.
_DISTINCT = 100
_COPY = """
import duckdb, sys
duckdb.execute("SET enable_progress_bar = false")
duckdb.execute(
    "COPY (FROM read_csv($files, skip = $skip, header = true, filename = true)) TO $out",
    {"files": sys.argv[1] + "/*.csv", "skip": int(sys.argv[2]), "out": sys.argv[3]},
)
"""
_INGEST = "import sys, rollscope; rollscope.ingest(sys.argv[1], sys.argv[2])"
# The clock starts after the imports, and the store is newly opened, so nothing is kept from an earlier call.
_TIME = """
import json, sys, time, duckdb, polars, rollscope
query, Store = rollscope.time, rollscope.Store
start = time.perf_counter()
frame = query(Store(sys.argv[1]), by="micro_batch_type")
seconds = time.perf_counter() - start
rows = frame.sort("micro_batch_type", "attributed").select("count", "rank_s", "wall_s").rows()
print(json.dumps({"seconds": seconds, "figures": [figure for row in rows for figure in row]}))
"""


def rows(folder: Path, scale: float) -> Iterator[Row]:
    count = max(2, int(20_000 * scale))
    yield _ingest("CSV step logs of 200 rows", _step_logs(folder / "logs", count), 0, "count(*), sum(reward)")
    yield _ingest("monitor files of 100 episodes", _monitors(folder / "monitors", count), 1, "sum(l), sum(r)")
    yield from _ranks(folder, max(2, int(1000 * scale)))


def _ingest(kind: str, files: Path, title_lines: int, steps_and_reward: str) -> Row:
    store, copy = files.with_name("store"), files.with_name("copy.parquet")
    ours, peer = race(
        rollscope("ingest", files, "--store", store), python("-c", _COPY, files, str(title_lines), copy), rounds=1
    )
    report = measure(rollscope("evaluate", "--store", store, "--format", "json")).rows[0]
    wanted = duckdb.execute(f"SELECT {steps_and_reward} FROM read_parquet(?)", [str(copy)]).fetchall()[0]
    agree([report["total_steps"], report["total_reward"]], wanted)
    work = f"`ingest` of {len(list(files.iterdir())):,} {kind}, run once"
    for each in (files, store):
        shutil.rmtree(each)
    return Row(work, "DuckDB's `read_csv` on a glob, copied to Parquet", ours, peer, at_most=2)


def _step_logs(folder: Path, count: int) -> Path:
    """Four episodes a file. "@" stands for the file's number, so that no two files share an id."""
    texts = []
    for rewards in np.random.default_rng(0).random((_DISTINCT, 4, 50)):
        lines = (
            f"@{episode},{step},{reward:.6f},{step == 49}\n" for (episode, step), reward in np.ndenumerate(rewards)
        )
        texts.append("episode_id,step,reward,done\n" + "".join(lines))
    return _write(folder, ".csv", texts, count)


def _monitors(folder: Path, count: int) -> Path:
    texts = []
    for lengths in np.random.default_rng(0).integers(10, 500, (_DISTINCT, 100)):
        ends = lengths.cumsum() / 997
        lines = (f"{length:.1f},{length},{end:.6f}\n" for length, end in zip(lengths, ends, strict=True))
        texts.append('#{"t_start": 1760000000.@, "env_id": "CartPole-v1"}\nr,l,t\n' + "".join(lines))
    return _write(folder, ".monitor.csv", texts, count)


def _write(folder: Path, suffix: str, texts: list[str], count: int) -> Path:
    folder.mkdir()
    for number in range(count):
        (folder / f"{number}{suffix}").write_text(texts[number % len(texts)].replace("@", str(number + 1)))
    return folder


def _ranks(folder: Path, count: int) -> Iterator[Row]:
    files, released = _write_ranks(folder / "ranks", count), _released_python(folder / "release")
    store, released_store = folder / "ranks-store", folder / "released-store"
    beside = f"the first release, commit {_RELEASE}"

    ours, peer = race(python("-c", _INGEST, files, store), released(_INGEST, files, released_store), rounds=1)
    yield Row(f"`ingest` of {count:,} ranks of small traces, run once", beside, ours, peer)

    turns = [(_own_time(python("-c", _TIME, store)), _own_time(released(_TIME, released_store))) for _ in range(3)]
    ours, peer = (sorted(times, key=lambda each: each.seconds)[1] for times in zip(*turns, strict=True))
    agree(ours.answer, peer.answer)
    yield Row("`time --by micro_batch_type` on them in process, the first call", beside, ours, peer, faster=3)


def _own_time(command: Command) -> Measured:
    """With the seconds that the script reports, in place of its process's."""
    process = measure(command)
    printed = json.loads(process.answer)
    return replace(process, seconds=printed["seconds"], answer=printed["figures"])


def _released_python(folder: Path) -> Callable[..., Command]:
    """Makes commands that run a script on the release's code, with the same libraries as ours."""
    folder.mkdir()
    archive = subprocess.run(["git", "archive", _RELEASE], cwd=_PROJECT, capture_output=True, check=True)
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    package = folder / "pipeline"
    measure(python("-m", "compileall", "-q", package))
    first_line = f"import sys; sys.path.insert(0, {str(package)!r})\n"
    return lambda script, *arguments: python("-c", first_line + script, *arguments)


def _write_ranks(folder: Path, count: int) -> Path:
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
    traces.kineto_json(folder / "0.json", ranges, rank=0, pid=1000)
    first = (folder / "0.json").read_text()
    for rank in range(1, count):
        text = first.replace('"rank": 0', f'"rank": {rank}').replace('id": 1000,', f'id": {1000 + rank},')
        (folder / f"{rank}.json").write_text(text)
    return folder
