import csv
import io
import json
import math
import random
import statistics
from itertools import combinations

import pyarrow as pa
import pytest
from hypothesis import given, settings, strategies

import rollscope
from tests.samples import llm, traces
from tests.support import write

COUNTS = ("groups", "singletons", "zero_advantage", "zero_advantage_share", "all_wrong", "all_right")


def table(groups, **columns):
    rows = [(str(number), float(reward)) for number, rewards in enumerate(groups) for reward in rewards]
    return pa.table({"group_id": [row[0] for row in rows], "total_reward": [row[1] for row in rows], **columns})


@pytest.mark.parametrize("uid", [False, True])
@pytest.mark.notices("uneven-groups")
def test_shuffled_rows_give_their_groups(uid):
    llm.verl_step("run", groups=[[1, 0, 0], [0, 0, 0], [0, 0], [1, 1, 1], [1]], uid=uid)
    assert rollscope.groups("run")[COUNTS].rows() == [(5, 1, 3, 0.75, 2, 1)]


@pytest.mark.notices("success-guessed", "non-finite-returns")
def test_rewards_are_equal_by_range_and_nan_equals_nothing():
    groups = table([[0.1] * 7, [0.1, 0.10000000149], [0.1, 0.101], [math.nan, math.nan]])
    assert rollscope.groups(groups)["zero_advantage", "non_finite"].row(0) == (2, 2)
    assert rollscope.groups(groups, tolerance=0.01)["zero_advantage"].item() == 3


def test_success_is_the_threshold_else_the_flag_else_a_reward_of_one():
    def verdict(data, **options):
        return rollscope.groups(data, **options)["all_right", "success_basis"].row(0)

    flagged = table([[0.5, 0.5]], success=[True, True])
    assert verdict(table([[1, 1], [-1, 0]])) == (1, "reward >= 1")
    assert verdict(flagged) == (1, "flag")
    assert verdict(flagged, success_threshold=0.6) == (0, "reward >= 0.6")


@pytest.mark.notices("no-groups")
def test_nothing_selected_gives_no_share():
    assert rollscope.groups(table([[1, 0]]), where="false")[COUNTS].rows() == [(0, 0, 0, None, 0, 0)]


@pytest.mark.notices("splits-kept-apart")
def test_windows_and_splits():
    for step in (1, 2, 10):
        llm.verl_step("run/rollouts", step, [[0, 0], [step % 2, 0]])
    llm.verl_step("run/validation", 2, [[1, 1]], validation=True)
    assert rollscope.groups("run", window=2)["split", "iteration_window", "groups", "zero_advantage"].rows() == [
        ("train", 1, 4, 3),
        ("train", 9, 2, 2),
        ("validation", 1, 1, 1),
    ]
    assert rollscope.groups("run", pool_splits=True)["groups"].item() == 7


def test_a_short_step_file_is_left_out_until_it_is_whole(cli):
    for step in (1, 2):
        llm.verl_step("run", step)
    llm.write_lines("run/10.jsonl", llm.verl_rows(10)[:11])
    cli("ingest", "run")
    report = cli.json("groups")
    assert (report["rows"][0]["groups"], cli.rows("groups", "--include-incomplete")[0]["groups"]) == (6, 9)
    (notice,) = [each for each in report["notices"] if each["code"] == "incomplete-sources"]
    assert notice["sources"] == ["10.jsonl"]
    assert "10.jsonl (11 of 12)" in notice["message"]
    llm.verl_step("run", 10)
    cli("ingest", "run")
    assert (cli.rows("groups")[0]["groups"], cli.json("groups")["warnings"]) == (9, [])


def test_a_smaller_batch_after_a_resume_is_not_incomplete():
    for step, size in enumerate((4, 4, 2, 2), 1):
        llm.verl_step("run", step, [[0, 1]] * size)
    assert rollscope.sql("FROM incomplete_sources", "run").height == 0


def test_a_filter_that_cuts_groups_warns(cli):
    llm.verl_step("run")
    assert "cuts through 1 group" in cli("groups", "run", "--where", "total_reward = 0").err
    assert cli("groups", "run", "--where", "length >= 0").err == ""


@pytest.mark.long
@settings(max_examples=12)
@given(strategies.lists(strategies.lists(strategies.integers(0, 1), min_size=1, max_size=7), min_size=1, max_size=5))
@pytest.mark.notices("groups-too-small")
def test_pass_at_k_equals_enumeration(groups):
    for k, value, count in rollscope.pass_at_k(table(groups), [1, 2, 5, 8])["k", "pass_at_k", "groups"].rows():
        chances = [statistics.fmean(map(any, combinations(group, k))) for group in groups if len(group) >= k]
        assert (value, count) == (pytest.approx(statistics.fmean(chances)) if chances else None, len(chances))


def test_one_success_in_four_passes_at_four_and_large_groups_do_not_overflow():
    assert rollscope.pass_at_k(table([[1, 0, 0, 0]]), 4)["pass_at_k"].item() == 1
    assert rollscope.pass_at_k(table([[1] + [0] * 1999]), 1000)["pass_at_k"].item() == pytest.approx(0.5)


def test_advantages_are_verls():
    found = rollscope.sql(
        "FROM advantages ORDER BY episode_id", table([[1, 0, 0, 0, 0], [1] + [0] * 7, [0.1] * 3, [2]])
    )
    assert [round(found["advantage"][index], 5) for index in (0, 1, 5, 13, 16)] == [1.78885, -0.44721, 2.47487, 0, 2]


def test_prompts_are_followed_across_iterations(cli):
    history = [
        [[0, 0], [1, 1], [0, 0], [1, 1], [0, 1]],
        [[0, 0], [1, 1], [1, 0], [1, 0], [1, 1]],
        [[0, 0], [1, 1], [1, 1], [0, 0], [1, 0]],
    ]
    for step, groups in zip((2, 10, 11), history, strict=True):
        llm.verl_step("run", step, groups, uid=True)
    statuses = rollscope.prompts("run").sort("prompt")["status"].to_list()
    assert statuses == ["never-solved", "always-solved", "learned", "forgotten", "mixed"]
    dropped = cli.rows("prompts", "run", "--status", "never-solved,always-solved")
    assert {row["prompt"] for row in dropped} == {llm.question(0), llm.question(1)}
    assert cli.rows("prompts", "run", "--min-iterations", 4) == []


def test_lengths_of_right_and_wrong_answers():
    llm.verl_step("run", 3, [[1, 0, 0, 0]])
    assert rollscope.lengths("run")["iteration", "answer", "length_unit", "p50", "p90", "max"].rows() == [
        (3, "right", "chars", 1, 1, 1),
        (3, "wrong", "chars", 11, 15, 16),
    ]


def test_show_has_the_text_and_the_rest_of_the_group(cli):
    llm.verl_step("run", groups=[[1, 0, 0, 0, 0], [0, 0]])
    best = cli.rows("episodes", "run", "--sort", "-total_reward")[0]["episode_id"]
    shown = cli.json("show", best, "run")
    assert (shown["episode"]["prompt"], shown["episode"]["response"]) == (llm.question(0), "0")
    assert [round(row["advantage"], 2) for row in shown["rows"]] == [1.79] + [-0.45] * 4


def test_model_output_stays_plain_text(cli):
    hostile = '=HYPERLINK("x")\x1b]0;title\x07<script>[a](b)\u202e\x9b'
    llm.write_lines("run/1.jsonl", [row | {"input": hostile, "output": hostile} for row in llm.verl_rows()])
    cli("ingest", "run")
    for command in (["show", 0], ["prompts"], ["sql", "FROM texts"]):
        outputs = {name: cli(*command, "--format", name).out for name in ("table", "json", "csv", "markdown")}
        assert set("".join(outputs.values())) & set("\x1b\x07\u202e\x9b") == set()
        assert "<script>" not in outputs["markdown"]
        assert [cell for row in csv.reader(io.StringIO(outputs["csv"])) for cell in row if cell.startswith("=")] == []
    assert cli.rows("sql", "FROM texts")[0]["response"] == hostile


@pytest.mark.notices("iterations-counted", "uneven-groups")
def test_waste_apportions_each_iteration_by_length_from_a_trace_or_a_log(cli):
    # Responses are 1, 6 and 11 characters long, so the zero-advantage groups have 7 of 25, and then 18 of 25.
    llm.verl_step("run/rollouts", 1, [[0, 0], [1, 0, 0]])
    llm.verl_step("run/rollouts", 2, [[0, 1], [1, 1, 1]])
    llm.verl_step("run/validation", 1, [[0, 0]], validation=True)
    assert "No iteration has both" in cli("waste", "run").err
    traces.kineto_json("run/trace.json", [("generate_sequences", 0, 25 * 10**9)])
    write(
        "run/log.jsonl", [{"step": n, "data": {"timing_s/gen": 50, "timing_s/save_checkpoint": 9}} for n in (1, 2, 3)]
    )
    assert rollscope.waste("run")["role", "wall_s", "wasted_s", "basis", "iterations", "estimate"].rows() == [
        ("ActorRollout", 75, pytest.approx(7 + 36), "log, trace", 2, True),
        ("Trainer", 9, 0, "log", 1, True),
    ]


@pytest.mark.long
@pytest.mark.parametrize("name", ["grpo-cpu-fsdp2", "grpo-cpu-fsdp1-recompute"])
@pytest.mark.notices("iterations-counted")
def test_real_runs_give_their_groups_and_join_their_traces(corpus, name):
    wanted = json.loads((corpus / "traces/EXPECTED.json").read_text())[name]["run"]["per_iteration"]
    rollscope.ingest(corpus / "traces" / name)
    got = rollscope.groups(by="iteration")
    assert {str(row["iteration"]): {key: row[key] for key in wanted["1"]} for row in got.to_dicts()} == wanted
    assert rollscope.waste()["role", "basis", "iterations"].rows() == [
        ("Actor", "trace", 3),
        ("ActorRollout", "trace", 3),
    ]


@pytest.mark.parametrize(
    "name", ["verl-gsm8k-train", "verl-gsm8k-val-4steps", "areal-aime24", "verifiers-gsm8k", "verifiers-math-python"]
)
@pytest.mark.notices("id-has-several-prompts", "success-guessed", "only-singletons")
@pytest.mark.notices("empty-responses", "length-includes-tools")
def test_real_dumps_give_their_zero_advantage_share(corpus, name):
    wanted = json.loads((corpus / "llm/EXPECTED.json").read_text())[name]
    got = rollscope.groups(corpus / "llm" / name)
    assert got["groups", "zero_advantage_share"].row(0) == (wanted["groups"], wanted["all_equal_share_size_ge2"])


def test_two_cut_files_in_a_row_are_told_from_a_smaller_batch_by_their_groups():
    for step, rows in enumerate((12, 12, 12, 7, 7), 1):
        llm.write_lines(f"run/{step}.jsonl", llm.verl_rows(step, uid=True)[:rows])
    assert sorted(rollscope.sql("FROM incomplete_sources", "run")["source"]) == ["4.jsonl", "5.jsonl"]


def test_a_split_named_val_is_not_training():
    data = table([[0], [1]], split=["train", "val"], iteration=[1, 1])
    assert rollscope.sql("FROM iterations", data)["mean_reward", "validation_reward"].rows() == [(0, 1)]


@pytest.mark.notices("success-guessed", "non-finite-returns", "reward-ignores-success")
def test_the_counts_made_at_ingest_give_the_figures_of_the_responses(monkeypatch):
    """Also for groups that span batches and files, after a file that shares a pack with others is replaced."""
    monkeypatch.setattr("rollscope.ingestion.execute.tally._HELD_ROWS", 50)
    rng = random.Random(0)

    def log(number):
        rewards, flags = [0.1, 0.1, 0.1, 1.0, 1 / 3, math.nan, None], [None, True, False] if number % 2 else [None]
        choices = {"group_id": [None, *"abcdefghij"], "iteration": [1, 2], "total_reward": rewards, "success": flags}
        write(f"run/{number}.jsonl", [{key: rng.choice(each) for key, each in choices.items()} for _ in range(15)])

    for numbers in (range(6), [1, 4]):
        for number in numbers:
            log(number)
        rollscope.ingest("run", labels={"times": 3})
    assert rollscope.groups(by="times")["times"].to_list() == ["3"]
    grouped = rollscope.sql("SELECT count(group_id) FROM episodes").item()
    rows, responses = rollscope.sql("SELECT count(*), sum(_times)::BIGINT FROM _outcomes()").row(0)
    assert rows < responses == grouped
    for threshold in (None, 0.1):
        settings = {"by": "iteration", "success_threshold": threshold}
        arguments = f"by := ['iteration'], success_threshold := {threshold or 'NULL'}"
        assert rollscope.groups(**settings).equals(rollscope.sql(f"FROM groups({arguments})"))
        assert rollscope.pass_at_k(k="1,4", **settings).equals(rollscope.sql(f"FROM pass_at_k([1, 4], {arguments})"))


@pytest.mark.long
def test_with_shaped_rewards_and_no_flag_success_is_loudly_a_guess(cli):
    # The first prompt earns 1 and more by style alone. Only the second is ever answered rightly.
    style, correct = [1.0, 1.0, 1.5, 0.0], [0.0, 0.0, 1.0, 0.0]
    rows = [
        {"input": "ab"[row // 2], "output": "x", "score": style[row], "step": 1, "answer_part": correct[row]}
        for row in range(4)
    ]
    write("shaped/1.jsonl", rows)
    llm.verl_step("plain")
    cli("ingest", "shaped", "plain")
    for command in ("groups", "pass-at-k", "prompts", "lengths"):
        assert "success-guessed" in [each["code"] for each in cli.json(command, "--run", "shaped")["notices"]]
        assert "guess" not in cli(command, "--run", "plain").err
        bases = rollscope.sql(f"SELECT DISTINCT run, success_basis FROM {command.replace('-', '_')}(\"by\" := ['run'])")
        assert sorted(bases.rows()) == [("plain", "reward >= 1"), ("shaped", "guess: reward >= 1")]

    assert rollscope.pass_at_k(run="shaped", success_threshold=1.5)["pass_at_k"].item() == 0.25
    cli("ingest", "shaped", "--column", "success=answer_part")
    assert rollscope.pass_at_k(run="shaped")["pass_at_k", "success_basis"].row(0) == (0.25, "flag")


@pytest.mark.filterwarnings("ignore::rollscope.RollscopeWarning")
@pytest.mark.notices("prompts-seen-once")
@pytest.mark.notices("settings-pooled")
def test_the_groups_of_two_trials_stay_apart():
    for name, reward in (("low", 0), ("high", 1)):
        write(f"sweep/{name}/config.yaml", f"lr: {reward + 1}\n")
        write(f"sweep/{name}/rollouts.csv", "iteration,group_id,prompt_id,return\n" + f"1,0,p,{reward}\n" * 2)
    rollscope.ingest("sweep")
    for where in (None, "episode_id >= 0"):  # From the counts made at ingest, and from the responses.
        assert rollscope.groups(where=where)["groups", "zero_advantage"].row(0) == (2, 2)
    assert rollscope.sql("SELECT DISTINCT group_size FROM advantages").item() == 2
    assert rollscope.show(rollscope.episodes()["episode_id"][0]).group.height == 2
    assert rollscope.prompts()["trial", "status"].rows() == [("high", "always-solved"), ("low", "never-solved")]
