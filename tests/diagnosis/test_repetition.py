"""Responses that loop."""

import json
import random

import pytest

import rollscope
from rollscope.diagnosis.findings import repetition
from tests.diagnosis.rollouts import chat, chats, dump, response
from tests.diagnosis.support import diagnosis_of, found, shown

WORDS = ["so", "the", "sum", "of", "both", "sides", "is", "even", "then", "we", "take", "half", "and", "check", "it"]


def prose(words, seed=0):
    return " ".join(random.Random(seed).choices(WORDS, k=words)) + ". "


LOOPS = {
    "sentence": prose(60) + "Wait, let me check that again. " * 12,
    "cut off": (prose(60) + "Wait, let me check that again. " * 12)[:-13],
    "then an answer": prose(40) + "Hmm, that is not right.\n" * 15 + prose(40, 1),
    "paragraph": prose(30) + (prose(80, 1) + "\n\n") * 5,
    "end of a long text": prose(4000) + "I am not sure. " * 80,
    "word": "the " * 100,
    "several in turn": prose(200) + "".join(f"to{letter}group" * 80 for letter in "abcdefg"),
    "Chinese": "首先计算两边的和。" + "让我再检查一下" * 15,
    "Thai": "ขอคิดอีกครั้ง" * 12,
    "signs to the end": "!" * 1500,
    "code that never closes": "```python\n" + "print(answer)\n" * 40,
}
FINE = {
    "prose": prose(600),
    "table": "| name | state |\n|---|---|\n" + "| none | not known |\n" * 30,
    "rows that differ": "".join(f"item {number}, in stock, no remarks on record\n" for number in range(40)),
    "code": "```python\n" + "robot.move_forward()\n" * 30 + "```",
    "matrix": "\\begin{pmatrix}" + "a & b & c \\\\\n" * 30 + "\\end{pmatrix}",
    "grid": "0 0 0 0 0 0 0 0 0 0\n" * 30,
    "rule": "Title\n" + "=" * 1200 + "\n" + prose(20),
    "short answers": "Yes. " * 20,
    "numbered answers": "".join(f"{number}. Yes\n" for number in range(60)),
    "JSON": json.dumps([{"identifier": number, "status": "accepted without remarks"} for number in range(30)]),
    "refrain": "".join(prose(12, verse) + "And so we sing it once again.\n" for verse in range(8)),
    "thrice": "This sentence is said three times, for emphasis. " * 3,
}


def test_what_is_a_loop():
    run = dump({1: [response(name, text) for name, text in (LOOPS | FINE).items()]})
    repeated = dict(
        rollscope.sql("SELECT prompt, repeated FROM looping_responses() JOIN texts USING (episode_id)", run).rows()
    )
    assert repeated.keys() == LOOPS.keys()
    assert sorted(repeated["Chinese"]) == sorted("让我再检查一下")


def test_only_the_policy_can_loop_and_only_within_a_message():
    loop = LOOPS["sentence"]
    many_turns = chat("c")
    many_turns["messages"] += [
        {"role": "user", "content": "Go on."},
        {"role": "assistant", "content": "I go left."},
    ] * 40
    thinking = chat("d")
    thinking["messages"][-1]["reasoning_content"] = loop
    in_prompt = chat("b", prompt=[{"role": "user", "content": loop}])
    run = chats({1: [chat("a", results=[loop]), in_prompt, many_turns, thinking, chat("e", answer=loop)]})
    assert [episode % 1000 for episode in rollscope.sql("FROM looping_responses()", run)["episode_id"]] == [3, 4]


def run_with(looping, steps=range(1, 13), folder="run/rollouts"):
    """`looping` gives how many of each group's four responses loop."""

    def rows(step):
        texts = [LOOPS["word"] if place < looping(step) else prose(30, place) for place in range(4)]
        return [response(f"Q{step}.{group}", text) for group in range(6) for text in texts]

    return dump({step: rows(step) for step in steps}, folder)


def test_a_growing_share_is_a_problem():
    finding = found(run_with(lambda step: 2 * (step >= 8)))["repetition"]
    assert (finding["severity"], finding["since"]) == ("problem", 8)
    assert "from 0% of 168 responses before iteration 8 to 50% of 120 responses from then on" in finding["evidence"]
    assert [row["share"] for row in shown(finding)["rows"]] == [0] * 7 + [0.5] * 5
    assert {episode % 4 for episode in finding["episode_ids"]} <= {0, 1}


@pytest.mark.long
def test_a_lone_evaluation_can_only_get_a_note():
    finding = found(run_with(lambda _: 1, [0], "run/validation"))["repetition"]
    assert (finding["severity"], finding["since"]) == ("note", None)
    assert finding["evidence"].startswith("25% of 24 validation responses")
    assert [row["looping"] for row in shown(finding)["rows"]] == [6]


@pytest.mark.notices("loops-sampled")
@pytest.mark.long
def test_a_sample_is_told_and_the_query_takes_the_same_one(monkeypatch):
    monkeypatch.setattr(repetition, "SAMPLE", 150)
    monkeypatch.setattr(repetition, "_LEAST_SAMPLE", 150)
    diagnosis = diagnosis_of(run_with(lambda step: 3 * (step >= 8)))
    assert "loops-sampled" in [notice["code"] for notice in diagnosis["notices"]]
    (finding,) = [row for row in diagnosis["rows"] if row["finding"] == "repetition"]
    early = sum(row["responses"] for row in shown(finding)["rows"] if row["iteration"] < 8)
    assert early < 120
    assert f"0% of {early} sampled responses before iteration 8" in finding["evidence"]
