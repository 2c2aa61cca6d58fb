"""Keeps training and validation episodes apart, since a figure over both describes neither."""

from dataclasses import replace
from typing import TYPE_CHECKING

from rollscope.notices import Notice
from rollscope.query.selection import Selection

if TYPE_CHECKING:
    from rollscope.query.session import Session

_KEPT_APART = Notice(
    "splits-kept-apart",
    "The episodes are of several splits, which are kept apart. Pass --pool-splits to pool them.",
    "info",
)


def separate_splits(session: "Session", selection: Selection) -> tuple[Selection, list[Notice]]:
    """The selection, also grouped by split if it would pool several; and a notice if so."""
    if selection.pool_splits or selection.is_by("split") or not mixes_splits(session, selection):
        return selection, []
    return replace(selection, by=("split", *selection.by)), [_KEPT_APART]


def mixes_splits(session: "Session", selection: Selection) -> bool:
    """Whether there are two named splits, or one run has episodes both with a split and without."""
    runs = session.manifest.selected_runs(selection.runs)
    if len({split for run in runs for split in run.splits}) < 2:
        return False
    rows, parameters = session.selected(selection)
    query = f"SELECT list(DISTINCT split) AS splits {rows} GROUP BY run"
    splits_by_run = session.fetch(query, parameters).column("splits")
    named = {split for splits in splits_by_run for split in splits if split is not None}
    return len(named) > 1 or any(len(splits) > 1 for splits in splits_by_run)
