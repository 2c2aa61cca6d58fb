"""A user's program, written for version 0.1.0. Every figure can be checked by hand."""

from pathlib import Path

import polars as pl
import pytest

import rollscope

# The returns are 1 + 2 = 3, 10, and 4 - 8 + 3 = -1.
STEPS = """\
episode,step,points,terminated,truncated
0,0,1,0,0
0,1,2,1,0
1,0,10,1,0
2,0,4,0,0
2,1,-8,0,0
2,2,3,0,1
"""


def test_a_control_run_from_ingest_to_export():
    Path("ppo.csv").write_text(STEPS)
    done = rollscope.ingest("ppo.csv", "store", columns={"reward": "points"}, labels={"policy": "ppo", "seed": 7})
    assert (done.runs, done.added, done.episodes, done.rows, done.warnings) == (("ppo",), 1, 3, 6, ())
    store = rollscope.Store("store")

    summary = rollscope.summarize(store, success_threshold=3)
    assert (summary.episodes, summary.total_steps, summary.total_reward) == (3, 6, 12)
    assert (summary.mean_reward, summary.best_reward, summary.worst_reward) == (4, 10, -1)
    assert (summary.terminated, summary.truncated, summary.success_rate) == (2, 1, pytest.approx(2 / 3))
    assert rollscope.evaluate(store, by="policy,seed")["policy", "seed", "mean_reward"].rows() == [("ppo", 7, 4)]
    assert rollscope.reward_histogram(store, -5, 10, 3) == [1, 1, 1]
    assert rollscope.length_histogram(store, buckets=3) == [0, 1, 2]

    worst = rollscope.episodes(store, sort="total_reward", limit=1)["episode_id"].item()
    assert rollscope.show(worst, store).steps["reward"].to_list() == [4, -8, 3]
    assert rollscope.scan("steps", store).select(pl.col("reward").max()).collect().item() == 10
    assert rollscope.sql("SELECT count(*) FROM episodes WHERE length >= $least", store, {"least": 2}).item() == 2

    assert rollscope.check(store, min={"mean_reward": 4})
    assert rollscope.check(store, min={"mean_reward": 4.5}).verdict == "failed"
    assert rollscope.export("best.csv", store, top=1).count == 1
    assert pl.read_csv("best.csv")["reward"].to_list() == [10]
    with pytest.raises(rollscope.UsageError, match="policy"):
        rollscope.evaluate(store, by="polcy")


def test_groups_of_responses_in_a_frame():
    # One prompt is solved once in four tries, one never and one always.
    responses = pl.DataFrame(
        {"group_id": list("aaaabbbbcccc"), "total_reward": [1, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1], "length": 5}
    )
    assert rollscope.groups(responses)["groups", "zero_advantage", "all_wrong", "all_right"].rows() == [(3, 2, 1, 1)]
    assert rollscope.pass_at_k(responses, [1, 2, 4])["pass_at_k"].to_list() == pytest.approx([5 / 12, 1.5 / 3, 2 / 3])


@pytest.mark.notices("one-episode-per-seed")
def test_recorded_seeds_are_compared():
    for run, returns in {"old": [1, 2, 3], "new": [11, 12, 13]}.items():
        for seed, total in enumerate(returns):
            with rollscope.Recorder("store", run=run, labels={"seed": seed}) as recorder:
                recorder.add_step(total - 1)
                recorder.add_step(1, terminated=True)
    better = rollscope.compare("new", "old", "store")
    assert better
    assert better.rows["delta", "verdict"].rows() == [(10, "improved")]
    assert not rollscope.compare("old", "new", "store")
