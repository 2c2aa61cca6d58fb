import json
import shutil
from collections import Counter
from statistics import mean

import pytest

import rollscope
from tests.reconciliation.runs import flat, rewards_of, sb3_run, trl_run, verl_run
from tests.samples.llm import verifiers_eval, verl_step
from tests.support import PROJECT, long_except, write


def verdicts(rows, figure):
    return Counter(row["agrees"] for row in rows if row["figure"] == figure)


def disagreements(rows):
    return [(row["figure"], row["iteration"], row["ours"], row["theirs"]) for row in rows if row["agrees"] is False]


def doubts(answer):
    return [notice["message"] for notice in answer["notices"] if notice["code"] == "figures-disagree"]


@pytest.mark.long
def test_the_samples_of_real_trainers_agree_with_their_logs(cli):
    ingested = cli("ingest", PROJECT / "data/grpo", PROJECT / "data/sweep/lr0.003-seed0")
    rows = cli.rows("reconcile")
    assert disagreements(rows) == []
    assert verdicts(rows, "reward") == {True: 30}
    assert verdicts(rows, "validation_reward") == {True: 4}
    assert verdicts(rows, "recent_reward") == verdicts(rows, "recent_length") == {True: 40}
    assert verdicts(rows, "length") == {None: 30}  # The dumps have characters, and the log has tokens.
    agree = sum(row["agrees"] is True for row in rows)
    assert f"{agree} of {agree} agree." in ingested.out
    assert (
        f"{agree} of {agree} agree." in cli("ingest", PROJECT / "data/grpo", PROJECT / "data/sweep/lr0.003-seed0").out
    )


def test_our_figure_is_the_one_that_evaluate_gives():
    rollscope.ingest(verl_run("run", digits=3))
    ours = rollscope.reconcile(where="figure = 'reward'")
    evaluated = rollscope.evaluate(where="NOT is_validation(split)", by="iteration")
    expected = [mean(flat(rewards_of(step))) for step in range(1, 7)]
    assert ours["ours"].to_list() == pytest.approx(expected)
    assert evaluated["mean_reward"].to_list() == pytest.approx(expected)
    assert ours["agrees"].all()


def test_a_spoiled_weight_disagrees_until_it_is_mended(cli):
    run = trl_run("run")
    spoiled = cli.json("ingest", run, "--reward-column", "accuracy", "--reward-column", "style=2")
    (message,) = doubts(spoiled)
    rows = cli.rows("reconcile", "--where", "figure = 'reward'")
    worst = max(rows, key=lambda row: row["ours"] - row["theirs"])
    assert f"{worst['ours']:.4g}" in message
    assert f"{worst['theirs']:.4g}" in message
    assert "weights" in message
    assert spoiled["rows"][0]["figures_disagree"] == 5
    assert doubts(cli.json("evaluate")) == [message]
    assert cli.rows("sql", "SELECT message FROM notices WHERE code = 'figures-disagree'") == [{"message": message}]

    mended = cli.json("ingest", run, "--reward-column", "accuracy", "--reward-column", "style=0.5")
    assert (mended["rows"][0]["figures_agree"], doubts(mended)) == (10, [])
    assert doubts(cli.json("evaluate")) == []


@pytest.mark.long
@pytest.mark.parametrize(("weight", "agrees"), [(0.5, True), (2, False)])
def test_dumps_that_only_sample_the_logged_steps_are_compared_on_the_whole(cli, weight, agrees):
    run = trl_run("run", steps=36, log_every=3)
    rows = cli.rows("reconcile", run, "--reward-column", "accuracy", "--reward-column", f"style={weight}")
    assert verdicts(rows, "reward") == {None: 12}
    assert verdicts(rows, "sampled_reward") == {agrees: 1}


@pytest.mark.parametrize("step", long_except([3], [1, 3, 6]))
def test_a_dropped_dump_disagrees_until_it_arrives(cli, step):
    run = verl_run("run")
    (run / f"rollouts/{step}.jsonl").unlink()
    assert len(doubts(cli.json("ingest", run))) == 1
    assert disagreements(cli.rows("reconcile")) == [("dumps", step, 0, 1)]
    verl_step(run / "rollouts", step, rewards_of(step))
    assert doubts(cli.json("ingest", run)) == []


def test_dumps_at_every_other_step_lack_nothing(cli):
    rows = cli.rows("reconcile", verl_run("run", steps=8, dump_every=2))
    assert verdicts(rows, "dumps") == {True: 4}


def test_a_doubled_dump_disagrees_though_its_mean_is_right(cli):
    run = verl_run("run")
    shutil.copy(run / "rollouts/2.jsonl", run / "rollouts/2 (copy).jsonl")
    assert disagreements(cli.rows("reconcile", run)) == [("dumps", 2, 2, 1), ("episodes", 2, 24, 12)]


def test_a_disagreement_is_repeated_only_where_it_matters(cli):
    verl_step(verl_run("runs/bad") / "rollouts", 2, [[0, 0, 0, 0]] * 3)
    verl_run("runs/good")
    cli("ingest", "runs")
    for where, is_touched in [
        ("iteration <= 2", True),
        ("total_reward > 0", True),
        ("iteration > 2", False),
        ("trial = 'good'", False),
        ("is_validation(split)", False),
    ]:
        assert bool(doubts(cli.json("evaluate", "--where", where))) == is_touched, where
    assert doubts(cli.json("groups"))
    assert not doubts(cli.json("metrics"))
    assert not doubts(cli.json("evaluate", "runs", "--where", "iteration > 2"))


@pytest.mark.parametrize(
    "options", long_except([{}], [{}, {"one_file": True}, {"window": 10}, {"one_file": True, "window": 20}])
)
def test_sb3s_means_are_of_the_latest_episodes_of_all_workers(cli, options):
    rows = cli.rows("reconcile", sb3_run("run", **options))
    assert verdicts(rows, "recent_reward") == verdicts(rows, "recent_length") == {True: 15}
    assert all(row["ours"] == pytest.approx(row["theirs"]) for row in rows)


def test_a_dropped_or_doubled_monitor_disagrees(cli):
    (sb3_run("runs/dropped") / "1.monitor.csv").unlink()
    shutil.copy(sb3_run("runs/doubled") / "1.monitor.csv", "runs/doubled/3.monitor.csv")
    cut = sb3_run("runs/cut", one_file=True) / "monitor.csv"
    cut.write_text("".join(cut.read_text().splitlines(keepends=True)[:150]))
    messages = doubts(cli.json("ingest", "runs"))
    assert ["cut short" in message for message in messages] == [True, False, True]
    assert "there twice" in messages[1]


def test_episodes_long_after_the_last_logged_step_are_pointed_out(cli):
    sb3_run("runs/stopped", workers=1, steps=1599)
    with (sb3_run("runs/evaluated", workers=1) / "0.monitor.csv").open("a") as monitor:
        monitor.write("500,500,16\n")
    rows = cli("reconcile", "runs", "--format", "json").json["rows"]
    assert [(row["trial"], row["figure"], row["theirs"]) for row in rows if row["agrees"] is False] == [
        ("evaluated", "steps", 1500)
    ]


def test_monitors_that_count_frames_are_not_held_against_the_log(cli):
    rows = cli.rows("reconcile", sb3_run("run", frames_per_step=4))
    assert verdicts(rows, "recent_reward") == {None: 15}


def test_a_run_that_states_nothing_says_so(cli):
    verl_step("rollouts")
    assert "Reconciled" not in cli("ingest", "rollouts").out
    assert [notice["code"] for notice in cli.json("reconcile")["notices"]] == ["nothing-stated"]


def timers_line(iteration, **timers):
    return f"step:{iteration} - " + " - ".join(f"timing_s/{name}:{seconds}" for name, seconds in timers.items()) + "\n"


def test_timers_that_exceed_their_step_cast_doubt_on_time_alone(cli):
    lines = [timers_line(1, gen=6, update_actor=3, step=10), timers_line(2, gen=9, update_actor=3, step=10)]
    write("run/train.log", "".join(lines))
    verl_step("run/rollouts")
    rows = cli.rows("reconcile", "run")
    assert (verdicts(rows, "step_s")[True], disagreements(rows)) == (1, [("step_s", 2, 12, 10)])
    assert doubts(cli.json("time", "run"))
    assert not doubts(cli.json("evaluate", "run"))


def test_two_logs_of_one_kind_that_differ_in_a_timer_are_two_jobs(cli):
    write("run/first.log", timers_line(1, gen=6, ref=1, update_actor=3, step=10))
    write("run/second.log", timers_line(1, gen=6, gen_max=2, update_actor=2, step=10))
    rows = cli.rows("reconcile", "run")
    assert [(row["trial"], row["agrees"]) for row in rows] == [("first", True), ("second", True)]


def test_a_trace_that_outlasts_its_step_disagrees(cli):
    shutil.copytree(PROJECT / "data/grpo/profile", "run/profile")
    traced = cli.rows("sql", "SELECT min(iteration) AS step FROM tasks", "run")[0]["step"]
    write("run/train.log", timers_line(traced, gen=0.001, update_actor=0.001, step=0.002))
    assert [row[:2] for row in disagreements(cli.rows("reconcile", "run"))] == [("traced_step_s", traced)]


def test_a_summary_is_held_against_its_own_source(cli):
    for name, stated in [("right", 0.5), ("wrong", 0.9)]:
        verifiers_eval(f"evals/{name}", [[1, 0], [0, 1]])
        metadata = {"env_id": name, "num_examples": 2, "rollouts_per_example": 2, "avg_reward": stated}
        write(f"evals/{name}/metadata.json", json.dumps(metadata))
    (message,) = doubts(cli.json("ingest", "evals"))
    assert all(part in message for part in ("wrong/results.jsonl", "0.5", "0.9", "metadata.json"))
    assert doubts(cli.json("evaluate", "--where", "env = 'wrong'")) == [message]
    assert doubts(cli.json("evaluate", "--where", "env = 'right'")) == []


@pytest.mark.long
def test_a_gate_over_figures_in_doubt_neither_passes_nor_fails(cli):
    verl_step(verl_run("run") / "rollouts", 2, [[0, 0, 0, 0]] * 3)
    cli("ingest", "run")
    for limit in ("mean_reward=0", "mean_reward=2"):
        assert "the data disagrees" in cli("check", "--min", limit, code=4).err
    assert "the data disagrees" in cli("compare", "run@4..6", "run@1..3", code=4).err
    cli("nightly", "run", "--min", "mean_reward=0", code=4)
    cli("check", "run", "--min", "mean_reward=0", code=4)

    cli("check", "--min", "mean_reward=0", "--last", "2")
    cli("check", "--min", "mean_reward=2", "--last", "2", code=1)
    cli("check", "--min", "critic/score/mean=0")
    assert not doubts(cli.json("compare", "run@5..6", "run@3..4", code=None))


def test_the_last_dump_that_is_there_does_not_pass_for_the_end_of_the_run(cli):
    (verl_run("run") / "rollouts/6.jsonl").unlink()
    training = ("--where", "NOT is_validation(split)")
    assert doubts(cli.json("check", "run", "--min", "mean_reward=0", "--last", "1", *training, code=4))
