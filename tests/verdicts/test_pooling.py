"""Splits, algorithms, settings and trials of other lengths are kept apart, or the pooling is told."""

import json
import re
import shlex

import numpy as np
import pytest

import rollscope
from tests.reports.reading import Read
from tests.samples.llm import verifiers_eval
from tests.support import long_except, write
from tests.sweeps import trial


def table(path, rows, names):
    write(path, names + "\n" + "".join(",".join(map(str, row)) + "\n" for row in rows))


def job(folder, training, evaluations, **config):
    """A monitor with episodes of 10 steps, and two evaluation episodes, 1 below and above, at every 100 steps."""
    rows = "".join(f"{total},10,0.1\n" for total in training)
    write(f"{folder}/0.monitor.csv", f'#{{"t_start": 1.0, "env_id": "CartPole-v1"}}\nr,l,t\n{rows}')
    if evaluations:
        results = np.array([[mean - 1.0, mean + 1.0] for mean in evaluations])
        steps = 100 * np.arange(1, len(evaluations) + 1)
        np.savez(f"{folder}/evaluations.npz", timesteps=steps, results=results, ep_lengths=np.full(results.shape, 10))
    if config:
        write(f"{folder}/config.json", json.dumps({"gamma": 0.99, "batch_size": 8, **config}))


def codes(answer):
    return [notice["code"] for notice in answer["notices"]]


def advice(answer, code):
    (message,) = [notice["message"] for notice in answer["notices"] if notice["code"] == code]
    return shlex.split(re.search(r"Use (--by \S+)\.$", message)[1])


def picked(answer, *names):
    return [tuple(row[name] for name in names) for row in answer["rows"]]


def test_episodes_without_a_split_are_not_pooled_with_held_out_ones(cli):
    table("plain/a.csv", [[10], [20]], "total_reward")
    table("held/a.csv", [["test", 499], ["test", 501]], "split,total_reward")
    cli("ingest", "plain", "held")
    assert picked(cli.json("evaluate"), "split", "mean_reward") == [("test", 500), (None, 15)]
    answer = cli.json("compare", "held", "plain")
    assert (picked(answer, "delta"), "split-unknown" in codes(answer)) == ([(485,)], True)


def test_a_file_that_only_its_name_holds_out_is_not_pooled_in_silence(cli):
    table("logs/retrieval.csv", [[10], [20]], "total_reward")
    table("logs/ppo_test.csv", [[500]], "total_reward")
    pooled = cli.json("evaluate", "logs")
    assert codes(pooled) == ["split-unknown"]
    parted = cli.json("evaluate", "logs", *advice(pooled, "split-unknown"))
    assert (picked(parted, "mean_reward"), codes(parted)) == ([(500,), (15,)], [])


@pytest.mark.parametrize(
    "differing", long_except(["policy"], ["policy", "label", "family", "algorithm", "hidden param"])
)
def test_the_advice_on_a_pooled_figure_parts_it(cli, differing):
    for number, (name, total) in enumerate([("a2c", 10), ("a2c", 20), ("ppo", 100), ("ppo", 200)]):
        if differing == "policy":
            table(f"logs/{number}.csv", [[name, total]], "policy,total_reward")
        elif differing == "label":
            table(f"logs/optimizer={name}/worker={number}/a.csv", [[total]], "total_reward")
        elif differing == "family":
            job(f"logs/{name}_{number}", [total], [])
        else:
            job(
                f"logs/{number}",
                [total],
                [],
                seed=number,
                **{"algorithm" if differing == "algorithm" else "policy": name},
            )
    cli("ingest", "logs")
    parted = cli.json("evaluate", *advice(cli.json("evaluate"), "settings-pooled"))
    assert (picked(parted, "mean_reward"), codes(parted)) == ([(15,), (150,)], [])
    if differing == "family":
        for command in (["histogram", "reward"], ["curve", "reward"], ["check", "--min", "mean_reward=0"]):
            assert advice(cli.json(*command), "settings-pooled") == ["--by", "family"]
        scores = cli.json("aggregate", "--draws", 10)
        assert [row["value"] for row in scores["rows"] if row["metric"] == "mean"] == [15, 150]


@pytest.mark.long
def test_a_fall_of_one_algorithm_in_evaluation_fails_the_night_and_the_report_keeps_all_apart(cli):
    for run, last, number in (("old", 500, 1), ("new", 48, 2)):
        job(f"{run}/ppo_{number}", [5, 7] * 10 + [50, 52] * 10, [100, 300, 500, last])
        job(f"{run}/dqn_{number}", [1, 3] * 15, [9, 9, 9])
    cli("ingest", "old")
    ran = cli("nightly", "new", "--baseline", "old", code=1)
    with open("nightly/compare.json") as file:
        answer = json.load(file)
    assert picked(answer, "split", "family", "candidate", "baseline", "candidate_first", "verdict") == [
        ("train", "dqn", pytest.approx(7 / 3), pytest.approx(7 / 3), 280, "inconclusive"),
        ("train", "ppo", 51, 51, 370, "inconclusive"),
        ("validation", "dqn", 9, 9, 300, "inconclusive"),
        ("validation", "ppo", 48, 500, 400, "regressed"),
    ]
    sentence = "Compared reward in validation over the last tenth of each trial: 'new' at iterations 300 to 400"
    assert answer["compared"][1].startswith(sentence)
    page = Read("nightly/report.html")
    assert sentence in ran.out
    assert sentence in page.text
    lines = {line["name"]: line["y"] for chart in page.all("Learning curve") for line in chart["series"]}
    assert [ys for name, ys in lines.items() if re.match("new.*validation.*ppo|new · ppo", name)] == [
        [100, 300, 500, 48]
    ]
    # Each split has a latest iteration of its own.
    latest = cli.json("compare", "new@-1..", "old@-1..", "--where", "family = 'ppo'", code=4)
    assert picked(latest, "split", "delta") == [("train", None), ("validation", -452)]


def test_a_trial_that_died_before_its_first_evaluation_keeps_a_gate_from_passing(cli):
    job("sweep/seed0", [5] * 20, [100, 200])
    job("sweep/seed1", [5] * 3, [])
    assert "trials-missing" in codes(cli.json("check", "sweep", "--min", "mean_reward=1", code=4))


def test_the_mean_of_a_history_does_not_hide_its_end(cli):
    for run, returns in (("old", [10] * 10), ("new", [12] * 9 + [2])):
        rows = [["train", step, mean + noise] for step, mean in enumerate(returns, 1) for noise in (-0.5, 0, 0.5)]
        rows += [["validation", 5, returns[-1] + noise] for noise in (-1, 0, 1)]
        table(f"{run}/a.csv", rows, "split,iteration,total_reward")
    cli("ingest", "old", "new")
    training = ("--where", "split = 'train'", "--fail-on", "regressed")
    answer = cli.json("compare", "new", "old", *training, code=1)
    assert picked(answer, "over", "candidate", "candidate_first", "verdict") == [
        ("all", 11, 1, "inconclusive"),
        ("last tenth", 2, 10, "regressed"),
    ]
    assert picked(cli.json("compare", "new@..", "old@..", *training), "candidate") == [(11,)]
    assert picked(cli.json("compare", "new@-1..", "old@-1.."), "split", "delta") == [("train", -8), ("validation", -8)]
    assert "split-not-compared" in codes(cli.json("compare", "new@9..", "old@9.."))


def test_a_seed_that_crashed_counts_or_keeps_the_gate_from_passing(cli):
    ends = {0: (10, 70), 1: (10, 60), 2: (3, 5)}
    rows = [
        [seed, step, final if step == last else 0]
        for seed, (last, final) in ends.items()
        for step in range(1, last + 1)
    ]
    table("new/a.csv", rows, "seed,iteration,total_reward")
    table("old/a.csv", [[seed, step, seed] for seed in range(3) for step in (9, 10)], "seed,iteration,total_reward")
    # These seeds only reset episodes, though one comes twice.
    table(
        "resets/a.csv",
        [[1, 1, 0], [2, 1, 0], [2, 2, 0], [3, 2, 0], [4, 3, 8], [5, 3, 8]],
        "seed,iteration,total_reward",
    )
    cli("ingest", "new", "old", "resets")
    limit = ("--min", "mean_reward=50")
    answer = cli.json("check", "--run", "new", "--last", 1, *limit, code=1)
    assert (picked(answer, "value"), codes(answer)) == ([(45,)], ["ended-early"])
    assert picked(cli.json("compare", "new@-1..", "old@-1.."), "candidate", "n_candidate") == [(45, 3)]
    assert "trials-missing" in codes(cli.json("compare", "new@10", "old@10", code=4))
    cli("check", "--run", "new", "--where", "iteration = 10", *limit, code=4)
    assert picked(cli.json("check", "--run", "new", "--where", "iteration = 10 AND seed <> 2", *limit), "value") == [
        (65,)
    ]
    assert picked(cli.json("check", "--run", "resets", "--last", 1, *limit, code=1), "value") == [(8,)]

    by_window = ("evaluate", "--run", "new", "--window", 5)
    parted = cli.json(*by_window, *advice(cli.json(*by_window), "trials-change"))
    assert (picked(parted, "seed", "total_reward"), codes(parted)) == ([(0, 0), (0, 70), (1, 0), (1, 60), (2, 5)], [])
    curve = rollscope.sql("WITH e AS (FROM episodes WHERE run = 'new') FROM learning_curve(tbl := 'e')")
    assert curve["complete"].to_list() == [True] * 3 + [False] * 7


def test_a_curve_stops_where_a_trial_does_and_the_report_keeps_the_rest_off_its_line(cli):
    trial("seed0", [100] * 5, [2, 3, 4, 5, 6])
    trial("seed1", [0] * 4)
    cli("ingest", "sweep")
    answer = cli.json("curve", "reward", "--points", 10)
    assert (picked(answer, "iteration", "mean"), codes(answer)) == ([(2, 50), (3, 50), (4, 50)], ["curve-cut"])
    answer = cli.json("curve", "reward", "--points", 10, "--partial")
    assert (picked(answer, "trials"), codes(answer)) == ([(1,), (2,), (2,), (2,), (1,), (1,)], ["trials-change"])
    cli("report", "-o", "r.html")
    (line,) = Read("r.html").chart("Reward")["series"]
    assert (set(line["y"]), set(line["partial"]["y"])) == ({50}, {0, 100})


def test_trials_that_log_at_other_times_do_not_take_turns_in_the_mean(cli):
    for seed, (level, times) in enumerate([(0, range(13)), (100, [0, 5, 12])]):
        rows = [{"step": at, "timestamp": 1.7e9 + at, "reward": level + at, "loss": 1.5} for at in times]
        write(f"sweep/seed{seed}/metrics.jsonl", rows)
    answer = cli.json("curve", "reward", "sweep", "--along", "time", "--points", 20)
    assert picked(answer, "mean", "trials") == [(pytest.approx(50 + at), 2) for at in range(13)]


def test_a_person_is_shown_no_figure_of_no_episodes(cli):
    trial("a", [1, 2, 3])
    cli("ingest", "sweep")
    ran = cli("evaluate")
    assert (ran.out.split(), "rollscope curve reward" in ran.err) == (["episodes", "0"], True)
    assert "0.0" not in cli("evaluate", "--format", "markdown").out
    assert picked(cli.json("evaluate"), "mean_reward") == [(0,)]


def test_figures_of_groups_do_not_pool_two_models_in_silence(cli):
    verifiers_eval("evals/good", [[1, 1], [1, 1]], model="good")
    verifiers_eval("evals/bad", [[0, 0], [0, 1]], model="bad")
    cli("ingest", "evals")
    for command in ("groups", "lengths", "pass-at-k"):
        parted = cli.json(command, *advice(cli.json(command), "settings-pooled"))
        assert "settings-pooled" not in codes(parted)
    assert [row for row in picked(parted, "policy", "k", "pass_at_k") if row[1] == 1] == [
        ("bad", 1, 0.25),
        ("good", 1, 1),
    ]


def test_algorithms_that_only_paths_name_are_not_pooled_in_silence(cli):
    table("logs/ppo_vs_dqn/PPO/returns.csv", [[10], [20]], "total_reward")
    table("logs/ppo_vs_dqn/dqn_0.csv", [[500]], "total_reward")
    table("logs/support.csv", [[1]], "total_reward")
    answer = cli.json("evaluate", "logs")
    assert "(dqn, ppo)" in answer["warnings"][0]
    parted = cli.json("evaluate", "logs", *advice(answer, "settings-pooled"))
    assert (picked(parted, "mean_reward"), codes(parted)) == ([(15,), (500,), (1,)], [])
    assert codes(cli.json("evaluate", "logs", "--where", "source NOT LIKE '%dqn_0%'")) == []
