import errno

import duckdb
import polars as pl
import pyarrow as pa
import pytest

from rollscope.query import listing
from tests.support import steps_of, write

ERRORS = [
    MemoryError(),
    pa.ArrowMemoryError("realloc of size 1073741824 failed"),
    duckdb.OutOfMemoryException("Out of Memory Error: could not allocate block"),
    OSError("Out of Memory Error: could not allocate block"),
    OSError(errno.ENOMEM, "Cannot allocate memory"),
    pl.exceptions.ComputeError("memory allocation of 1024 bytes failed"),
    RuntimeError("can't start new thread"),
]


def run_with(error, cli, monkeypatch, code):
    def fail(_):
        raise error

    monkeypatch.setattr(listing, "runs", fail)
    return cli("runs", write("a.jsonl", steps_of([1.0])), code=code).err


@pytest.mark.parametrize("error", ERRORS, ids=repr)
def test_lack_of_memory_is_not_our_bug(cli, monkeypatch, error):
    assert "ran out of memory. Set --memory-limit" in run_with(error, cli, monkeypatch, 3)


def test_another_error_is(cli, monkeypatch):
    assert "This is a bug" in run_with(RuntimeError("memory"), cli, monkeypatch, 70)


@pytest.mark.parametrize("output", ["out.parquet", "out.csv"])
def test_a_query_past_the_limit_says_what_to_do(cli, output):
    path = write("a.jsonl", steps_of([1.0]))
    query = "SELECT len(list(number)) FROM range(100_000_000) AS t(number)"
    error = cli("sql", query, path, "--memory-limit", "256MB", "-o", output, code=3).err
    assert "The query ran out of memory. Raise --memory-limit" in error
    assert "SET threads" not in error
