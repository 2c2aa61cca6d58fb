import math

import pytest

import rollscope
from tests.support import PROJECT, write
from tests.sweeps import ramp, three_settings, trial

LOOK_ALIKES = """
    reward_std mean_reward_std max_reward best_mean_reward cumulative_reward format_reward entropy_coef entropy_bonus
    mean_entropy_loss target_entropy kl_coef target_kl max_grad_norm max_response_len num_tokens total_completion_tokens
    eval_completion_tokens prompt_length best_eval_acc eval/format_accuracy eval_mean_token_accuracy val_loss train_acc
    steps_per_sec clip_range policy_ratio value_mean eval_episodes num_truncated length_penalty
"""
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
    "worded": (
        {"entropy_avg": 19, "rollout/avg_response_token_length": 20, "kl_loss": 21, "val_acc": 22, "meanEpReturn": 23},
        {"entropy": 19, "length": 20, "kl": 21, "validation_reward": 22, "reward": 23},
    ),
    "listed-first": (
        {"approx_kl": 24, "ref_kl": 25, "mean_score": 26, "reward/avg/batch": 27, "train/loss": 28, "loss/actor": 29},
        {"kl": 24, "reward": 26, "loss": 28},
    ),
    "tinker": (
        {"env/all/by_group/frac_mixed": 0.25, "env/all/by_group/frac_all_bad": 0.5, "optim/kl_sample_train_v2": 30},
        {"zero_advantage_share": 0.75, "kl": 30},
    ),
    "look-alikes": (dict.fromkeys(LOOK_ALIKES.split(), 31), {}),
}


def test_each_trial_has_one_name_for_a_signal_with_its_sign_mended():
    for name, (logged, _) in TRAINERS.items():
        trial(name, {key: [value + 0.0] * 3 for key, value in logged.items()})
    rollscope.ingest("sweep")
    rows = rollscope.sql("SELECT trial, signal, value FROM signals WHERE iteration = 1").rows()
    expected = [(name, *pair) for name, (_, signals) in TRAINERS.items() for pair in signals.items()]
    assert sorted(rows) == sorted(expected)


def test_a_name_that_is_known_by_its_words_is_listed_and_has_a_curve():
    rollscope.ingest(trial("a", {"env/all/by_group/frac_mixed": [0.25] * 3, "token_entropy": [0.5] * 3}))
    assert rollscope.curve("zero_advantage_share")["mean"].to_list() == [0.75] * 3
    assert rollscope.signals().filter(trials=1)["signal", "name"].rows() == [
        ("entropy", "token_entropy"),
        ("zero_advantage_share", "1 - env/all/by_group/frac_mixed"),
    ]


def test_logged_parts_of_the_reward_are_told_from_its_statistics():
    parts = {"format_reward_avg": "part.format", "val/reward/answer": "validation_part.answer"}
    parts["rewards/xmlcount_reward_func"] = "part.xmlcount_reward_func"
    others = ["reward_std", "format_reward_std", "max_reward", "rewards/chosen", "rewards/accuracies"]
    others += ["rewards/mean_reward", "rewards/best_reward"]
    rollscope.ingest(trial("a", {name: [place + 0.5] * 3 for place, name in enumerate([*parts, *others])}))
    for place, metric in enumerate(parts.values()):
        assert rollscope.curve(metric)["mean"].to_list() == [place + 0.5] * 3
    for other in ("std", "max", "chosen", "accuracies", "mean_reward", "best_reward"):
        with pytest.raises(rollscope.RollscopeError, match="neither a signal"):
            rollscope.curve(f"part.{other}")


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


@pytest.mark.parametrize(
    ("name", "epsilons", "has_curve"),
    [("dqn.csv", (1, 0.5, 0.1), True), ("training_log.csv", (0, 0, 0), True), ("played.csv", (0, 0, 0), False)],
)
def test_episodes_of_training_stand_at_their_numbers_and_others_nowhere(name, epsilons, has_curve):
    rows = [f"{episode},{episode * 10},{epsilon}" for episode, epsilon in enumerate(epsilons, start=1)]
    rollscope.ingest(write(name, "\n".join(["episode,return,Epsilon", *rows, ""])))
    points = rollscope.sql("SELECT iteration, value FROM logged_values('reward') ORDER BY ALL").rows()
    assert points == ([(1, 10), (2, 20), (3, 30)] if has_curve else [])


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
