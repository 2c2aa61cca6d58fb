"""Scores every common run of tokens in a sample, and picks the strongest that do not overlap."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from rollscope.diagnosis.curves import Integers
from rollscope.diagnosis.phrases.figures import Figures, starts_run
from rollscope.diagnosis.phrases.merging import extent_of, phrase_in, repeated_in
from rollscope.diagnosis.phrases.responses import Responses, Sample
from rollscope.diagnosis.phrases.words import BREAK, Tokens
from rollscope.statistics.distributions import normal_critical_value
from rollscope.statistics.series import Floats

_MOST_TOKENS = 8
# A run of tokens is looked at if this many responses have it, and this share of them.
_FEWEST_RESPONSES, _LEAST_SHARE = 3, 0.003
# The chance that a trial in which nothing happens lists a phrase.
_FALSE_LISTING = 0.02
# In standard errors. A sample may miss the mark by this much, since all responses then decide.
_LENIENCY = 0.5
_MOST_TRIED = 5000
# The commonest phrases have at least this many words. Shorter ones are only those of the language.
_COMMON_WORDS = 3
_MOST_COMMON_TRIED = 100


@dataclass(frozen=True)
class Candidate:
    # As it is most often written.
    text: str
    pattern: str


@dataclass(frozen=True)
class Candidates:
    found: list[Candidate]
    # From how many standard errors a figure is no accident, given how many runs of tokens were tried.
    certain: float
    # Nothing stood out and there is no training to follow, so these are the commonest.
    are_commonest: bool = False


@dataclass(frozen=True)
class _Grams:
    """The common runs of one length. Run i starts at the places starts[bounds[i]:bounds[i + 1]]."""

    length: int
    starts: Integers
    bounds: Integers
    figures: Figures


def candidates_in(sample: Sample, most: int) -> Candidates:
    fewest = max(_FEWEST_RESPONSES, round(_LEAST_SHARE * len(sample.drawn)))
    tokens = Tokens.of(sample.texts, fewest)
    grams = list(_common_grams(tokens, sample.drawn, fewest))
    tried = sum(len(each.bounds) - 1 for each in grams)
    certain = normal_critical_value(_FALSE_LISTING / max(tried, 10))

    strength = partial(Figures.strength, certain=certain if sample.is_whole else certain - _LENIENCY)
    phrases = _strongest(tokens, sample.drawn, grams, strength, most)
    are_commonest = not phrases and not sample.population.has_course
    if are_commonest:
        long = [each for each in grams if each.length >= _COMMON_WORDS]
        phrases = _strongest(tokens, sample.drawn, long, lambda figures: figures.last_share, _MOST_COMMON_TRIED)
        phrases = [each for each in phrases if sum(tokens.spelled(code).isalpha() for code in each) >= _COMMON_WORDS]
        phrases = phrases[: most // 2]
    return Candidates([_candidate(sample, tokens, phrase) for phrase in phrases], certain, are_commonest)


def _common_grams(tokens: Tokens, responses: Responses, fewest: int) -> Iterator[_Grams]:
    """A run can be common only if its beginning is, so each length starts from what the last one left."""
    starts = np.flatnonzero(tokens.codes != BREAK)
    numbers = np.zeros_like(starts)
    for length in range(1, _MOST_TOKENS + 1):
        last = tokens.codes[starts + length - 1]
        keys = (numbers * len(tokens.vocabulary) + last)[last != BREAK]
        order = np.argsort(keys, kind="stable")
        starts = starts[last != BREAK][order]
        numbers = np.cumsum(np.diff(keys[order], prepend=-1) != 0) - 1

        is_first_in_text = starts_run(numbers, tokens.rows[starts])
        is_common = np.bincount(numbers[is_first_in_text]) >= fewest
        count = int(is_common.sum())
        if not count:
            return
        kept = is_common[numbers]
        starts, is_first_in_text = starts[kept], is_first_in_text[kept]
        numbers = (np.cumsum(is_common) - 1)[numbers[kept]]
        figures = Figures.of(responses, numbers[is_first_in_text], tokens.rows[starts[is_first_in_text]], count)
        yield _Grams(length, starts, np.searchsorted(numbers, np.arange(count + 1)), figures)


def _strongest(
    tokens: Tokens, responses: Responses, grams: list[_Grams], strength: Callable[[Figures], Floats], most: int
) -> list[tuple[int, ...]]:
    """A run must keep half its strength without the places where it overlaps a stronger phrase.

    One that only repeats a shorter run gives way to that, unless it is the repeating that stands out.
    """

    def strength_at(starts: Integers) -> float:
        return float(strength(Figures.of_one(responses, np.unique(tokens.rows[starts])))[0])

    is_taken = np.zeros(len(tokens.codes), bool)
    phrases: list[tuple[int, ...]] = []
    for own_strength, length, starts in _ranked(grams, strength):
        is_free = ~is_taken[starts[:, None] + np.arange(length)].any(axis=1)
        if tokens.texts_with(starts[is_free]) < tokens.texts_with(starts) / 2:
            continue
        if strength_at(starts[is_free]) < own_strength / 2:
            continue
        unit = repeated_in(tokens.codes[starts[0] : starts[0] + length].tolist())
        if unit and strength_at(tokens.starts_of(unit)) >= own_strength / 4:
            continue
        before, after, kept = extent_of(tokens, starts, length)
        is_taken[starts[:, None] + np.arange(length)] = True
        is_taken[kept[:, None] + np.arange(-before, after)] = True
        passage = tokens.codes[kept[0] - before : kept[0] + after].tolist()
        phrase = phrase_in(tokens, passage, tokens.texts_with(starts)) or tuple(passage[before : before + length])
        if phrase not in phrases:
            phrases.append(phrase)
        if len(phrases) == most:
            break
    return phrases


def _ranked(grams: list[_Grams], strength: Callable[[Figures], Floats]) -> Iterator[tuple[float, int, Integers]]:
    """The strength, the length and the places of the runs that have any strength, the strongest first."""
    ranking = []
    for place, each in enumerate(grams):
        strengths = strength(each.figures)
        best = np.argsort(-strengths, kind="stable")[:_MOST_TRIED]
        ranking += [(-strengths[number], place, number) for number in best[strengths[best] > 0]]
    for negated, place, number in sorted(ranking)[:_MOST_TRIED]:
        each = grams[place]
        yield -negated, each.length, each.starts[each.bounds[number] : each.bounds[number + 1]]


def _candidate(sample: Sample, tokens: Tokens, phrase: tuple[int, ...]) -> Candidate:
    pattern = tokens.pattern(phrase)
    spellings = sample.texts.str.extract(f"(?i){pattern}").drop_nulls().str.replace_all(r"\s+", " ")
    if spellings.is_empty():  # A few letters, such as the Turkish dotted I, are two characters in lower case.
        return Candidate(" ".join(map(tokens.spelled, phrase)), pattern)
    return Candidate(spellings.mode().sort()[-1], pattern)
