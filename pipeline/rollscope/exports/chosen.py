"""The episodes that an export is of."""

import re
from dataclasses import dataclass
from typing import Literal

from rollscope.errors import UsageError, counted
from rollscope.notices import Notice
from rollscope.query.selection import Selection
from rollscope.query.session import Session
from rollscope.query.splits import separate_splits

Ties = Literal["keep", "cut"]


@dataclass(frozen=True)
class Chosen:
    """A query for rows of `episodes`, and what to tell the user about it."""

    query: str
    notices: list[Notice]


def choose(session: Session, selection: Selection, top: str | int | None, ties: Ties) -> Chosen:
    if top is None and selection.by:
        raise UsageError("--by goes with --top, which then takes the best of each group.")
    rows, parameters = session.selected(selection, joined=True)
    notices: list[Notice] = []
    if top is None:
        ids = f"SELECT episode_id, false AS tied {rows}"
    else:
        selection, notices = separate_splits(session, selection)
        ids = f"WITH _selected AS ({rows}) FROM top_episodes($n, $percent, $by, '_selected')"
        parameters |= _count_or_percent(top) | {"by": list(session.checked(selection).by)}
    session.fetch(f"CREATE OR REPLACE TEMP TABLE _chosen AS {ids}", parameters)
    ((count, tied),) = session.fetch("SELECT count(*), count(*) FILTER (tied) FROM _chosen")
    if not count:
        hint = " --top needs finite returns." if top else ""
        raise UsageError(f"No episodes are selected, so nothing was written.{hint}")
    if tied:
        notices.append(Notice("ties-at-the-cut", _tie_warning(count - tied, tied, ties), "info"))
    condition = "true" if ties == "keep" else "NOT tied"
    return Chosen(f"FROM episodes WHERE episode_id IN (SELECT episode_id FROM _chosen WHERE {condition})", notices)


def _tie_warning(top: int, tied: int, ties: Ties) -> str:
    tie = f"The last of the top {top:,} ties with {counted(tied, 'more episode')}."
    if ties == "keep":
        return f"{tie} They are included; --ties cut changes that."
    return f"{tie} They are left out, by episode_id; --ties keep changes that."


def _count_or_percent(top: str | int) -> dict[str, float | None]:
    """The arguments `n` and `percent` of the macro `top_episodes`, from a text such as 50 or 10%."""
    text = str(top).strip()
    if re.fullmatch(r"[0-9]{1,15}", text) and int(text) > 0:
        return {"n": int(text), "percent": None}
    share = re.fullmatch(r"(?P<percent>[0-9]*\.?[0-9]+) *%", text)
    if share and 0 < float(share["percent"]) <= 100:
        return {"n": None, "percent": float(share["percent"])}
    raise UsageError(f"--top '{top}' is neither a count, such as 50, nor a share up to 100%, such as 10%.")
