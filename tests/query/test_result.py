"""Results of any size."""

import duckdb
import pytest

import rollscope
from rollscope.query.arranging import first_rows
from rollscope.query.session import Session
from tests.support import steps_of, write


@pytest.fixture
def session(tmp_path):
    rollscope.ingest(write("steps.parquet", steps_of([1, 2])), tmp_path / "store")
    with Session(tmp_path / "store") as session:
        yield session


def test_the_first_rows_are_streamed_before_the_last_are_made(session):
    rows = session.stream("SELECT if(range < 50_000_000, range, error('late')) FROM range(60_000_000)").streamed()
    assert next(rows) == (0,)


def test_an_error_in_a_late_row_is_not_taken_for_the_end(session):
    rows = session.stream("SELECT if(range < 60_000, repeat('x', 999), error('late')) FROM range(70_000)").streamed()
    with pytest.raises(duckdb.Error, match="late"):
        list(rows)


@pytest.mark.parametrize(
    ("query", "parameters", "wanted"),
    [
        ("SELECT step, step FROM steps WHERE reward >= $least", {"least": 1}, [(0, 0), (1, 1)]),
        ("CREATE TEMP TABLE t (a INT); INSERT INTO t VALUES (7) RETURNING a", None, [(7,)]),
        ("PIVOT (SELECT step, reward FROM steps) ON step USING sum(reward)", None, [(1, 2)]),
    ],
)
def test_streaming_gives_the_rows_of_any_statement(session, query, parameters, wanted):
    result = session.stream(query, parameters)
    assert list(result.streamed()) == wanted
    assert list(first_rows(result, 1).streamed()) == wanted[:1]
