"""One side of a comparison: a run or some labels, and perhaps a range of iterations."""

import re
from dataclasses import replace

from rollscope.analysis.selection import Selection
from rollscope.analysis.session import Session
from rollscope.errors import UsageError, did_you_mean
from rollscope.plaintext import sql_name, sql_text

_RANGE = re.compile(r"(.*)@(-?\d{1,18})?(?:(\.\.|:|-)(-?\d{1,18})?)?")


def narrowed(session: Session, selection: Selection, side: str, view: str = "episodes") -> Selection:
    """`side` is RUN or NAME=VALUE,NAME=VALUE, then perhaps @FIRST..LAST. Iteration -1 is the latest."""
    match = None if side in session.manifest.runs else _RANGE.fullmatch(side)
    conditions = [f"({selection.where}\n)"] * bool(selection.where) + _named(session, match[1] if match else side, view)
    selection = replace(selection, where=" AND ".join(conditions) or None)
    if not match:
        return selection
    first, last = (int(each) if each else None for each in (match[2], match[4] if match[3] else match[2]))
    return within(session, selection, first, last, view)


def within(
    session: Session, selection: Selection, first: int | None, last: int | None, view: str = "episodes"
) -> Selection:
    """The selection from one iteration to another. A negative one counts back among those that it has."""
    if min(first or 0, last or 0) < 0:
        rows, parameters = session.selected(selection, view)
        known = session.fetch(f"SELECT DISTINCT iteration {rows} ORDER BY 1", parameters).column("iteration")
        known = [each for each in known if each is not None]
        if last is not None and last < 0:
            last = known[last] if -last <= len(known) else -1
        if first is not None and first < 0:
            first = known[first] if -first <= len(known) else None
    bounds = [
        "iteration IS NOT NULL",
        *[f"iteration >= {first}"] * (first is not None),
        *[f"iteration <= {last}"] * (last is not None),
    ]
    return replace(selection, where=" AND ".join([f"({selection.where}\n)"] * bool(selection.where) + bounds))


def runs_of(session: Session, side: str) -> list[str]:
    if side in session.manifest.runs:
        return [side]
    rows, parameters = session.selected(narrowed(session, Selection(), side))
    return session.fetch(f"SELECT DISTINCT run {rows} ORDER BY run", parameters).column("run")


def missing_run(session: Session, side: str) -> list[str]:
    name = match[1] if side not in session.manifest.runs and (match := _RANGE.fullmatch(side)) else side
    is_absent = name and "=" not in name and name not in session.manifest.runs
    return [f"The store has no run '{name}'. {did_you_mean(name, session.manifest.runs)}"] if is_absent else []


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
        (conditions if name.lower() in own else of_episodes).append(f"{sql_name(name)} = {sql_text(value)}")
    # Time has no labels. It goes with the runs whose episodes have them.
    return conditions + [f"run IN (SELECT run FROM episodes WHERE {' AND '.join(of_episodes)})"] * bool(of_episodes)
