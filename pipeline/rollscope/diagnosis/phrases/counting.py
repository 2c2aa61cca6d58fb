"""Counts a few phrases in all the responses of a trial."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import polars as pl

from rollscope.diagnosis.curves import Integers
from rollscope.diagnosis.model import MOST_EPISODES
from rollscope.diagnosis.phrases.figures import Figures
from rollscope.diagnosis.phrases.mining import Candidates
from rollscope.diagnosis.phrases.responses import Flags, Responses, Sample, batches_of
from rollscope.query.session import Session
from rollscope.statistics.distributions import t_critical_value
from rollscope.statistics.series import Floats, Series, fit_ramp

_BINS = 100
_FEWEST_FOR_SERIES = 10
# Fewer groups agree by chance, so an interval of no width would be a false certainty.
_FEWEST_TO_AGREE = 6
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Phrase:
    phrase: str
    first_share: float | None
    last_share: float
    # None if it did not spread.
    since: int | None
    advantage: float | None
    ci_low: float | None
    ci_high: float | None
    # None if no group has two rewards.
    groups: int | None
    episode_ids: list[int]
    strength: float
    spread_z: float
    advantage_z: float
    # Its share in each stretch of training, and where those begin.
    shares: Floats
    iterations: Integers


def counted_phrases(session: Session, sample: Sample, candidates: Candidates) -> list[Phrase]:
    """The candidates that hold up, strongest first."""
    if not candidates.found:
        return []
    responses = sample.population
    has = np.zeros((len(candidates.found), len(responses)), bool)
    matches = [pl.col("lower").str.contains(each.pattern).alias(each.pattern) for each in candidates.found]
    for batch in batches_of(session, responses):
        lower = batch.select(lower=pl.col("own_text").str.to_lowercase())
        has[:, batch["row"].to_numpy()] = lower.select(matches).to_numpy().T

    phrases = [
        _phrase(candidate.text, responses, has_it, candidates.certain)
        for candidate, has_it in zip(candidates.found, has, strict=True)
    ]
    if candidates.are_commonest:
        return sorted(phrases, key=lambda each: -each.last_share)
    # Of phrases that are in the very same responses, the one with the most letters stands for all.
    alike = defaultdict(list)
    for phrase, has_it in zip(phrases, has, strict=True):
        if phrase.strength > 0:
            alike[np.packbits(has_it).tobytes()].append(phrase)
    distinct = (max(same, key=lambda each: sum(map(str.isalpha, each.phrase))) for same in alike.values())
    return sorted(distinct, key=lambda each: -each.strength)


def _phrase(text: str, responses: Responses, has: Flags, certain: float) -> Phrase:
    figures = Figures.of_one(responses, np.flatnonzero(has))
    shares, iterations = _course(responses, has)
    groups = int(figures.groups[0])
    advantage = float(figures.differences[0]) / groups if groups else None
    low = high = None
    if advantage is not None and groups > 1:
        variance = max(0.0, float(figures.squares[0]) - groups * advantage**2) / (groups - 1)
        margin = t_critical_value(0.025, groups - 1) * math.sqrt(variance / groups)
        if margin > _ROUNDING * abs(advantage) or groups >= _FEWEST_TO_AGREE:
            low, high = advantage - margin, advantage + margin
    return Phrase(
        phrase=text,
        first_share=float(figures.first_share[0]) if responses.has_course else None,
        last_share=float(figures.last_share[0]),
        since=int(iterations[_onset(shares)]) if figures.spreads(certain)[0] else None,
        advantage=advantage,
        ci_low=low,
        ci_high=high,
        groups=groups if responses.has_siblings else None,
        episode_ids=_examples(responses, has),
        strength=float(figures.strength(certain)[0]),
        spread_z=float(figures.spread_z[0]),
        advantage_z=float(figures.advantage_z[0]),
        shares=shares,
        iterations=iterations,
    )


def _course(responses: Responses, has: Flags) -> tuple[Floats, Integers]:
    count = len(responses.iterations)
    bin_of_place = np.arange(count) * min(count, _BINS) // max(count, 1)
    is_placed = responses.places >= 0
    bins = bin_of_place[responses.places[is_placed]]
    shares = np.bincount(bins, has[is_placed]) / np.bincount(bins)
    return shares, responses.iterations[np.unique(bin_of_place, return_index=True)[1]]


def _onset(shares: Floats) -> int:
    ramp = Series(shares).ramp() if len(shares) >= _FEWEST_FOR_SERIES else fit_ramp(shares)
    return ramp.start


def _examples(responses: Responses, has: Flags) -> list[int]:
    """One from each of a few groups: the latest in which it beat a sibling that lacks it, then the latest others."""
    rewards_without = np.where(has, np.nan, responses.rewards)
    lowest_without = np.fmin.reduceat(rewards_without, responses.group_starts)
    rows = np.flatnonzero(has)
    wins = responses.rewards[rows] > lowest_without[responses.groups[rows]]
    rows = rows[np.lexsort((-responses.excess[rows], -responses.places[rows], ~wins))]
    firsts = np.sort(np.unique(responses.groups[rows], return_index=True)[1])
    ids: list[int] = responses.ids[rows[firsts[:MOST_EPISODES]]].tolist()
    return ids
