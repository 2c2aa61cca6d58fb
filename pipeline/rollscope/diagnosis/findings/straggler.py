"""One rank keeps holding up the others."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, median

from rollscope.diagnosis.examined import Examined
from rollscope.diagnosis.model import CannotTell, Check, Facts, Finding, Need, Outcome, Query
from rollscope.diagnosis.words import number, percent
from rollscope.plaintext import sql_text

_FEWEST_ROUNDS = 3
# A rank holds up a round if it takes this many times as long as the others.
_HOLDS_UP = 1.1
_MOST_STARTS = 50


@dataclass(frozen=True)
class Round:
    """One task in one iteration, as `rollscope stragglers` gives it."""

    task: str
    role: str
    iteration: int
    iteration_s: float
    ranks: int
    # Such as "Rank 3". None if all took equally long.
    slowest: str | None
    host: str | None
    excess_s: float
    # None if the median rank only waited.
    ratio: float | None

    @property
    def delay_s(self) -> float:
        """The slowest's lead over the others. The median of two ranks lies halfway between them."""
        return 2 * self.excess_s if self.ranks == 2 else self.excess_s

    @property
    def times_others(self) -> float:
        if self.ratio is None:
            return math.inf
        if self.ranks > 2:
            return self.ratio
        return self.ratio / (2 - self.ratio) if self.ratio < 2 else math.inf


@dataclass(frozen=True)
class Streak:
    """The rounds of one task from some iteration on, and those of them that one rank held up."""

    rounds: Sequence[Round]
    held_up: Sequence[Round]
    # That some rank would hold up as many, if the slowest were drawn by lot each time.
    chance: float

    @property
    def share(self) -> float:
        return len(self.held_up) / len(self.rounds)

    @property
    def cost(self) -> float:
        """The delay as a share of the traced time."""
        return sum(each.delay_s for each in self.held_up) / sum(each.iteration_s for each in self.rounds)

    @property
    def is_notable(self) -> bool:
        is_repeated = len(self.held_up) >= _FEWEST_ROUNDS and self.share >= 0.5
        is_unlikely = self.chance <= 0.05 or (self.share == 1 and self.chance <= 0.3)
        return is_repeated and is_unlikely and self.cost >= 0.02

    @property
    def is_certain(self) -> bool:
        return self.chance <= 0.004

    @property
    def is_problem(self) -> bool:
        is_costly = self.cost >= 0.05 and median(each.times_others for each in self.held_up) >= 1.2
        # In the trainer's own tasks, such as sending the weights, one rank often has more to do by design.
        return self.is_certain and is_costly and self.share >= 2 / 3 and self.rounds[0].role != "Trainer"


def judge(facts: Facts) -> Outcome:
    by_task = defaultdict(list)
    for each in facts[ROUNDS]:
        by_task[each.task].append(each)
    if max(map(len, by_task.values())) < _FEWEST_ROUNDS:
        return CannotTell(f"no task was traced on several ranks in {_FEWEST_ROUNDS} or more iterations")

    streaks = (min(_streaks(rounds), key=lambda each: each.chance, default=None) for rounds in by_task.values())
    notable = [streak for streak in streaks if streak and streak.is_notable]
    if not notable:
        return None
    worst = max(notable, key=lambda each: (each.is_problem, each.cost))
    first = worst.rounds[0]
    return Finding(
        "problem" if worst.is_problem else "note",
        first.iteration,
        _evidence(worst),
        "Compare that rank's device, host and share of the tokens with the others'. "
        "If it stays slow on other hardware, balance the batches by length.",
        Query(("stragglers", "--by", "iteration"), f"task = {sql_text(first.task)}"),
    )


def _streaks(rounds: Sequence[Round]) -> Iterator[Streak]:
    """A rank may turn slow at any time. A later start is one of many that are tried, so its chance counts for all."""
    starts = range(0, len(rounds) - _FEWEST_ROUNDS + 1, math.ceil(len(rounds) / _MOST_STARTS))
    for start in starts:
        later = rounds[start:]
        delayed = [each for each in later if each.slowest and each.times_others >= _HOLDS_UP]
        if not delayed:
            return
        ((culprit, _),) = Counter(each.slowest for each in delayed).most_common(1)
        held_up = [each for each in delayed if each.slowest == culprit]
        ranks = min(each.ranks for each in later)
        chance = ranks * _at_least(len(held_up), len(later), 1 / ranks)
        yield Streak(later, held_up, chance * len(starts) if start else chance)


def _at_least(hits: int, tries: int, each: float) -> float:
    """The upper tail of the binomial distribution."""
    tail = 0.0
    for count in range(hits, tries + 1):
        log_ways = math.lgamma(tries + 1) - math.lgamma(count + 1) - math.lgamma(tries - count + 1)
        tail += math.exp(log_ways + count * math.log(each) + (tries - count) * math.log1p(-each))
    return tail


def _evidence(streak: Streak) -> str:
    last = streak.held_up[-1]
    host = f" on {last.host}" if last.host else ""
    excess_s = fmean(each.excess_s for each in streak.held_up)
    evidence = (
        f"{last.slowest}{host} held up {last.task} in {len(streak.held_up)} of {len(streak.rounds)} traced iterations. "
        f"It took {number(excess_s)} s longer than the median of {last.ranks} ranks, "
        f"and the wait for it was {percent(streak.cost)} of the traced time"
    )
    return f"{evidence}." if streak.is_certain else f"{evidence}, but so few iterations do not rule out chance."


def _rounds(examined: Examined) -> dict[int, list[Round]]:
    if not examined.has("captures"):
        return {}
    records = examined.records("FROM _rounds_of_tasks() WHERE iteration_s > 0 ORDER BY task, iteration")
    return {trial: [Round(**record) for record in rounds] for trial, rounds in records.items()}


ROUNDS = Need("task that was traced on several ranks", _rounds)
CHECK = Check("straggler", judge, needs=(ROUNDS,))
