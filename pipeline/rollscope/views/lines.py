"""Fetches the points of many lines in one query, since planning a query costs more than a small curve does."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import msgspec

from rollscope.metrics.scalars.trials import Trial
from rollscope.metrics.scalars.values import Values
from rollscope.query.result import Row
from rollscope.query.session import Session

# A line's points, as a list for each column of the macro _lines.
Points = dict[str, list[Any]]
_QUERY = """
WITH _drawn_trials AS MATERIALIZED (
    SELECT unnest(
        from_json($trials, '[{{"run": "VARCHAR", "trial": "VARCHAR", "_trial": "INTEGER"}}]'), recursive := true
    )
),
_uses AS MATERIALIZED (
    SELECT unnest(
        from_json($uses, '[{{"_metric": "INTEGER", "_of": "INTEGER", "_number": "INTEGER", "_by_time": "BOOLEAN"}}]'),
        recursive := true
    ), unnest(range($count)) AS _trial
),
_members AS MATERIALIZED (SELECT true AS _all, _trial, _number, _number AS _group FROM _uses),
_member_values AS (
    SELECT u._trial, v.iteration, v.value, if(u._by_time, v.elapsed_s, v.iteration) AS elapsed_s
    FROM ({values}) AS v JOIN _uses AS u ON u._metric = v._metric AND u._of = v._trial
),
_in_view AS (FROM _member_values WHERE elapsed_s BETWEEN $first AND $last)
FROM _lines({points:d}, '_members', '_in_view')"""


@dataclass(frozen=True)
class Wanted:
    """One line: the mean of a metric over some trials."""

    values: Values
    trials: Sequence[Trial]
    is_by_time: bool


def points_of(
    session: Session, lines: Sequence[Wanted], most_points: int, stretch: tuple[float, float]
) -> list[Points | None]:
    """For each line, its points within a stretch of its axis. None if it has none there."""
    if not lines:
        return []
    metrics = {line.values.metric: line.values for line in lines}
    metric_numbers = {metric: number for number, metric in enumerate(metrics)}
    trial_numbers: dict[Trial, int] = {}
    uses = []
    for number, line in enumerate(lines):
        of_line = {"_metric": metric_numbers[line.values.metric], "_number": number, "_by_time": line.is_by_time}
        uses += [of_line | {"_of": trial_numbers.setdefault(trial, len(trial_numbers))} for trial in line.trials]
    trials = [{"run": trial.run, "trial": trial.trial, "_trial": number} for trial, number in trial_numbers.items()]

    parameters: dict[str, Any] = {"first": stretch[0], "last": stretch[1], "count": len(uses)}
    parameters |= {"trials": msgspec.json.encode(trials).decode(), "uses": msgspec.json.encode(uses).decode()}
    queries = []
    for metric, values in metrics.items():
        query, its_parameters = values.query("_drawn_trials")
        queries.append(f"SELECT {metric_numbers[metric]} AS _metric, * FROM ({query})")
        parameters |= its_parameters
    found = session.fetch(_QUERY.format(values=" UNION ALL ".join(queries), points=most_points), parameters)

    points: list[Points | None] = [None] * len(lines)
    for number, rows in groupby(found.rows, key=_line_number):
        points[number] = dict(zip(found.columns, map(list, zip(*rows, strict=True)), strict=True))
    return points


def _line_number(row: Row) -> int:
    number: int = row[0]
    return number
