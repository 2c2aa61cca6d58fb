"""Tasks and micro-batches as the bars of a timeline."""

from typing import NamedTuple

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
