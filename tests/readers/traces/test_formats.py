"""What every format must give, and each one's traps. All files are synthetic."""

import json
import sqlite3
from contextlib import closing

import pytest

from rollscope.errors import InputError
from tests.readers.traces.reading import edit, read, reader_of, times
from tests.samples import traces
from tests.samples.traces import EPOCH_NS, SECRET

RANGES = [("generate_sequences", 1_001, 3_000_007), ("update_actor", 4_000_001, 9_000_999)]
BACKWARD = ("autograd::engine::evaluate_function: MmBackward0", 5_000_000, 5_000_500)
FORWARD = ("FullyShardedDataParallel.forward", 4_100_000, 4_200_000)
MAKERS = {
    "ascend-db": lambda folder, *given, **more: traces.ascend_capture(folder, *given, **more),
    "ascend-json": lambda folder, *given, **more: traces.ascend_capture(folder, *given, form="json", **more),
    "torch": lambda folder, *given, **more: traces.kineto_json(folder / "a.json.gz", *given, **more),
    "nsys-sqlite": lambda folder, *given, **more: traces.nsys_sqlite(folder / "a.sqlite", *given, **more),
    "nsys-jsonl": lambda folder, *given, **more: traces.nsys_jsonl(folder / "a.jsonl", *given, **more),
}
every_format = pytest.mark.parametrize("reader", MAKERS)


def change(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    return path


@every_format
def test_ranges_are_exact_and_their_device_copies_are_not_counted(tmp_path, reader):
    work = {"compute": [(40, 60), (10, 50), (20, 30), (70, 80)], "communication": [(55, 9_500_000)]}
    path = MAKERS[reader](tmp_path / "actor_update", RANGES, rank=3, pid=812, host="gpu_7.lan", device=5, **work)
    got = read(path)
    assert (reader_of(path), got.named(), got.warnings) == (reader, RANGES, "")
    assert {(row["host"], row["pid"], row["rank"], row["tid"]) for row in got.spans} == {("gpu_7.lan", 812, 3, 812)}
    assert (got.busy("compute"), got.busy("communication")) == ([(10, 60), (70, 80)], [(55, 9_500_000)])
    assert {(row["pid"], row["device"]) for row in got.device_spans} == {(812, 5)}
    assert got.captures == [
        {"host": "gpu_7.lan", "pid": 812, "rank": 3, "name": "actor_update", "iteration": None}
        | {"start_ns": EPOCH_NS + 10, "end_ns": EPOCH_NS + 9_500_000, "has_device": True}
    ]


@every_format
def test_an_unknown_rank_is_null_and_a_host_alone_has_no_device(tmp_path, reader):
    (capture,) = read(MAKERS[reader](tmp_path, RANGES, rank=None)).captures
    assert (capture["rank"], capture["has_device"]) == (None, False)


@every_format
def test_device_work_alone_makes_a_capture_of_its_process(tmp_path, reader):
    got = read(MAKERS[reader](tmp_path, compute=[(5, 9)], rank=2))
    (capture,) = got.captures
    assert (times(capture), capture["rank"], got.spans) == ((5, 9), 2, [])
    assert capture["pid"] == got.device_spans[0]["pid"] == (None if reader == "torch" else 4000)


@pytest.mark.parametrize(
    ("reader", "functions"),
    [("ascend-db", ["micro_batch0"]), ("ascend-json", ["micro_batch0"]), ("torch", [])],
)
def test_operators_are_dropped_but_widen_the_capture(tmp_path, reader, functions):
    dropped = [(name, 7, 9_999_999) for name in ("aten::mm", "c10d::allreduce_", "MmBackward0", "aclnnMm")]
    got = read(MAKERS[reader](tmp_path, operators=[*dropped, BACKWARD, FORWARD, ("micro_batch0", 8, 9)]))
    assert got.named("autograd") == [BACKWARD]
    assert sorted(name for name, _, _ in got.named("function")) == [FORWARD[0], *functions]
    assert (len(got.spans), times(got.captures[0])) == (2 + len(functions), (7, 9_999_999))


@pytest.mark.parametrize("reader", ["nsys-sqlite", "nsys-jsonl"])
def test_nvtx_operators_are_ranges_without_their_counters(tmp_path, reader):
    assert read(MAKERS[reader](tmp_path, operators=[BACKWARD])).named() == [BACKWARD]


@pytest.mark.parametrize("reader", ["ascend-db", "nsys-sqlite", "nsys-jsonl"])
def test_ranges_that_were_never_closed_are_counted(tmp_path, reader):
    got = read(MAKERS[reader](tmp_path, [*RANGES, ("open", 5, None), ("backwards", 9, 2)]), strict=True)
    assert (got.named(), got.warnings) == (RANGES, "ranges that were never closed were left out: 2")
    assert got.codes == {"unclosed-ranges"}
    assert times(got.captures[0]) == (1_001, 9_000_999)


def test_ascend_markers_are_no_ranges(tmp_path):
    database = change(
        traces.ascend_db(tmp_path / "a.db", RANGES), "UPDATE MSTX_EVENTS SET eventType = 0 WHERE rowid = 1"
    )
    timeline = edit(traces.ascend_json(tmp_path / "a.json", RANGES), b"start/end", b"marker")
    assert read(database).named() == read(timeline).named() == RANGES[1:]


def test_an_ascend_time_that_is_no_number_is_not_read_as_zero(tmp_path):
    path = traces.ascend_db(tmp_path / "a.db", operators=[FORWARD, BACKWARD])
    got = read(change(path, "UPDATE PYTORCH_API SET startNs = 'N/A' WHERE rowid = 1"))
    assert (len(got.spans), times(got.captures[0])) == (1, BACKWARD[1:])
    assert got.warnings == "left out 1 event without a readable time"


def test_an_ascend_collective_goes_to_the_device_of_its_tasks(tmp_path):
    path = traces.ascend_db(tmp_path / "a.db", compute=[(1, 2), (3, 4)], communication=[(5, 6)])
    change(path, "UPDATE TASK SET deviceId = connectionId + 6; ALTER TABLE COMMUNICATION_OP ADD connectionId DEFAULT 1")
    devices = {times(row): row["device"] for row in read(path).device_spans}
    assert devices == {(1, 2): 6, (3, 4): 7, (5, 6): 7}


def test_ascend_ranges_named_like_the_overlap_lane_are_not_device_work(tmp_path):
    got = read(traces.ascend_json(tmp_path / "a.json", [("Communication", 1, 2)]))
    assert (got.named(), got.device_spans) == ([("Communication", 1, 2)], [])


@pytest.mark.parametrize("indent", [None, 2])
def test_kinetos_base_time_may_follow_the_events(tmp_path, indent):
    assert read(traces.kineto_json(tmp_path / "a.json", RANGES, base_last=True, indent=indent)).named() == RANGES


def test_a_base_time_that_is_cut_off_is_not_half_used(tmp_path):
    path = traces.kineto_json(tmp_path / "a.json", RANGES, base_last=True)
    path.write_bytes(path.read_bytes()[:-5])
    got = read(path)
    assert got.spans[0]["start_ns"] == EPOCH_NS - traces.KINETO_BASE_NS + 1_001
    assert "baseTimeNanoseconds is missing" in got.warnings
    assert got.codes == {"cut-trace", "no-epoch-clock"}


def test_a_long_kineto_header_is_still_found(tmp_path):
    path = traces.kineto_json(tmp_path / "a.json", RANGES, rank=9)
    got = read(edit(path, b'"backend"', b'"pg_config": %s, "backend"' % json.dumps([{"rank": 1}] * 30_000).encode()))
    assert (got.named(), got.captures[0]["rank"]) == (RANGES, 9)


def test_among_several_nsys_processes_only_the_launched_one_has_the_rank(tmp_path):
    path = change(
        traces.nsys_sqlite(tmp_path / "a.sqlite", RANGES, rank=6),
        """UPDATE NVTX_EVENTS SET globalTid = globalTid + (1 << 24) WHERE rowid = 2;
        INSERT INTO META_DATA_CAPTURE VALUES ('PROCESS_0:PID', '4001')""",
    )
    got = read(path)
    for rows in (got.captures, got.spans):
        assert [(row["pid"], row["rank"]) for row in rows] == [(4000, None), (4001, 6)]


@pytest.mark.parametrize(("value", "rank"), [("RANK=12", 12), ('RANK="1x"', None), ("RANK=", None)])
def test_the_nsys_rank_is_a_number_or_unknown(tmp_path, value, rank):
    path = traces.nsys_sqlite(tmp_path / "a.sqlite", RANGES)
    change(path, f"UPDATE META_DATA_CAPTURE SET value = '{value}' WHERE value LIKE 'RANK=%'")
    assert read(path).captures[0]["rank"] == rank


def test_nsys_without_its_epoch_falls_back_to_the_boot_clock(tmp_path):
    got = read(change(traces.nsys_sqlite(tmp_path / "a.sqlite", RANGES), "DROP TABLE TARGET_INFO_SESSION_START_TIME"))
    assert got.spans[0]["start_ns"] == 5_000_001_001
    assert "the host's boot" in got.warnings


def test_broken_nsys_lines_are_named_but_not_shown(tmp_path):
    path = edit(traces.nsys_jsonl(tmp_path / "a.jsonl", RANGES), b"API_KEY", b'API"KEY')
    path.write_bytes(path.read_bytes() + b'{"start": 1')
    got = read(path)
    assert got.named() == RANGES
    assert "line 13 is cut short" in got.warnings
    assert "1 broken line, starting with line 4" in got.warnings
    assert got.codes == {"torn-line", "broken-events"}
    assert SECRET not in got.warnings
    with pytest.raises(InputError, match="cut short"):
        read(path, strict=True)


def test_rows_left_in_a_write_ahead_log_are_reported(tmp_path):
    path = traces.ascend_db(tmp_path / "a.db", RANGES)
    with closing(sqlite3.connect(path, isolation_level=None)) as writer:
        writer.execute("INSERT INTO MSTX_EVENTS SELECT * FROM MSTX_EVENTS")
        assert "rows still in a.db-wal were not read" in read(path).warnings
