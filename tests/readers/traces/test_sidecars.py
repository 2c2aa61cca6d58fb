"""Files outside a trace that its rows or notices depend on. All files are synthetic."""

import sqlite3
from contextlib import closing

import pytest

import rollscope
from tests.samples import traces
from tests.support import write

RANGES = [("update_actor", 1, 2)]


def after_ingest(path, query):
    rollscope.ingest(path, "store", run="run")
    return rollscope.sql(query, rollscope.Store("store")).to_series().to_list()


@pytest.mark.parametrize(
    ("form", "part"),
    [("json", "trace_view.json"), ("json", "."), ("db", "ascend_pytorch_profiler.db"), ("db", ".")],
)
def test_the_file_that_gives_an_ascend_rank_may_arrive_late(tmp_path, form, part):
    capture = traces.ascend_capture(tmp_path / "run", RANGES, form=form, rank=None)
    source = capture / "ASCEND_PROFILER_OUTPUT" / part
    ranks = "SELECT rank FROM spans"
    assert after_ingest(source, ranks) == [None]
    info = write(capture / "profiler_info_5.json", "{}")
    assert after_ingest(source, ranks) == [5]
    info.rename(capture / "profiler_info_6.json")
    assert after_ingest(source, ranks) == [6]


def test_an_output_folder_beside_the_store_does_not_depend_on_it(tmp_path):
    trace = traces.ascend_json(tmp_path / "ASCEND_PROFILER_OUTPUT/trace_view.json", RANGES)
    rollscope.ingest(trace, "store")
    assert rollscope.ingest(trace, "store").unchanged == 1


@pytest.mark.parametrize("make", [traces.ascend_db, traces.nsys_sqlite])
@pytest.mark.notices("unread-wal")
def test_a_write_ahead_log_that_comes_and_goes_is_noticed(tmp_path, make):
    path = make(tmp_path / "a.db", RANGES)
    codes = "SELECT code FROM notices"
    assert after_ingest(path, codes) == []
    with closing(sqlite3.connect(path, isolation_level=None)) as writer:
        writer.execute("CREATE TABLE later (id)")
        assert after_ingest(path, codes) == ["unread-wal"]
    assert after_ingest(path, codes) == []


@pytest.mark.notices("same-recording")
def test_an_nsight_database_that_is_exported_later_takes_the_place_of_the_json_lines(tmp_path):
    lines = traces.nsys_jsonl(tmp_path / "run/report.jsonl", RANGES)
    names = "SELECT name FROM spans"
    assert after_ingest(lines.parent, names) == ["update_actor"]
    traces.nsys_sqlite(lines.with_suffix(".sqlite"), RANGES)
    assert after_ingest(lines.parent, names) == ["update_actor"]
    assert after_ingest(lines.parent, "SELECT code FROM notices") == ["same-recording"]
    # A file that is named is read, whatever lies beside it.
    assert rollscope.sql(names, lines).item() == "update_actor"
