"""Decides which episodes continue from one file into another."""

import polars as pl

from rollscope.ingestion.validate import IDENTITY


def link(fragments: pl.DataFrame) -> pl.DataFrame:
    """Adds `episode`, a number that the fragments of one episode share.

    A fragment is what one file holds of an episode. They come in order, with the FRAGMENT_COLUMNS that their files have
    and `file`, which counts the files.
    """
    types = {"first_step": pl.Int64, "last_step": pl.Int64, "done": pl.Boolean}
    missing = [pl.lit(None, kind).alias(name) for name, kind in types.items() if name not in fragments.columns]
    keys = [name for name in (*IDENTITY, "episode_key") if name in fragments.columns]
    file, first, last, key = pl.col("file"), pl.col("first_step"), pl.col("last_step"), pl.col("key")
    ended = pl.col("done").fill_null(False)
    repeats = (key == key.shift()).fill_null(False)
    after_open = repeats & ~ended.shift() & (file != file.shift())

    # With step numbers. Fragments that fit together without gap or overlap are one episode in any order of files.
    tiles = (
        (pl.col("length").sum().over(key) == last.max().over(key) - first.min().over(key) + 1)
        & (first.n_unique().over(key) == pl.len().over(key))
        & ~(ended & (last < last.max().over(key))).any().over(key)
    )
    # Once some id starts again, the files count episodes separately, and only the very next step continues one.
    restarts = (repeats & ~tiles & (first <= last.shift())).any()
    by_steps = (repeats & tiles) | (after_open & (first > last.shift()) & ((first == last.shift() + 1) | ~restarts))

    # Without them, an open episode continues if no id is ever reused, or if it spans the seam between two files.
    has_flags = pl.col("done").is_not_null()
    at_seam = pl.col("closes_file").shift() & pl.col("opens_file") & (file == file.shift() + 1)
    file_each = pl.col("opens_file").shift() & pl.col("closes_file")
    by_flags = after_open & ((has_flags & ~(repeats & ended.shift()).any()) | (at_seam & (has_flags | ~file_each)))

    continues = pl.when(first.is_not_null() & first.shift().is_not_null()).then(by_steps).otherwise(by_flags)
    return (
        fragments.with_row_index("position")
        .with_columns(
            *missing,
            key=pl.col("position").min().over(keys),
            opens_file=(file != file.shift()).fill_null(True),
            closes_file=(file != file.shift(-1)).fill_null(True),
        )
        .sort("key", "position")
        .with_columns(chain=(~(continues & pl.col("episode_key").is_not_null()).fill_null(False)).cum_sum())
        .with_columns(episode=pl.col("position").min().over("chain").rank("dense").cast(pl.Int64) - 1)
        .sort("position")
        .select("file", "episode")
    )


def linked_files(fragments: pl.DataFrame) -> list[int]:
    """The files that share an episode with another."""
    shared = link(fragments).filter(pl.len().over("episode") > 1)
    return shared["file"].unique().sort().to_list()
