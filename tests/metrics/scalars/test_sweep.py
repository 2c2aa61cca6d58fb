import math
import random
import statistics

import numpy as np
import pytest
from scipy import stats

import rollscope
from rollscope.statistics.distributions import t_critical_value
from rollscope.statistics.intervals import Sample
from rollscope.statistics.ranking import differs_from_leader
from tests.samples.llm import trl_step
from tests.support import write
from tests.sweeps import ramp, three_settings, trial


def codes(answer):
    return [notice["code"] for notice in answer["notices"]]


def test_with_no_flags_it_names_the_best_setting(cli):
    rollscope.ingest(three_settings())
    table = rollscope.sweep()
    assert table.columns == ["optim.lr", "trials", "value", "ci_low", "ci_high", "verdict", "auc", "ended_early"]
    assert table["optim.lr", "trials", "value", "verdict"].rows() == [
        (0.01, 3, 11, "best"),
        (0.001, 3, 10.5, "tied"),
        (0.1, 3, 2, "worse"),
    ]
    said = "The best setting is optim.lr=0.01 (11 over 3 trials). Its lead over optim.lr=0.001 is within noise."
    assert said in cli("sweep").out
    assert "Its lead is beyond noise." in cli.json("sweep", "--where", "lr > 0.005")["conclusion"]
    assert rollscope.sweep(goal="min")["optim.lr"].to_list() == [0.1, 0.001, 0.01]

    in_sql = rollscope.sql("FROM sweep()")
    assert in_sql["setting"].to_list() == ["optim.lr=0.01", "optim.lr=0.001", "optim.lr=0.1"]
    assert in_sql["value", "ci_low", "auc"].equals(table["value", "ci_low", "auc"])


def test_the_figures_are_those_of_plain_python():
    draw, logs = random.Random(1), {}
    for lr in (1, 2):
        for seed in range(4):
            steps = sorted([draw.randrange(20), *draw.sample(range(20, 980), 40), draw.randrange(980, 1000)])
            logs[lr, seed] = steps, [lr * step / 100 + draw.gauss(0, 1) for step in steps]
            trial(f"t{lr}_{seed}", logs[lr, seed][1], steps, lr=lr, seed=seed)
    rollscope.ingest("sweep")
    start, end = max(steps[0] for steps, _ in logs.values()), min(steps[-1] for steps, _ in logs.values())

    for row in rollscope.sweep(last="25%", reach=12).iter_rows(named=True):
        tails, heights, firsts = [], [], []
        for steps, values in (logs[row["lr"], seed] for seed in range(4)):
            points = list(zip(steps, values, strict=True))
            tails.append(statistics.mean(y for x, y in points if x >= steps[-1] - (steps[-1] - steps[0]) / 4))
            heights.append(np.trapezoid(np.interp(range(start, end + 1), steps, values)) / (end - start))
            firsts += [x for x, y in points if y >= 12][:1]
        low, high = stats.t.interval(0.95, 3, statistics.mean(tails), stats.sem(tails))
        expected = (statistics.mean(tails), low, high, statistics.mean(heights))
        assert (row["value"], row["ci_low"], row["ci_high"], row["auc"]) == pytest.approx(expected)
        assert row["reached"] == len(firsts)
        assert row["reached_at"] == (statistics.median(firsts) if len(firsts) > 2 else None)
    last_two = statistics.mean(statistics.mean(logs[2, seed][1][-2:]) for seed in range(4))
    assert rollscope.sweep(last=2)["value"][0] == pytest.approx(last_two)


def test_a_trial_that_ended_early_is_flagged_and_not_ranked(cli):
    three_settings()
    trial("lucky", [50, 60, 70], optim={"lr": 0.1}, seed=7)
    trial("crashed", [80, 90], optim={"lr": 1}, seed=0)
    rollscope.ingest("sweep")
    answer = cli.json("sweep")
    rows = [
        (row["optim.lr"], row["trials"], row["ended_early"], row["value"], row["verdict"]) for row in answer["rows"]
    ]
    assert rows[2:] == [(0.1, 4, 1, 2, "worse"), (1, 1, 1, 90, "unknown")]
    assert codes(answer) == ["ended-early"]
    assert "lucky (at 3 of 10)" in answer["warnings"][0]

    included = cli.json("sweep", "--include-early")
    assert [row["value"] for row in included["rows"]] == [90, 19, 11, 10.5]
    assert codes(included) == ["ended-early"]
    assert "1 of its 1 ended early" in cli("sweep", "--include-early").out


def test_where_most_trials_stopped_short_that_is_said_too(cli):
    for name, count in (("a", 3), ("b", 3), ("c", 10)):
        trial(name, ramp(ord(name), count))
    assert codes(cli.json("sweep", "sweep")) == ["unequal-lengths"]
    assert codes(cli.json("sweep", "sweep", "--where", "iteration <= 3")) == []


def test_nan_stays_nan_and_is_never_the_best(cli):
    three_settings()
    trial("diverged", [*ramp(99, 9), math.nan], optim={"lr": 0.01}, seed=7)
    rollscope.ingest("sweep")
    with pytest.warns(rollscope.RollscopeWarning, match="NaN.*diverged"):
        table = rollscope.sweep()
    assert table["optim.lr", "verdict"].rows() == [(0.001, "best"), (0.1, "worse"), (0.01, "unknown")]
    assert math.isnan(table["value"][2])
    assert cli.rows("sweep", "--where", "isfinite(value)", "--include-early")[0]["value"] == 33


def test_without_params_the_family_is_the_setting_and_a_loss_is_best_low(cli):
    for family, level in (("small", 5), ("large", 1)):
        for seed in (1, 2, 3):
            trial(f"{family}_seed{seed}", {"loss": [9, 8, level + seed / 10]})
    rows = cli.rows("sweep", "sweep", "--metric", "loss", "--reach", "2")
    assert [(row["family"], row["verdict"], row["reached"], row["reached_at"]) for row in rows] == [
        ("large", "best", 3, 3),
        ("small", "worse", 0, None),
    ]
    assert "--signal reward=NAME" in cli("sweep", "sweep", code=4).err
    assert "Did you mean 'loss'" in cli("sweep", "sweep", "--metric", "los", code=2).err


def test_envs_are_not_ranked_against_each_other(cli):
    for env, scale in (("CartPole-v1", 100), ("Pendulum-v1", -100)):
        for lr in (1, 2):
            for seed in (0, 1):
                trial(f"{scale}_{lr}_{seed}", ramp(scale * lr + seed), env_id=env, lr=lr, seed=seed)
    answer = cli.json("sweep", "sweep")
    assert [(row["env"], row["lr"], row["verdict"]) for row in answer["rows"]] == [
        ("CartPole-v1", 2, "best"),
        ("CartPole-v1", 1, "worse"),
        ("Pendulum-v1", 1, "best"),
        ("Pendulum-v1", 2, "worse"),
    ]
    assert codes(answer) == ["envs-kept-apart"]


def test_one_trial_has_no_verdict_and_a_trial_without_the_metric_is_named(cli):
    trial("a", ramp(1), lr=1)
    trial("b", ramp(2), lr=2)
    trial("silent", {"loss": ramp(1)}, lr=3)
    ran = cli("sweep", "sweep")
    assert ran.out.count("unknown") == 2
    assert "The best setting is lr=2 (2 over 1 trial). One trial cannot tell" in ran.out
    assert "no reward at any iteration: 1 trial (silent)" in ran.err


def test_seeds_names_paths_and_times_are_no_settings():
    incidental = ["seed", "env_seed", "exp_name", "logDir", "trainer.default_local_dir", "wandb.id", "start_time"]
    chosen = ["lr", "model_name_or_path", "model.path", "optimizer.name", "time_limit", "log_std_init", "status"]
    for number in (1, 2):
        params = dict.fromkeys((*incidental, *chosen), f"text{number}")
        params |= {"label": f"2024-05-0{number}_10-00", "callback": f"<Hook at 0x7f{number}0>"}
        trial(f"t{number}", ramp(number), **params)
    assert rollscope.sweep("sweep").columns[: len(chosen) + 1] == [*sorted(chosen), "trials"]


def test_a_param_that_only_one_setting_has_tells_it_apart():
    trial("a", ramp(1), seed=1)
    trial("b", ramp(2), seed=2, extra="on", other="on")
    assert rollscope.sweep("sweep")[:, :2].rows() == [("on", 1), (None, 1)]


def test_episodes_supply_the_reward_of_trials_without_logs(cli):
    for name, returns in (("a_seed1", (1, 3)), ("a_seed2", (2, 4)), ("b_seed1", (9, 11))):
        rows = "".join(f"{step},{each},5,{name[0]}\n" for step in (1, 2) for each in returns)
        write(f"pooled/{name}.csv", "iteration,return,length,policy\n" + rows)
    answer = cli.json("sweep", "pooled")
    assert [row["value"] for row in answer["rows"]] == [5]
    assert codes(answer) == ["envs-pooled"]


@pytest.mark.parametrize("last", ["0", "0%", "101%", "-1", "1.5", "soon"])
def test_a_wrong_tail_is_refused(last, cli):
    assert "--last is a share" in cli("sweep", trial("a", ramp(1)), "--last", last, code=2).err


def any_worse(groups):
    leader, *others = sorted(map(Sample.of, groups), key=lambda sample: -sample.mean)
    return any(differs_from_leader(leader, others))


SEEDS = {
    "normal": lambda draw, setting: draw.gauss(0, 1),
    "skewed": lambda draw, setting: draw.lognormvariate(0, 1),
    "solved or not": lambda draw, setting: draw.gauss(draw.choice((0, 100)), 5),
    "one noisy setting": lambda draw, setting: draw.gauss(0, 10 if setting == 0 else 1),
}


@pytest.mark.long
@pytest.mark.parametrize("kind", SEEDS)
@pytest.mark.parametrize("sizes", [[3] * 3, [5] * 4, [3] * 9, [2] * 20, [3, 6, 6, 10]], ids=str)
def test_among_equal_settings_few_sweeps_call_any_worse(kind, sizes):
    draw, sweeps = random.Random(0), 1000
    false = sum(
        any_worse([[SEEDS[kind](draw, setting) for _ in range(size)] for setting, size in enumerate(sizes)])
        for _ in range(sweeps)
    )
    # A true rate of 5% stays below this in 99 of 100 such simulations.
    assert false <= stats.binom.ppf(0.99, sweeps, 0.05)


def test_a_real_difference_is_found():
    draw = random.Random(0)
    found = sum(any_worse([[draw.gauss(mean, 1) for _ in range(5)] for mean in (0, 3, 3)]) for _ in range(200))
    assert found > 180


def test_the_critical_values_in_sql_are_students():
    rollscope.ingest(trial("a", ramp(1)))
    rows = rollscope.sql("SELECT range, _t_95(range) FROM range(1, 200)").rows()
    assert [value for _, value in rows] == pytest.approx([t_critical_value(0.025, n) for n, _ in rows], abs=1e-7)


@pytest.mark.notices("unrelated-files")
def test_on_a_real_sweep(corpus):
    table = rollscope.sweep(corpus / "metrics/tb-sweep")
    assert [name[:7] for name in table["family"]] == ["Rainbow", "DQN_Dou"]
    assert table["trials"].to_list() == [3, 3]


def test_cleanrl_scripts_with_equal_params_are_two_settings(cli):
    for script, level in (("ppo", 10), ("rpo", 20)):
        for seed in (level, level + 1):
            trial(f"Hopper-v4__{script}__{seed}__1700000000", ramp(seed), exp_name=script, seed=seed, cuda=seed > 10)
    assert [(row["exp_name"], row["value"]) for row in cli.rows("sweep", "sweep")] == [("rpo", 20.5), ("ppo", 10.5)]


def test_two_experiments_that_no_param_tells_apart_are_pointed_out(cli):
    for seed, name in enumerate(("old", "old", "new", "new")):
        trial(f"{name}_seed{seed}", ramp(seed), lr=0.1, seed=seed)
    trial("other_seed9", ramp(9), lr=0.2, seed=9)
    assert "new, old have the same params" in cli("sweep", "sweep").err


def test_the_area_begins_after_the_nans_that_a_log_begins_with(cli):
    trial("late", [math.nan, math.nan, 2, 4, 6], lr=1)
    trial("early", [100, 100, 1, 1, 1], lr=2)
    assert [row["auc"] for row in cli.rows("sweep", "sweep")] == [4, 1]


def test_dumps_that_cannot_be_read_stop_only_the_queries_that_need_them(cli):
    trl_step("sweep/job", 1, [[1, 0], [0, 0], [1, 1]], parts={"format": [1.0] * 6})
    cli("sweep", "sweep", code=3)
    trial("job", ramp(7))
    answer = cli.json("sweep", "sweep")
    assert (answer["rows"][0]["value"], codes(answer)) == (7, ["dumps-left-out"])
    cli("evaluate", "sweep", code=3)
