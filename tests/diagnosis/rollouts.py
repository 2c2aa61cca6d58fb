"""Writes synthetic rollouts for the checks on texts and tools."""

from tests.support import write


def response(prompt, text, score=1.0, **more):
    return {"input": prompt, "output": text, "score": score, **more}


def dump(rows_by_step, folder="run/rollouts"):
    """As verl writes them. Gives the run's folder."""
    for step, rows in rows_by_step.items():
        write(f"{folder}/{step}.jsonl", [{**row, "step": step} for row in rows])
    return folder.rpartition("/")[0]


def chat(task, *, results=(), tool="search", answer="Done.", reward=1.0, prompt=None):
    """A conversation with a call for each result. Those that start with 'Error' are flagged."""
    messages = list(prompt or [{"role": "user", "content": f"Task {task}"}])
    for number, result in enumerate(results):
        call = {"id": f"c{number}", "function": {"name": tool, "arguments": "{}"}}
        answered = {"tool_call_id": call["id"], "content": result, "is_error": result.startswith("Error")}
        messages += [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", **answered}]
    return {"task_id": task, "reward": reward, "messages": [*messages, {"role": "assistant", "content": answer}]}


def chats(rows_by_step, split="train"):
    for step, rows in rows_by_step.items():
        write(f"run/{split}_step_{step}.jsonl", [{**row, "split": split} for row in rows])
    return "run"
