"""Time, from traces and trainer logs."""

from typing import TYPE_CHECKING, Unpack

from rollscope.api.data import Data, frame
from rollscope.api.query import Filters, query
from rollscope.metrics.time import timing
from rollscope.query.selection import Names

if TYPE_CHECKING:
    import polars as pl


def time(data: Data = None, *, by: Names = None, **filters: Unpack[Filters]) -> "pl.DataFrame":
    """Where the time went: by role and task, unless `by` names other keys."""
    return frame(query(data, by, filters, timing.time))


def stragglers(data: Data = None, *, by: Names = None, **filters: Unpack[Filters]) -> "pl.DataFrame":
    """The slowest rank of each task, and how long the others waited."""
    return frame(query(data, by, filters, timing.stragglers))
