"""Tables of per-iteration figures, and their border with the tables of episodes."""

import json
import math
import random

import pytest

import rollscope
from rollscope.readers.scalars.table import log_table
from rollscope.readers.tables import csv_table
from tests.growth import grow
from tests.readers.scalars.text_support import read, reader_of
from tests.support import long_except, mutations, write


def table(rows, name="log.csv"):
    return write(name, rows.replace("|", "\n") + "\n")


@pytest.mark.parametrize(
    ("rows", "reader"),
    [
        ("step,loss,reward|1,0.5,1|2,0.4,2", "log-table"),
        ("step,reward|1000,10|2000,20", "log-table"),
        ("iteration,reward|1,10|2,20", "log-table"),
        ("step,reward,response_length|1,1,20|2,0,30", "log-table"),
        ("step,reward,response_length|1,1,20|1,0,30", "csv"),
        ("step,reward,validation_reward|1,1,|2,0,0.5", "log-table"),
        ("step,reward,truncated_share|1,1,0|2,0,0.5", "log-table"),
        ("step,reward,rewards/format|1,1,0|2,0,0.5", "log-table"),
        ("episode,step,reward,rewards/forward|0,1,1,0|0,2,0,0.5", "csv"),
        ("step,reward,length|1,1,20.5|2,0,30.25", "log-table"),
        ("iteration,reward,length|1,1,20.5|2,0,30.25", "log-table"),
        ("iteration,reward,length|1,1,20|2,0,30", "csv"),
        ("step,reward,length,kl|1,1,20,0.1", "log-table"),
        ("step,reward,loss,truncated|1,1,0.1,0.25", "log-table"),
        ("episode,mean_reward|10,1", "log-table"),
        ("episode,timestep,reward|6,600,-230|13,1200,-203|19,1800,-133", "log-table"),
        ("episode,timestep,reward|1,600,-230|2,1200,-203|3,1800,-133", "csv"),
        ("episode,timestep,reward|10,0,1|10,1,1|20,0,1", "csv"),
        ("step,reward|0,10|1,20", "csv"),
        ("iteration,step,reward|1,0,10|1,1,20", "csv"),
        ("step,action,reward,entropy|0,1,10,0.5", "csv"),
        ("step,reward,loss,done|0,1,0.5,0", "csv"),
        ("episode,step,reward,loss|0,0,1,0.5", "csv"),
        ("step,episode_return,loss|100,1,0.5", "csv"),
        ("step,action,gain|0,1,2", None),
        ("iteration,mean,ci_low,ci_high,trials|1,2,1,3,4", None),
        ("iteration,count,wall_s,iteration_basis|1,2,3,logged", None),
        ("step,remark|first,Open the lid", None),
    ],
)
def test_a_log_is_told_from_steps_and_episodes(rows, reader):
    assert reader_of(table(rows)) == reader


def test_an_end_flag_that_only_the_last_step_has_makes_it_a_table_of_steps():
    steps = [{"step": step, "reward": 1, "entropy": 0.5} for step in range(100)]
    assert reader_of(write("a.jsonl", steps)) == "log-table"
    assert reader_of(write("b.jsonl", [*steps, {"step": 100, "reward": 1, "done": True}])) == "jsonl"


@pytest.mark.parametrize("options", [{"columns": {"total_reward": "reward"}}, {"reader": "csv"}])
def test_the_options_of_the_table_readers_keep_a_file_with_them(options):
    assert reader_of(table("step,loss,reward|1,0.5,1"), **options) == "csv"


@pytest.mark.notices("no-episode-boundaries")
def test_a_log_that_an_earlier_release_summed_is_read_again(monkeypatch):
    path = table("step,loss,reward|1,0.5,1|2,0.25,2")
    with monkeypatch.context() as earlier:
        earlier.setattr(log_table, "find", lambda probe: None)
        earlier.setattr(csv_table, "version", 2)
        assert rollscope.ingest(path).episodes == 1
    rollscope.ingest(path)
    counts = "SELECT (SELECT count(*) FROM episodes) AS episodes, (SELECT count(*) FROM trainer_metrics) AS points"
    assert rollscope.sql(counts).row(0) == (0, 4)


def test_an_empty_cell_is_no_point_and_nan_is_one():
    got = read(
        table("time/total_timesteps,a,b,flag,note,time/time_elapsed|64,,nan,True,x,3|128,tensor(1.5),-inf,False,y,7")
    )
    assert repr([point for point in got.points if point[1] != "time/time_elapsed"]) == repr(
        [(64, "b", math.nan), (128, "a", 1.5), (128, "b", -math.inf)]
    )
    assert {row["iteration"]: row["elapsed_s"] for row in got.rows["scalars"]} == {64: 3, 128: 7}


@pytest.mark.parametrize("rows", [3, 40], ids=["line by line", "by Arrow"])
@pytest.mark.parametrize("custom", [{}, {"x": None}])
def test_rllib_results_are_flattened_and_their_config_is_params(rows, custom):
    results = [
        {
            "training_iteration": turn,
            "time_this_iter_s": 2,
            "time_total_s": 2 * turn,
            "timestamp": 1.7e9 + turn,
            "timesteps_total": None,
            "num_env_steps_sampled_lifetime": 100.0 * turn,
            "trial_id": "00012",
            "env_runners": {"episode_return_mean": turn / 2, "custom": custom, "returns": [1, 2]},
            "config": {"lr": 1e-4, "callbacks": f"<Hook object at 0x7f00000000{turn:02}>"},
        }
        for turn in range(1, rows + 1)
    ]
    got = read(write("result.json", results))
    assert got.curves("env_runners/episode_return_mean") == {None: [(100 * n, n / 2) for n in range(1, rows + 1)]}
    assert len(got.points) == 5 * rows
    assert got.params == {"lr": "0.0001", "callbacks": "<Hook object>"}
    assert (got.rows["scalars"][0]["wall_time"], got.rows["scalars"][0]["elapsed_s"]) == (1.7e9 + 1, 2)


def test_rows_that_rllib_appended_in_another_order_are_left_out():
    header = "training_iteration,time_this_iter_s,time_total_s,timestamp,episode_reward_mean"
    got = read(table(f"{header}|1,2,2,1700000000,9|2,1700000002,2,4,8"))
    assert (got.curves("episode_reward_mean"), got.codes) == ({None: [(1, 9)]}, ["shifted-columns"])


def test_the_runs_of_a_wandb_export_are_trials():
    names = [f"{run} - reward{edge}" for run in ("calm-1", "a - b") for edge in ("", "__MIN", "__MAX")]
    path = table(
        ",".join(f'"{name}"' for name in ["Step", *names]) + '|"0","1","0","2","","",""|"5","3","0","4","7","7","7"'
    )
    rows = rollscope.sql("SELECT trial, iteration, name, value FROM trainer_metrics ORDER BY value", path).rows()
    assert rows == [("calm-1", 0, "reward", 1), ("calm-1", 5, "reward", 3), ("a - b", 5, "reward", 7)]


def test_a_tensorboard_export_is_named_by_its_file():
    path = table("Wall time,Step,Value|1700000000.5,3,0.25", "run-PPO_1-tag-rollout_ep_rew_mean.csv")
    assert read(path).points == [(3, "rollout_ep_rew_mean", 0.25)]


def test_kinds_of_rows_get_names_of_their_own():
    rows = [
        {"type": "config", "lr": 0.1},
        {"type": "eval", "grpo_step": 0, "reward": 0.5, "eval_size": 8},
        {"type": "train", "grpo_step": 0, "reward": 0.25},
    ]
    got = read(write("log.jsonl", rows))
    assert (got.points, got.codes) == ([(0, "eval/reward", 0.5), (0, "eval_size", 8), (0, "reward", 0.25)], [])


def test_a_table_may_name_each_rows_figure():
    assert read(table("step,tag,value|1,loss,2|1,kl,3")).points == [(1, "loss", 2), (1, "kl", 3)]


@pytest.mark.parametrize(
    ("rows", "curves"),
    [
        ("seed,step,loss|0,1,5|0,3,6|1,2,7|1,4,8", {"seed=0": [(1, 5), (3, 6)], "seed=1": [(2, 7), (4, 8)]}),
        ("lr,step,loss|0.1,1,5|0.2,1,7|0.1,2,6|0.2,2,8", {"lr=0.1": [(1, 5), (2, 6)], "lr=0.2": [(1, 7), (2, 8)]}),
        ("arm,step,loss|a,1,5|a,2,6|b,1,7|b,2,8", {"arm=a": [(1, 5), (2, 6)], "arm=b": [(1, 7), (2, 8)]}),
        ("lr,step,loss|0.2,1,5|0.1,2,6|0.2,1,7|0.1,2,8", {None: [(1, 5), (2, 6), (1, 7), (2, 8)]}),
        ("seed,step,loss|7,1,5|8,2,6|9,3,7", {None: [(1, 5), (2, 6), (3, 7)]}),
        ("device,step,loss|a,1,5|b,1,7|a,2,6|b,2,8", {None: [(1, 5), (1, 7), (2, 6), (2, 8)]}),
    ],
    ids=["seeds", "a setting", "a text", "a schedule and a restart", "a seed for each step", "parts of one job"],
)
def test_only_a_column_that_tells_runs_apart_gives_several_logs(rows, curves):
    assert read(table(rows)).curves("loss") == curves


def test_the_columns_of_the_runs_are_params_and_can_be_chosen():
    path = table("algo,width,step,loss|ppo,8,1,5|ppo,8,2,6|ppo,16,1,7|ppo,16,2,9")
    rollscope.ingest(path, reader_options={"run_columns": "algo,width"})
    query = "SELECT p.value, sum(m.value) FROM params p JOIN trainer_metrics m USING (trial) WHERE p.name = 'width'"
    assert sorted(rollscope.sql(f"{query} GROUP BY ALL").rows()) == [("16", 16), ("8", 11)]


@pytest.mark.parametrize("order", [lambda step: -step, str, lambda step: step * 37 % 101], ids=["down", "text", "any"])
def test_a_table_in_another_order_is_sorted(order):
    got = read(table("step,loss|" + "|".join(f"{step},{step}" for step in sorted(range(100), key=order))))
    assert (got.points, got.codes) == ([(step, "loss", step) for step in range(100)], ["sorted-rows"])


def test_a_step_within_an_epoch_is_not_the_x():
    got = read(table("epoch,step,loss|1,0,5|1,1,6|2,0,7|2,1,8"))
    assert (got.curves("loss"), got.codes) == ({None: [(1, 5), (1, 6), (2, 7), (2, 8)]}, ["outer-step"])


@pytest.mark.parametrize("rows", ["1,500,5|2,500,6|3,500,7", "1,2,5|2,2,6|3,900,7"])
def test_the_planned_number_of_steps_is_not_the_x(rows):
    got = read(table("step,total_steps,loss|" + rows))
    assert (got.curves("loss"), got.codes) == ({None: [(1, 5), (2, 6), (3, 7)]}, [])


def test_a_total_that_counts_along_is_the_x():
    assert read(table("step,total_steps,loss|1,64,5|2,128,6")).curves("loss") == {None: [(64, 5), (128, 6)]}


def test_the_row_counter_of_wandb_gives_way_to_a_step():
    assert read(table("_step,step,loss|0,100,5")).points == [(100, "loss", 5)]


def test_two_likely_steps_are_a_doubt_that_the_option_settles():
    path = table("sft_step,grpo_step,loss|7,1,5|8,2,6")
    assert read(path).codes == ["ambiguous-step"]
    got = read(path, reader_options={"step_column": "sft_step"})
    assert (got.curves("loss"), got.codes) == ({None: [(7, 5), (8, 6)]}, [])


@pytest.mark.parametrize("time", ["1700000000", "1700000000000", "2023-11-14T22:13:20", "2023-11-14 23:13:20+01:00"])
def test_the_time_of_day_is_read_in_its_usual_forms(time):
    assert {row["wall_time"] for row in read(table(f"step,loss,timestamp|1,5,{time}")).rows["scalars"]} == {1.7e9}


@pytest.mark.parametrize(
    ("name", "rows", "code"),
    [
        ("a.csv", "step,loss|1,5|2,6,7,8|3,7", "skipped-rows"),
        ("a.csv", "step,loss|1,5|2,#DIV/0!|3,7", "not-a-number"),
        ("a.csv", "step,loss|1,5|,6|3,7", "no-step"),
        ("a.jsonl", '{"step":1,"loss":5}|{"step":2,"lo|{"step":3,"loss":7}', "skipped-rows"),
    ],
)
def test_a_bad_row_costs_only_itself_and_a_warning(name, rows, code):
    got = read(table(rows, name))
    assert (got.points, got.codes) == ([(1, "loss", 5), (3, "loss", 7)], [code])


@pytest.mark.long
@pytest.mark.parametrize(
    "text",
    [
        "seed,type,step,loss,timestamp\n0,train,1,0.5,2024-01-01T00:00:00\n1,eval,1,0.25,\n0,train,2,0.1,\n",
        '{"step":1,"loss":0.5,"a":{"b":1},"seed":1}\n{"step":2,"loss":0.2,"type":"eval","seed":1}\n',
    ],
)
def test_no_damage_is_an_error(text):
    kept = 0
    for data in mutations(text, 100):
        if reader_of(write("a.log", data)) == "log-table":
            kept += len(read("a.log").points)
    assert kept > 100


def _growing_text(form, steps):
    rng = random.Random(0)
    rows = [{"seed": seed, "step": step, "loss": round(rng.random(), 3)} for step in steps for seed in (0, 1)]
    if form == "jsonl":
        return "".join(json.dumps(row) + "\n" for row in rows)
    return "seed,loss,step\n" + "".join(f"{row['seed']},{row['loss']},{row['step']}\n" for row in rows)


@pytest.mark.parametrize("form", long_except(["csv"], ["csv", "jsonl"]))
def test_a_log_that_grows_is_read_on_from_its_cursor(form):
    text = _growing_text(form, range(1, 10))
    cuts = random.Random(1).sample(range(len(text) // 2, len(text)), 2)
    assert grow(f"run/log.{form}", text, cuts) == [False, True, True]


@pytest.mark.long
def test_a_restart_while_it_grows_gives_what_a_fresh_ingest_does():
    text = _growing_text("jsonl", [1, 2, 3, 4, 3, 4, 5, 6])
    line_ends = [place + 1 for place, character in enumerate(text) if character == "\n"]
    assert grow("run/log.jsonl", text, [line_ends[7], line_ends[11]]) == [False, False, True]


def test_every_count_and_value_of_the_real_files(corpus):
    expected = json.loads((corpus / "metrics" / "EXPECTED.json").read_text())["runs"]
    files = [name for name, facts in expected.items() if (corpus / "metrics" / name).is_file() and "values" in facts]
    assert len(files) >= 9
    for name in files:
        got, facts = read(corpus / "metrics" / name), expected[name]
        assert got.codes == []
        assert len(got.points) == facts["values"]
        assert len({figure for _, figure, _ in got.points}) == facts["names"]
        assert len({(step, figure) for step, figure, _ in got.points}) == facts["distinct_name_steps"]
        assert sum(not math.isfinite(value) for _, _, value in got.points) == facts["non_finite"]
        for figure, series in facts["series"].items():
            curve = [[step, "nan" if math.isnan(value) else value] for step, value in got.curves(figure)[None]]
            assert {"count": len(curve), "first": curve[0], "last": curve[-1]} == series


def test_a_recipe_beside_the_name_of_a_run_is_a_param():
    runs = [("A", 1, "first"), ("A", 2, "second"), ("B", 1, "third")]
    rows = [f"{recipe},{seed},{run},{step},0.5" for recipe, seed, run in runs for step in (1, 2)]
    rollscope.ingest(table("|".join(["recipe,seed,run,step,loss", *rows])))
    assert sorted(rollscope.params()["recipe", "seed"].rows()) == [("A", 1), ("A", 2), ("B", 1)]
