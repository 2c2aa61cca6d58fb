"""Validation prompts that were trained on."""

import pytest

import rollscope
from tests.diagnosis.rollouts import chat, chats, dump, response
from tests.diagnosis.support import found, shown
from tests.support import run_command

SYSTEM = {"role": "system", "content": "You are a careful assistant. " * 20}


def run_with(validation):
    dump({step: [response(f"Q{step}{letter}", "A") for letter in "abc"] for step in range(1, 5)})
    return dump({0: validation, 4: validation}, "run/validation")


def test_shared_prompts_are_counted_once_and_listed():
    finding = found(run_with([response("Q2a", "A"), response("Q4b\n", "A"), response("V", "A", 0)]))["contamination"]
    assert (finding["severity"], finding["since"]) == ("problem", 2)
    assert finding["evidence"] == (
        "Training used 2 of 3 validation prompts (67%). Validation reward is 1 on those, and 0 on the others."
    )
    rows = shown(finding)["rows"]
    assert [(row["prompt"], row["first_trained"], row["validation_responses"]) for row in rows] == [
        ("Q2a", 2, 2),
        ("Q4b\n", 4, 2),
    ]
    assert finding["episode_ids"][:2] == [rows[0]["validation_episode_id"], rows[0]["training_episode_id"]]


@pytest.mark.long
def test_one_prompt_in_a_hundred_is_a_note():
    validation = [response("Q1a", "A"), *(response(f"V{number}", "A") for number in range(99))]
    assert found(run_with(validation))["contamination"]["severity"] == "note"


def asking(*contents):
    return [SYSTEM, *({"role": "user", "content": content} for content in contents)]


def picture(letter):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + letter * 100}}
    return [{"type": "text", "text": "What is this?"}, image]


def test_only_a_prompt_that_names_a_task_is_shared():
    both = [asking(), asking(""), asking("You are in a maze."), asking("Leaked"), asking(picture("A"))]
    training = [*both, asking(picture("B")), *[asking("You are in a maze.")] * 3, asking("Trained")]
    validation = [*both, asking(picture("C")), asking("Held out")]
    # Both splits count their tasks from 0, which makes none of them the same.
    chats({1: [chat(task, prompt=prompt) for task, prompt in enumerate(training)]})
    chats({1: [chat(task, prompt=prompt) for task, prompt in enumerate(validation)]}, "validation")
    shared = rollscope.sql("FROM shared_prompts()", "run")
    assert [episode % 1000 for episode in shared["validation_episode_id"]] == [3, 4]


@pytest.mark.notices("split-guessed")
def test_one_text_with_different_ground_truths_is_not_one_task():
    dump({1: [response(prompt, "A", gts="1") for prompt in "PQR"]})
    run = dump({1: [response("P", "A", gts="2"), response("Q", "A", gts="1")]}, "run/validation")
    assert rollscope.sql("FROM shared_prompts()", run)["prompt"].to_list() == ["Q"]


@pytest.mark.parametrize("folders", [["validation"], ["rollouts", "validation"]])
@pytest.mark.long
def test_an_evaluation_alone_or_one_prompt_for_all_is_not_checked(folders):
    for folder in folders:
        dump({1: [response("Play the game.", "A")]}, f"run/{folder}")
    diagnosis = run_command("diagnose", "run", "--format", "json").json
    assert "contamination" in str(diagnosis["unchecked"])
