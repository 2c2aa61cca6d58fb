"""Whether a candidate is better or worse than a baseline."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

from rollscope.errors import UsageError, counted, did_you_mean
from rollscope.metrics.statistics import NOTHING, Observed, alpha_of, natural_unit, unit_notes
from rollscope.query.result import Result
from rollscope.query.selection import Selection, Unit
from rollscope.query.session import Session
from rollscope.statistics.intervals import Sample, Test, difference, holm, more_cautious, newcombe, one_sample, welch
from rollscope.verdicts import side_samples
from rollscope.verdicts.sides import missing_run, narrowed
from rollscope.verdicts.verdict import Judged, overall

METRICS = ("reward", "success", "length", "time")
_FAILING = {"regressed": ("regressed",), "inconclusive": ("regressed", "inconclusive")}
_COLUMNS = (
    {"metric": "VARCHAR"}
    | dict.fromkeys(("candidate", "baseline", "delta", "ci_low", "ci_high", "p_value"), "DOUBLE")
    | {"unit": "VARCHAR", "n_candidate": "BIGINT", "n_baseline": "BIGINT", "test": "VARCHAR", "verdict": "VARCHAR"}
)


@dataclass(frozen=True)
class Comparison:
    """Each field is the command-line argument or option of the same name."""

    candidate: str
    baseline: str
    metric: str = "reward"
    success_threshold: float | None = None
    margin: float | None = None
    paired: bool = False
    unit: Unit | None = None
    better: Literal["higher", "lower"] | None = None
    confidence: float = 0.95
    fail_on: Literal["regressed", "inconclusive"] = "regressed"

    def __post_init__(self) -> None:
        alpha_of(self.confidence)
        if self.metric not in METRICS:
            raise UsageError(f"There is no metric '{self.metric}'. {did_you_mean(self.metric, METRICS)}")
        if self.fail_on not in _FAILING:
            raise UsageError(f"--fail-on is {' or '.join(_FAILING)}.")
        if self.margin is not None and not 0 <= self.margin < math.inf:
            raise UsageError("--margin is a size in the metric's own unit, from 0 up.")
        if self.metric == "time" and self.unit not in (None, "runs"):
            raise UsageError("Time is compared over iterations, or over runs.")

    @property
    def sign(self) -> int:
        return 1 if (self.better or ("lower" if self.metric in ("length", "time") else "higher")) == "higher" else -1


def compare(session: Session, selection: Selection, asked: Comparison) -> Judged:
    view = "timings" if asked.metric == "time" else "episodes"
    sides = [narrowed(session, selection, side, view) for side in (asked.candidate, asked.baseline)]
    _refuse_overlap(session, sides, view, asked)
    if asked.metric == "time":
        sampled = side_samples.of_time(session, sides)
    else:
        named = dict(zip((asked.candidate, asked.baseline), sides, strict=True))
        sampled = side_samples.of_episodes(session, named, asked.metric, asked.success_threshold)
    keys, candidate, baseline, notes = sampled.keys, sampled.candidate, sampled.baseline, sampled.notes
    for side, groups in ((asked.candidate, candidate), (asked.baseline, baseline)):
        if not any(each.count for each in groups.values()):
            hint = " Pass --success-threshold." * (asked.metric == "success" and bool(groups))
            notes += missing_run(session, side) or [f"'{side}' selects nothing with a known {asked.metric}.{hint}"]
        elif left_out := sum(each.left_out for each in groups.values()):
            notes.append(f"Left out of '{side}': {counted(left_out, 'episode')} with no finite, known {asked.metric}.")

    names = sorted(candidate.keys() | baseline.keys(), key=lambda row: [(each is None, each) for each in row]) or [
        (None,) * len(keys)
    ]
    judged = [_tested(candidate.get(name, NOTHING), baseline.get(name, NOTHING), asked, notes) for name in names]
    tested = [(record, test) for record, test in judged if test]
    alpha = alpha_of(asked.confidence)
    for (record, test), (p_value, level) in zip(tested, holm([test.p_value for _, test in tested], alpha), strict=True):
        low, high = test.interval(level)
        verdict = _verdict(
            asked.sign * test.delta, min(asked.sign * low, asked.sign * high), p_value < alpha, asked.margin
        )
        if not record["is_sound"] and verdict != "regressed":
            verdict = "inconclusive"
        record |= {"delta": test.delta, "ci_low": low, "ci_high": high, "p_value": p_value, "verdict": verdict}
    rows = [(*name, *map(record.get, _COLUMNS)) for name, (record, _) in zip(names, judged, strict=True)]
    outcomes = (
        "failed"
        if test and record["verdict"] in _FAILING[asked.fail_on]
        else "passed"
        if record["is_sound"]
        else "undecided"
        for record, test in judged
    )
    result = Result(keys | _COLUMNS, rows, session.warnings).warn(*notes)
    return Judged(result, overall(outcomes), all(record["is_sound"] for record, _ in judged))


def _verdict(gain: float, least_gain: float, is_significant: bool, margin: float | None) -> str:
    if is_significant and gain > 0:
        return "improved"
    if margin is not None and least_gain >= -margin:
        return "no_worse"
    return "regressed" if is_significant else "inconclusive"


def _tested(
    candidate: Observed, baseline: Observed, asked: Comparison, notes: list[str]
) -> tuple[dict[str, Any], Test | None]:
    unit = asked.unit or _unit(candidate, baseline, asked)
    if asked.paired and unit == "episodes":
        raise UsageError("--paired needs seeds or prompts to pair by. Label the runs with their seeds.")
    if (
        asked.metric == "length"
        and candidate.count
        and baseline.count
        and (candidate.measured_in != baseline.measured_in or "," in (candidate.measured_in or ""))
    ):
        raise UsageError(
            f"Lengths in {candidate.measured_in} cannot be compared with lengths in {baseline.measured_in}."
        )
    mine, theirs = candidate.means.get(unit, {}), baseline.means.get(unit, {})
    shared = sorted(mine.keys() & theirs.keys() - {""})
    paired = asked.paired or (unit == "prompts" and len(shared) >= max(2, min(len(mine), len(theirs)) / 2))
    if paired:
        if alone := len(mine) + len(theirs) - 2 * len(shared):
            notes.append(f"Left out of a paired test: {alone:,} {unit} that only one side has.")
        candidate, baseline = (
            replace(side, means={unit: {key: side.means[unit][key] for key in shared}})
            for side in (candidate, baseline)
        )

    record = {
        "metric": asked.metric,
        "unit": unit,
        "n_candidate": candidate.size(unit),
        "n_baseline": baseline.size(unit),
        "verdict": "inconclusive",
        "is_sound": False,
    }
    first, second = candidate.sample(unit), baseline.sample(unit)
    if not (first and second and math.isfinite(first.variance + second.variance)):
        hint = " For these very seeds alone, pass --unit episodes." * (
            unit == "seeds" and not paired and bool(candidate.count and baseline.count)
        )
        notes.append(f"Too little data for a verdict: each side needs two {unit} or more.{hint}")
        return record, None
    notes += unit_notes(unit, candidate, baseline)
    if not (is_sound := not (candidate.is_patchy or baseline.is_patchy)):
        notes.append("A side leaves out more than a tenth of its episodes, so it cannot pass.")
    differences = Sample.of([difference(mine[key], theirs[key]) for key in shared]) if paired else None
    name, test = ("paired t", one_sample(differences)) if differences else ("Welch", welch(first, second))
    if asked.metric == "success":
        rates = newcombe(replace(first, n=candidate.count), replace(second, n=baseline.count))
        if unit == "episodes":
            name, test = "Newcombe", rates
        elif not (differences and differences.variance):
            # Units that all agree have no spread, but prove no more than their episodes would if independent.
            test = more_cautious(test, rates)
    return record | {"candidate": first.mean, "baseline": second.mean, "test": name, "is_sound": is_sound}, test


def _unit(candidate: Observed, baseline: Observed, asked: Comparison) -> str:
    """Runs stand in for seeds that are not known, where each side has several."""
    finest = "iterations" if asked.metric == "time" else natural_unit(candidate, baseline)
    if finest not in ("episodes", "iterations"):
        return finest
    if asked.paired and asked.metric != "time":
        has_seeds = any(side.means.get("seeds", {}).keys() - {""} for side in (candidate, baseline))
        return "seeds" if has_seeds or not (candidate.count and baseline.count) else finest
    return "runs" if min(candidate.size("runs"), baseline.size("runs")) > 1 else finest


def _refuse_overlap(session: Session, sides: list[Selection], view: str, asked: Comparison) -> None:
    rows, parameters = session.selected(sides[0].narrowed(sides[1].where or "true"), view)
    if asked.candidate == asked.baseline or session.fetch(f"SELECT 1 {rows} LIMIT 1", parameters).rows:
        raise UsageError("The candidate and the baseline overlap. Narrow them, as in RUN@1..10 and RUN@11..20.")
