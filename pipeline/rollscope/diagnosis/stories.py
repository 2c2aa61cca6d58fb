"""Findings in the order in which they are told: those of many trials as one, and those that begin together as one."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rollscope.diagnosis.apart import set_apart
from rollscope.diagnosis.catalog import NAMES
from rollscope.diagnosis.diagnosis import Diagnosis, Found
from rollscope.diagnosis.examined import TrialId
from rollscope.diagnosis.model import Severity

# Two findings begin together if their onsets are within this share of the trial's length.
_TOGETHER = 0.1
# One finding in each trial that has it, at one severity.
_Cases = Mapping[TrialId, Found]


@dataclass(frozen=True)
class Telling:
    """A finding, for all the trials that have it at one severity."""

    # The one that is told in full.
    example: Found
    # All of them, the earliest first.
    cases: list[Found]
    # In how many trials the check ran.
    checked: int
    # A sentence on the params that set these trials apart from the others, if any do.
    apart: str | None

    @property
    def name(self) -> str:
        return self.example.name

    @property
    def severity(self) -> Severity:
        return self.example.finding.severity

    @property
    def onset(self) -> str | None:
        """Such as 'since iteration 120', or 'beginning at iterations 100 to 140'."""
        onsets = [each.finding.since for each in self.cases if each.finding.since is not None]
        if not onsets:
            return None
        if min(onsets) == max(onsets):
            return f"since iteration {onsets[0]}"
        return f"beginning at iterations {min(onsets)} to {max(onsets)}"


@dataclass(frozen=True)
class Story:
    """Findings that begin together, in order of onset. It may be one alone."""

    tellings: list[Telling]

    @property
    def title(self) -> str | None:
        """Such as 'These began together: instability, then collapse and no-signal.'"""
        if len(self.tellings) < 2:
            return None
        by_onset = defaultdict(list)
        for telling in self.tellings:
            by_onset[telling.example.finding.since].append(telling.name)
        return f"These began together: {', then '.join(map(_enumerated, by_onset.values()))}."


def stories_of(diagnosis: Diagnosis) -> list[Story]:
    """Those with a problem come first. Then those of the most trials, and then the earliest."""
    by_kind: dict[tuple[str, Severity], dict[TrialId, Found]] = defaultdict(dict)
    for each in diagnosis.found:
        by_kind[each.name, each.finding.severity][each.trial] = each

    groups: list[list[_Cases]] = []
    for cases in sorted(by_kind.values(), key=_middle_onset):
        for group in groups:
            if any(_begin_together(cases, other, diagnosis.spans) for other in group):
                group.append(cases)
                break
        else:
            groups.append([cases])
    return sorted((_story(group, diagnosis) for group in groups), key=_worst_and_widest)


def _enumerated(names: Sequence[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def _middle_onset(cases: _Cases) -> tuple[bool, int]:
    since = list(cases.values())[len(cases) // 2].finding.since
    return since is None, since or 0


def _begin_together(one: _Cases, other: _Cases, spans: Mapping[TrialId, tuple[int, int]]) -> bool:
    """In most of the trials that have either."""
    together = 0
    for trial in one.keys() & other.keys():
        first, last = spans.get(trial, (0, 0))
        since, other_since = one[trial].finding.since, other[trial].finding.since
        if since is not None and other_since is not None and abs(since - other_since) <= _TOGETHER * (last - first):
            together += 1
    return 2 * together > len(one.keys() | other.keys())


def _story(group: Sequence[_Cases], diagnosis: Diagnosis) -> Story:
    """It is told of one trial: of those that have the most of its findings, that with the middle onset."""
    counts = Counter(trial for cases in group for trial in cases)
    most = max(counts.values())
    fullest = [trial for trial, count in counts.items() if count == most]
    typical = fullest[(len(fullest) - 1) // 2]

    tellings = []
    for cases in group:
        listed = list(cases.values())
        example = cases.get(typical, listed[len(listed) // 2])
        checked = [trial for trial, names in diagnosis.checked.items() if example.name in names]
        spared = [trial for trial in checked if trial not in cases]
        tellings.append(Telling(example, listed, len(checked), set_apart(list(cases), spared, diagnosis.params)))
    return Story(sorted(tellings, key=lambda each: (each.example.finding.since or 0, NAMES.index(each.name))))


def _worst_and_widest(story: Story) -> tuple[bool, int]:
    has_problem = any(telling.severity == "problem" for telling in story.tellings)
    return not has_problem, -max(len(telling.cases) for telling in story.tellings)
