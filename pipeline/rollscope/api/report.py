"""The HTML report."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Unpack

from rollscope.api.data import Data, raise_warnings
from rollscope.api.query import selecting
from rollscope.api.verdicts import Verdict
from rollscope.api.wording import naming_arguments
from rollscope.options import ReadArguments, StrPath
from rollscope.query.selection import Names, Selection
from rollscope.reports.request import Reported, Request
from rollscope.verdicts.banners import Banner


@naming_arguments
def report(
    output: StrPath,
    data: Data = None,
    *,
    title: str | None = None,
    success_threshold: float | None = None,
    verdicts: Sequence[Verdict | StrPath | Mapping[str, Any]] = (),
    tolerance: float | None = None,
    metric: Names = None,
    run: Names = None,
    where: str | None = None,
    by: Names = None,
    window: int | None = None,
    pool_splits: bool = False,
    **reading: Unpack[ReadArguments],
) -> Reported:
    """Write one HTML page that works offline: the diagnosis, curves, time and a sample of rollouts.

    Args:
        output: The page to write, such as 'report.html'.
        data: A store, one or more paths, or an Arrow, Polars or pandas table. By default the default store.
        title: The page's heading. By default the runs' names.
        success_threshold: A return of this or more is a success. By default the source's own flag says.
        verdicts: Gates to show at the top, each as its `Verdict`, the path of its JSON file, or that file's content.
        tolerance: Rewards this close count as equal within a group. By default 1e-6.
        metric: Signals or logged names to draw besides the main ones. The first also ranks the settings.
        run: Only this run, or these runs.
        where: Only the episodes for which this SQL is true, such as "env = 'CartPole-v1'".
        by: Columns or labels that divide the series, besides run, env, policy, split and unit of length.
        window: Let each point of a curve cover at least this many iterations.
        pool_splits: Pool training and validation episodes, which are otherwise kept apart.
        **reading: How to read paths or a table, as for `ingest`; and `threads` and `memory_limit`.
    """
    from rollscope.reports.report import write_report

    banners = tuple(_banner(each, index) for index, each in enumerate(verdicts))
    metrics = (metric,) if isinstance(metric, str) else tuple(metric or ())
    request = Request(Path(output), title, success_threshold, banners, tolerance, metrics)
    selection = Selection.of(run, where, by, pool_splits, window)
    with selecting(data, selection, reading, all_columns=True) as session:
        done = write_report(session, selection, request)
    raise_warnings(done.notices)
    return done


def _banner(given: Verdict | StrPath | Mapping[str, Any], index: int) -> Banner:
    if isinstance(given, str | os.PathLike):
        return Banner.read(Path(given))
    if isinstance(given, Verdict):
        given = {
            "verdict": given.verdict,
            "rows": given.rows.to_dicts(),
            "warnings": given.warnings,
            "notices": [asdict(notice) for notice in given.notices],
            "compared": given.compared,
            "sides": given.sides,
        }
    return Banner.of(given, f"Verdict {index + 1}", f"verdicts[{index}]")
