"""The HTML report."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

from rollscope.analysis.selection import Names
from rollscope.api.data import Data, raise_warnings
from rollscope.api.query import Filters, selecting
from rollscope.options import StrPath
from rollscope.reports.request import Reported, Request
from rollscope.reports.verdicts import Verdict


def report(
    output: StrPath,
    data: Data = None,
    *,
    by: Names = None,
    title: str | None = None,
    success_threshold: float | None = None,
    verdicts: Sequence[Mapping[str, Any]] = (),
    **filters: Unpack[Filters],
) -> Reported:
    """Write one HTML page that works offline. Each of `verdicts` is a gate's JSON document, with an optional "name"."""
    from rollscope.reports.report import write_report

    shown = (Verdict.of(each, f"Verdict {index + 1}", f"verdicts[{index}]") for index, each in enumerate(verdicts))
    request = Request(Path(output), title, success_threshold, tuple(shown))
    with selecting(data, by, filters, whole=True) as (session, selection):
        done = write_report(session, selection, request)
    raise_warnings(done.warnings)
    return done
