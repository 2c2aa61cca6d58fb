"""A store from an early build of version 0.1.0. If a test here fails, the code must change, not the store."""

import shutil
import subprocess
from pathlib import Path

import pytest

import rollscope
from rollscope.store.manifest import read_manifest
from tests.store.make_format_1 import KEPT, control_logs
from tests.support import ROLLSCOPE, snapshot, steps_of, write

ROWS = {
    "sources": 6,
    "episodes": 16,
    "steps": 8,
    "texts": 12,
    "spans": 2,
    "captures": 1,
    "device_spans": 2,
    "trainer_metrics": 8,
}
RETURNS = [
    ("arrays", None, None, None, None, 1, 2),
    ("control", "ppo", "3e-4", 1, None, 2, 10),
    ("control", "ppo", "3e-4", 2, None, 1, 11),
    ("grpo", None, None, None, "Sampler", 12, 5),
]


@pytest.fixture(autouse=True)
def store():
    return shutil.copytree(KEPT, Path("rollscope-store"))


def rows(query):
    return rollscope.sql(f"{query} ORDER BY ALL").rows()


def returns():
    return rows("SELECT run, policy, lr, seed, role, count(*), sum(total_reward) FROM episodes GROUP BY ALL")


@pytest.mark.notices("mixed-length-units", "partly-known")
def test_it_opens_whole_and_answers_queries(cli, store):
    assert rollscope.Store().verify() == []
    assert {table: len(rows(f"FROM _stored('{table}')")) for table in ROWS} == ROWS
    assert returns() == RETURNS
    assert rollscope.summarize().total_reward == 28
    assert rows("SELECT framework, algorithm FROM runs WHERE run = 'grpo'") == [("mine", "GRPO")]
    assert rows("SELECT role, end_ns - start_ns FROM tasks") == [("Learner", 5_000_000), ("Sampler", 3_000_000)]
    assert rows("SELECT observation, action FROM transitions('arrays')") == [([1, 2], 0), ([3, 4], 1)]
    assert rows("SELECT prompt FROM texts")[0] == ("What is 0 + 0?",)
    assert rows("SELECT value FROM trainer_metrics WHERE name = 'critic/score/mean'") == [(0.25,), (0.5,)]
    assert cli.rows("time")[0]["busy_s"] == pytest.approx(0.004)
    assert snapshot(store) == snapshot(KEPT)


def test_its_own_open_sql_still_runs_in_the_shell(store):
    shell = [Path(ROLLSCOPE).with_name("duckdb"), "-init", "open.sql", "-csv", "-noheader"]
    ran = subprocess.run([*shell, "-c", "SELECT count(*) FROM episodes"], cwd=store, capture_output=True, text=True)
    assert (ran.returncode, ran.stdout.split()) == (0, ["16"])


def test_it_takes_new_rows_and_replaces_its_own(store):
    labels = {"policy": "ppo", "lr": "3e-4"}
    rollscope.ingest(control_logs(Path("control")), labels=labels, moved=True)
    assert returns() == RETURNS

    write("control/seed=2/more.parquet", steps_of([100]))
    rollscope.ingest("control", labels=labels)
    rollscope.Store().compact()
    rollscope.Store().vacuum()
    assert returns() == [*RETURNS[:2], ("control", "ppo", "3e-4", 2, None, 2, 111), RETURNS[3]]
    assert rows("SELECT count(DISTINCT episode_id), sum(reward) FROM steps") == [(5, 123)]
    assert (rollscope.Store().verify(), read_manifest(store).store_id) == ([], read_manifest(KEPT).store_id)
