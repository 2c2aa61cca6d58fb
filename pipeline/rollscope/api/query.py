"""What the API's queries share: the way from their arguments to a session, and to a metric's result."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rollscope.api.data import Data, opened
from rollscope.metrics.declaration import Metric
from rollscope.options import IngestOptions, ReadArguments
from rollscope.query.result import Result
from rollscope.query.selection import Selection
from rollscope.query.session import Session


@contextmanager
def selecting(
    data: Data,
    selection: Selection,
    reading: ReadArguments,
    *,
    all_columns: bool = False,
    mentions: str | None = None,
    for_logs: bool = False,
) -> Iterator[Session]:
    """Of paths, only the columns named in the selection or in `mentions` are read, unless `all_columns`."""
    wanted = None if all_columns else selection.words(mentions)
    with opened(data, selection, IngestOptions.of(reading), wanted=wanted, for_logs=for_logs) as session:
        yield session


def measure(metric: Metric, data: Data, selection: Selection, reading: ReadArguments, /, **arguments: Any) -> Result:
    """Run a metric on any data."""
    with selecting(
        data, selection, reading, all_columns=metric.reads_all_columns, for_logs=metric.is_of_logs
    ) as session:
        return metric.run(session, selection, **arguments)
