"""Whether a gate is looking at current data: how old its files are, and whether some are left from an earlier run."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from rollscope.errors import counted, listing
from rollscope.notices import Notice
from rollscope.plaintext import sql_name
from rollscope.query.result import Record
from rollscope.query.selection import Selection, label_of
from rollscope.query.session import Session
from rollscope.verdicts.trial_values import has_only_logs

# The clocks of a file server and its clients may differ by this many seconds.
_CLOCK_SKEW = 600


@dataclass
class Leftovers:
    """The sources that some runs still hold, although an ingest no longer found them."""

    notices: list[Notice]
    # They hold a run's latest iterations, so a gate would judge an earlier training run.
    are_ahead: bool = False


def ages(session: Session, selection: Selection, limit: float, notices: list[Notice]) -> Iterator[Record]:
    """By when the files were written, not by when they were ingested. Each named run and each group must be fresh."""
    for name, newest in _newest(session, selection).items():
        row: Record = {"selection": name or "all", "figure": "age_s", "bound": "max", "limit": limit}
        subject = f"'{name}'" if name else "The selection"
        if newest is None:
            notices.append(Notice("unknown-age", f"{subject} has no file to tell its age."))
            yield row | {"verdict": "undecided"}
            continue
        age = round((datetime.now(UTC) - newest.replace(tzinfo=UTC)).total_seconds(), 1)
        is_fresh = -_CLOCK_SKEW <= age <= limit
        written = f"{subject} was last written at {newest:%Y-%m-%d %H:%M} UTC"
        if not is_fresh and age < 0:
            notices.append(Notice("written-in-future", f"{written}, which is in the future. Check the clocks."))
        elif not is_fresh:
            notices.append(Notice("stale-data", f"{written}."))
        yield row | {"value": age, "verdict": "passed" if is_fresh else "undecided"}


def leftovers(session: Session, runs: Sequence[str], absent_ids: Collection[int]) -> Leftovers:
    found = Leftovers([])
    if not absent_ids:
        return found
    for run in runs:
        view = "_stored('episodes')" if session.manifest.files_of("episodes", run) else "trainer_metrics"
        stored = session.fetch(
            "SELECT source, source_id, coalesce(last, -1) AS last FROM sources JOIN "
            f"(SELECT run, source, max(iteration) AS last FROM {view} WHERE run = $run GROUP BY ALL) "
            "USING (run, source) ORDER BY source_id",
            {"run": run},
        ).records()
        absent = [row for row in stored if row["source_id"] in absent_ids]
        present = [row for row in stored if row["source_id"] not in absent_ids]
        if not absent:
            continue
        names = tuple(row["source"] for row in absent)
        message = f"Run '{run}' also holds {counted(len(names), 'source')} not under PATH: {listing(names, 3)}. "
        if _last_iteration(absent) > _last_iteration(present):
            found.are_ahead = True
            message += "They have its latest iterations, so no gate passes. "
        message += "If they are of an earlier training run, give each its own --run."
        found.notices.append(Notice("leftover-sources", message, sources=names))
    return found


def _last_iteration(sources: list[Record]) -> int:
    return max((row["last"] for row in sources), default=-1)


def _newest(session: Session, selection: Selection) -> dict[str, datetime | None]:
    """When each group's newest file was written, by the group's label."""
    is_narrowed = selection.where or set(selection.by) - {"run"}
    is_of_logs = is_narrowed and has_only_logs(session, selection)
    view = "trainer_metrics" if is_of_logs else "episodes"
    by = [key for key in session.checked(selection, view).by if key not in ("run", "iteration")]
    is_by_run = bool(selection.runs) or selection.is_by("run")
    rows, parameters = session.selected(replace(selection, by=tuple(by)), view)
    keys = "".join(f", {sql_name(key)} AS _key{index}" for index, key in enumerate(by))
    files = f"SELECT DISTINCT run, source{keys} {rows}"
    if not selection.where and not is_of_logs:  # A run of logs or traces alone has no episode to select.
        files += " UNION ALL BY NAME SELECT run, source FROM sources"
        files += " WHERE run NOT IN (SELECT run FROM sources WHERE episodes > 0)"
        if selection.runs:
            files += " AND run IN $runs"
    found = session.fetch(
        f"SELECT f.* EXCLUDE (source), max(modified) FROM ({files}) AS f JOIN sources USING (run, source) "
        "GROUP BY ALL ORDER BY ALL",
        parameters,
    )
    newest: dict[str, datetime | None] = {}
    for run, *values, modified in found:
        name = label_of(run if is_by_run else "", dict(zip(by, values, strict=True)))
        newest[name] = max(filter(None, (newest.get(name), modified)), default=None)
    for run in selection.runs:
        if run not in found.column("run"):
            newest[run] = None
    return newest or {"": None}
