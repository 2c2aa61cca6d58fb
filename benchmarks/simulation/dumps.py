"""The rollouts of a healthy job, which a scenario may change, and the dumps that trainers make of them."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.random import Generator
from scipy.special import expit, logit

from benchmarks.simulation.scenario import blend, log_uniform, pick

# Each language's commonest words, the syllables of its other words, and what stands between words and ends a sentence.
_LANGUAGES = {
    "spaced": (
        "the of so we is and to then that a by it this get have now first which gives need find sum total each",
        "ba ke li mo nu ra se ti vo wu dan fel gir hos jum pra",
        " ",
        ". ",
    ),
    "unspaced": (
        "的 是 所以 我们 然后 得到 这个 需要 首先 因此 计算 结果 等于 可以",
        "数 量 方 程 角 度 边 长 面 积 时 间 速 价 格 比 例 总 和 差",
        "",
        "。",
    ),
}
_VOCABULARY = 1500


@dataclass
class Language:
    """Sentences of random words, as frequent as Zipf's law has them."""

    random: Generator
    name: str

    def __post_init__(self) -> None:
        common, syllables, self.space, self.stop = _LANGUAGES[self.name]
        triples = self.random.choice(syllables.split(), (_VOCABULARY, 3))
        self.vocabulary = np.array(common.split() + ["".join(triple) for triple in triples], dtype=object)
        weights = 1 / np.arange(2, len(self.vocabulary) + 2)
        self.cumulative = np.cumsum(weights) / weights.sum()

    def sentences(self, count: int) -> list[str]:
        words = self.vocabulary[np.searchsorted(self.cumulative[:-1], self.random.random((count, 12)))]
        sizes = self.random.integers(5, 13, count)
        return [self.space.join(row[:size]) + self.stop for row, size in zip(words, sizes, strict=True)]

    def phrase(self) -> str:
        """Two to six words that are rare otherwise."""
        words = self.random.choice(self.vocabulary[200:], self.random.integers(2, 7))
        return self.space.join(words) + self.stop


@dataclass
class Rollouts:
    """Its arrays have a value for each response, in the order of steps and groups, unless they say otherwise."""

    random: Generator
    trainer: str
    language: Language
    group_size: int
    step: np.ndarray
    time: np.ndarray
    # How much easier than the usual one the response's prompt is, as log odds.
    ease: np.ndarray
    # The chance of a right answer to the usual prompt.
    skill: np.ndarray
    luck: np.ndarray
    # The question of each group, and those of the validation set.
    questions: list[str]
    held_out: list[str]
    # The sentences before the answer.
    reasoning: list[list[str]]
    system_prompt: str = ""
    # Parts of the reward beside the one for being right.
    parts: dict[str, np.ndarray] = field(default_factory=dict)
    # The tool calls before the answer, each as its tool and whether it failed.
    calls: list[list[tuple[str, bool]]] | None = None
    # Whether the grader gave the wrong verdict.
    is_misgraded: np.ndarray | bool = False
    charts: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def is_right(self) -> np.ndarray:
        return self.luck < expit(logit(self.skill) + self.ease)

    @property
    def accuracy(self) -> np.ndarray:
        return (self.is_right ^ self.is_misgraded).astype(float)

    @property
    def reward(self) -> np.ndarray:
        return sum(self.parts.values(), self.accuracy)

    def draw(self, chance: np.ndarray | float) -> np.ndarray:
        return self.random.random(len(self.step)) < chance

    def say(self, text: str, where: np.ndarray) -> None:
        for row in np.flatnonzero(where):
            self.reasoning[row].insert(self.random.integers(len(self.reasoning[row]) + 1), text)
        self.charts["says it"] = where

    def by_step(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(self.step[-1], -1).mean(axis=1)


def healthy_rollouts(random: Generator, trainers: tuple[str, ...]) -> Rollouts:
    steps, groups, size = round(log_uniform(random, 20, 80)), pick(random, (12, 16, 24)), pick(random, (4, 8))
    language = Language(random, pick(random, ("spaced", "spaced", "spaced", "unspaced")))
    step = np.repeat(np.arange(1, steps + 1), groups * size)
    time = (step - 1) / (steps - 1)
    lengths = 1 + random.poisson(random.uniform(2, 7), len(step))
    sentences = iter(language.sentences(lengths.sum()))
    questions = ["".join(language.sentences(2)) + f"#{number}?" for number in range(steps * groups + 40)]
    return Rollouts(
        random,
        pick(random, trainers),
        language,
        size,
        step,
        time,
        ease=np.repeat(random.normal(0, random.uniform(0.5, 1.3), steps * groups), size),
        skill=blend(random.uniform(0.1, 0.3), random.uniform(0.65, 0.85), time ** random.uniform(0.5, 1.2)),
        luck=random.random(len(step)),
        questions=questions[: steps * groups],
        held_out=questions[steps * groups :],
        reasoning=[[next(sentences) for _ in range(length)] for length in lengths],
    )


def write_dump(rollouts: Rollouts, folder: Path) -> None:
    group = np.arange(len(rollouts.step)) // rollouts.group_size
    truth = 10 + group * 37 % 90
    answers = np.where(rollouts.is_right, truth, truth + rollouts.random.integers(1, 5, len(group)))
    form = pick(rollouts.random, ("\\boxed{%d}", "<answer>%d</answer>", "#### %d"))
    table = pl.DataFrame(
        {
            "step": rollouts.step,
            "group": group,
            "question": np.repeat(rollouts.questions, rollouts.group_size),
            "response": ["".join(said) + form % each for said, each in zip(rollouts.reasoning, answers, strict=True)],
            "accuracy": rollouts.accuracy,
            **rollouts.parts,
            "reward": rollouts.reward,
        }
    )
    {"verl": _write_verl, "trl": _write_trl, "chat": _write_chat}[rollouts.trainer](rollouts, table, folder)


def _write_verl(rollouts: Rollouts, table: pl.DataFrame, folder: Path) -> None:
    def prompt(question: pl.Expr) -> pl.Expr:
        return pl.format("system\n{}\nuser\n{}\nassistant\n", pl.lit(rollouts.system_prompt), question)

    dump = table.select(
        "step",
        *rollouts.parts,
        input=prompt(pl.col("question")),
        output="response",
        score="reward",
        acc="accuracy",
        uid=pl.format("g{}_{}_0", "group", pl.int_range(pl.len()).over("group")),
    )
    (folder / "rollouts").mkdir()
    for (step,), rows in dump.group_by("step"):
        rows.write_ndjson(folder / f"rollouts/{step}.jsonl")

    (folder / "validation").mkdir()
    random, count = rollouts.random, len(rollouts.held_out)
    skill = rollouts.by_step(rollouts.skill)
    for step in range(5, len(skill) + 1, max(5, len(skill) // 8)):
        score = (random.random(count) < skill[step - 1]).astype(float)
        said = ["".join(rollouts.language.sentences(4)) for _ in range(count)]
        rows = pl.DataFrame({"input": rollouts.held_out, "output": said, "score": score, "reward": score, "acc": score})
        rows = rows.with_columns(
            input=prompt(pl.col("input")), step=step, uid=pl.format("v{}_0_0", pl.int_range(pl.len()))
        )
        rows.write_ndjson(folder / f"validation/{step}.jsonl")


def _write_trl(rollouts: Rollouts, table: pl.DataFrame, folder: Path) -> None:
    reward = pl.col("reward")
    dump = table.select(
        "step",
        (pl.lit(rollouts.system_prompt) + pl.col("question")).alias("prompt"),
        pl.col("response").alias("completion"),
        pl.col("accuracy", *rollouts.parts).name.suffix("_reward"),
        advantage=((reward - reward.mean()) / (reward.std() + 1e-4)).over("group"),
    )
    (folder / "completions").mkdir()
    for (step,), rows in dump.group_by("step"):
        rows.write_parquet(folder / f"completions/completions_{step:05}.parquet")


def _write_chat(rollouts: Rollouts, table: pl.DataFrame, folder: Path) -> None:
    lines = []
    for number, row in enumerate(table.iter_rows(named=True)):
        messages: list[dict[str, Any]] = [
            {"role": "system", "content": rollouts.system_prompt or "Solve the task."},
            {"role": "user", "content": row["question"]},
        ]
        for turn, (tool, has_failed) in enumerate(rollouts.calls[number] if rollouts.calls else ()):
            function = {"name": tool, "arguments": json.dumps({"item": (number * 7 + turn) % 1000})}
            call = {"id": f"call_{turn}", "type": "function", "function": function}
            answer = f"Error: {tool} timed out" if has_failed else f"{(number + turn) % 97} results"
            messages.append({"role": "assistant", "content": "", "tool_calls": [call]})
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": answer, "is_error": has_failed})
        messages.append({"role": "assistant", "content": row["response"]})
        record = {"iteration": row["step"], "group_id": row["group"], "messages": messages, "reward": row["reward"]}
        if rollouts.parts:
            record["reward_parts"] = {name: row[name] for name in ("accuracy", *rollouts.parts)}
        lines.append(json.dumps(record) + "\n")
    (folder / "rollouts.jsonl").write_text("".join(lines))
