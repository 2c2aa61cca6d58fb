"""The params that set the trials with a finding apart from those without it."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from rollscope.diagnosis.examined import TrialId
from rollscope.query.trial_keys import last_part

Params = Mapping[str, Mapping[TrialId, Any]]
# How often chance alone may give as good a split, counting all that were tried.
_SIGNIFICANCE = 0.05
# A split must hold this share of the trials with the finding, and the finding must be this many times as common in it.
_LEAST_COVERED = 0.8
_LEAST_RATIO = 3
_MOST_ALIKE = 3


@dataclass(frozen=True)
class _Split:
    param: str
    relation: Literal["=", ">=", "<="]
    value: Any
    # The trials for which it holds, and how many of those have the finding.
    size: int
    hits: int

    def members(self, trials: Sequence[TrialId], params: Params) -> list[TrialId]:
        values = params[self.param]
        if self.relation == "=":
            return [trial for trial in trials if values.get(trial) == self.value]
        sign = 1 if self.relation == ">=" else -1
        return [trial for trial in trials if trial in values and sign * values[trial] >= sign * self.value]

    def words(self, params: Params) -> str:
        short = last_part(self.param)
        name = short if sum(last_part(other) == short for other in params) == 1 else self.param
        if self.value is None:
            return f"no {name}"
        if self.relation != "=":
            return f"{name} {self.relation} {self._short_bound(params)}"
        return f"{name}={str(self.value).lower() if isinstance(self.value, bool) else self.value}"

    def _short_bound(self, params: Params) -> Any:
        """A random search draws values of 17 digits, of which only those are needed that pick the same trials."""
        trials = list(params[self.param])
        members = self.members(trials, params)
        for digits in range(3, 17) if isinstance(self.value, float) else ():
            rounded = replace(self, value=float(f"{self.value:.{digits}g}"))
            if rounded.members(trials, params) == members:
                return rounded.value
        return self.value


def set_apart(affected: Sequence[TrialId], spared: Sequence[TrialId], params: Params) -> str | None:
    """A sentence, if a param or two tell the two kinds of trials apart better than chance would."""
    has_it = set(affected)
    inside = [*affected, *spared]
    conditions = []
    for _ in range(2):
        splits = _best_splits(inside, has_it, params)
        if not splits:
            break
        first, *alike = (split.words(params) for split in splits[:_MOST_ALIKE])
        conditions.append(f"{first} (which goes with {' and '.join(alike)})" if alike else first)
        inside = splits[0].members(inside, params)
    if not conditions:
        return None
    hits = len(has_it.intersection(inside))
    outside = len(affected) + len(spared) - len(inside)
    return (
        f"It is in {hits:,} of {len(inside):,} trials with {' and '.join(conditions)}, "
        f"and in {len(affected) - hits or 'none'} of the other {outside:,}."
    )


def _best_splits(trials: Sequence[TrialId], has_it: set[TrialId], params: Params) -> list[_Split]:
    """The best split and those of other params that pick the same trials, or none if it may be chance."""
    total, cases = len(trials), len(has_it.intersection(trials))
    splits = [split for name in params for split in _splits(name, params[name], trials, has_it) if split.size < total]
    if not splits or cases == total:
        return []

    def correlation(size: int, hits: int) -> float:
        return (hits * total - size * cases) / math.sqrt(size * (total - size) * cases * (total - cases))

    best = max(splits, key=lambda split: correlation(split.size, split.hits))
    rate_inside, rate_outside = best.hits / best.size, (cases - best.hits) / (total - best.size)
    if best.hits < _LEAST_COVERED * cases or rate_inside < _LEAST_RATIO * rate_outside:
        return []

    # Bonferroni's correction, over the splits that are of a size to do as well. Params that agree count once.
    members = best.members(trials, params)
    twins = [split for split in splits if (split.size, split.hits) == (best.size, best.hits)]
    alike = {split.param: split for split in twins if split.members(trials, params) == members}
    reached = correlation(best.size, best.hits)
    rivals = [
        split
        for split in splits
        if correlation(split.size, min(split.size, cases)) >= reached
        and (split.param == best.param or split.param not in alike)
    ]
    is_beyond_chance = len(rivals) * _chance_of(best, total, cases) <= _SIGNIFICANCE
    return list(alike.values()) if is_beyond_chance else []


def _splits(
    name: str, values: Mapping[TrialId, Any], trials: Sequence[TrialId], has_it: set[TrialId]
) -> Iterator[_Split]:
    sizes = Counter(values.get(trial) for trial in trials)
    hits = Counter(values.get(trial) for trial in trials if trial in has_it)
    for value, size in sizes.items():
        yield _Split(name, "=", value, size, hits[value])

    numbers = sorted(value for value in sizes if isinstance(value, int | float) and not isinstance(value, bool))
    ends: dict[Literal["<=", ">="], list[float]] = {"<=": numbers, ">=": numbers[::-1]}
    for relation, ordered in ends.items():
        size = found = 0
        for value in ordered:
            size, found = size + sizes[value], found + hits[value]
            if value != ordered[0]:  # That one is among the single values.
                yield _Split(name, relation, value, size, found)


def _chance_of(split: _Split, total: int, cases: int) -> float:
    """Fisher's exact test, one-sided."""
    as_many = range(split.hits, min(split.size, cases) + 1)
    ways = sum(math.comb(cases, hits) * math.comb(total - cases, split.size - hits) for hits in as_many)
    return ways / math.comb(total, split.size)
