"""Whether a candidate is better or worse than a baseline."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any, Literal

from rollscope.analysis.result import Result, Row
from rollscope.analysis.samples import NOTHING, Observed, Unit, alpha_of, natural_unit, observe, unit_notes
from rollscope.analysis.selection import Selection
from rollscope.analysis.session import Session
from rollscope.analysis.sides import missing_run, narrowed
from rollscope.analysis.verdict import Judged, overall
from rollscope.errors import UsageError, counted, did_you_mean, listing
from rollscope.statistics.intervals import Sample, Test, holm, newcombe, one_sample, welch

METRICS = ("reward", "success", "length", "time")
_COLUMNS = (
    {"metric": "VARCHAR"}
    | dict.fromkeys(("candidate", "baseline", "delta", "ci_low", "ci_high", "p_value"), "DOUBLE")
    | {"unit": "VARCHAR", "n_candidate": "BIGINT", "n_baseline": "BIGINT", "test": "VARCHAR", "verdict": "VARCHAR"}
)
Groups = dict[Row, Observed]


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
    fail_on: tuple[str, ...] = ("regressed",)

    def __post_init__(self) -> None:
        alpha_of(self.confidence)
        if self.metric not in METRICS:
            raise UsageError(f"There is no metric '{self.metric}'. {did_you_mean(self.metric, METRICS)}")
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
    _refuse_overlap(session, sides, view)
    keys, candidate, baseline, notes = (_times if asked.metric == "time" else _episodes)(session, sides, asked)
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
        record |= {"delta": test.delta, "ci_low": low, "ci_high": high, "p_value": p_value, "verdict": verdict}
    rows = [(*name, *map(record.get, _COLUMNS)) for name, (record, _) in zip(names, judged, strict=True)]
    outcomes = (
        "undecided" if not test else "failed" if record["verdict"] in asked.fail_on else "passed"
        for record, test in judged
    )
    return Judged(Result(keys | _COLUMNS, rows, session.warnings).warn(*notes), overall(outcomes))


def _verdict(gain: float, least_gain: float, is_significant: bool, margin: float | None) -> str:
    if is_significant and gain > 0:
        return "improved"
    if margin is not None and least_gain >= -margin:
        return "no_worse"
    return "regressed" if is_significant else "inconclusive"


def _tested(
    candidate: Observed, baseline: Observed, asked: Comparison, notes: list[str]
) -> tuple[dict[str, Any], Test | None]:
    if asked.metric == "time":
        unit: str = asked.unit or ("runs" if min(candidate.size("runs"), baseline.size("runs")) > 1 else "iterations")
    else:
        unit = asked.unit or ("seeds" if asked.paired else natural_unit(candidate, baseline))
    if asked.paired and unit == "episodes":
        raise UsageError("--paired needs seeds, runs or prompts to pair by.")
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
    }
    first, second = candidate.sample(unit), baseline.sample(unit)
    if not (first and second and math.isfinite(first.variance + second.variance)):
        hint = " For these very seeds alone, pass --unit episodes." * (
            unit == "seeds" and bool(candidate.count and baseline.count)
        )
        notes.append(f"Too little data for a verdict: each side needs two {unit} or more.{hint}")
        return record, None
    notes += unit_notes(unit, candidate, baseline)
    if paired:
        name, test = "paired t", one_sample(Sample.of([mine[key] - theirs[key] for key in shared]))
    elif asked.metric == "success" and unit == "episodes":
        name, test = "Newcombe", newcombe(first, second)
    else:
        name, test = "Welch", welch(first, second)
    return record | {"candidate": first.mean, "baseline": second.mean, "test": name}, test


def _episodes(
    session: Session, sides: list[Selection], asked: Comparison
) -> tuple[dict[str, str], Groups, Groups, list[str]]:
    apart, notes = session.apart(replace(sides[0], where=" OR ".join(f"({side.where or 'true'})" for side in sides)))
    if any("split" in side.words() for side in sides) and all(session.apart(side)[0] == side for side in sides):
        apart, notes = sides[0], ()  # Each side names its own split.
    (keys, candidate), (_, baseline) = (
        observe(session, replace(side, by=apart.by), asked.metric, asked.success_threshold) for side in sides
    )
    envs = [
        set(session.fetch(f"SELECT DISTINCT env {rows}", parameters).column("env"))
        for rows, parameters in map(session.selected, sides)
    ]
    if len(pooled := (envs[0] | envs[1]) - {None}) > 1 and "env" not in keys:
        notes += (f"Several envs are pooled: {listing(sorted(pooled), 3)}. Use --by env, or `rollscope aggregate`.",)
    return keys, candidate, baseline, list(notes)


def _times(
    session: Session, sides: list[Selection], asked: Comparison
) -> tuple[dict[str, str], Groups, Groups, list[str]]:
    """A profiler slows what it traces, so both sides take the same basis: the one that has more of both."""
    by = sides[0].by or ("task",)
    if {key.lower() for key in by} & {"run", "iteration", "basis", "attributed"}:
        raise UsageError("Time is compared --by task, role or rank.")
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
    return keys, groups[0], groups[1], [f"Times are wall seconds per iteration, from the {basis}."]


def _timed(by_run: dict[str, dict[int, float]]) -> Observed:
    each = {
        f"{run} {number}" if len(by_run) > 1 else str(number): value
        for run, own in by_run.items()
        for number, value in own.items()
    }
    runs = {run: math.fsum(own.values()) / len(own) for run, own in by_run.items()}
    return Observed({"iterations": each, "runs": runs}, count=len(each))


def _refuse_overlap(session: Session, sides: list[Selection], view: str) -> None:
    both = replace(sides[0], where=" AND ".join(f"({side.where or 'true'})" for side in sides))
    rows, parameters = session.selected(both, view)
    if session.fetch(f"SELECT 1 {rows} LIMIT 1", parameters).rows:
        raise UsageError("The candidate and the baseline overlap. Narrow them, as in RUN@1..10 and RUN@11..20.")
