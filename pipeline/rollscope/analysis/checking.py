"""Holds figures against thresholds, and the data's age against a limit."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import fields
from datetime import UTC, datetime
from typing import Any

from rollscope.analysis import confidence, evaluation, groups
from rollscope.analysis.result import Result
from rollscope.analysis.rules import Rule
from rollscope.analysis.selection import Selection
from rollscope.analysis.session import Session
from rollscope.analysis.sides import within
from rollscope.analysis.verdict import Judged, overall
from rollscope.errors import UsageError, did_you_mean
from rollscope.options import seconds

_COLUMNS = {
    "selection": "VARCHAR",
    "figure": "VARCHAR",
    "value": "DOUBLE",
    "bound": "VARCHAR",
    "limit": "DOUBLE",
    "verdict": "VARCHAR",
}
_OF_REPORT = [field.name for field in fields(evaluation.Summary) if field.name != "length_unit"]
_OF_INTERVALS = [name for name in confidence.COLUMNS if name != "unit"]
_OF_GROUPS = ["groups", "singletons", "zero_advantage", "zero_advantage_share", "all_wrong", "all_right"]
Record = dict[str, Any]


def check(session: Session, rules: Sequence[Rule], *, pool_splits: bool = False) -> Judged:
    rules = [rule for rule in rules if not rule.is_empty]
    if not rules:
        raise UsageError("There is nothing to check. Pass --min, --max, --max-age or --rules.")
    records: list[Record] = []
    notes = list(session.warnings)
    for rule in rules:
        selection = Selection.of(rule.run, rule.where, rule.by, pool_splits)
        label = " ".join(filter(None, (*selection.runs, rule.where, f"last {rule.last}" if rule.last else None)))
        # A run that never wrote anything is no slip of the user's: it is what a gate is for.
        if absent := [run for run in selection.runs if run not in session.manifest.runs]:
            notes += [f"The store has no run '{run}'. {did_you_mean(run, session.manifest.runs)}" for run in absent]
            records.append({"selection": label, "figure": "episodes", "verdict": "undecided"})
            continue
        if rule.last is not None:
            if rule.last < 1:
                raise UsageError("--last is a number of iterations, from 1 up.")
            selection = within(session, selection, -rule.last, None)
        records += _thresholds(session, selection, rule, label, notes)
        if rule.max_age is not None:
            records += _ages(session, selection, seconds(rule.max_age), notes)
    return Judged(Result.of(_COLUMNS, records).warn(*notes), overall(record["verdict"] for record in records))


def _thresholds(session: Session, selection: Selection, rule: Rule, label: str, notes: list[str]) -> Iterator[Record]:
    results: dict[str, tuple[Result, str]] = {}
    for bound, limits in (("min", rule.min), ("max", rule.max)):
        for figure, limit in limits.items():
            if math.isnan(limit):
                raise UsageError(f"The limit on {figure} cannot be NaN.")
            family = _family(figure)
            result, size = results[family] = results.get(family) or _figures(session, selection, rule, family)
            notes += result.warnings
            keys = list(result.columns)[: list(result.columns).index("k" if family.startswith("pass") else size)]
            for row in result.records() or [dict.fromkeys(result.columns)]:
                # With no episodes the report's figures are 0, which must not satisfy a limit.
                value = row["pass_at_k" if family.startswith("pass") else figure] if row[size] else None
                holds = value is not None and (value >= limit if bound == "min" else value <= limit)
                yield {
                    "selection": " ".join(filter(None, [label, *(f"{key}={row[key]}" for key in keys)])) or "all",
                    "figure": figure,
                    "value": value and float(value),
                    "bound": bound,
                    "limit": float(limit),
                    "verdict": "undecided" if value is None else "passed" if holds else "failed",
                }


def _family(figure: str) -> str:
    for family, names in (("report", _OF_REPORT), ("intervals", _OF_INTERVALS), ("groups", _OF_GROUPS)):
        if figure in names:
            return family
    if not re.fullmatch(r"pass_at_[1-9]\d{0,8}", figure):
        known = [*_OF_REPORT, *_OF_INTERVALS, *_OF_GROUPS, "pass_at_1"]
        raise UsageError(f"There is no figure '{figure}'. {did_you_mean(figure, known)}")
    return figure


def _figures(session: Session, selection: Selection, rule: Rule, family: str) -> tuple[Result, str]:
    """A table with the family's figures, and its column that counts what they are of."""
    if family == "report":
        return evaluation.evaluate(session, selection, rule.success_threshold), "episodes"
    if family == "intervals":
        return confidence.evaluate_with_intervals(session, selection, rule.success_threshold), "episodes"
    rules = groups.Rules(rule.success_threshold)
    if family == "groups":
        return groups.groups(session, selection, rules), "groups"
    return groups.pass_at_k(session, selection, rules, [int(family.removeprefix("pass_at_"))]), "groups"


def _ages(session: Session, selection: Selection, limit: float, notes: list[str]) -> Iterator[Record]:
    """By when the files were written, not by when they were ingested. Each named run must be fresh."""
    rows, parameters = session.selected(selection)
    selected = f"(run, source) IN (SELECT (run, source) {rows})"
    if not selection.where:
        selected += " OR run NOT IN (SELECT run FROM sources WHERE episodes > 0)"  # A run of logs or traces alone.
    newest: dict[str, datetime | None] = dict(
        session.fetch(f"SELECT run, max(modified) FROM sources WHERE {selected} GROUP BY run", parameters).rows
    )
    for run in selection.runs or [None]:
        times = [time for name, time in newest.items() if time and run in (None, name)]
        age = round((datetime.now(UTC) - max(times).replace(tzinfo=UTC)).total_seconds(), 1) if times else None
        is_fresh = age is not None and age <= limit
        if not is_fresh:
            subject = f"Run '{run}'" if run else "The selection"
            notes.append(
                f"{subject} was last written at {max(times):%Y-%m-%d %H:%M} UTC."
                if times
                else f"{subject} has no file to tell its age."
            )
        yield {
            "selection": run or "all",
            "figure": "age_s",
            "value": age,
            "bound": "max",
            "limit": limit,
            "verdict": "passed" if is_fresh else "undecided",
        }
