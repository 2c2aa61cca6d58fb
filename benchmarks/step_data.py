"""Synthetic step tables, and the hand-written scripts that rollscope is measured against."""

from pathlib import Path

import pyarrow.parquet as pq

import rollscope
from rollscope.generation.datasets import random_steps

FIGURES = ("episodes", "total_steps", "mean_reward", "std_reward", "median_reward", "terminated", "truncated")

POLARS_COPY = "import sys, polars as pl; pl.scan_parquet(sys.argv[1]).sink_parquet(sys.argv[2])"


def write_steps(path: Path, steps: int, length: int = 200) -> Path:
    """About `steps` steps in episodes of mean `length`, with four floats observed and an action on each."""
    episodes = max(1, steps // length)
    case, writer = rollscope.RandomCase(episodes=episodes, steps=length), None
    for first in range(0, episodes, 50_000):
        for table in random_steps(case, range(first, min(episodes, first + 50_000)), rollscope.builtin_configs()[0]):
            table = table.drop_columns(["task", "micro_batch"]).rename_columns({"episode_key": "episode_id"})
            writer = writer or pq.ParquetWriter(path, table.schema, use_dictionary=["step", "action"])
            writer.write_table(table)
    assert writer
    writer.close()
    return path
