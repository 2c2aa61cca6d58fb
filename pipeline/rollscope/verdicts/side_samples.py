"""The values on the two sides of a comparison, in groups that are alike."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace

from rollscope.errors import UsageError, listing
from rollscope.metrics.statistics import NOTHING, Observed, observe
from rollscope.query.result import Row
from rollscope.query.selection import Selection
from rollscope.query.session import Session
from rollscope.verdicts.sides import names_column

Groups = dict[Row, Observed]


@dataclass(frozen=True)
class Sampled:
    # The key columns, and their types.
    keys: dict[str, str]
    candidate: Groups
    baseline: Groups
    notes: list[str]


def of_episodes(session: Session, sides: dict[str, Selection], metric: str, threshold: float | None) -> Sampled:
    """Splits are kept apart, and so are envs that the sides do not share, unless the sides are named by those."""
    first, second = sides.values()
    apart, notes = session.apart(replace(first, where=f"({first.where or 'true'}) OR ({second.where or 'true'})"))
    if any(names_column(name, "split") for name in sides) and not any(map(session.mixes_splits, sides.values())):
        apart, notes = first, ()
    mine, theirs = (
        set(session.fetch(f"SELECT DISTINCT env {rows}", parameters).column("env")) - {None}
        for rows, parameters in map(session.selected, sides.values())
    )
    by = apart.by
    if "env" not in map(str.lower, by) and not any(names_column(name, "env") for name in sides):
        if mine and theirs and mine != theirs:
            by = ("env", *by)
            notes += (f"Envs are kept apart, since only one side has {listing(sorted(mine ^ theirs), 3)}.",)
        elif len(envs := sorted(mine | theirs)) > 1:
            notes += (f"Several envs are pooled: {listing(envs, 3)}. Use --by env, or `rollscope aggregate`.",)
    (keys, candidate), (_, baseline) = (
        observe(session, replace(side, by=by), metric, threshold) for side in sides.values()
    )
    return Sampled(keys, candidate, baseline, list(notes))


def of_time(session: Session, sides: list[Selection]) -> Sampled:
    """A profiler slows what it traces, so both sides take the same basis: the one that has more of both."""
    by = sides[0].by or ("task",)
    if sides[0].window or {key.lower() for key in by} & {"run", "iteration", "basis", "attributed"}:
        raise UsageError("Time is compared --by task, role or rank, and in no windows.")
    results = [session.call("task_time", replace(side, by=("run", "iteration", *by)), "timings") for side in sides]
    keys = dict(list(results[0].columns.items())[2 : 2 + len(by)])
    timed = [
        [row for row in result.records() if row["attributed"] and row["iteration"] is not None] for result in results
    ]
    basis = max(
        ("log", "trace"),
        key=lambda name: min(len({(r["run"], r["iteration"]) for r in rows if r["basis"] == name}) for rows in timed),
    )
    groups = []
    for rows in timed:
        seconds: dict[Row, dict[str, dict[int, float]]] = defaultdict(lambda: defaultdict(dict))
        for row in rows:
            if row["basis"] == basis:
                seconds[tuple(row[key] for key in keys)][row["run"]][row["iteration"]] = row["wall_s"]
        groups.append({name: _timed(by_run) for name, by_run in seconds.items()})
    notes = [f"Times are wall seconds per iteration, from the {basis}."]
    # Validation and checkpoints come every so many iterations, and must not keep the other tasks from a verdict.
    names = groups[0].keys() | groups[1].keys()
    rare = {name for name in names if any(side.get(name, NOTHING).count < 2 for side in groups)}
    if rare and rare != names:
        groups = [{name: each for name, each in side.items() if name not in rare} for side in groups]
        listed = listing(sorted(" ".join(map(str, name)) for name in rare))
        notes.append(f"Left out, with fewer than two iterations on a side: {listed}.")
    return Sampled(keys, groups[0], groups[1], notes)


def _timed(by_run: dict[str, dict[int, float]]) -> Observed:
    each = {
        f"{run} {number}" if len(by_run) > 1 else str(number): value
        for run, own in by_run.items()
        for number, value in own.items()
    }
    runs = {run: math.fsum(own.values()) / len(own) for run, own in by_run.items()}
    return Observed({"iterations": each, "runs": runs}, count=len(each))
