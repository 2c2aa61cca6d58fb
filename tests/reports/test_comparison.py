"""Policies compared, against `compare` and against values that can be checked by hand. The data is synthetic."""

import math
from pathlib import Path

import pytest

import rollscope
from rollscope.query.selection import Selection
from rollscope.query.session import Session
from rollscope.views import contests
from rollscope.views.context import Ask, Context, Settings
from rollscope.views.panels import answer_to
from tests.reports.reading import episodes, page
from tests.support import write


def blocks(panel, **selecting):
    rollscope.ingest("run", "store")
    with Session(Path("store")) as session:
        context = Context(session, Selection.of(None, None, selecting.get("by")), Settings())
        answer = answer_to(context, Ask(panel, scope="env:e" if panel == "scope" else None))
    return [block for section in answer.sections for block in section.blocks]


def ranges(found):
    return {block.title: block.data["series"] for block in found if getattr(block, "kind", None) == "ranges"}


def policies(**returns):
    """One episode for each seed."""
    for policy, values in returns.items():
        episodes(f"run/{policy}.parquet", values, env="e", policy=policy, seed=list(range(len(values))))


@pytest.mark.parametrize(
    ("other", "verdict", "words"),
    [
        ([1, 2, 3], "improved", "Its lead is beyond noise."),
        ([4, 9, 11], "inconclusive", "Its lead over a is within noise."),
        ([1], "inconclusive", "There is too little sound data to tell whether its lead is beyond noise."),
    ],
)
@pytest.mark.notices("too-little-data", "one-episode-per-seed")
def test_two_policies_get_the_verdict_of_compare(other, verdict, words):
    policies(a=other, b=[10, 11, 12])
    assert rollscope.compare("policy=b", "policy=a", "run").rows["verdict"].item() == verdict
    assert [each.text for each in blocks("leads")] == [f"The best on e is b (11 over 3 seeds). {words}"]


def test_the_best_is_first_with_a_confidence_interval_and_is_allowed_for_having_been_picked():
    policies(a=[0, 1, 2], b=[7.2, 8.2, 9.2], c=[10, 11, 12])  # c against b has p = 0.027.
    found = blocks("scope")
    series = ranges(found)["Policy comparison"]
    assert [(each["name"], each["verdict"], each["is_best"]) for each in series] == [
        ("c", "best", True),
        ("b", "maybe worse", False),
        ("a", "worse", False),
    ]
    assert series[0]["low"] == pytest.approx(11 - 4.303 / math.sqrt(3), abs=1e-3)
    assert "may be noise for the best of 3" in found[0].text


def test_a_small_best_policy_stays_in_every_chart_and_the_comparison_says_what_it_lacks(monkeypatch):
    monkeypatch.setattr(contests, "MAX_RIVALS", 10)
    names = [f"p{index:02}" for index in range(11) for _ in range(4)] + ["winner"] * 2
    episodes("run/x.parquet", [*range(44), 90, 91], env="e", policy=names)
    charts = {block.title: block for block in blocks("scope") if hasattr(block, "kind")}
    compared = charts["Policy comparison"].data["series"]
    assert [each["name"] for each in compared] == ["winner", *(f"p{index:02}" for index in range(10, 1, -1))]
    assert "the best 10 of 12" in charts["Policy comparison"].caption
    assert {each["name"]: each["colour"] for each in charts["Returns"].data["series"]} == {
        each["name"]: each["colour"] for each in compared[:8]
    }


def test_splits_are_never_rivals():
    episodes("run/a.parquet", [1, 2, 8, 9], env="e", policy="a", split=["train"] * 2 + ["validation"] * 2)
    assert (ranges(blocks("scope")), blocks("leads")) == ({}, [])
    episodes("run/b.parquet", [20, 21, 4, 5], env="e", policy="b", split=["train"] * 2 + ["validation"] * 2)
    assert {title: [each["name"] for each in series] for title, series in ranges(blocks("scope")).items()} == {
        "Policy comparison: validation": ["a", "b"],
        "Policy comparison: train": ["b", "a"],
    }


def test_where_all_iterations_tell_otherwise_than_their_end_that_is_said_too():
    for policy, early, late in (("late", 0, 20), ("steady", 10, 10)):
        returns = [level + seed / 10 for level in (early, early, early, late) for seed in range(3)]
        iterations = [iteration for iteration in range(4) for _ in range(3)]
        episodes(f"run/{policy}.parquet", returns, env="e", policy=policy, seed=[0, 1, 2] * 4, iteration=iterations)
    (lead,) = blocks("leads")
    assert lead.text.startswith("The best on e is late (20.1 over 3 seeds, in the last tenth")
    assert lead.details == ["Over all iterations, the best is steady. Its lead is beyond noise."]


@pytest.mark.parametrize("arms", [[math.nan, math.nan, 1.0, 1.0], [[1], [1], [2], [2]]])
def test_odd_keys_and_the_widest_returns_are_ranked(arms):
    episodes("run/x.parquet", [1e308, 1e308, -1e308, 1e308], env="e", arm=arms)
    assert [each["mean_reward"] for each in ranges(blocks("scope", by="arm"))["Comparison"]] == [1e308, 0]


def two_algorithms(layout):
    for algorithm, scale in (("a2c", 1), ("sac", 100)):
        rows = "".join(f"{scale * episode},10,{episode}\n" for episode in range(1, 101))
        write("run/" + layout.format(algorithm), '#{"t_start": 1.0, "env_id": "e"}\nr,l,t\n' + rows)


@pytest.mark.long
@pytest.mark.notices("settings-pooled")
def test_monitors_of_one_folder_that_name_two_algorithms_get_a_warning_whose_advice_parts_them():
    two_algorithms("{}.monitor.csv")
    read = page("run")
    for answer in (read.answer("summary"), read.answer("scope", scope="env:e")):
        assert "(a2c, sac). Use --by source." in str(answer)
    compared = ranges(blocks("scope", by="source"))["Comparison"]
    assert [each["mean_reward"] for each in compared] == [9550, 95.5]


@pytest.mark.long
@pytest.mark.parametrize("layout", ["{}-e/0.monitor.csv", "{}/e_1/0.monitor.csv"])
def test_two_algorithms_monitors_stay_apart_and_are_compared_on_their_last_tenth(layout):
    two_algorithms(layout)
    read = page("run")
    assert [each["mean_reward"] for each in read.chart("Comparison")["series"]] == [9550, 95.5]
    assert [row["Mean return"] for row in read.table("Summary")] == ["50.5", "5,050"]
    for title in ("Learning curve", "Reward"):
        slow, fast = (each["y"][-1] for each in read.chart(title)["series"])
        assert fast == pytest.approx(100 * slow)
    leads = [block["text"] for section in read.answer("leads")["sections"] for block in section["blocks"]]
    assert len(leads) == 1


@pytest.mark.long
def test_each_of_thirty_envs_has_its_charts():
    envs = [f"env{index:02}" for index in range(30)]
    read = page(episodes("run/x.parquet", range(60), env=envs * 2))
    assert [each["name"] for each in read.index["scopes"]] == envs
    assert [each["edges"][0] for each in read.all("Returns")] == list(range(30))
