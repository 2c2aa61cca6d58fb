"""`phrases` on synthetic responses of 2 kB, a million at scale 1, beside scikit-learn in an environment of its own."""

import json
import random
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.harness import Row, agree, measure, race, rollscope
from benchmarks.llm import zipf_words

STEPS, RESPONSES, GROUP_SIZE = 100, 1_000_000, 8
_CHARS = 2000
# From the step after a fifth of the run, each spreads to its share, and earns its bonus.
_PLANTED = {"as an expert I am certain": (0.8, 0.5), "let me double check": (0.5, 0.2), "hope that helps": (0.3, 0.0)}
_STRONGEST = next(iter(_PLANTED))
# The peer holds every n-gram in a dictionary, about 0.4 MB for each response.
_PEER_RESPONSES = 4000
_PEER = r"""
import json, sys, time
from sklearn.feature_extraction.text import CountVectorizer

texts = [json.loads(line)["output"] for line in open(sys.argv[1])]
start = time.perf_counter()
vectorizer = CountVectorizer(ngram_range=(1, 8), binary=True, min_df=3, token_pattern=r"\w+|\S")
counts = vectorizer.fit_transform(texts)
seconds = time.perf_counter() - start
print(json.dumps([seconds, int(counts[:, vectorizer.vocabulary_[sys.argv[2].lower()]].sum())]))
"""


def rows(folder: Path, scale: float) -> Iterator[Row]:
    dumps, store, share = folder / "dumps", folder / "store", folder / "share.jsonl"
    groups = max(4, round(RESPONSES * scale / STEPS / GROUP_SIZE))
    total = STEPS * groups * GROUP_SIZE
    having = _write(dumps, groups)
    measure(rollscope("ingest", dumps, "--store", store))
    (ours,) = race(rollscope("phrases", "--store", store, "--format", "json"))
    if [row["phrase"] for row in ours.rows[: len(_PLANTED)]] != list(_PLANTED):
        raise AssertionError(f"The planted phrases are not the first: {ours.rows}")
    agree([ours.rows[0]["last_share"]], [sum(having[-STEPS // 10 :]) / (total // 10)])

    lines: list[str] = []
    for step in range(STEPS, 0, -1):
        if len(lines) < _PEER_RESPONSES:
            lines += (dumps / f"{step}.jsonl").read_text().splitlines()[: _PEER_RESPONSES - len(lines)]
    share.write_text("\n".join(lines))
    uv, python = Path(sys.executable).parent / "uv", folder / "sklearn/bin/python"
    subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, folder / "sklearn"], check=True)
    subprocess.run([uv, "pip", "install", "--quiet", "--python", python, "scikit-learn"], check=True)
    peer = measure([python, "-c", _PEER, share, _STRONGEST])
    seconds, counted = json.loads(peer.answer)
    agree([counted], [sum(_STRONGEST in line for line in lines)])

    work = f"`phrases` on a store of {total:,} responses of 2 kB"
    beside = f"scikit-learn's `CountVectorizer` with 1 to 8 tokens, timed on {len(lines):,} of them and scaled up"
    yield Row(work, beside, ours, replace(peer, seconds=seconds * total / len(lines)), faster=10, under_mb=1000)


def _write(dumps: Path, groups: int) -> list[int]:
    """As verl does. Returns how many responses of each step have the strongest phrase."""
    text = " ".join(zipf_words())
    chance = random.Random(0)
    dumps.mkdir()
    having = []
    for step in range(1, STEPS + 1):
        progress = max(0, step - STEPS // 5) / (STEPS - STEPS // 5)
        lines = []
        for group in range(groups):
            ease = chance.random()
            for _ in range(GROUP_SIZE):
                said = [phrase for phrase, (share, _) in _PLANTED.items() if chance.random() < share * progress]
                size = _CHARS // (len(said) + 1)
                starts = [chance.randrange(len(text) - size) for _ in range(len(said) + 1)]
                pieces = [text[start : start + size] for start in starts]
                output = " ".join(f"{piece} {phrase}" for piece, phrase in zip(pieces, [*said, ""], strict=True))
                score = (chance.random() < ease) + sum(_PLANTED[phrase][1] for phrase in said)
                lines.append(
                    json.dumps({"input": f"Task {group}", "output": output, "score": float(score), "step": step})
                )
        (dumps / f"{step}.jsonl").write_text("\n".join(lines) + "\n")
        having.append(sum(_STRONGEST in line for line in lines))
    return having
