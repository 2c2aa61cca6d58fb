"""The report and the histograms, written by hand over the steps. Each engine is imported only by its own function.

As a script, this is the Polars report: python peers.py FILE
"""

import json
import sys
from typing import Any


def polars_report(path: str) -> list[float]:
    import polars as pl

    reward = pl.col("reward")
    figures = _polars_episodes(path).select(
        pl.len().alias("episodes"),
        pl.col("length").sum(),
        reward.mean().alias("mean"),
        reward.std(ddof=0).alias("std"),
        reward.median(),
        pl.col("terminated", "truncated").sum(),
    )
    return list(figures.collect().row(0))


def duckdb_report(path: str) -> list[float]:
    import duckdb

    query = """
        SELECT count(*), sum(length), avg(reward), stddev_pop(reward), median(reward), count_if(ended), count_if(cut)
        FROM (
            SELECT count(*) AS length, sum(reward) AS reward, bool_or(terminated) AS ended, bool_or(truncated) AS cut
            FROM read_parquet($1) GROUP BY episode_id
        )
    """
    return list(duckdb.execute(query, [path]).fetchall()[0])


def pandas_report(path: str) -> list[float]:
    import pandas as pd

    steps = pd.read_parquet(path, columns=["episode_id", "reward", "terminated", "truncated"])
    episodes = steps.groupby("episode_id", sort=False).sum()
    reward = episodes["reward"]
    return [len(episodes), len(steps), reward.mean(), reward.std(ddof=0), reward.median(), *episodes.iloc[:, 1:].sum()]


def polars_histogram(path: str, column: str, lower: float, width: float) -> list[int]:
    import polars as pl

    bucket = ((pl.col(column) - lower) / width).floor().clip(0, 9).cast(pl.Int64).alias("bucket")
    counts = dict(_polars_episodes(path).group_by(bucket).len().collect().rows())
    return [counts.get(index, 0) for index in range(10)]


def duckdb_histogram(path: str, column: str, lower: float, width: float) -> list[int]:
    import duckdb

    value = {"reward": "sum(reward)", "length": "count(*)"}[column]
    query = f"""
        SELECT greatest(0, least(9, floor((value - $2) / $3))), count(*)
        FROM (SELECT {value} AS value FROM read_parquet($1) GROUP BY episode_id) GROUP BY 1
    """
    counts = dict(duckdb.execute(query, [path, lower, width]).fetchall())
    return [counts.get(index, 0) for index in range(10)]


def pandas_histogram(path: str, column: str, lower: float, width: float) -> list[int]:
    import numpy as np
    import pandas as pd

    groups = pd.read_parquet(path, columns=["episode_id", "reward"]).groupby("episode_id", sort=False)["reward"]
    values = groups.sum() if column == "reward" else groups.size()
    return list(np.bincount(((values - lower) // width).clip(0, 9).astype(int), minlength=10))


def _polars_episodes(path: str) -> Any:
    import polars as pl

    steps = pl.scan_parquet(path).group_by("episode_id")
    return steps.agg(pl.col("reward").sum(), pl.len().alias("length"), pl.col("terminated", "truncated").last())


if __name__ == "__main__":
    print(json.dumps(polars_report(sys.argv[1])))
