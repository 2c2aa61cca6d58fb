"""Ingest of synthetic verl dumps: 1,000 step files and 2 GB at scale 1."""

import json
import shutil
import uuid
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import duckdb
import numpy as np

import rollscope as api
from benchmarks.harness import Row, agree, measure, python, race, rollscope

STEPS, PROMPTS, ROLLOUTS = 1000, 128, 8
_DATASET = 8000
_GROUPS = """
    SELECT count(*), count_if(equal)
    FROM (
        SELECT count(*) > 1 AND min(score) = max(score) AS equal
        FROM read_json(?, columns = {step: 'BIGINT', uid: 'VARCHAR', score: 'DOUBLE'}) GROUP BY step, uid[:36]
    )
"""
_COPY = """
import duckdb, sys
duckdb.execute("SET enable_progress_bar = false")
duckdb.execute("COPY (FROM read_json($dumps)) TO $out", {"dumps": sys.argv[1] + "/*.jsonl", "out": sys.argv[2]})
"""


def zipf_words() -> list[str]:
    """Words drawn one by one, so the text has none of the repeated phrases that make real responses compress better."""
    random = np.random.default_rng(0)
    letters = np.array(list("eeeettaaooiinnsshhrrdlcumwfgypbvk"))
    words = ["".join(random.choice(letters, size)) for size in np.sort(random.integers(2, 11, 20_000))]
    words[5:2000:40] = map(str, random.integers(0, 10_000, 50))
    words[10:80:10] = ["=", ".\n\n", "\\(", "\\)", "\\frac{a}{b}", '"so"', "≤"]
    weights = 1 / np.arange(3, len(words) + 3)
    return [words[index] for index in random.choice(len(words), 4_000_000, p=weights / weights.sum())]


class Dumps:
    """Writes steps as verl's newer trainer does, about 2 MB each."""

    def __init__(self) -> None:
        random = np.random.default_rng(1)
        self._stream = zipf_words()
        self._prompts = [f"system\nReason step by step.\nuser\n{self._text(random, 90)}" for _ in range(_DATASET)]
        self._ease = random.beta(0.4, 0.4, _DATASET)

    def write(self, folder: Path, step: int) -> Path:
        random = np.random.default_rng(step)
        lines = []
        for number in random.choice(_DATASET, PROMPTS, replace=False):
            name = uuid.UUID(bytes=random.bytes(16))
            for rollout in range(ROLLOUTS):
                row = {
                    "input": self._prompts[number],
                    "output": self._text(random, int(random.gamma(4, 98))),
                    "gts": str(number),
                    "score": float(random.random() < self._ease[number]),
                    "step": step,
                    "uid": f"{name}_{rollout}_0",
                }
                lines.append(json.dumps(row, ensure_ascii=False) + "\n")
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / f"{step}.jsonl"
        path.write_text("".join(lines), encoding="utf-8")
        return path

    def _text(self, random: np.random.Generator, words: int) -> str:
        start = random.integers(len(self._stream) - words)
        return " ".join(self._stream[start : start + words])


def rows(folder: Path, scale: float) -> Iterator[Row]:
    dumps, store, copy = _write_dumps(folder, scale), folder / "llm-store", folder / "llm-copy.parquet"
    files = list(dumps.iterdir())
    ingest = rollscope("ingest", dumps, "--store", store)

    ours, peer = race(ingest, python("-c", _COPY, dumps, copy), before=lambda: shutil.rmtree(store, ignore_errors=True))
    agree(_stored_totals(store), _totals(copy))
    copy.unlink()
    size = sum(path.stat().st_size for path in files) / 1e9
    work = f"`ingest` of {size:.2g} GB of verl dumps, {len(files):,} files"
    yield Row(work, "DuckDB COPY to Parquet", ours, peer, at_most=1.1, under_mb=1000)


def further_rows(folder: Path, scale: float) -> Iterator[Row]:
    """These run in the suite `scale`."""
    dumps, store = _write_dumps(folder, scale), folder / "llm-store"
    files = list(dumps.iterdir())
    ingest = rollscope("ingest", dumps, "--store", store)
    measure(ingest)

    opened = api.Store(store)
    ours, peer = race(
        lambda: api.groups(opened)["groups", "zero_advantage"].row(0),
        lambda: duckdb.execute(_GROUPS, [str(dumps / "*.jsonl")]).fetchall()[0],
    )
    agree(ours.answer, peer.answer)
    yield Row("`groups` on the store of the verl dumps, in process", "DuckDB over the JSON", ours, peer, faster=20)

    maker, steps = Dumps(), count(len(files) + 1)
    latest, alone = folder / "llm-latest", folder / "llm-alone"

    def add_step() -> None:
        for each in (latest, alone):
            shutil.rmtree(each, ignore_errors=True)
        shutil.copy(maker.write(latest, next(steps)), dumps)

    ours, peer = race(ingest, rollscope("ingest", latest, "--store", alone), before=add_step)
    agree(_stored_totals(store), _totals(dumps / "*.jsonl"))
    for each in (latest, alone):
        shutil.rmtree(each)
    yield Row(
        f"`ingest` of one more step file after {len(files):,}", "that file into an empty store", ours, peer, at_most=1.5
    )


def _write_dumps(folder: Path, scale: float) -> Path:
    dumps = folder / "dumps"
    maker = Dumps()
    for step in range(1, max(2, round(STEPS * scale)) + 1):
        maker.write(dumps, step)
    return dumps


def _totals(path: Path) -> list[float]:
    reader = "read_parquet" if path.suffix == ".parquet" else "read_json"
    query = f"SELECT count(*), sum(score), sum(length(output)), count(DISTINCT uid[:36]) FROM {reader}(?)"
    return list(duckdb.execute(query, [str(path)]).fetchall()[0])


def _stored_totals(store: Path) -> list[float]:
    query = "SELECT count(*), sum(total_reward), sum(length)::BIGINT, count(DISTINCT group_id) FROM episodes"
    return list(measure(rollscope("sql", query, "--store", store, "--format", "json")).rows[0].values())
