from dataclasses import astuple

import polars as pl
import pytest

import rollscope
from rollscope import BenchmarkCase, RandomCase
from rollscope.generation import generate


@pytest.mark.parametrize(
    ("name", "figures"),
    [
        ("sparse-reward", (8, 256, 8.0, 1.0, 1.0, 1.0, 8, 0)),
        ("dense-reward", (8, 256, 2.0, 0.25, 0.25, 0.25, 8, 0)),
        ("long-horizon", (4, 1024, 0.4, 0.1, 0.1, 0.1, 4, 0)),
        ("short-horizon", (32, 256, 64.0, 2.0, 2.0, 2.0, 32, 0)),
    ],
)
def test_each_standard_case_has_its_figures(name, figures):
    assert astuple(rollscope.case_summary(name))[:8] == figures


def test_all_four_cases_together():
    assert rollscope.generate("all").runs == ("sparse-reward", "dense-reward", "long-horizon", "short-horizon")
    assert astuple(rollscope.summarize())[:3] == (52, 1792, 74.4)
    assert rollscope.success_rate(None, 1.0) == 40 / 52
    assert rollscope.reward_histogram(None, 0, 2, 4) == [12, 0, 8, 32]
    assert rollscope.length_histogram(None, 10) == [0] * 8 + [32, 20]


def test_the_list_of_cases():
    assert rollscope.workload_size() == 1792
    assert rollscope.reward_scales() == [1.0, 0.25, 0.1, 2.0]
    assert rollscope.find_case("long-horizon").total_steps == 1024
    assert rollscope.find_case("absent") is None
    assert rollscope.workload_size([]) == 0


def test_dense_reward_pays_on_the_last_step_only():
    steps = rollscope.case_dataset("dense-reward").filter(episode_id=3)
    assert steps["reward"].to_list() == [0] * 31 + [0.25]
    assert steps["terminated"].to_list() == [False] * 31 + [True]


@pytest.mark.parametrize("state", [7, "north", b"\x00\x01", [1.5, 2.5], {"position": [1, 2], "alive": True}, None])
def test_any_state_is_repeated(state):
    rollscope.generate(BenchmarkCase("own", 2, 3), state=state, action=[state])
    steps = rollscope.sql("FROM transitions('own')")
    assert steps["observation"].to_list() == steps["next_observation"].to_list() == [state] * 6
    assert steps["action"].to_list() == [[state]] * 6


@pytest.mark.notices("no-episodes")
def test_episodes_may_have_no_steps_and_cases_no_episodes():
    assert astuple(rollscope.case_summary(BenchmarkCase("empty", 3, 0)))[:8] == (3, 0, 0, 0, 0, 0, 0, 0)
    assert astuple(rollscope.case_summary(BenchmarkCase("none", 0, 5)))[:8] == (0,) * 8


def test_the_random_case_is_seeded_and_varied():
    first, again, other = (rollscope.case_summary(RandomCase(episodes=300, steps=20, seed=seed)) for seed in (1, 1, 2))
    assert first == again != other
    assert first.terminated + first.truncated == 300
    assert min(first.terminated, first.truncated) > 50
    assert first.total_steps == pytest.approx(6000, rel=0.1)


def test_the_random_case_covers_the_config():
    rollscope.generate(RandomCase(episodes=400, steps=3), algorithm="ppo")
    episodes = rollscope.episodes()
    assert {"Actor", "Critic", "Reward"} <= set(episodes["role"])
    assert set(episodes["micro_batch_type"]) == {"FP", "BP", None}
    assert rollscope.scan("transitions", run="random").collect_schema()["observation"] == pl.Array(pl.Float32, 4)


def test_generating_again_replaces_the_whole_run(cli, monkeypatch):
    monkeypatch.setattr(generate, "_SHARD_STEPS", 10)
    cli("generate", "own", "--episodes", 9, "--steps", 5)
    assert cli.rows("generate", "own", "--episodes", 9, "--steps", 5)[0]["unchanged"] == 5
    cli("generate", "own", "--episodes", 2, "--steps", 5, "--reward-scale", -3)
    assert astuple(rollscope.summarize())[:3] == (2, 10, -6)


def test_generate_never_overwrites_ingested_data(cli):
    rollscope.ingest(pl.DataFrame({"total_reward": [5.0]}), run="random")
    assert "other data" in cli("generate", "random", code=3).err
    assert rollscope.summarize().total_reward == 5


def test_a_misspelt_case_gets_a_suggestion(cli):
    assert "Did you mean 'sparse-reward'?" in cli("generate", "sparse-rewards", code=2).err
    assert [row["total_steps"] for row in cli.rows("generate", "--list")] == [256, 256, 1024, 256, None]
