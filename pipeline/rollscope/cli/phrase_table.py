"""How `phrases` looks in the table format."""

import numpy as np

from rollscope.cli.estimates import Estimate
from rollscope.cli.fitting import draw_fitted
from rollscope.cli.quoting import Page
from rollscope.cli.scalar_tables import sparkline
from rollscope.diagnosis.phrases.counting import Phrase
from rollscope.diagnosis.phrases.trials import Speech
from rollscope.diagnosis.words import percent
from rollscope.errors import counted
from rollscope.query.result import Record, Result

_SPARK_POINTS = 12
_BY_IMPORTANCE = ("phrase", "early", "late", "advantage", "since", "episode_id", "course", "groups")


def draw_phrases(result: Result, speeches: list[Speech], width: int | None) -> str:
    """A table for each trial that has phrases, in the order of their first rows."""
    page = Page(width)
    by_trial = {tuple(speech.trial): speech for speech in speeches}
    records: dict[tuple[str | None, ...], list[Record]] = {}
    for record in result.records():
        records.setdefault((record["run"], record["trial"]), []).append(record)
    if not records:
        responses = counted(sum(speech.responses for speech in speeches), "response")
        return f"No phrase stands out in {responses}."
    return "\n\n".join(_of_trial(by_trial[trial], its_records, page) for trial, its_records in records.items())


def _of_trial(speech: Speech, records: list[Record], page: Page) -> str:
    heading = f"{speech.name}: {counted(speech.responses, 'validation response' if speech.is_held_out else 'response')}"
    if speech.windows:
        early, late = (str(first) if first == last else f"{first} to {last}" for first, last in speech.windows)
        heading += f". Iterations: {early} early, {late} late."
    courses = {each.phrase: _course(each) for each in speech.phrases if speech.windows}
    rows = [
        {
            "phrase": record["phrase"],
            "early": None if record["first_share"] is None else percent(record["first_share"]),
            "late" if speech.windows else "share": percent(record["last_share"]),
            "course": courses.get(record["phrase"]),
            "since": record["since"],
            "advantage": _advantage(record),
            "groups": record["groups"],
            "episode_id": record["episode_id"],
        }
        for record in records
    ]
    known = {name: "VARCHAR" for name in rows[0] if any(row[name] is not None for row in rows)}
    table = draw_fitted(Result.of(known, rows), page, _BY_IMPORTANCE, snippet="phrase")
    return "\n".join([*page.wrapped("", heading), "", table])


def _advantage(record: Record) -> Estimate | float | None:
    """With its interval, where it has one."""
    advantage: float | None = record["advantage"]
    if advantage is None or record["ci_low"] is None:
        return advantage
    return Estimate(advantage, record["ci_low"], record["ci_high"])


def _course(phrase: Phrase) -> str:
    stretches = np.array_split(phrase.shares, min(len(phrase.shares), _SPARK_POINTS))
    return sparkline([float(stretch.mean()) for stretch in stretches])
