"""Export."""

from pathlib import Path
from typing import Literal, Unpack

from rollscope.api.data import Data, raise_warnings
from rollscope.api.query import Filters, selecting
from rollscope.exports.request import Exported, Request
from rollscope.options import StrPath
from rollscope.query.selection import Names


def export(
    output: StrPath,
    data: Data = None,
    *,
    format: Literal["parquet", "arrow", "jsonl", "csv", "minari", "trace"] | None = None,
    table: Literal["steps", "episodes"] | None = None,
    layout: Literal["packed", "per-episode"] = "packed",
    top: str | int | None = None,
    ties: Literal["keep", "cut"] = "keep",
    by: Names = None,
    **filters: Unpack[Filters],
) -> Exported:
    """Write selected episodes, or a trace of tasks and micro-batches. `top` is a count, or a share such as '10%'."""
    from rollscope.exports.export import export

    request = Request(Path(output), format, table, layout, top, ties)
    with selecting(data, by, filters, whole=True) as (session, selection):
        session.refuse_source(output)
        done = export(session, selection, request)
    raise_warnings(done.warnings)
    return done
