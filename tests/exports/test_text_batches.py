"""Texts are exported a few at a time, and are what one query on all of them gives."""

import random

import pyarrow.parquet as pq
import pytest

import rollscope
from rollscope.exports import export
from rollscope.exports.texts import TEXTS, text_batches
from rollscope.query.session import Session
from rollscope.store import files
from tests.samples.agents import chat_row
from tests.support import steps_of, write

BUDGET = 30_000


@pytest.fixture
def store(monkeypatch):
    """Plain responses of two sizes, conversations, and episodes without texts."""
    monkeypatch.setattr(files, "_GROUP_BYTES", 20_000)
    rng = random.Random(0)
    for step, size in ((1, 4000), (2, 40)):
        outputs = [f"{row}".ljust(rng.randrange(size // 2, size), "é") for row in range(64)]
        rows = [
            {"input": f"{row // 4}", "output": text, "score": row % 2, "step": step} for row, text in enumerate(outputs)
        ]
        write(f"verl/{step}.jsonl", rows)
    write("control/steps.jsonl", steps_of([1.0, 0.0], [2.0, 0.0]))
    write("chat/rollouts.jsonl", [chat_row(row // 2, row % 2, "ls") for row in range(8)])
    for run in ("verl", "control", "chat"):
        rollscope.ingest(run, store="store")
    return rollscope.Store("store")


@pytest.mark.parametrize("where", ["true", "total_reward = 1", "run = 'control'"])
def test_the_export_has_each_episode_with_its_texts_in_order(cli, store, monkeypatch, where):
    monkeypatch.setattr(export, "BATCH_BYTES", BUDGET)
    cli("export", "--store", "store", "--table", "episodes", "--where", where, "-o", "e.parquet")
    columns = ["episode_id", "total_reward", "prompt", "response", "extras"]
    query = f"SELECT {', '.join(columns)} FROM episodes LEFT JOIN texts USING (episode_id) WHERE {where} ORDER BY 1"
    assert pq.read_table("e.parquet", columns=columns).to_pylist() == cli.rows("sql", query, "--store", "store")


def test_a_batch_has_about_the_bytes_that_were_asked_for(store):
    with Session(store.path) as session:
        session.fetch("CREATE TEMP TABLE every AS FROM episodes")
        batches = [
            session.fetch(f"SELECT count(*), sum(strlen(response)) FROM {TEXTS}").rows[0]
            for _ in text_batches(session, "every", BUDGET)
        ]
    assert sum(count for count, _ in batches) == 2 * 64 + 8
    assert max(size or 0 for _, size in batches) < 1.5 * BUDGET
    assert max(count for count, _ in batches) > 30
