"""The verdict on each setting of a sweep, and the sentence that sums them up."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from rollscope.errors import counted
from rollscope.metrics.scalars.trials import Column, Trial
from rollscope.query.result import Record
from rollscope.statistics.intervals import Sample
from rollscope.statistics.ranking import differs_from_leader

Verdict = Literal["best", "tied", "worse", "unknown"]
_MOST_KEYS_NAMED = 6


@dataclass(frozen=True)
class Score:
    """A row of the macro _trial_scores."""

    trial: Trial
    # The first iteration of any trial of its env, its own last one, and that of the middle trial.
    start: int
    last: int
    usual_last: int
    # The iterations that its env's trials share.
    shared_from: int
    shared_to: int
    is_early: bool
    # It has a value that is NaN or infinite.
    is_unsound: bool


@dataclass(frozen=True)
class Setting:
    """A row of the macro _sweep."""

    trials: Sequence[Trial]
    scores: list[Score]
    figures: Record
    # Those of the trials that count.
    values: list[float]
    is_ranked: bool

    @classmethod
    def of(cls, record: Record, trials: Sequence[Trial], all_trials: Sequence[Trial]) -> "Setting":
        fields = [name for name in Score.__dataclass_fields__ if name != "trial"]
        scores = [Score(all_trials[row["_trial"]], *(row[f"_{name}"] for name in fields)) for row in record["scores"]]
        return cls(trials, scores, record, record["_values"], record["_is_ranked"])

    @property
    def env(self) -> str | None:
        return self.trials[0].env

    @property
    def has_spread(self) -> bool:
        """Whether its trials tell how much seeds vary."""
        return self.is_ranked and len(self.values) > 1


def verdicts(settings: Sequence[Setting]) -> list[Verdict]:
    """For the settings of one env, in order.

    If the first has one trial, there is no best to be tied with. A setting that is worse than another still is worse.
    """
    found: list[Verdict] = ["unknown"] * len(settings)
    places = [place for place, setting in enumerate(settings) if setting.has_spread]
    if not places:
        return found
    leader, *others = (Sample.of(settings[place].values) for place in places)
    has_best = places[0] == 0
    if has_best:
        found[0] = "best"
    for place, differs in zip(places[1:], differs_from_leader(leader, others), strict=True):
        if differs:
            found[place] = "worse"
        elif has_best:
            found[place] = "tied"
    return found


def conclusion(settings: Sequence[Setting], found: Sequence[Verdict], keys: Sequence[Column]) -> str:
    first, *others = settings
    has_envs = keys[0].name == "env" and all(keys[0].of(trial) == first.env for trial in first.trials)
    place = f" on {first.env or 'an unknown env'}" if has_envs else ""
    if not first.is_ranked:
        return f"No setting{place} can be ranked."
    # Only the keys in which this env's settings differ name them.
    keys = [key for key in keys if len({key.of(setting.trials[0]) for setting in settings}) > 1]
    name = _name_of(first, keys)
    figure = (
        f"{first.figures['value']:,.4g}" if abs(first.figures["value"]) < 1000 else f"{first.figures['value']:,.0f}"
    )
    evidence = f"{figure} over {counted(len(first.values), 'trial')}"
    if early := first.figures["ended_early"]:
        evidence += f"; {early:,} of its {first.figures['trials']:,} ended early"
    if not others:
        return f"There is one setting{place}, with {evidence}."
    lead = f"The best setting{place} is {name} ({evidence})."
    if not first.has_spread:
        return f"{lead} One trial cannot tell whether its lead is beyond noise: run more seeds."
    tied = [setting for setting, verdict in zip(settings, found, strict=True) if verdict == "tied"]
    unknown = found.count("unknown")
    if tied:
        more = f" and {counted(len(tied) - 1, 'other setting')}" if len(tied) > 1 else ""
        return f"{lead} Its lead over {_name_of(tied[0], keys)}{more} is within noise."
    if unknown == len(others):
        return f"{lead} No other setting has two trials that count, so its lead may be noise."
    if unknown:
        return f"{lead} Its lead is beyond noise, except that {counted(unknown, 'setting')} cannot be judged."
    return f"{lead} Its lead is beyond noise."


def _name_of(setting: Setting, keys: Sequence[Column]) -> str:
    values = {key.name: _text(key.of(setting.trials[0])) for key in keys}
    if list(values) == ["family"]:
        return values["family"]
    pairs = [f"{name}={value}" for name, value in values.items()]
    return ", ".join(pairs[:_MOST_KEYS_NAMED]) + (", ..." if len(pairs) > _MOST_KEYS_NAMED else "")


def _text(value: Any) -> str:
    if value is None:
        return "NULL"
    return str(value).lower() if isinstance(value, bool) else str(value)
