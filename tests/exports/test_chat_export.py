import json
import random
import warnings
from pathlib import Path

import pyarrow as pa
import pytest

import rollscope
from rollscope.exports import chat
from tests.samples import llm
from tests.samples.agents import chat_row, conversation
from tests.support import steps_of, write

TEXTS = [None, "", "ok", 'a "b"\\\n', "宽\x1b\x01\u2028", '[{"role":"tool"}]', '<tool_call>{"name": "ls"}</tool_call>']
IDS = [None, None, "", "a", "b", "call_0_1"]
ARGUMENTS = [None, "", "{}", '{"n": 1}', '{"n": ', {"code": "a\nb"}]


def lines_of(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def facts_of(path):
    """Of each rollout that has messages, all that must survive the round trip. Ids are counted anew, in order."""
    store = rollscope.Store(path)

    def rows(columns, view, order):
        query = (
            "WITH kept AS (SELECT episode_id, row_number() OVER (ORDER BY episode_id) AS number "
            "FROM (SELECT DISTINCT episode_id FROM messages)) "
            f"SELECT number, {columns} FROM {view} JOIN kept USING (episode_id) ORDER BY number, {order}"
        )
        return rollscope.sql(query, store).rows()

    call = "position, result_position, turn, tool, arguments, result, failed, problem"
    siblings = "min(number) OVER (PARTITION BY run, trial::VARCHAR, split, iteration, env, policy, seed, group_id)"
    return {
        "messages": rows("position, turn, role, content, reasoning, generated, in_prompt", "messages", "position"),
        "tool_calls": rows(call, "tool_calls", call),
        "reward_parts": rows("part, value, weight", "reward_parts", "part"),
        "episodes": rows(f"total_reward::VARCHAR, success, iteration, split, prompt_id, {siblings}", "episodes", "1"),
    }


def assert_round_trip(*paths):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rollscope.RollscopeWarning)
        rollscope.ingest(paths, "first")
        before = facts_of("first")
        rollscope.export("out/chat.jsonl", "first", format="chat")
        rollscope.ingest("out", "second")
        assert rollscope.sql("SELECT reader FROM sources", "second").rows() == [("chat",)]
        for name, rows in facts_of("second").items():
            assert rows == before[name], name
    return before


def random_message(rng):
    role = rng.choice(["system", "user", "judge", "assistant", "assistant", "assistant", "tool", "tool", "tool"])
    message = {"role": role, "content": rng.choice(TEXTS)}
    if role == "tool":
        return message | {"tool_call_id": rng.choice(IDS), "is_error": rng.choice([None, True, False])}
    calls = [random_call(rng) for _ in range(rng.choice([0, 0, 1, 1, 3]))]
    return message | {"reasoning_content": rng.choice(TEXTS), "weight": rng.choice([None, 1, 0]), "tool_calls": calls}


def random_call(rng):
    if rng.random() < 0.1:
        return "not a call"
    function = {"name": rng.choice([None, "ls", "bash"]), "arguments": rng.choice(ARGUMENTS)}
    return {"id": rng.choice(IDS), "function": function, "problem": rng.choice([None, None, None, "unclosed"])}


def random_row(rng):
    messages = [random_message(rng) for _ in range(rng.randrange(10))]
    return {
        "messages": messages,
        "prompt_message_count": rng.choice([None, rng.randint(0, len(messages))]),
        "reward": rng.choice([None, 0, 1, 0.1 + 0.2, -1e-300, float("nan")]),
        "reward_parts": {part: rng.random() for part in rng.sample(["tests", "style", "a b"], rng.randrange(3))},
        "reward_weights": rng.choice([{}, {"tests": 0.5}]),
        "task_id": rng.randrange(5),
        "step": rng.choice([None, 1, 2]),
    }


def test_any_conversations_come_back_the_same(monkeypatch):
    monkeypatch.setattr(chat, "_BYTES_AT_A_TIME", 100_000)
    rng = random.Random(0)
    # The two runs use the same ids for their groups.
    runs = [write(f"{run}/rollouts.jsonl", [random_row(rng) for _ in range(200)]).parent for run in "ab"]
    # Messages of the usual form are parsed another way.
    usual = write("c/rollouts.jsonl", [chat_row(0, 1, "ls", prompt_message_count=1)]).parent
    facts = assert_round_trip(*runs, usual)
    assert [in_prompt for *_, in_prompt in facts["messages"][-5:]] == [True, False, False, False, False]
    calls = facts["tool_calls"]
    assert {call[-1] for call in calls} == {None, "unclosed", "invalid-arguments", "unanswered"}
    messages = [message for line in lines_of("out/chat.jsonl") for message in line["messages"]]
    assert all(call["id"] for message in messages for call in message.get("tool_calls", []))
    assert all(message["tool_call_id"] for message in messages if message["role"] == "tool")


def test_real_rollouts_come_back_the_same(corpus):
    samples = [*sorted(corpus.glob("agents/*/")), corpus / "llm/verifiers-math-python", corpus / "llm/trl-grpo-chat"]
    assert assert_round_trip(*samples)["tool_calls"]


def test_a_line_is_the_chat_of_openai_with_its_reward(cli):
    schemas = [{"type": "function", "function": {"name": "ls", "parameters": {}}}]
    best = chat_row(1, 0.5, "ls", step=3, tools=schemas, reward_parts={"tests": 1}, reward_weights={"tests": 0.5})
    write("run/rollouts.jsonl", [chat_row(1, 0), best, chat_row(2, 9), {"messages": [], "task_id": 1, "reward": 1}])
    ran = cli("export", "run", "--format", "chat", "--where", "total_reward < 9", "--top", 2, "-o", "sft.jsonl")
    assert (ran.out, ran.err) == ("Wrote 1 episode to sft.jsonl.\n", "warning: Left out 1 episode without messages.\n")
    (line,) = lines_of("sft.jsonl")
    assert line.pop("group_id").startswith("1")
    assert line.pop("prompt_id")
    assert line == {
        "messages": [
            {key: value for key, value in each.items() if value is not None} for each in conversation(1, "ls")
        ],
        "tools": schemas,
        "prompt_message_count": 2,
        "reward": 0.5,
        "reward_parts": {"tests": 1},
        "reward_weights": {"tests": 0.5},
        "iteration": 3,
        "episode_id": 1,
    }


def test_a_plain_response_is_two_messages():
    llm.verl_step("run", groups=[[1, 0]])
    assert rollscope.export("sft.jsonl", "run", format="chat", top=1).count == 1
    (line,) = lines_of("sft.jsonl")
    assert line["messages"] == [{"role": "user", "content": llm.question(0)}, {"role": "assistant", "content": "0"}]


def test_control_episodes_are_refused_and_leave_no_file():
    with pytest.raises(rollscope.UsageError, match="No selected episode has messages"):
        rollscope.export("sft.jsonl", pa.table(steps_of([1])), format="chat")
    assert list(Path().iterdir()) == []
