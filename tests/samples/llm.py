"""Makers of synthetic LLM rollout dumps, laid out as each trainer writes them. No model produced any of this.

`groups` is a list with each prompt's rewards, as in [[1, 0], [0, 0]]. Prompt n is `question(n)` in every file.
"""

import json
import random
import statistics
import uuid
from pathlib import Path

from tests.samples._declared import Declared
from tests.support import write

GROUPS = [[1, 0, 0, 0], [0, 0, 0, 0], [1, 1, 1, 1]]


def question(number):
    return f"What is {number} + {number}?"


def answer(number, rollout):
    """Rollout 0 of a prompt below 5 has 1 character, and each later one has 5 more."""
    return "Hmm. " * rollout + str(2 * number)


def write_lines(path, rows):
    """As Python's json module writes for verl: bare NaN, and raw UTF-8 except for lone surrogates."""
    text = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    return write(path, text.encode(errors="backslashreplace"))


def verl_rows(step=1, groups=GROUPS, *, uid=False, validation=False, filler=0, prompts=None, seed=0):
    """One step's rows, shuffled. With `uid` they are the new trainer's, which can add `filler` rows."""
    chance = random.Random(f"{step} {seed} {validation}")
    rows = []
    for number, rewards in enumerate(groups):
        name = uuid.UUID(int=chance.getrandbits(128))
        for rollout, reward in enumerate(rewards):
            prompt = prompts[number] if prompts else question(number)
            row = {"input": prompt, "output": answer(number, rollout), "gts": str(2 * number)}
            row |= {"score": float(reward), "step": step}
            if validation:
                row |= {"reward": float(reward), "acc": reward >= 1}
            rows.append(row | ({"uid": f"{name}_{rollout}_0"} if uid else {}))
    pad = {"input": "", "output": "", "gts": None, "score": 0.0, "step": step}
    rows += [pad | {"uid": f"pad{'0f' * 16}_{index}_0"} for index in range(filler)]
    chance.shuffle(rows)
    return rows


def verl_step(folder, step=1, groups=GROUPS, **options):
    return write_lines(Path(folder) / f"{step}.jsonl", verl_rows(step, groups, **options))


def trl_columns(
    step=1, groups=GROUPS, *, parts=None, weights=None, extras=None, scale="group", chat=False, prompts=None
):
    """`groups` is the reward function `accuracy`. `parts` and `extras` are more columns, by name, one value a row."""
    places = [(number, rollout) for number, rewards in enumerate(groups) for rollout in range(len(rewards))]
    parts = {"accuracy": [float(reward) for rewards in groups for reward in rewards], **(parts or {})}
    totals = [
        sum((weights or {}).get(name, 1) * part[row] for name, part in parts.items() if part[row] == part[row])
        for row in range(len(places))
    ]
    advantages = []
    for total, (number, _) in zip(totals, places, strict=True):
        peers = [each for each, place in zip(totals, places, strict=True) if place[0] == number]
        spread = {"group": peers, "batch": totals, "none": None}[scale]
        advantages.append((total - statistics.mean(peers)) / (statistics.stdev(spread) + 1e-4 if spread else 1))
    texts = {
        "prompt": [prompts[number] if prompts else question(number) for number, _ in places],
        "completion": [answer(*place) for place in places],
    }
    if chat:
        roles = {"prompt": "user", "completion": "assistant"}
        texts = {key: [[{"role": roles[key], "content": text}] for text in texts[key]] for key in texts}
    return {"step": [step] * len(places), **texts, **parts, **(extras or {}), "advantage": advantages}


def trl_step(folder, step=1, groups=GROUPS, **options):
    return write(Path(folder) / "completions" / f"completions_{step:05}.parquet", trl_columns(step, groups, **options))


def verifiers_rows(groups=GROUPS, *, tokens=True, prompts=None):
    """Rows as 0.1.14 writes them, or without `tokens` as older versions do. A group's rows are not adjacent."""
    rows = []
    for number, rewards in enumerate(groups):
        for rollout, reward in enumerate(rewards):
            row = {
                "example_id" if tokens else "id": number,
                "prompt": [{"role": "user", "content": prompts[number] if prompts else question(number)}],
                "completion": [{"role": "assistant", "content": answer(number, rollout)}],
                "answer": str(2 * number),
                "reward": float(reward),
            }
            newer = {
                "is_completed": True,
                "is_truncated": rollout == 3,
                "metrics": {"correct_answer": float(reward)},
                "timing": {"total": 0.5},
                "token_usage": {"input_tokens": 7.0, "output_tokens": 2.0 * rollout + 1},
            }
            rows.append((rollout, row | (newer if tokens else {"task": "default", "correct_answer": float(reward)})))
    return [row for _, row in sorted(rows, key=lambda pair: pair[0])]


def verifiers_eval(folder, groups=GROUPS, *, env="sums", model="tiny", **options):
    write(Path(folder) / "metadata.json", json.dumps({"env_id": env, "model": model, "num_examples": len(groups)}))
    return write_lines(Path(folder) / "results.jsonl", verifiers_rows(groups, **options))


def areal_rows(task, rewards, version=0, number=None):
    """One task's rows. Its prompt is `question(task)` unless `number` names another."""
    number = task if number is None else number
    return [
        {
            "task_id": task,
            "sample_idx": rollout,
            "seqlen": 7 + 2 * rollout + 1,
            "prompt_len": 7,
            "head_version": -1,
            "tail_version": version,
            "reward": float(reward),
            "prompt": question(number),
            "completion": answer(number, rollout) + "<|im_end|>",
        }
        for rollout, reward in enumerate(rewards)
    ]


def areal_version(folder, version=0, groups=GROUPS, *, validation=False):
    """Writes a file for each group, and returns their paths."""
    folder = Path(folder) / ("eval-rollout" if validation else "rollout") / str(version)
    return [write(folder / f"{task}.jsonl", areal_rows(task, rewards, version)) for task, rewards in enumerate(groups)]


def _rows_of(responses):
    """The rows of responses that are given as (reward, length, prompt, response)."""
    return {
        "episodes": [(reward, length) for reward, length, _, _ in responses],
        "texts": [(prompt, response) for _, _, prompt, response in responses],
    }


def _cut_in_last_line(responses, cut_at):
    return Declared(_rows_of(responses), cut_at, before_cut=_rows_of(responses[:-1]))


def _chat(messages):
    return json.dumps(messages, separators=(",", ":"), sort_keys=True)


_VERL = [(row["score"], len(row["output"]), row["input"], row["output"]) for row in verl_rows()]
_TRL = [
    (reward, len(answer(number, rollout)), question(number), answer(number, rollout))
    for number, rewards in enumerate(GROUPS)
    for rollout, reward in enumerate(rewards)
]
_VERIFIERS = [
    (row["reward"], row["token_usage"]["output_tokens"], _chat(row["prompt"]), _chat(row["completion"]))
    for row in verifiers_rows()
]
_AREAL = [
    (row["reward"], row["seqlen"] - row["prompt_len"], row["prompt"], row["completion"])
    for row in areal_rows(0, GROUPS[0])
]

SAMPLES = {
    "verl": verl_step,
    "trl": trl_step,
    "verifiers": verifiers_eval,
    "areal": lambda folder: areal_version(folder, groups=GROUPS[:1])[0],
}
DECLARED = {
    "verl": _cut_in_last_line(_VERL, cut_at="step"),
    "trl": Declared(_rows_of(_TRL)),
    "verifiers": _cut_in_last_line(_VERIFIERS, cut_at="timing"),
    "areal": _cut_in_last_line(_AREAL, cut_at="completion"),
}
