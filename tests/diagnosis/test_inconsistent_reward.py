"""Equal rollouts with different rewards."""

import pytest

import rollscope
from tests.diagnosis.rollouts import chat, chats, dump, response
from tests.diagnosis.support import found, shown

OTHERS = [response("Other", "right", 1), response("Other", "right", 1), response("Other", "wrong", 0)]


def run_with(noisy_from, folder="run/rollouts"):
    def pair(step):
        return [response("2+2?", "4", 1), response("2+2?", "4", int(step < noisy_from)), response("2+2?", "5", 0)]

    return dump({step: pair(step) + OTHERS for step in range(1, 7)}, folder)


def test_the_query_lists_the_cases_of_its_own_trial():
    rollscope.ingest(run_with(3, "a/rollouts"), "store", run="it's")
    rollscope.ingest(run_with(6, "b/rollouts"), "store", run="once")
    finding = found("store", "--run", "it's")["inconsistent-reward"]
    assert (finding["severity"], finding["since"]) == ("problem", 3)
    assert "in 4 of 12 cases" in finding["evidence"]
    assert "from 0 to 1" in finding["evidence"]
    rows = shown(finding)["rows"]
    assert [(row["iteration"], row["copies"], row["lowest"], row["highest"]) for row in rows] == [
        (step, 2, 0, 1) for step in (3, 4, 5, 6)
    ]
    assert finding["episode_ids"][:2] == [rows[0]["lowest_episode_id"], rows[0]["highest_episode_id"]]
    assert found("store", "--run", "once")["inconsistent-reward"]["severity"] == "note"


# Each has an iteration of its own. Only those from 100 on are inconsistent.
PAIRS = {
    1: [response("Q", "A", 1 / 3), response("Q", "A", 0.33)],
    2: [response("Q", "A", 0.1 + 0.2), response("Q", "A", 0.3)],
    3: [response("Q", "A", 1, gts="A"), response("Q", "A", 0, gts="B")],
    4: [response("", "A", 1), response("", "A", 0)],
    5: [response("system\nBe brief.\nuser\n\nassistant\n", "A", score) for score in (0, 1)],
    6: [response("Q", "", 1), response("Q", "", 0)],
    7: [response("Q", "A", 1, uid="a"), response("Q", "A", 0, uid="b")],
    8: [response("Q", "A", 1), response("R", "A", 0)],
    9: [response("Q", "A", 1), response("Q", "A", float("nan"))],
    10: [response("<image>Q", "A", 1, uid="a", gts="A"), response("<image>Q", "A", 0, uid="b", gts="A")],
    100: [response("Q", "A", 1, uid="a", gts="A"), response("Q", "A", 0, uid="b", gts="A")],
    101: [response("system\nBe brief.\nuser\nQ\nassistant\n", "A", score) for score in (0.8, 1)],
}


@pytest.mark.notices("empty-responses", "non-finite-rewards")
@pytest.mark.parametrize("scale", [1, -0.001])
def test_only_what_is_the_same_in_all_respects_is_compared(scale):
    run = dump({step: [{**row, "score": row["score"] * scale} for row in rows] for step, rows in PAIRS.items()})
    assert rollscope.sql("FROM inconsistent_rewards()", run)["iteration"].to_list() == [100, 101]


def test_conversations_are_the_same_only_with_the_same_tool_results():
    system = [{"role": "system", "content": "Play."}]
    run = chats(
        {
            1: [chat("a", results=["passed"], reward=1), chat("a", results=["failed"], reward=0)],
            2: [chat("a", prompt=system, reward=1), chat("a", prompt=system, reward=0)],
            3: [chat("a", results=["passed"], reward=1), chat("a", results=["passed"], reward=0)],
        }
    )
    assert rollscope.sql("FROM inconsistent_rewards()", run)["iteration"].to_list() == [3]
