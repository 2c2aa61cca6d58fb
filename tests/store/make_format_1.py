"""How format_1/ was made: `python -m tests.store.make_format_1`, with an early build of rollscope 0.1.0.

It has no `outcomes` table, and fewer columns in `sources` than the release's own store in tests/released. It stands for
stores that users already have, so it is never made again. A new format gets a store of its own.
"""

import json
import os
import shutil
from pathlib import Path

import rollscope
from tests.samples import llm, logs, traces
from tests.support import steps_of, write

KEPT = Path(__file__).with_name("format_1")
# A store records where its sources were.
NEUTRAL = Path("/tmp/example")
MODIFIED = 1_700_000_000
TASKS = [
    {"roleName": "Sampler", "taskName": "generate_sequences", "microBatches": []},
    {"roleName": "Learner", "taskName": "update_actor", "microBatches": []},
]


def control_logs(folder):
    """Text, so that a later test can write the very same bytes."""
    files = {
        "seed=1/whole.csv": "episode,step,reward,terminated\n0,0,1,0\n0,1,2,1\n1,0,3,0\n1,1,4,1\n",
        "seed=2/part0.csv": "episode,step,reward,terminated\n0,0,5,0\n",
        "seed=2/part1.csv": "episode,step,reward,terminated\n0,1,6,1\n",
    }
    for name, text in files.items():
        os.utime(write(folder / name, text), (MODIFIED, MODIFIED))
    return folder


def main():
    NEUTRAL.mkdir()
    try:
        store, grpo = NEUTRAL / "store", NEUTRAL / "grpo"
        rollscope.ingest(control_logs(NEUTRAL / "control"), store, labels={"policy": "ppo", "lr": "3e-4"})
        arrays = steps_of([0.5, 1.5]) | {"observation": [[1.0, 2.0], [3.0, 4.0]], "action": [0, 1]}
        rollscope.ingest(write(NEUTRAL / "arrays.parquet", arrays), store)
        llm.verl_step(grpo / "rollouts")
        logs.verl_metrics(grpo)
        traces.SAMPLES["torch"](grpo)
        config = {"config": [{"framework": "mine", "algorithm": "GRPO", "tasks": TASKS}]}
        rollscope.ingest(grpo, store, config=write(NEUTRAL / "config.json", json.dumps(config)))
        shutil.copytree(store, KEPT, ignore=shutil.ignore_patterns("writers"))
    finally:
        shutil.rmtree(NEUTRAL)


if __name__ == "__main__":
    main()
