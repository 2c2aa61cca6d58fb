import math

import pytest

import rollscope
from tests.support import PROJECT
from tests.sweeps import ramp, three_settings, trial

# What each trial logs, and the signals that it then has. The values tell the names apart.
TRAINERS = {
    "sb3": (
        {"rollout/ep_rew_mean": 1, "train/entropy_loss": -2, "train/loss": 3, "train/policy_gradient_loss": 4},
        {"reward": 1, "entropy": 2, "loss": 4},
    ),
    "openrlhf": (
        {"train/reward": 5, "train/entropy_loss": 6, "train/actor_lr": 7, "train/kl": 8, "train/ppo_kl": 9},
        {"reward": 5, "entropy": 6, "learning_rate": 7, "kl": 8},
    ),
    "trl": (
        {"reward": 10, "train/reward": 11, "reward_std": 12, "rewards/format/mean": 13, "eval_reward": 14},
        {"reward": 10, "validation_reward": 14},
    ),
    "rewritten": (
        {"val-core/gsm8k/acc/mean_1": 15, "ray/tune/env_runners/episode_return_mean": 16},
        {"validation_reward": 15, "reward": 16},
    ),
    "homemade": ({"step_rewards_LunarLander-v2": 17, "Value Loss": 18}, {"reward": 17, "value_loss": 18}),
}


def test_each_trial_has_one_name_for_a_signal_with_its_sign_mended():
    for name, (logged, _) in TRAINERS.items():
        trial(name, {key: [value + 0.0] * 3 for key, value in logged.items()})
    rollscope.ingest("sweep")
    rows = rollscope.sql("SELECT trial, signal, value FROM signals WHERE iteration = 1").rows()
    expected = [(name, *pair) for name, (_, signals) in TRAINERS.items() for pair in signals.items()]
    assert sorted(rows) == sorted(expected)


def test_logged_values_are_those_of_the_views():
    rollscope.ingest([trial("a", {"train/entropy_loss": ramp(-1)}), PROJECT / "data/grpo"])
    columns = "run, trial, iteration, value, elapsed_s, name"
    store = rollscope.Store()
    for name, rows in (
        ("entropy", "signals WHERE signal"),
        ("reward", "signals WHERE signal"),
        ("zero_advantage_share", "signals WHERE signal"),
        ("train/entropy_loss", "trainer_metrics WHERE name"),
    ):
        ours = rollscope.sql(f"FROM logged_values('{name}') ORDER BY ALL", store)
        assert len(ours) >= 10
        assert ours.equals(rollscope.sql(f"SELECT {columns} FROM {rows} = '{name}' ORDER BY ALL", store))


def test_episodes_supply_what_the_other_commands_compute():
    rollscope.ingest(PROJECT / "data/grpo/rollouts")
    groups = rollscope.groups(by="iteration")
    for signal, column in (("reward", "mean_reward"), ("zero_advantage_share", "zero_advantage_share")):
        assert rollscope.curve(signal)["mean"].to_list() == pytest.approx(groups[column].to_list())


def test_a_users_name_comes_first_and_a_store_remembers_it(cli):
    trial("a", {"reward": [1.5] * 3, "my/name": [2.5] * 3})
    cli("ingest", "sweep")
    assert rollscope.curve("reward", signals={"reward": "-my/name"})["mean"][0] == -2.5
    assert rollscope.curve("reward")["mean"][0] == 1.5
    assert "No selected trial logged 'my/nam'" in cli("curve", "reward", "--signal", "reward=my/nam").err

    cli("ingest", "sweep", "--signal", "reward=my/name")
    cli("ingest", "sweep")
    assert rollscope.curve("reward")["mean"][0] == 2.5
    assert rollscope.signals().filter(trials=1)["signal", "name"].rows() == [("reward", "my/name")]


def test_a_choice_among_validation_sets_is_said(cli):
    trial("a", {"val-core/math/acc/mean@1": ramp(1), "val-core/gsm8k/acc/mean@1": ramp(2)})
    assert "only val-core/gsm8k/acc/mean@1 counts" in cli("curve", "validation_reward", "sweep").err


def test_the_mapping_is_shown_without_a_store(cli):
    assert "-train/entropy_loss" in cli("signals").out
    assert len({row["signal"] for row in cli.rows("signals")}) == 14


def test_metrics_sums_up_each_name(cli):
    rollscope.ingest(trial("a", {"train/reward": [2.5, math.nan, 9, 1, 4], "train/other": ramp(5, 5)}))
    table = rollscope.metrics(name="train/*")
    assert table.rows() == [
        ("sweep", "sweep", "train/other", 5, 1, 5, 1, 5, 1, 5, 0, None),
        ("sweep", "sweep", "train/reward", 5, 1, 5, 2.5, 4, 1, 9, 1, "reward"),
    ]
    assert cli("metrics", "--name", "reward").out.rstrip().endswith("▂!█▁▄")
    assert "fits 'none*'" in cli("metrics", "--name", "none*").err
    assert "rollscope curve reward" in cli("evaluate", code=None).err


def test_params_are_those_that_differ_between_the_selected_trials(cli):
    rollscope.ingest(three_settings())
    assert rollscope.params().columns == ["run", "trial", "optim.lr", "output_dir", "run_name", "seed"]
    assert rollscope.params(where="seed = 0")["optim.lr"].to_list() == [0.001, 0.01, 0.1]
    assert "seed" not in rollscope.params(where="seed = 0").columns
    assert set(rollscope.params(all=True)["gamma"]) == {0.99}
    assert "--all shows their 6 params" in cli("params", "--where", "seed = 0 AND lr = 0.1").err
    assert rollscope.metrics(name="reward", by="lr", where="seed = 0")["lr", "last"].rows() == [
        (0.001, 9.5),
        (0.01, 10),
        (0.1, 1),
    ]
