"""The curves of a trial, thinned to a few hundred points, and the needs that stand for them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, Self

import numpy as np
import numpy.typing as npt

from rollscope.diagnosis.examined import Examined
from rollscope.diagnosis.model import CannotTell, Need, Query
from rollscope.plaintext import sql_text
from rollscope.statistics.series import Floats, Series

BINS = 200
# Fewer points cannot show both a level and a change from it.
FEWEST_POINTS = 12
TOO_SHORT = CannotTell(f"the curve has fewer than {FEWEST_POINTS} points")
_FROM_EPISODES = ("reward", "validation_reward", "length", "truncated_share", "zero_advantage_share")
# Such as ep_len_mean, episodic_length and EpLen.
_LENGTH_OF_EPISODES = re.compile(r"episod|(^|[^a-z])ep_?len", re.IGNORECASE)
_TITLES = {
    "reward": "Reward",
    "validation_reward": "Validation reward",
    "entropy": "Entropy",
    "kl": "KL",
    "grad_norm": "The gradient norm",
    "loss": "The loss",
    "value_loss": "The value loss",
}
Integers = npt.NDArray[np.int64]


@dataclass(frozen=True)
class Gaps:
    """The stretches of a curve that have values which are NaN, infinite or missing."""

    # The first such iteration in each, how many such values it has, and how many finite ones.
    iterations: Integers
    bad: Integers
    finite: Integers


@dataclass(frozen=True)
class Curve:
    """Each point stands for a stretch of iterations, and has only its finite values."""

    # What `rollscope curve` calls it.
    metric: str
    # Where each stretch begins.
    iterations: Integers
    means: Floats
    medians: Floats
    peaks: Floats
    # How many logged values each point stands for.
    points: Integers
    elapsed_s: Floats
    last_iteration: int
    gaps: Gaps
    # The name as logged. None if episodes supplied the values.
    name: str | None = None

    @classmethod
    def of_bins(cls, metric: str, name: str | None, bins: dict[str, Any]) -> Self:
        """From one trial's rows of `_curve_bins`."""
        finite, broken = bins["points"] > 0, bins["bad"] > 0
        columns = (bins[column][finite] for column in ("iteration", "mean", "median", "peak", "points", "elapsed_s"))
        iterations, means, medians, peaks, points, elapsed_s = columns
        gaps = Gaps(bins["first_bad"][broken], bins["bad"][broken], bins["points"][broken])
        last = int(bins["last_iteration"][-1])
        return cls(metric, iterations, means, medians, peaks, points, elapsed_s, last, gaps, name)

    def __len__(self) -> int:
        return len(self.means)

    @cached_property
    def series(self) -> Series:
        return Series(self.means)

    @property
    def title(self) -> str:
        return _TITLES.get(self.metric, self.metric)

    @property
    def query(self) -> Query:
        return Query(("curve", self.metric))

    def iteration(self, place: int) -> int:
        return int(self.iterations[place])

    def from_place(self, start: int) -> Self:
        return replace(
            self,
            iterations=self.iterations[start:],
            means=self.means[start:],
            medians=self.medians[start:],
            peaks=self.peaks[start:],
            points=self.points[start:],
            elapsed_s=self.elapsed_s[start:],
        )

    def place(self, iteration: int) -> int:
        """That of the point whose stretch has this iteration, or of the first."""
        return max(0, int(np.searchsorted(self.iterations, iteration, side="right")) - 1)


def slices_by_trial(columns: dict[str, Any]) -> Iterator[tuple[int, slice]]:
    """The rows of each trial, in arrays that are ordered by `_trial`."""
    trials, starts = np.unique(columns["_trial"], return_index=True)
    for trial, (start, end) in zip(trials.tolist(), pairwise([*starts, len(columns["_trial"])]), strict=True):
        yield trial, slice(start, end)


def curves_of(examined: Examined, metric: str) -> dict[int, Curve]:
    """A signal, a logged name or a part of the reward, for each trial that has it."""
    query = "SELECT _trial, name FROM _names_chosen($metric) JOIN _examined USING (run, trial)"
    names: dict[int, str] = dict(examined.session.fetch(query, {"metric": metric}).rows)
    may_be_supplied = examined.has("episodes") and (metric in _FROM_EPISODES or "part." in metric)
    if not names and not may_be_supplied:
        return {}
    columns = examined.session.arrays(
        "SELECT _trial, iteration, last_iteration, points, bad, coalesce(first_bad, 0) AS first_bad, "
        "coalesce(COLUMNS(['mean', 'median', 'peak', 'elapsed_s']), 'NaN') "
        f"FROM _curve_bins({sql_text(metric)}, {BINS}) ORDER BY _trial, iteration"
    )
    curves = {}
    for trial, rows in slices_by_trial(columns):
        bins = {column: values[rows] for column, values in columns.items()}
        curves[trial] = Curve.of_bins(metric, names.get(trial), bins)
    return curves


def _signal(metric: str, name: str) -> Need[Curve]:
    return Need(name, partial(curves_of, metric=metric))


TRAINING_REWARD = _signal("reward", "training reward")
VALIDATION_REWARD = _signal("validation_reward", "validation reward")
ENTROPY = _signal("entropy", "entropy")
KL = _signal("kl", "KL")
GRAD_NORM = _signal("grad_norm", "gradient norm")
LOSS = _signal("loss", "loss")
VALUE_LOSS = _signal("value_loss", "value loss")
TRUNCATED_SHARE = _signal("truncated_share", "share of truncated responses")
ZERO_ADVANTAGE_SHARE = _signal("zero_advantage_share", "share of zero-advantage groups")
_LENGTH = _signal("length", "length")


def _rewards(examined: Examined) -> dict[int, Curve]:
    """A trial that left only its evaluations is judged by those."""
    return {**examined.get(VALIDATION_REWARD), **examined.get(TRAINING_REWARD)}


def _response_lengths(examined: Examined) -> dict[int, Curve]:
    """The signal `length`, less the trials in which it counts the steps of a control task."""
    in_steps = set()
    if examined.has("episodes"):
        query = "SELECT DISTINCT _trial FROM _examined_episodes WHERE length_unit = 'steps'"
        in_steps = set(examined.session.fetch(query).column("_trial"))
    return {
        trial: curve
        for trial, curve in examined.get(_LENGTH).items()
        if trial not in in_steps and not _LENGTH_OF_EPISODES.search(curve.name or "")
    }


def any_of(name: str, *needs: Need[Curve]) -> Need[list[Curve]]:
    """For a check that makes do with whichever of these a trial has."""

    def fetch(examined: Examined) -> dict[int, list[Curve]]:
        curves = defaultdict(list)
        for need in needs:
            for trial, curve in examined.get(need).items():
                curves[trial].append(curve)
        return dict(curves)

    return Need(name, fetch)


REWARD = Need("reward along training", _rewards)
RESPONSE_LENGTH = Need("length of responses along training", _response_lengths)
