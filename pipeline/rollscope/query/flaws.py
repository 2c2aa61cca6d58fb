"""What a condition on the flaws of episodes needs to know."""

from typing import TYPE_CHECKING

from rollscope.errors import counted
from rollscope.notices import Notice
from rollscope.query.selection import Selection

if TYPE_CHECKING:
    from rollscope.query.session import Session

# A query with one of these words needs the observations and actions of a PATH, though it names no column of them.
ABOUT_FLAWS = frozenset({"flaws", "has_flaw", "has_problem"})


def uninspected_in(session: "Session", selection: Selection) -> list[Notice]:
    """An episode that was never inspected has no flaws, and would pass for clean."""
    if not selection.words() & ABOUT_FLAWS:
        return []
    rows, parameters = session.selected(selection.narrowed("length IS DISTINCT FROM 0"))
    query = f"SELECT count(*) FILTER (episode_id NOT IN (SELECT episode_id FROM _stored('inspections'))) {rows}"
    ((count,),) = session.fetch_once(query, parameters)
    if not count:
        return []
    message = (
        f"The observations and actions of {counted(count, 'selected episode')} were not checked for flaws. If their "
        "files have any, ingest those into a new store, without --no-payload."
    )
    return [Notice("not-inspected", message)]
