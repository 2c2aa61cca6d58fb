"""Holds figures against thresholds."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import fields
from typing import Any

from rollscope.errors import UsageError, did_you_mean, listing
from rollscope.metrics import groups
from rollscope.metrics.evaluation import confidence
from rollscope.metrics.evaluation import summary as evaluation
from rollscope.metrics.statistics import observe
from rollscope.options import seconds
from rollscope.query.result import Result, Row
from rollscope.query.selection import Selection, label_of
from rollscope.query.session import Session
from rollscope.verdicts import freshness
from rollscope.verdicts.rules import Rule
from rollscope.verdicts.sides import within
from rollscope.verdicts.verdict import Judged, overall

_COLUMNS = {
    "selection": "VARCHAR",
    "figure": "VARCHAR",
    "value": "DOUBLE",
    "bound": "VARCHAR",
    "limit": "DOUBLE",
    "verdict": "VARCHAR",
}
_OF_REPORT = [field.name for field in fields(evaluation.Summary) if field.name not in ("length_unit", "partly_known")]
_OF_INTERVALS = [name for name in confidence.COLUMNS if name != "unit"]
_OF_GROUPS = ["groups", "singletons", "zero_advantage", "zero_advantage_share", "all_wrong", "all_right"]
_NO_FLAGS = "The episodes have no success flag. Pass --success-threshold."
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
        if lacks := _lacks(session, selection, rule):
            notes += lacks
            records.append({"selection": label or "all", "figure": "episodes", "verdict": "undecided"})
            continue
        if rule.last is not None:
            keys = [key for key in session.checked(selection).by if key != "iteration"]
            selection = within(session, selection, -rule.last, None, ["run", "split", *keys])
        records += _thresholds(session, selection, rule, label, notes)
        if rule.max_age is not None:
            records += freshness.ages(session, selection, seconds(rule.max_age), notes)
    return Judged(Result.of(_COLUMNS, records).warn(*notes), overall(record["verdict"] for record in records))


def _lacks(session: Session, selection: Selection, rule: Rule) -> list[str]:
    """Why the rule cannot cover all that it selects."""
    known = session.manifest.runs
    if absent := [run for run in selection.runs if run not in known]:
        return [f"The store has no run '{run}'. {did_you_mean(run, known)}" for run in absent]
    rows, parameters = session.selected(selection)
    counts: dict[str, int] = dict(
        session.fetch(f"SELECT run, count(iteration) {rows} GROUP BY run ORDER BY run", parameters).rows
    )
    if counts and (rule.min or rule.max) and (empty := [run for run in selection.runs if run not in counts]):
        return [f"No episode of {listing(empty, 4)} is selected."]
    if rule.last is not None and (untimed := [run for run, count in counts.items() if not count]):
        return [f"The episodes of {listing(untimed, 4)} have no iteration, so --last has nothing to go by."]
    return []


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
            patchy = _patchy(session, selection, rule, figure, result)
            for row in result.records() or [dict.fromkeys(result.columns)]:
                # With no episodes the report's figures are 0, which must not satisfy a limit.
                value = row["pass_at_k" if family.startswith("pass") else figure] if row[size] else None
                name = label_of(label, {key: row[key] for key in keys}) or "all"
                if value is None:
                    verdict = "undecided"
                    notes += [_NO_FLAGS] * bool(
                        row[size] and figure == "success_rate" and rule.success_threshold is None
                    )
                elif not (value >= limit if bound == "min" else value <= limit):
                    verdict = "failed"
                elif tuple(row[key] for key in keys) in patchy:
                    verdict = "undecided"
                    notes.append(f"{figure} leaves out more than a tenth of the episodes of '{name}', so cannot pass.")
                else:
                    verdict = "passed"
                yield {
                    "selection": name,
                    "figure": figure,
                    "value": value and float(value),
                    "bound": bound,
                    "limit": float(limit),
                    "verdict": verdict,
                }


def _patchy(session: Session, selection: Selection, rule: Rule, figure: str, result: Result) -> set[Row]:
    """The groups in which too many episodes have no part in the figure."""
    of_reward = figure.endswith("_reward") or figure in ("unit_mean", "ci_low", "ci_high")
    metric = "success" if figure.startswith("success") else "reward" if of_reward else None
    if not metric or not any(row["non_finite"] or row["partly_known"] for row in result.records()):
        return set()
    _, observed = observe(session, session.apart(selection)[0], metric, rule.success_threshold)
    return {key for key, each in observed.items() if each.is_patchy}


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
        settings = rule.given("confidence", "unit")
        return confidence.evaluate_with_intervals(session, selection, rule.success_threshold, **settings), "episodes"
    rules = groups.Rules(**rule.given("success_threshold", "tolerance"))
    if family == "groups":
        return groups.groups(session, selection, rules), "groups"
    return groups.pass_at_k(session, selection, rules, [int(family.removeprefix("pass_at_"))]), "groups"
