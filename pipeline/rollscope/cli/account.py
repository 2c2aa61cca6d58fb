"""A diagnosis as the short account that the terminal shows."""

import math
import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from rollscope.cli.drawing import can_print_unicode
from rollscope.cli.messages import styled
from rollscope.cli.quoting import Page
from rollscope.cli.scalar_tables import sparkline
from rollscope.diagnosis.diagnosis import Diagnosis, Found
from rollscope.diagnosis.examined import TrialId
from rollscope.diagnosis.stories import Telling, stories_of
from rollscope.diagnosis.summary import clean_checks, headline, lacks_of, trial_names
from rollscope.errors import counted, listing
from rollscope.plaintext import for_terminal

_COLOURS = {"problem": "red", "note": "yellow", "nothing-found": "green", "nothing-checked": "yellow"}
# Longer lines are hard to read, whatever room there is.
_WIDEST, _NARROWEST = 110, 50
_MARGIN = 13
_SPARK_POINTS = 36
# Of several trials, the findings of further stories get only their headings.
_MOST_IN_FULL = 6
_MOST_TRIALS_NAMED = 5


def draw_account(diagnosis: Diagnosis, width: int | None) -> str:
    account = _Account(diagnosis, trial_names(diagnosis.trials), max(_NARROWEST, min(width or _WIDEST, _WIDEST)))
    return "\n\n".join("\n".join(lines) for lines in account.paragraphs() if lines)


@dataclass(frozen=True)
class _Account:
    diagnosis: Diagnosis
    names: dict[TrialId, str]
    width: int

    @property
    def is_of_several(self) -> bool:
        return len(self.names) > 1

    def paragraphs(self) -> list[list[str]]:
        paragraphs = [self._text(headline(self.diagnosis), fg=_COLOURS[self.diagnosis.verdict], bold=True)]
        told = 0
        in_brief = []
        for story in stories_of(self.diagnosis):
            if self.is_of_several and told >= _MOST_IN_FULL:
                in_brief += [line for telling in story.tellings for line in self._heading(telling)]
                continue
            if story.title:
                paragraphs.append(self._text(story.title, bold=True))
            paragraphs += [self._in_full(telling) for telling in story.tellings]
            told += len(story.tellings)
        paragraphs.append(in_brief)
        if self.is_of_several and len(self.diagnosis.found) > told:
            hint = "--format csv has a row for each trial and finding. --run and --where pick trials."
            paragraphs.append(self._text(hint, dim=True))
        return [*paragraphs, self._coverage()]

    def _heading(self, telling: Telling) -> list[str]:
        words = telling.name
        if self.is_of_several:
            words += f" in {len(telling.cases):,} of {counted(telling.checked, 'trial')}"
        if telling.onset:
            words += f", {telling.onset}"
        style = {"fg": _COLOURS[telling.severity], "bold": True}
        return self.page.wrapped(telling.severity.upper().ljust(_MARGIN), words, style, bold=True)

    def _in_full(self, telling: Telling) -> list[str]:
        example, finding = telling.example, telling.example.finding
        lines = self._heading(telling)
        evidence = finding.evidence
        if len(telling.cases) > 1:
            trials = listing((self.names[each.trial] for each in telling.cases), _MOST_TRIALS_NAMED)
            lines += self._field("trials", trials)
        if telling.apart:
            lines += self._field("params", telling.apart)
        if self.is_of_several:
            has_own_onset = len(telling.cases) > 1 and finding.since is not None
            since = f", since {finding.since}" if has_own_onset else ""
            evidence = f"In {self.names[example.trial]}{since}: {evidence}"
        lines += self._field("seen", evidence)
        if finding.trend:
            lines += self._trend(example)
        lines += self._field("advice", finding.advice)
        if example.show_command:
            lines += self._field("episodes", ", ".join(map(str, example.episode_ids)))
            lines.append(_command("", example.show_command))
        return [*lines, _command("more", example.command)]

    def _trend(self, found: Found) -> list[str]:
        marks = _marked_sparkline(found)
        caption = found.finding.trend_of or ""
        if found.trend_at:
            caption += f", iterations {found.trend_at[0]} to {found.trend_at[-1]}"
        caption = caption.removeprefix(", ")
        if _MARGIN + len(marks) + len("  ") + len(caption) <= self.width:
            return [f"{_label('trend')}{marks}  {styled(for_terminal(caption), dim=True)}".rstrip()]
        return [_label("trend") + marks, *self._field("", caption, dim=True)]

    def _coverage(self) -> list[str]:
        clean, silenced = clean_checks(self.diagnosis), self.diagnosis.silenced
        lacks = []
        for lack in lacks_of(self.diagnosis):
            reason = " ".join(filter(None, (re.sub("^there (is|are) ", "", lack.reason), lack.extent)))
            lacks.append(f"{', '.join(lack.names)}: {reason}")
        sections = {
            "Checked": [f"Nothing found by {', '.join(clean)}"] if clean else [],
            "Silenced": [", ".join(silenced)] if silenced else [],
            "Not checked": lacks,
        }
        lines = []
        for title, texts in sections.items():
            for place, text in enumerate(texts):
                lines += self.page.wrapped(("" if place else title).ljust(_MARGIN), text, {"bold": True})
        return lines

    def _field(self, label: str, text: str, **style: Any) -> list[str]:
        return self.page.wrapped(f"  {label}".ljust(_MARGIN), text, {"dim": True}, **style)

    def _text(self, text: str, **style: Any) -> list[str]:
        return self.page.wrapped("", text, **style)

    @property
    def page(self) -> Page:
        return Page(self.width)


def _label(word: str) -> str:
    return styled(f"  {word}".ljust(_MARGIN), dim=True)


def _command(label: str, command: str) -> str:
    """It stays on one line, so that it can be copied."""
    return _label(label) + styled(for_terminal(command), fg="cyan")


def _marked_sparkline(found: Found) -> str:
    """A bar stands before the first value from the onset on."""
    trend, since = found.finding.trend, found.finding.since
    if since is None or not found.trend_at:
        return sparkline(_thinned(trend, _SPARK_POINTS))
    onset = bisect_left(found.trend_at, since)
    points_before = math.ceil(onset * (_SPARK_POINTS - 1) / len(trend))
    before = _thinned(trend[:onset], points_before)
    marks = sparkline([*before, *_thinned(trend[onset:], max(1, _SPARK_POINTS - points_before))])
    bar = "┊" if can_print_unicode() else "|"
    return marks[: len(before)] + bar + marks[len(before) :]


def _thinned(values: Sequence[float], most: int) -> list[float]:
    """The means of at most this many stretches. One that has a NaN is NaN."""
    if len(values) <= most:
        return list(values)
    edges = [index * len(values) // most for index in range(most + 1)]
    return [sum(value / (end - start) for value in values[start:end]) for start, end in pairwise(edges)]
