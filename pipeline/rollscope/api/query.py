"""What the API's queries share: their keyword arguments, and the way from those to a session."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rollscope.api.data import Data, opened
from rollscope.options import IngestOptions, ReadArguments
from rollscope.query.result import Result
from rollscope.query.selection import Names, Selection
from rollscope.query.session import Session


class Filters(ReadArguments, total=False):
    """The keyword arguments that every query takes."""

    run: Names
    where: str | None
    pool_splits: bool
    window: int | None


@contextmanager
def selecting(
    data: Data, by: Names, filters: Filters, *, whole: bool = False, mentions: str | None = None
) -> Iterator[tuple[Session, Selection]]:
    """Of paths, only the columns that the selection mentions are read, unless `whole`."""
    rest: dict[str, Any] = dict(filters)
    selection = Selection.of(
        rest.pop("run", None), rest.pop("where", None), by, rest.pop("pool_splits", False), rest.pop("window", None)
    )
    with opened(
        data, selection, IngestOptions.of(rest), wanted=None if whole else selection.words(mentions)
    ) as session:
        yield session, selection


def query(data: Data, by: Names, filters: Filters, ask: Callable[[Session, Selection], Result]) -> Result:
    """Run a query with a small result on any data."""
    with selecting(data, by, filters) as (session, selection):
        return ask(session, selection)
