import inspect
import math
import re
from dataclasses import fields
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import rollscope
from rollscope.options import IngestOptions, ReadArguments
from rollscope.store.sql_library import public_views
from tests.support import steps_of, write

STEPS = steps_of([1, 2], [math.nan], [5])


@pytest.mark.parametrize("make", [pa.table, pl.DataFrame, pl.LazyFrame, pd.DataFrame, lambda x: write("a.parquet", x)])
@pytest.mark.notices("non-finite-returns")
def test_any_kind_of_data_gives_the_same_report(make):
    summary = rollscope.summarize(make(STEPS))
    assert (summary.episodes, summary.total_steps, summary.total_reward, summary.non_finite) == (3, 4, 8, 1)


def test_a_store_object_follows_new_commits():
    rollscope.generate("sparse-reward", "here")
    store = rollscope.Store("here")
    assert rollscope.summarize(store).episodes == 8
    rollscope.generate("long-horizon", store)
    assert rollscope.summarize(store).episodes == rollscope.summarize("here").episodes == 12


@pytest.mark.long
def test_every_view_can_be_scanned():
    rollscope.generate("all")
    for view in public_views():
        assert rollscope.scan(view).collect().shape == rollscope.sql(f"FROM {view}").shape


def test_lazy_frames_can_be_joined():
    rollscope.generate("all")
    short = rollscope.scan("episodes").filter(pl.col("length") == 8).join(rollscope.scan("runs"), on="run")
    assert short.join(rollscope.scan("steps"), on="episode_id").select(pl.col("reward").sum()).collect().item() == 64


def test_sql_binds_parameters():
    assert rollscope.sql("SELECT count(*) FROM steps WHERE step = $n", pa.table(STEPS), {"n": 0}).item() == 3


def test_show_returns_the_fields_and_the_steps():
    episode = rollscope.show(0, pa.table(STEPS))
    assert (episode.episode["total_reward"], episode.steps["reward"].to_list()) == (3, [1, 2])


def test_keyword_arguments_cover_every_ingest_option():
    assert {field.name for field in fields(IngestOptions)} - ReadArguments.__annotations__.keys() == {"run"}
    with pytest.raises(rollscope.UsageError, match="Did you mean 'labels'"):
        rollscope.evaluate(pa.table(STEPS), lables={})


@pytest.mark.notices("rows-not-shown")
def test_values_may_be_written_as_on_the_command_line():
    rollscope.generate("tiny", episodes=3, steps=5, reward_scale=2)
    assert rollscope.summarize().total_reward == 6
    assert rollscope.episodes(limit=0, sort=["-episode_id"])["episode_id"].to_list() == [2, 1, 0]
    assert rollscope.show(0, limit=2).steps.height == 2
    rollscope.Store().remove("tiny")
    assert [rollscope.Store().vacuum(age).files_removed for age in ("12h", "0s")] == [0, 4]
    groups = pa.table({"group_id": ["a", "a"], "total_reward": [0.0, 1.0]})
    assert rollscope.pass_at_k(groups, "1,2")["pass_at_k"].to_list() == [0.5, 1]


@pytest.mark.notices("non-finite-returns")
def test_a_report_shows_the_result_of_a_gate():
    table = pa.table(STEPS)
    done = rollscope.report("a.html", table, verdicts=[rollscope.check(table, min={"worst_reward": 12345})])
    assert "12,345" in done.path.read_text()


def test_every_public_name_has_a_docstring():
    assert [name for name in rollscope.__all__ if not getattr(rollscope, name).__doc__] == []


QUERIES = [
    function
    for function in map(rollscope.__getattr__, rollscope.__all__)
    if inspect.isfunction(function)
    and function.__module__.startswith("rollscope.api.")
    and function.__module__ not in ("rollscope.api.writing", "rollscope.api.recording")
]


@pytest.mark.parametrize("function", QUERIES, ids=lambda function: function.__name__)
def test_a_querys_docstring_explains_each_argument(function):
    explained = re.findall(r"^    \*{0,2}(\w+): ", inspect.getdoc(function), re.MULTILINE)
    assert sorted(explained) == sorted(inspect.signature(function).parameters)


@pytest.mark.parametrize("name", ["page.pdf", "page.md", "page.json"])
def test_a_report_refuses_a_name_that_promises_another_format(cli, name):
    assert "page.html" in cli("report", write("a.parquet", STEPS), "-o", name, code=2).err
    assert not Path(name).exists()


@pytest.mark.parametrize("name", ["table.pdf", "table.svg", "table.csv.gz"])
def test_so_does_a_query(cli, name):
    assert "cannot be written as" in cli("evaluate", write("a.parquet", STEPS), "-o", name, code=2).err
    assert not Path(name).exists()
