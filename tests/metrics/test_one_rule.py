"""Seeds, held-out splits, groups and equal rewards mean the same wherever they are used."""

import json
from pathlib import Path

import polars as pl
import pytest

import rollscope
from rollscope.metrics.parameters import TOLERANCE
from rollscope.schema.splits import HELD_OUT_WORDS, TRAINING_WORDS, is_held_out
from rollscope.schema.tables import GROUP_KEYS
from tests.support import write

pytestmark = pytest.mark.filterwarnings("ignore::rollscope.RollscopeWarning")


def csv_of(*rows):
    return write("run.csv", "seed,iteration,return\n" + "".join(f"{row}\n" for row in rows))


@pytest.mark.parametrize(
    ("rows", "unit", "mean"),
    [
        (["0,1,1", "1,1,10", "2,1,19"], "seeds", 10),
        (["0,1,0", "0,1,1", "0,1,2", "1,1,10", "2,1,19"], "seeds", 10),
        (["0,1,0", "0,1,2", "1,1,3", "1,1,3", ",1,99"], "seeds", 2),
        (["0,1,1", "1,1,2", "2,1,6", "3,2,9"], "episodes", 3),
        (["7,1,1", "7,1,2", "7,1,6"], "episodes", 3),
    ],
    ids=["a score per seed", "unequal counts", "one without a seed", "reset seeds", "one seed"],
)
@pytest.mark.notices("not-over-seeds", "one-episode-per-seed", "unknown-units")
def test_an_interval_and_a_curve_agree_on_the_unit_and_the_mean(rows, unit, mean):
    rollscope.ingest(csv_of(*rows))
    interval = rollscope.evaluate(ci=True, where="iteration = 1")["unit", "unit_mean"].row(0)
    point = rollscope.sql("SELECT band, mean_reward FROM learning_curve() WHERE x = 1").row(0)
    assert interval == point == (unit, mean)


@pytest.mark.notices("unknown-units", "unknown-values")
def test_the_report_says_which_episodes_its_curve_over_seeds_leaves_out():
    done = rollscope.report("a.html", csv_of("0,1,0", "1,1,2", "0,2,4", "1,2,6", ",2,99"))
    assert "run: Not in the curve over seeds: 1 episode with none." in done.warnings


@pytest.mark.notices(
    "changed-for-minari",
    "not-over-seeds",
    "one-episode-per-seed",
    "one-seed",
    "one-step-episodes",
    "raw-scores",
    "reset-seeds",
)
def test_the_reset_seeds_of_a_minari_dataset_count_nowhere_unless_asked_for():
    steps = {"episode_id": [0, 1, 2, 3], "step": [0] * 4, "reward": [0.0, 1.0, 2.0, 9.0], "seed": [1, 2, 3, 4]}
    rollscope.export(
        "dataset-v0", write("steps.parquet", steps | {"observation": [0] * 4, "action": [0] * 4}), format="minari"
    )
    rollscope.ingest("dataset-v0")
    assert rollscope.evaluate(ci=True)["unit"].item() == "episodes"
    assert rollscope.evaluate(unit="seeds")["unit", "units"].row(0) == ("seeds", 4)
    scores = rollscope.aggregate(draws=10).filter(metric="iqm")
    assert scores["scores", "value", "ci_low"].row(0) == (1, 3, None)


@pytest.mark.notices("not-over-seeds", "one-episode-per-seed")
def test_two_policies_can_be_paired_by_their_reset_seeds():
    for run, gain in (("old", 0), ("new", 1)):
        returns = [value + gain + value * gain / 1000 for value in (0, 100, 200, 300)]
        table = pl.DataFrame({"seed": [1, 2, 3, 4], "iteration": [1, 1, 2, 2], "total_reward": returns})
        rollscope.ingest(table, run=run)
    assert rollscope.compare("new", "old").rows["unit", "verdict"].row(0) == ("episodes", "inconclusive")
    assert rollscope.compare("new", "old", paired=True).rows["unit", "verdict"].row(0) == ("seeds", "improved")


def test_sql_and_the_readers_hold_out_the_same_splits():
    held_out = [*HELD_OUT_WORDS, "Test", "val-core", "testset"]
    trained_on = [*TRAINING_WORDS, "rollout", "interval", "", None]
    expected = [True] * len(held_out) + [False] * len(trained_on)
    rollscope.generate("sparse-reward")
    in_sql = rollscope.sql("SELECT is_validation(unnest($splits))", parameters={"splits": held_out + trained_on})
    assert in_sql.to_series().to_list() == [is_held_out(split) for split in held_out + trained_on] == expected


def test_sql_groups_by_the_keys_that_ingest_counts_by():
    rollscope.generate("sparse-reward")
    assert rollscope.sql("SELECT _group_keys()").item().to_list() == list(GROUP_KEYS)


@pytest.mark.long
@pytest.mark.notices("settings-pooled")
@pytest.mark.parametrize("key", [key for key in GROUP_KEYS if key != "run"])
def test_each_key_parts_a_group_in_every_place(key):
    values = [1, 1, 2, 2] if key in ("iteration", "seed") else list("aabb")
    rollscope.ingest(pl.DataFrame({"group_id": ["g"] * 4, "total_reward": [0.0, 0, 1, 1]} | {key: values}), run="r")
    assert rollscope.groups(pool_splits=True)["groups", "zero_advantage"].row(0) == (2, 2)
    assert rollscope.sql("SELECT groups, zero_advantage FROM groups()").row(0) == (2, 2)
    assert rollscope.sql("SELECT DISTINCT group_size FROM advantages").item() == 2
    assert rollscope.show(0).group.height == 2


@pytest.mark.notices("success-guessed")
def test_sql_and_python_have_one_default_tolerance():
    rollscope.ingest(pl.DataFrame({"group_id": list("aabb"), "total_reward": [0.0, 0.9e-6, 0.0, 1.1e-6]}), run="r")
    assert rollscope.sql("SELECT _tolerance(NULL)").item() == TOLERANCE.default
    assert (
        rollscope.sql("SELECT zero_advantage FROM groups()").item() == rollscope.groups()["zero_advantage"].item() == 1
    )


def test_a_nightly_report_takes_the_tolerance_of_its_check(cli):
    write("run.csv", "group_id,return\na,0\na,0.1\nb,0\nb,1\n")
    cli("nightly", "run.csv", "--tolerance", 0.2, "--min", "zero_advantage_share=0.5")
    assert json.loads(Path("nightly/check.json").read_text())["rows"][0]["value"] == 0.5
    assert '"50.0%"' in Path("nightly/report.html").read_text()
