"""The figures in the page, against values that can be checked by hand. All data but data/ is synthetic."""

import json
import math
import os
import re
import shutil
from pathlib import Path

import pytest

import rollscope
from rollscope.api.report import report
from rollscope.errors import InputError
from rollscope.reports import report as choosing
from rollscope.views import scope, timeline
from tests.reports.reading import SECOND, Read, empty_store, episodes, page, traced
from tests.samples import llm, traces
from tests.support import PROJECT, steps_of, write
from tests.verdicts.test_logged import FINALS, monitors, sweep


def banded(series):
    return list(zip(series["x"], series["low"], series["y"], series["high"], strict=True))


@pytest.mark.notices("non-finite-returns")
def test_the_summary_keeps_envs_and_policies_apart_and_names_what_is_unknown():
    episodes("run/a.parquet", [1, 3, math.nan], env="small", policy="p")
    episodes("run/b.parquet", [1000, 3000], env="large", policy="p")
    read = page("run", success_threshold=3)
    assert [(row["env"], row["Mean return"], row["Success"], row["Non-finite"]) for row in read.table("Summary")] == [
        ("large", "2,000", "100.0%", "0"),
        ("small", "2", "33.3%", "1"),
    ]
    assert [(each["edges"][0], each["edges"][-1]) for each in read.all("Returns")] == [(1, 3), (1000, 3000)]
    assert read.all("Returns")[0]["series"][0]["counts"] == [1, *[0] * 18, 1]
    assert "1 episode with a NaN" in read.text
    assert "Unknown throughout: terminated, truncated" in read.text
    assert {chart["title"] for chart in read.charts} == {"Returns", "Lengths"}


def test_runs_of_unknown_env_never_share_a_chart_and_runs_of_one_env_are_compared():
    for run, env in (("a", {}), ("b", {}), ("c", {"env": "e"}), ("d", {"env": "e"})):
        episodes(f"{run}/x.parquet", [ord(run)] * 2, **env)
    read = page(list("abcd"))
    assert [each["name"] for each in read.index["scopes"]] == ["e", "a", "b"]
    assert {name: each["mean_reward"] for name, each in read.series("Comparison").items()} == {"c": 99, "d": 100}


def test_the_band_is_over_seeds_which_weigh_alike_and_the_line_stops_where_one_does():
    read = page(episodes("run/x.parquet", [0, 0, 3, 5, 7, 9], seed=[1, 1, 1, 2, 2, 2], iteration=[1, 1, 1, 1, 2, 2]))
    line = read.series("Learning curve")["all"]
    assert (banded(line), line["partial"]["x"], line["partial"]["y"]) == ([(1, 1, 3, 5)], [2], [8])
    assert "highest seed's mean" in read.text


def test_seeds_of_single_episodes_give_a_band_over_episodes():
    read = page(episodes("run/x.parquet", [0, 0, 0, 4, 5], seed=[1, 2, 3, 4, 5], iteration=[1, 1, 1, 1, 2]))
    assert banded(read.series("Learning curve")["all"]) == [(1, 0, 1, pytest.approx(1 + 3**0.5)), (2, None, 5, None)]
    assert "standard deviation of the episodes" in read.text


@pytest.mark.notices("changed-for-minari", "one-step-episodes")
def test_minari_s_reset_seeds_are_not_training_seeds_even_where_they_repeat():
    steps = {"episode_id": [0, 1, 2, 3], "step": [0] * 4, "reward": [0.0, 1.0, 2.0, 3.0], "seed": [1, 2, 1, 2]}
    steps |= {"terminated": [True] * 4, "truncated": [False] * 4}
    write("run/x.parquet", steps | {name: [0.5] * 4 for name in ("observation", "action", "next_observation")})
    rollscope.export("dataset-v0", "run", format="minari")
    query = "SELECT band FROM learning_curve(along := 'length')"
    assert [rollscope.sql(query, data).item() for data in ("run", "dataset-v0")] == ["seeds", "episodes"]


def test_many_iterations_are_windowed_and_policies_are_compared_on_their_last_tenth():
    for policy, last in (("long", 1000), ("short", 20)):
        episodes(f"run/{policy}.parquet", range(1, last + 1), iteration=list(range(1, last + 1)), policy=policy)
    read = page("run")
    curve = read.series("Learning curve")["long"]
    assert (len(curve["x"]), curve["x"][:2], curve["y"][:2]) == (100, [1, 11], [5.5, 15.5])
    assert "Each point covers 10 iterations" in read.text
    assert [each["mean_reward"] for each in read.series("Policy comparison").values()] == [950.5, 19.5]


def test_monitor_files_line_up_by_their_trials_steps_whatever_is_selected():
    head = '#{"t_start": 1.0, "env_id": "e"}\nr,l,t\n'
    write("run/0.monitor.csv", head + "1,2,0.1\n10,2,0.2\n20,2,0.3\n")
    write("run/1.monitor.csv", head + "30,4,0.1\n40,2,0.2\n")
    curve = page("run", where="total_reward > 1").series("Learning curve")["all"]
    assert (curve["x"], curve["y"]) == ([7, 11], [20, 30])


@pytest.mark.long
@pytest.mark.notices("time-of-whole-runs")
def test_a_sweep_shows_its_settings_and_their_curves_beside_its_episodes():
    sweep(FINALS)
    read = page("sweep", metric="reward_mean")
    assert [(row["optimizer.learning_rate"], row["Value"], row["Verdict"]) for row in read.table("Settings")] == [
        ("0.001", "11", "best"),
        ("0.01", "4", "worse"),
    ]
    best = read.series("Reward")["optimizer.learning_rate 0.001"]
    # The seeds end at 11, 13 and 12, and t is 4.303 for three.
    assert (best["y"][-1], best["low"][-1]) == (12, pytest.approx(12 - 4.303 / 3**0.5, abs=1e-3))
    assert [chart["title"] for chart in read.charts] == ["reward_mean", "Reward", "Loss"]
    assert not read.index["scopes"]

    for rate, finals in FINALS.items():
        for seed, final in enumerate(finals):
            monitors(f"sweep/lr{rate}-s{seed}", [(final, 1), (final, 1)])
    both = page("sweep", where="total_reward > 0")
    curve = both.series("Learning curve")["optimizer.learning_rate 0.01"]
    assert (curve["y"], curve["low"], curve["high"]) == ([4, 4], [3, 3], [6, 6])
    assert both.series("Reward")["optimizer.learning_rate 0.01"]["y"][-1] == 5


def test_the_widest_returns_still_give_a_page():
    read = page(episodes("run/x.parquet", [1e308, -1e308]))
    assert [chart["title"] for chart in read.charts] == ["Returns", "Lengths"]


def test_lengths_in_different_units_have_a_histogram_each():
    llm.verl_step("run", 1, [[1, 0]])
    episodes("run/x.parquet", [5], length=39)
    chars, steps = page("run").all("Lengths")
    assert (chars["x"], sum(chars["series"][0]["counts"])) == ("Length in chars", 2)
    assert (steps["x"], steps["labels"][-1], steps["series"][0]["counts"][-1]) == ("Length in steps", "38 to 39", 1)


@pytest.mark.notices("success-guessed")
def test_groups_lengths_and_texts_keep_the_splits_apart():
    llm.verl_step("run/rollouts", 1, [[1, 0], [0, 0]])
    llm.verl_step("run/rollouts", 2, [[2, 2], [-1, -1]])
    llm.verl_step("run/validation", 2, [[1, 0], [1, 0]], validation=True)
    read = page("run")
    assert {name: each["y"] for name, each in read.series("Zero-advantage share").items()} == {
        "train": [0.5, 1],
        "validation": [0],
    }
    assert read.series("Length drift")["train · right"]["y"] == [1, 3.5]
    assert [(row["Series"], row["Return"]) for row in read.table("Best episodes")] == [
        *[("train", each) for each in "221"],
        *[("validation", each) for each in "110"],
    ]
    worst = read.table("Worst episodes")[:2]
    assert {(row["Return"], row["Prompt"], row["Response"]) for row in worst} == {
        ("-1", llm.question(1), llm.answer(1, rollout)) for rollout in (0, 1)
    }


@pytest.mark.notices("page-limit")
def test_series_and_scopes_past_the_limits_are_left_out_and_the_page_says_so(monkeypatch):
    monkeypatch.setattr(choosing, "MAX_SCOPES", 1)
    monkeypatch.setattr(scope, "MAX_SERIES", 2)
    read = page(episodes("run/x.parquet", range(6), env=list("eeeeef"), arm=[1, 2, 2, 3, 3, 3]), by="arm")
    assert {name: sum(each["counts"]) for name, each in read.series("Returns").items()} == {"arm 2": 2, "arm 3": 2}
    assert len(read.table("Summary")) == 4
    assert "1 of 2 envs" in read.text
    assert "2 best of 3 series" in read.text


def test_each_profiled_iteration_starts_at_zero_with_its_passes_inside_its_tasks():
    read = page(traced("run"))
    views = read.chart("Timeline")["views"]
    assert [view["name"] for view in views] == ["Iteration 10", "Iteration 500"]
    assert views[1]["lanes"] == ["rank 0", "rank 1"]
    assert [(each["kind"], each["role"], each["offset_ns"], each["duration_ns"]) for each in views[1]["series"]] == [
        ("task", "ActorRollout", [0, 0], [4 * SECOND, 5 * SECOND]),
        ("task", "Actor", [10 * SECOND] * 2, [6 * SECOND] * 2),
        ("FP", "Actor", [11 * SECOND] * 2, [SECOND] * 2),
        ("BP", "Actor", [13 * SECOND] * 2, [2 * SECOND] * 2),
    ]
    stack = read.series("Time per role and iteration, from traces")
    assert {role: each["y"] for role, each in stack.items()} == {
        "Actor": [6, 6],
        "ActorRollout": [5, 5],
        "unattributed": [5, 5],
    }
    assert "No episodes" not in read.text


@pytest.mark.long
def test_stragglers_are_sorted_by_time_lost():
    for rank, (generating, updating) in enumerate([(1, 2), (1, 2), (3, 9)]):
        ranges = [("step_1", 0, 20), ("generate_sequences", 0, generating), ("update_actor", 10, 10 + updating)]
        in_ns = [(name, start * SECOND, end * SECOND) for name, start, end in ranges]
        traces.kineto_json(f"run/{rank}.json", in_ns, rank=rank, pid=100 + rank)
    assert [row["Waited s"] for row in page("run").table("Stragglers")] == ["14", "4"]


@pytest.mark.notices("page-limit")
def test_a_large_timeline_keeps_tasks_before_passes_and_says_what_it_lacks(monkeypatch):
    monkeypatch.setattr(timeline, "MAX_ITERATIONS", 2)
    monkeypatch.setattr(timeline, "MAX_BARS_IN_VIEW", 9)
    read = page(traced("run", ranks=3, iterations=(1, 2, 3)))
    views = read.chart("Timeline")["views"]
    assert [view["name"] for view in views] == ["Iteration 1", "Iteration 3"]
    assert [each["lanes"] for each in views[0]["series"]] == [[0, 1, 2], [0, 1, 2], [0], [0]]
    assert "2 of 3 profiled iterations" in read.text
    assert "micro-batches of the last 2 ranks" in read.text


@pytest.mark.notices("no-episodes")
def test_trace_and_log_are_apart_and_where_reaches_time_through_the_iteration():
    write("run/metrics.jsonl", [{"step": step, "data": {"timing_s/gen": 2.0}} for step in range(1, 5)])
    read = page(traced("run", iterations=(2,)), where="iteration < 4")
    for basis, x, y in (("traces", [2], [5]), ("the trainer's log", [1, 3], [2, 2])):
        title = f"Time per role and iteration, from {basis}"
        assert (read.chart(title)["x"], read.series(title)["ActorRollout"]["y"]) == (x, y)


@pytest.mark.notices("time-of-whole-runs")
def test_a_where_on_episodes_leaves_time_whole_and_says_so():
    write("run/metrics.jsonl", [{"step": step, "data": {"timing_s/gen": 2.0}} for step in (1, 2)])
    read = page(episodes("run/x.parquet", [1, 2], iteration=[1, 2]), where="total_reward > 1")
    assert read.table("Time per task")[0]["Wall s"] == "4"
    assert "time is that of their whole runs" in read.text


def test_a_trial_that_a_curve_lacks_is_named_below_it_and_is_no_warning():
    write("logged/metrics.jsonl", [{"step": step, "data": {"critic/score/mean": step / 4}} for step in (1, 2)])
    write("played/steps.parquet", steps_of([1, 2]))
    assert "Left out, since there is no reward at any iteration: 1 trial (played)." in page(["logged", "played"]).text


def test_a_run_with_only_a_log_shows_its_logged_reward():
    lines = [{"step": step, "data": {"critic/score/mean": step / 4, "timing_s/gen": 2.0}} for step in (1, 2)]
    write("run/metrics.jsonl", lines)
    assert page("run").series("Reward")["run"]["y"] == [0.25, 0.5]


@pytest.mark.notices("torn-line")
@pytest.mark.long
def test_the_bytes_depend_on_neither_the_folder_nor_the_threads_and_sources_warnings_show(tmp_path, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "86400")
    pages = []
    for threads, folder in enumerate((tmp_path / "one", tmp_path / "an other"), 1):
        shutil.copytree(PROJECT / "data/gymnasium/CartPole-v1", folder / "run")
        write(folder / "run/torn.jsonl", '{"total_reward": 1, "length": 2}\n{"total_rew')
        os.utime(folder / "run/torn.jsonl", (2e9, 2e9))
        monkeypatch.chdir(folder)
        rollscope.ingest(folder / "run", "store")
        pages.append(report("report.html", "store", threads=threads).path.read_bytes())
    assert pages[0] == pages[1]
    assert tmp_path.name.encode() not in pages[0]
    assert "Written 1970-01-02T00:00:00Z. The newest data is of 2033-05-18T03:33:20Z." in pages[0].decode()
    assert re.search(r"run: torn.jsonl: .*line", Read(folder / "report.html").text)


def test_an_empty_store_says_so_and_needs_no_library(cli):
    assert cli("report", "--store", empty_store()).out == "Wrote 0 charts to report.html.\n"
    assert Read("report.html").index["facts"] == ["0 runs", "0 episodes"]
    assert Path("report.html").stat().st_size < 200_000


def test_verdicts_are_banners_named_after_their_files(cli):
    rows = [{"rule": "reward >= 0.5", "value": 0.49999, "p": None}]
    write(
        "out/check.json",
        json.dumps({"schema_version": 1, "rows": rows, "verdict": "failed", "warnings": ["Few in /home/me/run."]}),
    )
    cli("report", episodes("run/x.parquet", [1]), "--verdict", "out/check.json", "--title", "Tonight", "-o", "a.html")
    read = Read("a.html")
    assert read.answer("gates")["verdict"]["tone"] == "bad"
    assert read.table("check") == [{"rule": "reward >= 0.5", "value": "0.49999", "p": None}]
    assert "Few in run." in read.text
    assert "<h1>Tonight</h1>" in read.body


@pytest.mark.parametrize(
    "content",
    ["{", "[]", '{"rows": []}', '{"verdict": "passed", "rows": [1]}', '{"verdict": "passed", "schema_version": 2}'],
)
def test_a_bad_verdict_is_refused_by_name_and_the_old_page_stays(cli, content):
    write("report.html", "old")
    write("gate.json", content)
    assert "gate.json: " in cli("report", episodes("run/x.parquet", [1]), "--verdict", "gate.json", code=3).err
    assert Path("report.html").read_text() == "old"


def test_the_api_names_the_place_of_a_bad_verdict():
    with pytest.raises(InputError, match=r"verdicts\[1\]"):
        report("report.html", verdicts=[{"verdict": "passed"}, {"verdict": "fine"}])
