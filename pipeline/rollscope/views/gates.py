"""The panel of the gates: their verdict in one line, and then each one's rows, the failures first."""

from typing import Any

from rollscope.notices import Notice
from rollscope.verdicts import reasons
from rollscope.verdicts.banners import Banner
from rollscope.verdicts.headline import headline_of
from rollscope.verdicts.reasons import Row
from rollscope.views.blocks import (
    Answer,
    Cell,
    Section,
    Statement,
    Table,
    Tone,
    identifier,
    plotted,
    shortened,
    table,
    text_cell,
)
from rollscope.views.context import Ask, Context
from rollscope.views.notices import runnable, without_folders

_MAX_ROWS = 200
_LONGEST_LINE = 400
_LONGEST_SIDE = 30
# The worst first.
_ORDER = ("failed", "undecided", None, "passed")
_TONES: dict[str | None, Tone] = {"failed": "bad", "undecided": "doubtful", None: "plain", "passed": "good"}


def gates_panel(context: Context, ask: Ask) -> Answer:
    """Its `verdict` is the page's first line."""
    sections = []
    for gate in sorted(context.settings.verdicts, key=lambda gate: _ORDER.index(gate.outcome)):
        section = Section(shortened(gate.name), gate.outcome, [_table_of(gate)] if gate.rows else [])
        section.notices = gate.notices or [Notice("other", each) for each in gate.warnings]
        sections.append(section)
    return Answer(sections, {"verdict": _verdict(context)})


def _verdict(context: Context) -> Statement | None:
    if not context.settings.verdicts and not context.settings.expects_verdicts:
        return None
    headline = headline_of(context.settings.verdicts)
    lines = (shortened(without_folders(line), _LONGEST_LINE) for line in (headline.text, *headline.details))
    text, *details = (runnable(context, line) for line in lines)
    return Statement(_TONES[headline.outcome or "undecided"], text, details)


def _table_of(gate: Banner) -> Table:
    judged = zip(gate.rows, reasons.outcomes_of_rows(gate), strict=True)
    shown = sorted(judged, key=lambda pair: _ORDER.index(pair[1]))[:_MAX_ROWS]
    rows = [row for row, _ in shown]
    sentences = [shortened(line, _LONGEST_LINE) for line in gate.compared[:20]]

    columns: dict[str, list[Any]] = {}
    judging = "severity" if gate.is_diagnosis else "verdict"
    if any(judging in row for row in rows):
        columns[judging] = [_verdict_cell(row.get(judging), outcome) for row, outcome in shown]
    if gate.is_diagnosis:
        columns |= _as_they_are(rows, ["finding", "run", "trial", "since"])
    elif all(map(reasons.is_comparison, rows)):
        columns |= _of_comparison(gate, rows)
        sentences.append("The change is the candidate less the baseline, with its confidence interval.")
    else:
        columns |= _as_they_are(rows, [name for row in rows for name in row if name != judging])

    if len(gate.rows) > len(rows):
        sentences.append(f"The first {len(rows)} of {len(gate.rows):,} rows, the failures first.")
    tones = ["plain" if outcome == "passed" else _TONES[outcome] for _, outcome in shown]
    return table("", " ".join(sentences), columns, tones=tones)


def _verdict_cell(verdict: object, outcome: str | None) -> Cell:
    return Cell(None if verdict is None else shortened(verdict), "name", tone=_TONES[outcome])


def _as_they_are(rows: list[Row], names: list[str]) -> dict[str, list[Any]]:
    return {name: [_cell(name, row.get(name)) for row in rows] for name in dict.fromkeys(names)}


def _of_comparison(gate: Banner, rows: list[Row]) -> dict[str, list[Any]]:
    """Its keys and the two sides, with the other figures joined so that all fit a screen."""
    names = list(rows[0])
    leading = names[: names.index("metric") + 1]
    if len({str(row.get("over")) for row in rows}) > 1:
        leading.append("over")
    columns = _as_they_are(rows, leading)
    for side, name in zip(("candidate", "baseline"), gate.sides or (None, None), strict=True):
        heading = f"{side}: {shortened(name, _LONGEST_SIDE)}" if name else side
        columns[heading] = [_cell(side, row[side]) for row in rows]
    columns["change"] = [_change(row) for row in rows]
    columns["p"] = [row["p_value"] for row in rows]
    columns["based on"] = [text_cell(f"{row['n_candidate']} and {row['n_baseline']} {row['unit']}") for row in rows]
    return columns


def _change(row: Row) -> Cell:
    delta, low, high = (row.get(name) for name in ("delta", "ci_low", "ci_high"))
    if not isinstance(delta, float):
        return Cell(None, "number")
    interval = f" ({low:+,.4g} to {high:+,.4g})" if isinstance(low, float) and isinstance(high, float) else ""
    return Cell(f"{delta:+,.4g}{interval}", "number", plotted(delta))


def _cell(name: str, value: object) -> object:
    """A float gets enough digits that a near miss does not look like its threshold."""
    if isinstance(value, float):
        return Cell(f"{value:,.7g}", "number", plotted(value))
    if name == "selection" and isinstance(value, str):
        return text_cell(value)
    return identifier(value) if name in ("seed", "since") and isinstance(value, int) else value
