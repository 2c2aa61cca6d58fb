"""Finding traces in a run's folder, and what their paths say. All files are synthetic."""

import sqlite3
from contextlib import closing

import pyarrow.parquet as pq
import pytest

from rollscope.readers.traces import layout
from rollscope.sources.location import Location
from tests.readers.traces.reading import read, reader_of
from tests.samples import traces
from tests.samples.traces import SAMPLES as READERS
from tests.support import snapshot, write

RANGES = [("update_actor", 1, 2)]
STAMP = "20260312032458973"


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (
            f"p/actor_actor-update_step12_rank3-of-8_tp0-pp1-dp0-cp0_pid77_{STAMP}_mb0-3.json.gz",
            (77, 3, "actor_update", 12),
        ),
        (f"p/ref_train_step4_rank0_pid77_{STAMP}_part2.json.gz", (77, 0, "train", 4)),
        (f"p/step4_rank1_pid77_{STAMP}.json.gz", (77, 1, "p", 4)),
        (f"actor_update/rank1-of-2_pid77_{STAMP}.json.gz", (77, 1, "actor_update", None)),
        (f"actor_update/actor_prof_rank-5_77_{STAMP}.json.gz", (77, 5, "actor_update", None)),
        ("e2e/prof_rank-1_031847.json.gz", (None, 1, "e2e", None)),
        ("p/prof_start_3_end_5_rank_2.json", (None, 2, "p", None)),
        ("agent_loop_rollout_replica_1/a_b_77.1771.pt.trace.json.gz", (77, None, "agent_loop_rollout_replica_1", None)),
    ],
)
def test_verls_file_names(tmp_path, path, expected):
    origin = layout.of_torch(Location.local(tmp_path / path))
    assert (origin.pid, origin.rank, origin.name, origin.iteration, origin.framework) == (*expected, "verl")


@pytest.mark.parametrize(
    ("role", "framework"), [("e2e", "verl"), ("integrated", "MindSpeed-RL"), ("actor_update", None)]
)
def test_a_framework_is_named_only_by_a_folder_that_is_its_alone(tmp_path, role, framework):
    assert read(traces.ascend_capture(tmp_path / role, RANGES)).reading.framework == framework


def test_a_recording_in_two_forms_is_read_once(tmp_path, cli):
    run = tmp_path / "run"
    capture = traces.ascend_capture(run, RANGES, form="both")
    traces.ascend_db(run / "loose/ascend_pytorch_profiler.db", RANGES)
    traces.ascend_json(run / "loose/trace_view.json", RANGES)
    traces.ascend_db(run / "PROF_1/msprof_1.db", RANGES)
    traces.ascend_json(run / "PROF_1/mindstudio_profiler_output/msprof_1.json", RANGES)
    traces.nsys_sqlite(run / "worker_process_1.sqlite", RANGES)
    traces.nsys_jsonl(run / "worker_process_1.jsonl", RANGES)
    write(run / "worker_process_1.nsys-rep", b"NVIDIA\0")
    traces.kineto_json(run / "a_1.async_llm.1771.pt.trace.json.gz", RANGES)
    count = "SELECT count(*) AS n FROM _stored('spans')"
    assert cli.rows("sql", count, run) == [{"n": 4}]
    assert cli.rows("sql", count, capture / "ASCEND_PROFILER_OUTPUT") == [{"n": 1}]
    assert cli.rows("sql", "SELECT reader FROM sources", capture, "--reader", "ascend-json") == [
        {"reader": "ascend-json"}
    ]


def test_bad_ranks_are_refused_and_the_others_land(tmp_path, cli):
    run = tmp_path / "run"
    traces.kineto_json(run / "prof_rank-0.json.gz", RANGES)
    write(run / "prof_rank-1.json.gz", b"\x1f\x8b" + bytes(range(200)))
    write(run / "prof_rank-2.json.gz", b"")
    write(run / "cut.sqlite", traces.nsys_sqlite(tmp_path / "whole.sqlite", RANGES).read_bytes()[:5000])
    write(run / "only.nsys-rep", b"NVIDIA\0")
    write(run / f"a_1_{STAMP}_ascend_pt/FRAMEWORK/torch.op_range", b"\0")
    write(run / f"a_2_{STAMP}_ascend_pt/ASCEND_PROFILER_OUTPUT/trace_view.json", b"")
    write(run / f"a_3_{STAMP}_ascend_pt/ASCEND_PROFILER_OUTPUT/ascend_pytorch_profiler_3.db", b"garbage" * 99)
    write(run / f"a_4_{STAMP}_ascend_pt/ASCEND_PROFILER_OUTPUT/ascend_pytorch_profiler_4.db", b"")
    lines = cli("ingest", run, code=3).err.splitlines()
    for name, words in {
        "prof_rank-1": "corrupt",
        "prof_rank-2": "the trace is empty",
        "cut.sqlite": "corrupt",
        "only.nsys-rep": "nsys export --type sqlite",
        "a_1_": "profiler.analyse()",
        "a_2_": "the trace is empty",
        "a_3_": "not a database",
        "a_4_": "Analyse the capture again",
    }.items():
        assert any(name in line and words in line for line in lines), (name, lines)
    assert cli.rows("sql", "SELECT rank FROM _stored('spans')") == [{"rank": 0}]


def test_inputs_are_untouched_and_the_environment_stays_in_them(tmp_path, cli):
    run = tmp_path / "odd ?#% name"
    for name, make in traces.SAMPLES.items():
        make(run / name).parent.chmod(0o555)
    before = snapshot(run)
    ran = cli("ingest", run)
    assert snapshot(run) == before
    assert {row["reader"] for row in cli.rows("sql", "SELECT reader FROM sources")} == set(READERS)
    stored = [pq.read_table(path).to_pylist() for path in (tmp_path / "rollscope-store").rglob("*.parquet")]
    assert "update_actor" in str(stored)
    assert traces.SECRET not in f"{stored}{ran}"


@pytest.mark.parametrize(
    "content",
    [
        '{"traceEvents": [{"ph": "X", "name": "Layout", "cat": "devtools", "ts": 1, "dur": 2}]}',
        '[{"ph": "X", "name": "task", "ts": 1760000000000000.5, "dur": 2}]',
        '[{"ph": 7.1, "soil": "clay"}]',
        '{"schemaVersion": 1, "name": "a manifest"}',
        '{"table": "orders", "reward": 1}\n{"table": ["StringIds"]}\n',
        '{"output": "{\\"schemaVersion\\": 1, \\"traceEvents\\": [", "score": 1}\n',
    ],
)
def test_other_json_is_not_claimed(tmp_path, content):
    assert reader_of(write(tmp_path / "a.json", content)) not in READERS


def test_other_databases_and_folders_are_not_claimed(tmp_path):
    with closing(sqlite3.connect(tmp_path / "analysis.db")) as connection:
        connection.executescript("CREATE TABLE StepTraceTime (step); CREATE TABLE TASK (id)")
    traces.ascend_capture(tmp_path / "all_ascend_pt", RANGES)
    assert reader_of(tmp_path / "analysis.db") is None
    assert reader_of(tmp_path / "all_ascend_pt") is None
