"""Says in words why one gate failed, passed or could not tell. Its rows may be of any release, or foreign."""

import math
import re
from collections.abc import Mapping
from itertools import takewhile
from typing import Any, TypeGuard

from rollscope.errors import counted
from rollscope.verdicts.banners import Banner

Row = Mapping[str, Any]

# What keeps a whole gate from passing, by the code of its notice.
_OF_THE_DATA = {
    "source-refused": "a source was refused, so data is missing",
    "in-doubt": "the data disagrees with the run's own figures",
    "check-broke": "a check of the diagnosis ended in an error",
}
# The notices whose own message says why a gate could not tell.
_TELLING = ("no-such-run", "empty-side", "no-episodes", "trials-missing", "too-many-left-out", "no-success-flag")
_SPLIT = re.compile(r"(?:^| )split=(\w+)(?= |$)")
_UNITS = (("days", 86_400), ("hours", 3600), ("minutes", 60))


def is_limit(row: Row) -> bool:
    return {"selection", "figure", "value", "bound", "limit"} <= row.keys()


def is_comparison(row: Row) -> bool:
    return {"metric", "candidate", "baseline", "p_value", "unit", "n_candidate", "n_baseline"} <= row.keys()


def outcomes_of_rows(gate: Banner) -> list[str | None]:
    """What each row did to the gate. None if it says nothing either way."""
    if gate.is_diagnosis:
        worst = "problem" if any(row.get("severity") == "problem" for row in gate.rows) else "note"
        return ["failed" if gate.outcome == "failed" and row.get("severity") == worst else None for row in gate.rows]
    # Without a regression, only --fail-on inconclusive can have failed a comparison.
    is_strict = gate.outcome == "failed" and not any(row.get("verdict") == "regressed" for row in gate.rows)
    return [_outcome_of(row, is_strict) for row in gate.rows]


def _outcome_of(row: Row, is_strict: bool) -> str | None:
    verdict = row.get("verdict")
    if verdict in ("failed", "regressed"):
        return "failed"
    if verdict in ("passed", "improved", "no_worse"):
        return "passed"
    if verdict == "inconclusive" and row.get("p_value") is not None:
        return "failed" if is_strict else None
    return "undecided" if verdict in ("undecided", "inconclusive") else None


def failures(gate: Banner) -> list[str]:
    """Of a gate that failed."""
    return [_failure(gate, row) for row in _rows_that(gate, "failed")] or [f"the gate '{gate.name}' did not pass"]


def doubts(gate: Banner) -> list[str]:
    """Why a gate, or some of its rows, could not tell."""
    codes = {notice.code for notice in gate.notices}
    found = [words for code, words in _OF_THE_DATA.items() if code in codes]
    rows = _rows_that(gate, "undecided")
    found += [_staleness(row) for row in rows if is_limit(row) and row["figure"] == "age_s"]
    if gate.outcome != "undecided" and not rows:
        return found
    found += [notice.message.rstrip(". ") for notice in gate.notices if notice.code in _TELLING]
    found += [_too_few(gate, row) for row in rows if is_comparison(row) and _has_too_few(row)]
    if not found and "leftover-sources" in codes and not rows:
        found.append("the latest iterations are of files that are no longer under PATH")
    if not found and gate.is_diagnosis:
        found.append("no check of the diagnosis has the data that it needs")
    if not found:
        found += [f"{_figure(row)} is unknown{_place(gate, row)}" for row in rows if _is_unknown(row)]
    return found or [f"the gate '{gate.name}' could not tell"]


def success(gate: Banner) -> str:
    """Of a gate that passed. It claims no more than the gate has shown."""
    if gate.is_diagnosis:
        return "the diagnosis found no problem"
    if gate.rows and all(map(is_limit, gate.rows)):
        return "the limit holds" if len(gate.rows) == 1 else f"all {len(gate.rows):,} limits hold"
    if not gate.rows or not all(map(is_comparison, gate.rows)):
        return f"the gate '{gate.name}' passed"
    candidate, baseline = sides_of(gate)
    verdicts = [row.get("verdict") for row in gate.rows]
    if verdicts.count("improved") == len(verdicts):
        return f"{candidate} improved on {baseline}"
    words = f"{candidate} shows no regression from {baseline}"
    if unsure := verdicts.count("inconclusive"):
        words += f" ({unsure:,} of {counted(len(verdicts), 'comparison')} inconclusive)"
    return words


def sides_of(gate: Banner) -> tuple[str, str]:
    if gate.sides is None:
        return "the candidate", "the baseline"
    candidate, baseline = gate.sides
    return f"'{candidate}'", f"'{baseline}'"


def _rows_that(gate: Banner, outcome: str) -> list[Row]:
    return [row for row, its in zip(gate.rows, outcomes_of_rows(gate), strict=True) if its == outcome]


def _failure(gate: Banner, row: Row) -> str:
    if gate.is_diagnosis:
        since = "" if row.get("since") is None else f" since iteration {row['since']}"
        return f"the diagnosis found {row.get('finding')} in {row.get('trial') or row.get('run')}{since}"
    if is_limit(row) and _is_number(row["limit"]):
        if not _is_number(row["value"]):
            return f"{_figure(row)} is not a finite number{_place(gate, row)}"
        value, limit = _told_apart(row["value"], row["limit"])
        side = "below" if row["bound"] == "min" else "above"
        return f"{_figure(row)} {value} is {side} {limit}{_place(gate, row)}"
    if is_comparison(row) and _is_number(row["candidate"]) and _is_number(row["baseline"]):
        candidate, baseline = sides_of(gate)
        mine, theirs = _told_apart(row["candidate"], row["baseline"])
        what = "regressed" if row["verdict"] == "regressed" else "is inconclusive"
        return f"{_metric(row)} {what}: {mine} in {candidate} against {theirs} in {baseline}"
    fields = [f"{name} {value}" for name, value in row.items() if name != "verdict" and value is not None]
    return f"the gate '{gate.name}' did not pass" + (f" at {', '.join(fields[:4])}" if fields else "")


def _figure(row: Row) -> str:
    name = "reward" if row["figure"] == "mean_reward" else str(row["figure"])
    split = _SPLIT.search(str(row["selection"]))
    return f"{split[1]} {name}" if split else name


def _place(gate: Banner, row: Row) -> str:
    """Nothing, where all of the gate's limits are on one selection."""

    def without_split(each: Row) -> str:
        return _SPLIT.sub("", str(each["selection"])).strip()

    place = without_split(row)
    limits = (each for each in gate.rows if is_limit(each) and each["figure"] != "age_s")
    return f" for {place}" if place and any(without_split(each) != place for each in limits) else ""


def _metric(row: Row) -> str:
    """A comparison's keys stand before its metric."""
    keys = [f"{key}={row[key]}" for key in takewhile(lambda key: key != "metric", row) if key != "split"]
    words = f"{row['split']} {row['metric']}" if row.get("split") else str(row["metric"])
    if row.get("over") == "last tenth":
        words += " in the last tenth"
    return f"{words} for {' '.join(keys)}" if keys else words


def _is_unknown(row: Row) -> bool:
    return is_limit(row) and row["value"] is None


def _has_too_few(row: Row) -> bool:
    return any(_is_number(row[count]) and row[count] < 2 for count in ("n_candidate", "n_baseline"))


def _too_few(gate: Banner, row: Row) -> str:
    candidate, baseline = sides_of(gate)
    counts = f"{candidate} has {row['n_candidate']} and {baseline} has {row['n_baseline']}"
    return f"too few {row['unit']} to compare {_metric(row)}: {counts}, and each needs 2"


def _staleness(row: Row) -> str:
    subject = "the data" if row["selection"] == "all" else f"the data of {row['selection']}"
    if not _is_number(row["value"]) or not _is_number(row["limit"]):
        return f"{subject} has no file to tell its age"
    if row["value"] < 0:
        return f"{subject} is dated {_duration(-row['value'])} in the future"
    return f"{subject} is {_duration(row['value'])} old, and may be {_duration(row['limit'])} at most"


def _duration(seconds: float) -> str:
    name, size = next(((name, size) for name, size in _UNITS if seconds >= 2 * size), ("seconds", 1))
    return f"{seconds / size:,.1f}".removesuffix(".0") + f" {name}"


def _is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and abs(value) < math.inf


def _told_apart(first: float, second: float) -> tuple[str, str]:
    """Both with three digits, or as many more as it takes that a near miss does not look like its limit."""
    whole_digits = len(str(int(max(abs(first), abs(second)))))
    least = max(3, whole_digits) if whole_digits < 16 else 3
    digits = next((each for each in range(least, 18) if f"{first:.{each}g}" != f"{second:.{each}g}"), least)
    return f"{first:,.{digits}g}", f"{second:,.{digits}g}"
