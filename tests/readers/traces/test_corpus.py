"""Real recordings, against figures that were worked out without rollscope."""

import csv
import json
import re
import sqlite3
from contextlib import closing
from decimal import Decimal

import pytest

from tests.readers.traces.reading import read

SAMPLES = [
    *("ascend-db-2rank", "ascend-json-2rank", "ascend-db-mstx", "verl-npu-discrete", "verl-torch-discrete"),
    *("verl-nsys-jsonl", "kineto-2rank", "kineto-basetime-gpu-annot", "nsys-sqlite-2gpu"),
    *("grpo-cpu-fsdp2", "grpo-cpu-fsdp1-recompute"),
]
RECORD_FUNCTIONS = re.compile(r"ProfilerStep#|Optimizer\.|DistributedDataParallel\.forward|enumerate\(DataLoader\)")


def totals(rows, key="name"):
    found = {}
    for row in rows:
        total = found.setdefault(row[key], {"count": 0, "total_ns": 0})
        total["count"] += 1
        total["total_ns"] += row["end_ns"] - row["start_ns"]
    return found


@pytest.mark.parametrize("sample", SAMPLES)
def test_ranges_match_to_the_nanosecond(corpus, sample):
    files = json.loads((corpus / "traces/EXPECTED.json").read_text())[sample]
    files.pop("run", None)
    for name, expected in files.items():
        got = read(corpus / "traces" / sample / name.partition("/ASCEND_PROFILER_OUTPUT")[0])
        ranges = [row for row in got.spans if row["kind"] == "range"]
        assert {row["rank"] for row in got.captures + got.spans} == {expected["rank"]}
        assert {row["pid"] for row in got.spans + got.device_spans} <= {row["pid"] for row in got.captures}
        assert not got.warnings or sample == "verl-nsys-jsonl"
        if "ranges_by_pid" in expected:
            pids = {row["pid"] for row in ranges}
            by_pid = {str(pid): totals(row for row in ranges if row["pid"] == pid) for pid in pids}
            assert by_pid == expected["ranges_by_pid"]
        else:
            # For the training runs, only the tasks' figures are given.
            listed = [row for row in ranges if row["name"] in expected["ranges"] or not sample.startswith("grpo")]
            assert totals(listed) == expected["ranges"]
        if "first_range_start_epoch_ns" in expected:
            assert min((row["start_ns"] for row in ranges), default=None) == expected["first_range_start_epoch_ns"]
        if "record_function_ranges" in expected:
            functions = (row for row in got.spans if row["kind"] == "function" and RECORD_FUNCTIONS.match(row["name"]))
            assert totals(functions) == expected["record_function_ranges"]
        if "overlap" in expected:
            busy = totals(got.device_spans, "kind")
            assert busy["compute"]["total_ns"] == expected["overlap"]["Computing"]["total_ns"]
            assert busy["communication"]["total_ns"] == expected["overlap"]["Communication"]["total_ns"]
        if sample == "verl-npu-discrete":
            (capture,) = got.captures
            assert [capture["start_ns"], capture["end_ns"]] == expected["overlap_span_ns"]
            assert (capture["name"], capture["host"]) == (name.partition("/")[0], "node-a.example.lan")


@pytest.mark.parametrize("rank", [0, 1])
@pytest.mark.parametrize("form", ["db", "json"])
def test_device_totals_are_ascends_own(corpus, form, rank):
    capture = corpus / f"traces/ascend-{form}-2rank/rank{rank}_ascend_pt"
    output = capture / "ASCEND_PROFILER_OUTPUT"
    if form == "json":
        (row,) = csv.DictReader((output / "step_trace_time.csv").read_text().splitlines())
        theirs = row["Computing"], row["Communication"]
    else:
        with closing(sqlite3.connect(f"{(output / 'analysis.db').as_uri()}?immutable=1", uri=True)) as connection:
            (theirs,) = connection.execute("SELECT computing, communication FROM StepTraceTime")
    ours = totals(read(capture).device_spans, "kind")
    assert [ours[kind]["total_ns"] for kind in ("compute", "communication")] == [
        round(Decimal(each) * 1000) for each in theirs
    ]
