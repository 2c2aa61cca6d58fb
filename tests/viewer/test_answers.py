"""The panels' figures beside plain Python. All data is synthetic."""

import json
import math
import statistics

import msgspec
import polars as pl
import pytest

import rollscope
from rollscope.reports import sample
from rollscope.views.blocks import Answer, Cell, Section, table
from rollscope.views.context import Ask
from rollscope.views.panels import answer_to, for_page
from tests.support import write
from tests.sweeps import three_settings, trial
from tests.viewer.support import context_of, dump, lines_of

# Student's t at 97.5%, with two degrees of freedom.
T_OF_THREE = 4.302652729749464


def asked(context, panel, **fields):
    return json.loads(msgspec.json.encode(for_page(context, answer_to(context, Ask(panel, **fields)))))


def scores_at(step):
    return {"Add 2 and 2": [0, step, 1, 5], f"Name city {step}": [2, 2, 2, 2]}


@pytest.fixture(scope="module")
def dumps(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dumps")
    for step in range(10, 110, 10):
        dump(folder / "job", step, scores_at(step))
    with context_of(folder / "job", folder / "store") as context:
        yield context


@pytest.mark.long
def test_a_line_for_each_value_of_a_param_with_the_mean_and_band_of_curve():
    with context_of(three_settings()) as context:
        lines = lines_of(asked(context, "curve", metric="reward", by="optim.lr"))
    curves = rollscope.curve("reward", "store", by="optim.lr").partition_by("optim.lr")
    assert [line["name"] for line in lines] == ["optim.lr 0.001", "optim.lr 0.01", "optim.lr 0.1"]
    for line, curve, middle in zip(lines, curves, (10.5, 11, 2), strict=True):
        assert line["y"] == pytest.approx([middle * step / 10 for step in range(1, 11)])
        assert line["high"][-1] == pytest.approx(middle + T_OF_THREE / math.sqrt(3))
        for ours, theirs in {"x": "iteration", "y": "mean", "low": "ci_low", "high": "ci_high"}.items():
            assert line[ours] == pytest.approx(curve[theirs].to_list())


@pytest.mark.long
def test_a_line_that_pools_settings_says_so():
    for number, (lr, clip) in enumerate([(1, 1), (1, 2), (2, 1), (2, 2)] * 2):
        trial(f"t{number}", [1.0, number], lr=lr, clip=clip, seed=number)
    with context_of("sweep") as context:
        by_lr, by_setting = (str(asked(context, "curve", metric="reward", by=by)) for by in ("lr", "setting"))
    assert "pools trials that differ in clip, so" in by_lr
    assert "pools" not in by_setting


@pytest.mark.long
def test_thinning_keeps_a_spike_and_a_dip_at_their_steps():
    values = [1.0] * 100_000
    values[61_236], values[7] = 900.0, -5.0
    with context_of(trial("a", values)) as context:
        (line,) = lines_of(asked(context, "curve", metric="reward", by="trial"))
        (zoomed,) = lines_of(asked(context, "curve", metric="reward", by="trial", first=61_236, last=61_238))
    assert len(line["x"]) <= 400
    assert {x: y for x, y in zip(*line["raw"].values(), strict=True) if y != 1} == {8: -5, 61_237: 900}
    assert (zoomed["x"], zoomed["y"]) == ([61_236, 61_237, 61_238], [1, 900, 1])


@pytest.mark.long
def test_wall_time_and_nan():
    trial("a", {"reward": [1, float("nan"), 3, 4], "_timestamp": [1.7e9 + each for each in (0, 5, 7, 30)]})
    with context_of("sweep") as context:
        (by_step,) = lines_of(asked(context, "curve", metric="reward", by="trial"))
        (by_time,) = lines_of(asked(context, "curve", metric="reward", by="trial", along="time"))
        beyond = asked(context, "curve", metric="reward", by="trial", along="time", first=99)
    assert (by_step["y"], by_step["unsound"]) == ([1, None, 3, 4], [2])
    assert (by_time["x"], by_time["first"], by_time["unsound"]) == ([0, 5, 7, 30], [1, 2, 3, 4], [5])
    assert (lines_of(beyond), beyond["sections"][0]["warnings"]) == ([], [])


def test_a_point_leads_to_exactly_its_rollouts(dumps):
    (line,) = lines_of(asked(dumps, "curve", metric="reward", by="trial"))
    step = line["x"][2]
    listed = asked(dumps, "rollouts", **line["link"], first=step, last=step, order="best")
    scores = sorted((score for group in scores_at(30).values() for score in group), reverse=True)
    assert [(each["iteration"], each["reward"]) for each in listed["episodes"]] == [(30, score) for score in scores]
    assert (listed["nearest"], line["y"][2]) == (None, statistics.mean(scores))
    assert asked(dumps, "rollouts", trials="unknown")["total"] == 0


@pytest.mark.parametrize(("first", "last", "nearest"), [(36, 38, 40), (32, 33, 30), (500, None, 100), (None, 2, 10)])
def test_where_there_is_no_rollout_the_nearest_are_listed(dumps, first, last, nearest):
    listed = asked(dumps, "rollouts", first=first, last=last)
    assert (listed["nearest"], [each["iteration"] for each in listed["episodes"]]) == (nearest, [nearest] * 8)


def test_pages_hold_each_rollout_once_and_all_state_the_total(dumps):
    pages = [asked(dumps, "rollouts", order="worst", offset=offset) for offset in range(0, 125, 25)]
    episodes = [each for page in pages for each in page["episodes"]]
    assert {page["total"] for page in pages} == {len({each["id"] for each in episodes})} == {80}
    assert [each["reward"] for each in episodes] == sorted(each["reward"] for each in episodes)


def test_a_search_ignores_case_and_shows_the_place(dumps):
    found = asked(dumps, "rollouts", text="CITY 10")
    assert [each["snippet"] for each in found["episodes"]] == ["Name city 100"] * 4 + ["Name city 10"] * 4
    assert asked(dumps, "rollouts", text="reply 3", first=20, last=40, least=3)["total"] == 3


def test_a_rollout_stands_beside_its_siblings_with_their_advantages(dumps):
    best, *_ = asked(dumps, "rollouts", first=20, last=20, order="best")["episodes"]
    group, scores = asked(dumps, "rollout", id=best["id"]), [20, 5, 1, 0]
    advantages = [(score - statistics.mean(scores)) / (statistics.stdev(scores) + 1e-6) for score in scores]
    assert [message["content"] for message in group["prompt"]] == ["Add 2 and 2"]
    assert [each["reward"] for each in group["rollouts"]] == scores
    assert [each["advantage"] for each in group["rollouts"]] == pytest.approx(advantages)
    assert group["rollouts"][0]["messages"][0]["content"] == "reply 1 at step 20"


def charts_of(context, episode_id):
    (rollout,) = asked(context, "rollout", id=episode_id)["rollouts"]
    return {chart["title"]: chart["data"]["series"] for chart in rollout["charts"]}


@pytest.mark.long
@pytest.mark.parametrize(
    ("actions", "drawn"),
    [
        ([2, 0, 1], {"action": [2, 0, 1]}),
        ([[0.5, 1.0], [1.5, 2.0], [2.5, 3.0]], {"action[0]": [0.5, 1.5, 2.5], "action[1]": [1, 2, 3]}),
        ([{"arm": [n / 2], "grip": n} for n in range(3)], {"action.arm[0]": [0, 0.5, 1], "action.grip": [0, 1, 2]}),
    ],
    ids=["discrete", "box", "dict"],
)
def test_a_control_episode(actions, drawn):
    rows = [
        {"episode": episode, "step": step, "reward": reward * episode, "action": actions[step], "done": step == 2}
        | {"action_prob": 0.5}
        for episode in (1, 2)
        for step, reward in enumerate([1.0, -3.0, 0.5])
    ]
    with context_of(write("steps.jsonl", "".join(json.dumps(row) + "\n" for row in rows))) as context:
        charts = charts_of(context, 1)
    assert (charts["Reward"][0]["y"], charts["Return so far"][0]["y"]) == ([2, -6, 1], [2, -4, -3])
    assert {line["name"]: line["y"] for line in charts["Action"]} == drawn


@pytest.mark.long
def test_a_long_episode_keeps_its_spike_and_its_return():
    rewards = [1.0] * 20_000
    rewards[12_345] = 77.0
    pl.DataFrame({"episode": 0, "step": range(20_000), "reward": rewards}).write_parquet("steps.parquet")
    with context_of("steps.parquet") as context:
        charts = charts_of(context, 0)
    (line,), (so_far,) = charts["Reward"], charts["Return so far"]
    assert len(line["x"]) <= 1000
    assert line["y"][line["x"].index(12_345)] == 77
    assert so_far["y"] == [sum(rewards[: step + 1]) for step in so_far["x"]]
    assert so_far["x"][-1] == 19_999


def test_the_sample_of_a_report_is_spread_and_holds_what_is_linked(dumps, monkeypatch):
    monkeypatch.setattr(sample, "MAX_SPREAD", 6)
    linked = asked(dumps, "rollouts", text="city 70")["episodes"][0]["id"]
    links = table("", "", {"Episode": [Cell("one", "name", link={"page": "rollout", "id": str(linked)})]})
    held = sample.sample_of(dumps, [Answer([Section(blocks=[links])])])
    rollouts = [rollout for group in held["groups"] for rollout in group["rollouts"]]
    assert len(rollouts) < held["total"] == 80
    assert linked in [each["id"] for each in rollouts]
    # The best of each half of the run.
    assert {50, 100} <= {each["reward"] for each in rollouts}
