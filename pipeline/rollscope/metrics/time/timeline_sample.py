"""As much of a timeline as a page can hold."""

from rollscope.query.result import Result
from rollscope.query.selection import Selection
from rollscope.query.session import Session


def timeline_sample(session: Session, selection: Selection, iterations: int, bars: int, each: int) -> Result:
    """For a selection of one run. sql/time/timeline_sample.sql says what is kept."""
    rows, parameters = session.selected(selection, "timeline")
    sample = f"_timeline_sample({iterations:d}, {bars:d}, {each:d}, '_selected')"
    return session.fetch(f"WITH _selected AS ({rows}) FROM {sample}", parameters)
