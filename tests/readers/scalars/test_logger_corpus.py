"""Real files against the counts and values that their loggers' own readers give."""

import json

import polars as pl
import pytest

import rollscope
from tests.readers.scalars.stored import params, trials

pytestmark = pytest.mark.notices("restarted", "began-again", "deleted-runs", "unrelated-files")


def stored_values():
    values = rollscope.sql("""
        SELECT source, iteration, name, value, wall_time
        FROM _stored('scalars') JOIN sources USING (source_id)
    """)
    return values.sort("wall_time", maintain_order=True)


def expected_runs(corpus):
    return json.loads((corpus / "metrics/EXPECTED.json").read_text())["runs"]


def assert_as_expected(values, expected):
    assert values["name"].n_unique() == expected["names"]
    assert len(values) == expected["values"]
    assert (~values["value"].is_finite()).sum() == expected["non_finite"]
    assert values.select("name", "iteration").n_unique() == expected["distinct_name_steps"]
    for name, series in expected["series"].items():
        points = values.filter(name=name).select("iteration", "value").rows()
        assert len(points) == series["count"]
        for (iteration, value), end in [(points[0], series["first"]), (points[-1], series["last"])]:
            assert (iteration, repr(value)) == (end[0], repr(float(end[1])))


def test_event_files(corpus):
    runs = {name: run for name, run in expected_runs(corpus).items() if "files" in run and "wandb" not in name}
    assert len(runs) == 19
    rollscope.ingest(corpus / "metrics", reader="tensorboard")
    values = stored_values().with_columns(
        folder=pl.col("source").str.replace("/[^/]*$", ""), name=pl.col("name").str.replace("^logit/.*", "logit")
    )
    assert set(values["folder"]) == runs.keys()
    for folder, expected in runs.items():
        assert_as_expected(values.filter(folder=folder), expected)

    after_purge = runs["generated-tb/purged"]["after_purge"]
    own = rollscope.sql("FROM trainer_metrics WHERE regexp_matches(source, 'purged/events')")
    assert len(own) == after_purge["values"]
    assert [own["iteration"].min(), own["iteration"].max()] == after_purge["steps_of_train_reward"]


def test_wandb_files(corpus):
    runs = expected_runs(corpus)
    rollscope.ingest(corpus / "metrics/generated-wandb")
    values = stored_values()
    assert_as_expected(values.filter(pl.col("source").str.contains("resumed0")), runs["generated-wandb/resumed0"])

    # The corpus counts W&B's 126 rows as the x, and the declared step, which runs from 5 to 600, as a name.
    plain = runs["generated-wandb/plain0"]
    plain |= {"names": plain["names"] - 1, "values": plain["values"] - 126, "distinct_name_steps": 852 - 126}
    step_of_row = {0: 5, 20: 100, 124: 600, 125: 600}
    for series in plain["series"].values():
        for end in (series["first"], series["last"]):
            end[0] = step_of_row[end[0]]
    assert_as_expected(values.filter(pl.col("source").str.contains("plain0")), plain)


@pytest.mark.parametrize("store", ["generated-mlflow-files", "generated-mlflow-db"])
def test_mlflow_stores(corpus, store):
    runs = expected_runs(corpus)
    rollscope.ingest(corpus / "metrics" / store)
    assert trials("trial", "status") == [("seed0", "finished"), ("seed1", "failed")]
    jobs = dict(rollscope.sql("SELECT title, job FROM _stored('logs')").rows())
    for trial in ["seed0", "seed1"]:
        expected = runs[f"{store}/{trial}"]
        # From SQLite, the client gives the largest double for the infinity that both stores were given.
        expected["non_finite"] = runs[f"generated-mlflow-files/{trial}"]["non_finite"]
        assert_as_expected(rollscope.sql(f"FROM trainer_metrics WHERE trial = '{trial}' ORDER BY iteration"), expected)
        assert (params(trial), jobs[trial]) == (expected["params"], expected["run_id"])


def test_three_loggers_of_one_trainer_agree(corpus):
    curves = []
    for folder, name in [("tb", "train/entropy"), ("wandb", "train/entropy"), ("mlruns", "entropy")]:
        query = f"SELECT iteration, value::FLOAT FROM trainer_metrics WHERE name = '{name}' ORDER BY 1"
        curves.append(rollscope.sql(query, corpus / "llm/trl-grpo-base" / folder).rows())
    assert len(curves[0]) == 80
    assert curves[0] == curves[1] == curves[2]
