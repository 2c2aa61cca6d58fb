"""Tasks and micro-batches as the bars of a timeline."""

from typing import NamedTuple

from rollscope.query.result import Result
from rollscope.query.selection import Selection
from rollscope.query.session import Session


class Bar(NamedTuple):
    run: str
    # A label for the process, such as "rank 3".
    process: str
    # task, FP, BP, or micro-batch where the type is unknown.
    kind: str
    role: str
    task: str
    iteration: int | None
    start_ns: int
    end_ns: int


def bars(session: Session, selection: Selection) -> list[Bar]:
    """By process, then in time, with a task before the passes inside it."""
    rows, parameters = session.selected(selection, "timeline")
    order = "run, rank, process, start_ns, end_ns DESC, kind <> 'task', task"
    return [Bar(*row) for row in session.fetch(f"SELECT {', '.join(Bar._fields)} {rows} ORDER BY {order}", parameters)]


def timeline_sample(session: Session, selection: Selection, iterations: int, most: int, most_each: int) -> Result:
    """As much of one run's timeline as a page can hold. sql/time/timeline_sample.sql says what is kept."""
    rows, parameters = session.selected(selection, "timeline")
    sample = f"_timeline_sample({iterations:d}, {most:d}, {most_each:d}, '_selected')"
    return session.fetch(f"WITH _selected AS ({rows}) FROM {sample}", parameters)
