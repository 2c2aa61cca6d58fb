"""Synthetic runs with hostile text in every field. Each text names its field, so a test can look for each."""

import json

import rollscope
from tests.reports.reading import SECOND, episodes
from tests.samples import traces
from tests.samples.agents import tool_call
from tests.support import write

# Names that every JavaScript object has.
INHERITED = ["__proto__", "constructor"]


def hostile(field):
    """It has no slash, so that it can name a folder."""
    return f"{field}<a href=x>&lt;%{{x}}`'\"<img src=x onerror=window.hit=1>"


TITLE = "</script><script>window.hit=1</script><!-- {{7*7}} " + hostile("title")
VERDICT = {
    "name": hostile("gate"),
    "verdict": "undecided",
    "rows": [{hostile("column"): hostile("cell"), "__proto__": "constructor"}],
    "warnings": [hostile("warning")],
}


def ingest_hostile(folder, store):
    rollscope.ingest(_sweep(folder / "sweep"), store)
    rollscope.ingest(_conversations(folder / "chat"), store, run="constructor")
    columns = {"env": hostile("env"), "policy": [hostile("policy"), "__proto__"] * 2, "iteration": [1, 1, 2, 2]}
    rollscope.ingest(episodes(folder / "control/x.parquet", [1, 2, 3, 4], **columns), store, run="__proto__")
    rollscope.ingest(_traces(folder / "traces"), store, run=hostile("run"), config=_roles(folder / "roles.json"))


def _sweep(folder):
    for number, value in enumerate([hostile("value"), "constructor"]):
        trial = folder / f"{hostile('trial')}{number}"
        write(trial / "config.json", json.dumps({hostile("param"): value, "__proto__": number}))
        names = [hostile("metric"), "critic/score/mean", *INHERITED]
        write(trial / "metrics.jsonl", [{"step": x, "data": dict.fromkeys(names, x + number)} for x in (1, 2, 3)])
    return folder


def _conversations(folder):
    call = tool_call("c", hostile("tool"))
    call["function"]["arguments"] = hostile("arguments")
    messages = [
        {"role": hostile("role"), "content": "Hello."},
        {"role": "user", "content": hostile("prompt")},
        {"role": "assistant", "reasoning_content": hostile("reasoning"), "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": hostile("result")},
        {"role": "assistant", "content": f"{hostile('response')}\n</script>"},
    ]
    for step in (1, 2):
        rows = [
            {
                "messages": messages,
                "task_id": hostile("task"),
                "reward": reward,
                "reward_parts": dict.fromkeys([hostile("part"), *INHERITED], reward / 3),
                "remark": hostile("extra"),
            }
            for reward in (0.0, 3.0)
        ]
        write(folder / f"step_{step}.jsonl", rows)
    return folder


def _traces(folder):
    """Iteration 10 has two ranks and lasts 10 s. Iteration 20 has three, and lasts 20 s."""
    for iteration, ranks in ((10, 2), (20, 3)):
        for rank in range(ranks):
            seconds = [(f"step_{iteration}", 0, iteration), ("generate_sequences", 0, 4 + rank)]
            seconds.append(("update_actor", 8, iteration))
            origin = 100 * iteration
            ranges = [(name, (origin + start) * SECOND, (origin + end) * SECOND) for name, start, end in seconds]
            path = folder / f"{iteration}-{rank}.json"
            traces.kineto_json(path, ranges, rank=rank, pid=100 + rank)
            path.write_text(json.dumps(json.loads(path.read_text()) | {"host_name": hostile("host")}))
    return folder


def _roles(path):
    tasks = [
        {"roleName": role, "taskName": task, "microBatches": []}
        for role, task in ((hostile("worker"), "update_actor"), ("constructor", "generate_sequences"))
    ]
    return write(path, json.dumps({"config": [{"framework": "f", "algorithm": "a", "tasks": tasks}]}))
