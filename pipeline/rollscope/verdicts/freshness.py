"""Whether a gate is looking at current data: how old its files are, and whether some are left from an earlier run."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from rollscope.errors import counted, listing
from rollscope.plaintext import sql_name
from rollscope.query.selection import Selection, label_of
from rollscope.query.session import Session

# The clocks of a file server and its clients may differ by this many seconds.
_CLOCK_SKEW = 600


def ages(session: Session, selection: Selection, limit: float, notes: list[str]) -> Iterator[dict[str, Any]]:
    """By when the files were written, not by when they were ingested. Each named run and each group must be fresh."""
    for name, newest in _newest(session, selection).items():
        age = round((datetime.now(UTC) - newest.replace(tzinfo=UTC)).total_seconds(), 1) if newest else None
        is_fresh = age is not None and -_CLOCK_SKEW <= age <= limit
        subject = f"'{name}'" if name else "The selection"
        if newest is None:
            notes.append(f"{subject} has no file to tell its age.")
        elif not is_fresh:
            future = ", which is in the future. Check the clocks" * (age is not None and age < 0)
            notes.append(f"{subject} was last written at {newest:%Y-%m-%d %H:%M} UTC{future}.")
        yield {
            "selection": name or "all",
            "figure": "age_s",
            "value": age,
            "bound": "max",
            "limit": limit,
            "verdict": "passed" if is_fresh else "undecided",
        }


def leftovers(session: Session, runs: Sequence[str], absent_ids: Collection[int]) -> tuple[list[str], bool]:
    """Notes on the runs' sources that an ingest did not find, and whether those hold a run's latest iterations."""
    if not absent_ids:
        return [], False
    stored = session.fetch(
        "SELECT run, source, source_id, coalesce(last, -1) FROM sources JOIN "
        "(SELECT run, source, max(iteration) AS last FROM _stored('episodes') WHERE run IN $runs GROUP BY ALL) "
        "USING (run, source) ORDER BY source_id",
        {"runs": list(runs)},
    )
    notes, is_ahead = [], False
    for run in runs:
        present: dict[str, int] = {}
        absent: dict[str, int] = {}
        for _, source, number, last in (row for row in stored if row[0] == run):
            (absent if number in absent_ids else present)[source] = last
        if absent:
            ahead = max(absent.values()) > max(present.values(), default=-1)
            is_ahead |= ahead
            notes.append(
                f"Run '{run}' also holds {counted(len(absent), 'source')} not under PATH: {listing(absent, 3)}. "
                + "They have its latest iterations, so no gate passes. " * ahead
                + "If they are of an earlier training run, give each its own --run."
            )
    return notes, is_ahead


def _newest(session: Session, selection: Selection) -> dict[str, datetime | None]:
    by = [key for key in session.checked(selection).by if key not in ("run", "iteration")]
    is_by_run = bool(selection.runs) or "run" in map(str.lower, selection.by)
    rows, parameters = session.selected(replace(selection, by=tuple(by)))
    keys = "".join(f", {sql_name(key)} AS _{index}" for index, key in enumerate(by))
    files = f"SELECT DISTINCT run, source{keys} {rows}"
    if not selection.where:  # A run of logs or traces alone has no episode to select.
        files += (
            " UNION ALL BY NAME SELECT run, source FROM sources WHERE run NOT IN "
            f"(SELECT run FROM sources WHERE episodes > 0){' AND run IN $runs' * bool(selection.runs)}"
        )
    found = session.fetch(
        f"SELECT f.* EXCLUDE (source), max(modified) FROM ({files}) AS f JOIN sources USING (run, source) "
        "GROUP BY ALL ORDER BY ALL",
        parameters,
    )
    newest: dict[str, datetime | None] = {}
    for run, *values, modified in found:
        name = label_of(run if is_by_run else "", dict(zip(by, values, strict=True)))
        newest[name] = max(filter(None, (newest.get(name), modified)), default=None)
    seen = {row[0] for row in found}
    return newest | dict.fromkeys(run for run in selection.runs if run not in seen) or {"": None}
