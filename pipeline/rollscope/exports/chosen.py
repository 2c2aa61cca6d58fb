"""The episodes that an export is of."""

import re
from dataclasses import dataclass
from typing import Literal

from rollscope.errors import UsageError, counted
from rollscope.query.selection import Selection
from rollscope.query.session import Session

Ties = Literal["keep", "cut"]


@dataclass(frozen=True)
class Chosen:
    """A query for rows of `episodes`, and what to tell the user about it."""

    query: str
    warnings: tuple[str, ...]


def choose(session: Session, selection: Selection, top: str | int | None, ties: Ties) -> Chosen:
    if top is None and selection.by:
        raise UsageError("--by goes with --top, which then takes the best of each group.")
    rows, parameters = session.selected(selection, joined=True)
    notes: tuple[str, ...] = ()
    if top is None:
        ids = f"SELECT episode_id, false AS tied {rows}"
    else:
        selection, notes = session.apart(selection)
        ids = f"WITH _selected AS ({rows}) FROM top_episodes($n, $percent, $by, '_selected')"
        parameters |= _amount(top) | {"by": list(session.checked(selection).by)}
    session.fetch(f"CREATE OR REPLACE TEMP TABLE _chosen AS {ids}", parameters)
    ((count, tied),) = session.fetch("SELECT count(*), count(*) FILTER (tied) FROM _chosen")
    if not count:
        raise UsageError(
            "No episodes are selected, so nothing was written." + " --top needs finite returns." * bool(top)
        )
    if tied:
        fate = "They are included; --ties cut" if ties == "keep" else "They are left out, by episode_id; --ties keep"
        notes += (
            f"The last of the top {count - tied:,} ties with {counted(tied, 'more episode')}. {fate} changes that.",
        )
    condition = "true" if ties == "keep" else "NOT tied"
    return Chosen(f"FROM episodes WHERE episode_id IN (SELECT episode_id FROM _chosen WHERE {condition})", notes)


def _amount(top: str | int) -> dict[str, float | None]:
    match = re.fullmatch(r"([0-9]{1,15})|([0-9]*\.?[0-9]+) *%", str(top).strip())
    if not match or not 0 < float(match[1] or match[2]) <= (float("inf") if match[1] else 100):
        raise UsageError(f"--top '{top}' is neither a count, such as 50, nor a share up to 100%, such as 10%.")
    return {"n": int(match[1]) if match[1] else None, "percent": float(match[2]) if match[2] else None}
