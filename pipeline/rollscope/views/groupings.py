"""The ways in which trials can be grouped into the lines of a curve."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from rollscope.diagnosis.examined import TrialId
from rollscope.diagnosis.summary import trial_names
from rollscope.metrics.scalars.trials import (
    Column,
    Trial,
    grouped,
    selected_trials,
    setting_columns,
    varying_columns,
)
from rollscope.query.selection import Selection
from rollscope.views.blocks import shortened
from rollscope.views.context import Context, once
from rollscope.views.extent import trials_of, whole_trials_of

SETTING, TRIAL = "setting", "trial"
# The page has this many colours, and begins again after them.
COLOURS = 10
_LONGEST_NAME = 80


@dataclass(frozen=True)
class Line:
    name: str
    colour: int
    env: str | None
    trials: list[Trial]


@dataclass(frozen=True)
class Grouping:
    name: str
    lines: list[Line]
    settings: Sequence[Column]

    @cached_property
    def pooled(self) -> list[str]:
        """The params of a setting that differ within some line."""
        several = [line.trials for line in self.lines if len(line.trials) > 1]
        return [each.name for each in self.settings if any(len(set(map(each.of, trials))) > 1 for trials in several)]


@once
def names_of_trials(context: Context) -> dict[tuple[str, str], str]:
    trials = trials_of(context)
    names = trial_names([TrialId(*trial.id) for trial in trials])
    return {trial.id: shortened(names[TrialId(*trial.id)], _LONGEST_NAME) for trial in trials}


@once
def settings_of(context: Context) -> list[Column]:
    """What differs between the trials of some env, less seeds, names, paths and times."""
    trials = trials_of(context)
    envs = len(_by_env(trials, []))
    return [column for column in setting_columns(context.session, trials) if len(_by_env(trials, [column])) > envs]


@once
def keys_of_trials(context: Context) -> list[Column]:
    """All that differs between trials: what --by names, the settings, the run, labels, and the other params."""
    session, trials, selection = context.session, trials_of(context), whole_trials_of(context)
    if len(trials) < 2:
        return []
    files = [file for file in session.manifest.files_of("trials") if file.run in selection.runs]
    labels = sorted({name for file in files for name in file.extra_columns})
    asked = [key for key in context.selection.by if session.trial_keys.find(key, selection.runs)]
    _, named = selected_trials(session, Selection(selection.runs, by=tuple(dict.fromkeys([*asked, *labels]))))
    columns = [*named[: len(asked)], *settings_of(context), Column.of_field("run", trials), *named[len(asked) :]]
    columns += varying_columns(session, trials)
    envs = len(_by_env(trials, []))
    distinct: dict[str, Column] = {}
    for column in columns:
        if column.name not in distinct and len(_by_env(trials, [column])) > envs:
            distinct[column.name] = column
    return list(distinct.values())


@once
def groupings_of(context: Context) -> dict[str, Grouping]:
    """The first is the one that a page opens with."""
    trials, settings, keys = trials_of(context), settings_of(context), keys_of_trials(context)
    by_setting = _grouping(SETTING, trials, settings, settings)
    by_trial = _by_trial(context, by_setting)
    asked = [column for column in keys if context.selection.is_by(column.name.lower())]

    groupings = []
    if asked:
        groupings.append(_grouping(", ".join(column.name for column in asked), trials, asked, settings))
    if len(by_setting.lines) < len(trials):
        groupings.append(by_setting)
    groupings.append(by_trial)
    groupings += [_grouping(column.name, trials, [column], settings) for column in keys]
    distinct: dict[str, Grouping] = {}
    for grouping in groupings:
        distinct.setdefault(grouping.name, grouping)
    return distinct


def _by_env(trials: Sequence[Trial], columns: Sequence[Column]) -> list[list[Trial]]:
    """Returns of different envs are not on one scale, so no line has two."""
    return grouped(trials, [Column.of_field("env", trials), *columns])


def _grouping(name: str, trials: Sequence[Trial], columns: Sequence[Column], settings: Sequence[Column]) -> Grouping:
    colours: dict[str, int] = {}
    lines = []
    for group in _by_env(trials, columns):
        line_name = _name_of(group[0], columns)
        lines.append(Line(line_name, colours.setdefault(line_name, len(colours)) % COLOURS, group[0].env, group))
    return Grouping(name, lines, settings)


def _by_trial(context: Context, by_setting: Grouping) -> Grouping:
    """Where there are more trials than colours, those of one setting share theirs."""
    names, trials = names_of_trials(context), trials_of(context)
    of_setting = {trial: line.colour for line in by_setting.lines for trial in line.trials}
    trials_in_env = Counter(trial.env for trial in trials)
    settings_in_env = Counter(line.env for line in by_setting.lines)
    seen: Counter[str | None] = Counter()
    lines = []
    for trial in trials:
        shares_colour = trials_in_env[trial.env] > COLOURS and settings_in_env[trial.env] > 1
        colour = of_setting[trial] if shares_colour else seen[trial.env] % COLOURS
        seen[trial.env] += 1
        lines.append(Line(names[trial.id], colour, trial.env, [trial]))
    return Grouping(TRIAL, lines, [])


def _name_of(trial: Trial, columns: Sequence[Column]) -> str:
    parts = []
    for column in columns:
        value = column.of(trial)
        if column.name in ("family", "run"):
            parts += [] if value is None else [str(value)]
        else:
            parts.append(f"{column.name} {'unset' if value is None else shortened(value)}")
    return shortened(" · ".join(parts) or "all trials", _LONGEST_NAME)
