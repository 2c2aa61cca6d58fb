"""One side of a comparison: a run or some labels, and perhaps a range of iterations."""

import re
from collections.abc import Sequence

from rollscope.errors import UsageError, did_you_mean
from rollscope.plaintext import sql_name, sql_text
from rollscope.query.selection import Selection
from rollscope.query.session import Session

_RANGE = re.compile(r"(.*)@(-?\d{1,18})?(?:(\.\.|:|-)(-?\d{1,18})?)?")


def split_range(side: str) -> tuple[str, str]:
    """What a side names, and the rest from its @ on."""
    name = match[1] if (match := _RANGE.fullmatch(side)) else side
    return name, side[len(name) :]


def names_column(side: str, column: str) -> bool:
    return re.search(rf"(^|,)\s*{column}\s*=", side, re.IGNORECASE) is not None


def narrowed(session: Session, selection: Selection, side: str, view: str = "episodes") -> Selection:
    """`side` is RUN or NAME=VALUE,NAME=VALUE, then perhaps @FIRST..LAST. Iteration -1 is each run's latest."""
    match = None if side in session.manifest.runs else _RANGE.fullmatch(side)
    selection = selection.narrowed(*_named(session, match[1] if match else side, view))
    if not match:
        return selection
    first, last = (int(each) if each else None for each in (match[2], match[4] if match[3] else match[2]))
    return within(session, selection, first, last, ["run"], view)


def within(
    session: Session,
    selection: Selection,
    first: int | None,
    last: int | None,
    keys: Sequence[str],
    view: str = "episodes",
) -> Selection:
    """The selection from one iteration to another. A negative one counts back among those of each group of `keys`."""
    if min(first or 0, last or 0) >= 0:
        return selection.narrowed(_between(first, last, []))
    group = f"hash({', '.join(map(sql_name, keys))})"
    rows, parameters = session.selected(selection.narrowed("iteration IS NOT NULL"), view, joined=True)
    found = session.fetch(f"SELECT {group}, list(DISTINCT iteration) {rows} GROUP BY 1 ORDER BY 1", parameters)
    ranges = {key: _between(first, last, sorted(known)) for key, known in found}
    if len(set(ranges.values())) < 2:
        return selection.narrowed(next(iter(ranges.values()), "false"))
    return selection.narrowed(f"CASE {group} {' '.join(f'WHEN {key} THEN {own}' for key, own in ranges.items())} END")


def runs_of(session: Session, side: str) -> list[str]:
    if side in session.manifest.runs:
        return [side]
    rows, parameters = session.selected(narrowed(session, Selection(), side))
    return session.fetch(f"SELECT DISTINCT run {rows} ORDER BY run", parameters).column("run")


def missing_run(session: Session, side: str) -> list[str]:
    name = side if side in session.manifest.runs else split_range(side)[0]
    is_absent = name and "=" not in name and name not in session.manifest.runs
    return [f"The store has no run '{name}'. {did_you_mean(name, session.manifest.runs)}"] if is_absent else []


def _between(first: int | None, last: int | None, known: list[int]) -> str:
    if last is not None and last < 0:
        last = known[last] if -last <= len(known) else -1
    if first is not None and first < 0:
        first = known[first] if -first <= len(known) else None
    bounds = [f"iteration {sign} {bound}" for sign, bound in ((">=", first), ("<=", last)) if bound is not None]
    return " AND ".join(bounds) or "iteration IS NOT NULL"


def _named(session: Session, text: str, view: str) -> list[str]:
    if text in session.manifest.runs or (text and "=" not in text):
        return [f"run = {sql_text(text)}"]
    own, labels = ({name.lower(): name for name in session.columns(each)} for each in (view, "episodes"))
    conditions: list[str] = []
    of_episodes: list[str] = []
    for part in filter(None, re.split(r",(?=[^,=]+=)", text)):
        name, _, value = (each.strip() for each in part.partition("="))
        if name.lower() not in own | labels:
            raise UsageError(f"'{part}': there is no column or label '{name}'. {did_you_mean(name, labels.values())}")
        if name.lower() in ("seed", "iteration") and not value.isdecimal():
            raise UsageError(f"'{part}': the {name} is a whole number from 0 up.")
        (conditions if name.lower() in own else of_episodes).append(f"{sql_name(name)} = {sql_text(value)}")
    # Time has no labels. It goes with the runs whose episodes have them.
    return conditions + [f"run IN (SELECT run FROM episodes WHERE {' AND '.join(of_episodes)})"] * bool(of_episodes)
