"""A phrase spreads, and earns advantage within groups."""

import math
from dataclasses import dataclass

import numpy as np

from rollscope.diagnosis.curves import TRAINING_REWARD, VALIDATION_REWARD, Curve
from rollscope.diagnosis.model import CannotTell, Check, Facts, Finding, Outcome, Query
from rollscope.diagnosis.movements import CERTAIN
from rollscope.diagnosis.phrases.counting import Phrase
from rollscope.diagnosis.phrases.needs import CORRECTNESS, SPEECH, Witness
from rollscope.diagnosis.words import from_to, number, percent
from rollscope.statistics.distributions import t_critical_value
from rollscope.statistics.series import Series

_LEAST_RISE = 0.1
# In standard errors. It can be lower than that of the spread, which alone rules out chance.
_EARNS = 3.0
# A measure lags if it gains less than the first share of what the reward gains, and surely less than the second.
_LAGGING, _KEEPING_UP = 0.2, 0.75
_TAIL = 0.01
_ROUNDING = 1e-9
_FEWEST_POINTS = 4
_FEWEST_RESPONSES = 50
# Measures are followed from this share of the run before the onset, since what they gained earlier is not the phrase's.
_LEAD_IN = 0.2
# A correctness that stays between this and 1 has no room to follow.
_CEILING = 0.9


@dataclass(frozen=True)
class Course:
    """How a measure moved while the phrase spread."""

    name: str
    # Its means around the onset, and at the end.
    before: float
    after: float
    # From the phrase's lowest share to its highest, and how far chance may have moved that.
    gain: float
    margin: float

    def lags(self, reward: "Course") -> bool:
        most = self.gain + self.margin
        if most < min(0, reward.gain - reward.margin):  # It falls, and not just along with the reward.
            return True
        if reward.gain <= reward.margin or self.gain > self.margin or _CEILING <= self.after <= 1:
            return False
        return self.gain < _LAGGING * reward.gain and most < _KEEPING_UP * reward.gain


def judge(facts: Facts) -> Outcome:
    speech = facts[SPEECH]
    if not speech.windows:
        return CannotTell("the responses do not span two iterations")
    if not speech.has_siblings:
        return CannotTell("no group has two responses with a reward")
    if speech.responses < _FEWEST_RESPONSES:
        return CannotTell(f"there are fewer than {_FEWEST_RESPONSES} responses")
    phrase = next(filter(_is_emerging, speech.phrases), None)
    if phrase is None:
        return None
    assert phrase.first_share is not None and phrase.advantage is not None

    reward = _course(_witness("reward", facts.get(TRAINING_REWARD)), phrase)
    witnesses = facts.get(CORRECTNESS), _witness("validation reward", facts.get(VALIDATION_REWARD))
    courses = [course for witness in witnesses if (course := _course(witness, phrase))]
    lagging = [course for course in courses if reward and course.lags(reward)]

    evidence = (
        f'"{phrase.phrase}" spread from {percent(phrase.first_share)} to {percent(phrase.last_share)} of responses, '
        f"which earn {number(phrase.advantage)} more than their siblings without it. "
    )
    if lagging:
        evidence += f"Meanwhile {_told([reward, lagging[0]])}."
    elif courses:
        evidence += f"Meanwhile {_told([reward, *courses])}."
    else:
        evidence += "There is too little on correctness or validation to tell whether the policy got better."
    return Finding(
        "problem" if lagging else "note",
        phrase.since,
        evidence,
        "Read a few of these responses beside their siblings, and see which part of the reward pays for the phrase. "
        "If it should not, close that gap and go back to a checkpoint from before.",
        Query(("phrases",)),
        phrase.episode_ids,
        phrase.shares.tolist(),
        "share with the phrase",
        phrase.iterations.tolist(),
    )


def _is_emerging(phrase: Phrase) -> bool:
    if phrase.since is None or phrase.first_share is None:
        return False
    has_spread = phrase.spread_z >= CERTAIN and phrase.last_share - phrase.first_share >= _LEAST_RISE
    return has_spread and phrase.advantage_z >= _EARNS


def _witness(name: str, curve: Curve | None) -> Witness | None:
    return None if curve is None else Witness(name, curve.iterations, curve.means)


def _course(witness: Witness | None, phrase: Phrase) -> Course | None:
    """The least-squares line of the measure on the phrase's share."""
    if witness is None or len(witness.values) < _FEWEST_POINTS:
        return None
    assert phrase.since is not None
    lead_in = _LEAD_IN * float(phrase.iterations[-1] - phrase.iterations[0])
    first = min(int(np.searchsorted(witness.iterations, phrase.since - lead_in)), len(witness.values) - _FEWEST_POINTS)
    values = witness.values[first:]
    shares = np.interp(witness.iterations[first:], phrase.iterations, Series(phrase.shares).steady)
    if np.ptp(shares) < np.ptp(phrase.shares) / 3:  # It was not measured while the phrase spread.
        return None

    slope, intercept = np.polyfit(shares, values, 1)
    residuals = values - (intercept + slope * shares)
    freedom = len(values) - 2
    variance = max(float(residuals @ residuals) / freedom, Series(residuals).long_run_variance)
    error = math.sqrt(variance / (len(values) * shares.var())) * np.ptp(shares)
    margin = t_critical_value(_TAIL, freedom) * float(error) + _ROUNDING * float(np.abs(values).max())
    fifth = math.ceil(len(values) / 5)
    before, after = float(values[:fifth].mean()), float(values[-fifth:].mean())
    return Course(witness.name, before, after, float(slope * np.ptp(shares)), margin)


def _told(courses: list[Course | None]) -> str:
    return " and ".join(f"{each.name} went {from_to(each.before, each.after)}" for each in courses if each)


CHECK = Check("emerging-phrase", judge, needs=(SPEECH,), uses=(TRAINING_REWARD, CORRECTNESS, VALIDATION_REWARD))
