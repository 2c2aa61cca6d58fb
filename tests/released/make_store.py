"""How store/ and store_answers.json were made. With a checkout of version 0.1.0 in RELEASE:

    PYTHONPATH=RELEASE/pipeline python -m tests.released.make_store

The store stands for those that users already have, so it is never made again. All of its inputs are synthetic.
"""

import os
import shlex
import shutil
from pathlib import Path

from tests.released.surface import json_by_lines
from tests.samples import llm, logs, traces
from tests.support import run_command, write

KEPT = Path(__file__).with_name("store")
ANSWERS = Path(__file__).with_name("store_answers.json")
# A store records where its sources were.
NEUTRAL = Path("/tmp/example")
MODIFIED = 1_700_000_000

# Text, so that a later test can write the very same bytes. The name `points` needs --column.
TEXT_LOGS = {
    "control/seed=1/steps.csv": "episode,step,points,terminated\n0,0,1,0\n0,1,2,1\n1,0,3,0\n1,1,4,1\n",
    "control/seed=2/part0.csv": "episode,step,points,terminated\n0,0,5,0\n",
    "control/seed=2/part1.csv": "episode,step,points,terminated\n0,1,6,1\n",
    "torn/episodes.jsonl": '{"return": 20, "length": 2}\n{"return": 30, "length": 3}\n{"return": 40, "len',
    "skipped/episodes.csv": "return,length\n100,1\n200,oops\n300,3\n",
}
OPTIONS = {
    "control": ["--column", "reward=points", "--label", "policy=ppo", "--label", "lr=3e-4"],
    "torn": [],
    "skipped": ["--skip-bad-rows"],
    "grpo": [],
}
QUESTIONS = [
    "runs",
    "evaluate --run control --by policy,lr,seed",
    "evaluate --run control --ci",
    "evaluate --run torn",
    "evaluate --run skipped",
    "evaluate --run grpo --by iteration",
    "histogram reward --run control --buckets 2",
    "histogram length --run control --buckets 3",
    "episodes --run control",
    "show 0",
    "groups --run grpo --by iteration",
    "pass-at-k --run grpo -k 1,2",
    "prompts --run grpo",
    "lengths --run grpo",
    "waste --run grpo",
    "time",
    "sql 'SELECT run, source, reader, rows, episodes, skipped_rows, is_partial, warnings FROM sources ORDER BY ALL'",
]


def write_text_logs(folder):
    for name, text in TEXT_LOGS.items():
        os.utime(write(folder / name, text), (MODIFIED, MODIFIED))


def answer(question, store):
    ran = run_command(*shlex.split(question), "--store", store, "--format", "json")
    assert ran.code == 0, ran
    return ran.json


def main():
    NEUTRAL.mkdir()
    try:
        store, grpo = NEUTRAL / "store", NEUTRAL / "grpo"
        write_text_logs(NEUTRAL)
        llm.verl_step(grpo / "rollouts", step=1, groups=[[1, 0, 0, 0], [0, 0, 0, 0], [1, 1, 1, 1]])
        llm.verl_step(grpo / "rollouts", step=2, groups=[[1, 1, 0, 0], [1, 0, 0, 0], [1, 1, 1, 1]])
        llm.verl_step(grpo / "validation", step=2, groups=[[1, 0], [0, 0]], validation=True)
        logs.verl_metrics(grpo)
        traces.SAMPLES["torch"](grpo)
        for run, options in OPTIONS.items():
            ran = run_command("ingest", NEUTRAL / run, "--store", store, *options)
            assert ran.code == 0, ran
        shutil.copytree(store, KEPT, ignore=shutil.ignore_patterns("writers"))
        answers = {question: answer(question, store) for question in QUESTIONS}
        ANSWERS.write_text(json_by_lines(answers, depth=1) + "\n")
    finally:
        shutil.rmtree(NEUTRAL)


if __name__ == "__main__":
    main()
