"""LLM post-training: groups, pass@k, prompts, lengths and waste."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack, cast

from rollscope.api.data import Data, frame
from rollscope.api.query import Filters, selecting
from rollscope.metrics import groups as analysis
from rollscope.options import numbers
from rollscope.query.result import Result
from rollscope.query.selection import Names

if TYPE_CHECKING:
    import polars as pl


class GroupFilters(Filters, total=False):
    success_threshold: float | None
    include_incomplete: bool


def groups(
    data: Data = None, *, by: Names = None, tolerance: float = analysis.Rules.tolerance, **filters: Unpack[GroupFilters]
) -> "pl.DataFrame":
    """How many groups have zero advantage, and whether they are all wrong or all right."""
    return _ask(analysis.groups, data, by, filters, tolerance=tolerance)


def pass_at_k(
    data: Data = None, k: int | str | Sequence[int] = 1, *, by: Names = None, **filters: Unpack[GroupFilters]
) -> "pl.DataFrame":
    """The unbiased estimate of pass@k, for each k."""
    return _ask(partial(analysis.pass_at_k, ks=numbers(k, int, "k")), data, by, filters)


def prompts(
    data: Data = None,
    *,
    status: Names = None,
    min_iterations: int = 1,
    by: Names = None,
    **filters: Unpack[GroupFilters],
) -> "pl.DataFrame":
    """One row per prompt: never-solved, always-solved, learned, forgotten or mixed."""
    statuses = [status] if isinstance(status, str) else status or ()
    return _ask(
        partial(analysis.prompts, status=statuses, min_iterations=min_iterations), data, by, filters, whole=True
    )


def lengths(data: Data = None, *, by: Names = None, **filters: Unpack[GroupFilters]) -> "pl.DataFrame":
    """Length quantiles of right and wrong answers, by iteration unless told otherwise."""
    return _ask(analysis.lengths, data, by, filters)


def waste(
    data: Data = None, *, by: Names = None, tolerance: float = analysis.Rules.tolerance, **filters: Unpack[GroupFilters]
) -> "pl.DataFrame":
    """An estimate of each role's time on zero-advantage groups."""
    return _ask(analysis.waste, data, by, filters, tolerance=tolerance)


def _ask(
    ask: Callable[..., Result], data: Data, by: Names, filters: GroupFilters, *, whole: bool = False, **settings: Any
) -> "pl.DataFrame":
    rest: dict[str, Any] = dict(filters)
    rules = analysis.Rules(
        rest.pop("success_threshold", None), include_incomplete=rest.pop("include_incomplete", False), **settings
    )
    with selecting(data, by, cast(Filters, rest), whole=whole) as (session, selection):
        return frame(ask(session, selection, rules))
