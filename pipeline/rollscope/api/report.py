"""The HTML report."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

from rollscope.api.data import Data, raise_warnings
from rollscope.api.query import Filters, selecting
from rollscope.api.verdicts import Verdict
from rollscope.options import StrPath
from rollscope.query.selection import Names
from rollscope.reports.banners import Banner
from rollscope.reports.request import Reported, Request


def report(
    output: StrPath,
    data: Data = None,
    *,
    by: Names = None,
    title: str | None = None,
    success_threshold: float | None = None,
    verdicts: Sequence[Verdict | StrPath | Mapping[str, Any]] = (),
    **filters: Unpack[Filters],
) -> Reported:
    """Write one HTML page that works offline. A verdict is a gate's result, its JSON file, or that file's content."""
    from rollscope.reports.report import write_report

    shown = (_banner(each, index) for index, each in enumerate(verdicts))
    request = Request(Path(output), title, success_threshold, tuple(shown))
    with selecting(data, by, filters, whole=True) as (session, selection):
        done = write_report(session, selection, request)
    raise_warnings(done.warnings)
    return done


def _banner(given: Verdict | StrPath | Mapping[str, Any], index: int) -> Banner:
    if isinstance(given, str | os.PathLike):
        return Banner.read(Path(given))
    if isinstance(given, Verdict):
        given = {"verdict": given.verdict, "rows": given.rows.to_dicts(), "warnings": given.warnings}
    return Banner.of(given, f"Verdict {index + 1}", f"verdicts[{index}]")
