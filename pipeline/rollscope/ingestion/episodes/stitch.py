"""Decides which episodes continue from one file into another."""

import polars as pl

from rollscope.errors import InputError
from rollscope.ingestion.episodes.validate import IDENTITY

_FILE, _FIRST, _LAST, _KEY = pl.col("file"), pl.col("first_step"), pl.col("last_step"), pl.col("key")
_ENDED = pl.col("done").fill_null(False)
# These look at the row before, once fragments are sorted by key.
_REPEATS = (_KEY.shift() == _KEY).fill_null(False)
_AFTER_OPEN = _REPEATS & ~_ENDED.shift() & (_FILE.shift() != _FILE)


def episode_numbers(fragments: pl.DataFrame, place: object) -> pl.Series:
    """For each fragment, a number that the fragments of one episode share.

    A fragment is what one file holds of an episode. They come in order, with the FRAGMENT_COLUMNS that their files have
    and `file`, which counts the files.
    """
    linked = _link(fragments)
    tails = linked.filter(~_ENDED, pl.col("position") == pl.col("position").max().over("episode"))
    heads = linked.filter(
        pl.col("position") == pl.col("position").min().over("episode"), _FIRST > 1, ~pl.col("counts_on")
    )
    missed = heads.join(tails, left_on=["key", _FIRST], right_on=["key", _LAST + 1]).filter(
        pl.col("file_right") < _FILE
    )
    if missed.height:
        raise InputError(
            f"{place}: several files leave episode {missed['episode_key'][0]} open, so it is not known which of them a "
            "later file continues. Tell the writers apart with --path-labels, as in '*_w{worker}.csv'."
        )
    return linked["episode"]


def linked_files(fragments: pl.DataFrame) -> list[int]:
    """The files that hold a fragment of an id under which any two are linked."""
    linked = _link(fragments).with_columns(is_shared=pl.len().over("episode") > 1)
    return linked.filter(pl.col("is_shared").any().over("key"))["file"].unique().sort().to_list()


def _link(fragments: pl.DataFrame) -> pl.DataFrame:
    types = {"first_step": pl.Int64, "last_step": pl.Int64, "done": pl.Boolean}
    missing = [pl.lit(None, kind).alias(name) for name, kind in types.items() if name not in fragments.columns]
    keys = [name for name in (*IDENTITY, "episode_key") if name in fragments.columns]
    gap = _FIRST - _LAST.shift()
    # Chance makes a few scattered fragments look ascending, but not back to back.
    counts_on = (pl.len() > 1) & (gap > 0).all() & ((gap <= 2).all() | (pl.len() > 7))
    continues = pl.when(_FIRST.is_not_null() & _FIRST.shift().is_not_null()).then(_by_steps()).otherwise(_by_flags())
    return (
        fragments.with_row_index("position")
        .with_columns(missing)
        .with_columns(
            key=pl.col("position").min().over(keys),
            opens_file=(_FILE.shift() != _FILE).fill_null(True),
            closes_file=(_FILE.shift(-1) != _FILE).fill_null(True),
            counts_on=(counts_on & _FIRST.is_not_null().all()).over(_FILE),
        )
        .sort("key", "position")
        .with_columns(chain=(~(continues & pl.col("episode_key").is_not_null()).fill_null(False)).cum_sum())
        .with_columns(episode=pl.col("position").min().over("chain").rank("dense").cast(pl.Int64) - 1)
        .sort("position")
    )


def _by_steps() -> pl.Expr:
    # Fragments that fit together without gap or overlap are one episode, in any order of files.
    tiles = (
        (pl.col("length").sum().over(_KEY) == _LAST.max().over(_KEY) - _FIRST.min().over(_KEY) + 1)
        & (_FIRST.n_unique().over(_KEY) == pl.len().over(_KEY))
        & ~(_ENDED & (_LAST.max().over(_KEY) > _LAST)).any().over(_KEY)
    )
    # Once some id starts again, the files count episodes separately, and only the very next step continues one.
    restarts = (_REPEATS & ~tiles & (_LAST.shift() >= _FIRST)).any()
    follows = _AFTER_OPEN & (_LAST.shift() < _FIRST) & ((_LAST.shift() + 1 == _FIRST) | ~restarts)
    # Where a counter runs on through a file, steps of two writers fit by chance. Only the seam can continue then.
    counts_on = pl.col("counts_on") | pl.col("counts_on").shift()
    at_seam = pl.col("closes_file").shift() & pl.col("opens_file")
    is_scattered = ~restarts & (tiles | (pl.len().over(_KEY) == 1)).all() & (_FIRST.min().over(_KEY) <= 1).all()
    return ((_REPEATS & tiles) | follows) & (~counts_on | at_seam | is_scattered)


def _by_flags() -> pl.Expr:
    """Without step numbers, an open episode continues if no id is ever reused, or if it spans two files' seam."""
    has_flags = pl.col("done").is_not_null()
    at_seam = pl.col("closes_file").shift() & pl.col("opens_file") & (_FILE.shift() + 1 == _FILE)
    file_each = pl.col("opens_file").shift() & pl.col("closes_file")
    return _AFTER_OPEN & ((has_flags & ~(_REPEATS & _ENDED.shift()).any()) | (at_seam & (has_flags | ~file_each)))
