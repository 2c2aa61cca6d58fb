"""The trials that a selection is about, and the params that tell them apart."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from rollscope.errors import counted, listing
from rollscope.plaintext import sql_name
from rollscope.query.conditions import Condition
from rollscope.query.selection import Selection
from rollscope.query.session import Session
from rollscope.query.trial_keys import kind_of

# A condition that names one of these selects values, and not only trials.
_OF_VALUES = {"iteration", "value", "elapsed_s", "name"}
_LISTED = """SELECT unnest(from_json($listed, '[{"run": "VARCHAR", "trial": "VARCHAR"}]'), recursive := true)"""
_FROM_TEXT: dict[str, Any] = {"BIGINT": int, "DOUBLE": float, "BOOLEAN": lambda text: text == "true", "VARCHAR": str}


@dataclass(frozen=True)
class Trial:
    run: str
    trial: str
    family: str
    status: str | None
    seed: int | None
    env: str | None


@dataclass(frozen=True)
class Column:
    """A value for each trial that has one."""

    name: str
    kind: str
    values: dict[tuple[str, str], Any] = field(default_factory=dict)

    @classmethod
    def of_param(cls, name: str, texts: dict[tuple[str, str], str | None]) -> "Column":
        known = {owner: text for owner, text in texts.items() if text is not None}
        kind = kind_of(list(set(known.values())))
        return cls(name, kind, {owner: _FROM_TEXT[kind](text) for owner, text in known.items()})

    @classmethod
    def of_field(cls, name: str, trials: Sequence[Trial]) -> "Column":
        return cls(name, "VARCHAR", {(each.run, each.trial): getattr(each, name) for each in trials})

    def of(self, trial: Trial) -> Any:
        return self.values.get((trial.run, trial.trial))


def selects_values(session: Session, selection: Selection) -> bool:
    if not selection.where:
        return False
    references = Condition(session.connection, selection.where).references()
    return any(".".join(each["column_names"]).lower() in _OF_VALUES for each in references)


def selected_trials(session: Session, selection: Selection) -> tuple[list[Trial], list[Column]]:
    """The trials, in order, and a column for each key of the selection."""
    selection = session.checked(selection, "trials")
    rows, parameters = session.selected(selection, "trials")
    found = session.fetch(_trials_query(rows, selection.by), parameters)
    width = len(Trial.__dataclass_fields__)
    trials = [Trial(*row[:width]) for row in found]
    kinds = list(found.columns.values())
    columns = [
        Column(name, kinds[index], {(row[0], row[1]): row[index] for row in found})
        for index, name in enumerate(selection.by, width)
    ]
    return trials, columns


def setting_columns(session: Session, trials: Sequence[Trial]) -> list[Column]:
    """The params that make up the trials' settings. Where none differ, that is the family."""
    columns, optional = [], []
    for column, has_other_values in _varying(session, trials, "is_setting"):
        if has_other_values:
            columns.append(column)
        else:
            optional.append(column)
    # Two algorithms each have dozens of params that the other lacks. Such a one is shown only if it tells more apart.
    for column in optional:
        if len(grouped(trials, [*columns, column])) > len(grouped(trials, columns)):
            columns.append(column)
    return columns or [Column.of_field("family", trials)]


def varying_columns(session: Session, trials: Sequence[Trial]) -> list[Column]:
    return [column for column, _ in _varying(session, trials, "true")]


def all_columns(session: Session, trials: Sequence[Trial]) -> list[Column]:
    query = f"SELECT name, run, trial, value FROM params SEMI JOIN ({_LISTED}) USING (run, trial) ORDER BY name"
    texts: dict[str, dict[tuple[str, str], str | None]] = defaultdict(dict)
    for name, run, trial, value in session.fetch(query, {"listed": _as_json(trials)}):
        texts[name][run, trial] = value
    return [Column.of_param(name, of_name) for name, of_name in texts.items()]


def with_env_first(trials: Sequence[Trial], columns: Sequence[Column]) -> list[Column]:
    """Where the trials are of several envs, `env` leads, and a param that only repeats it goes."""
    if len({trial.env for trial in trials}) < 2:
        return list(columns)
    env = Column.of_field("env", trials)
    others = [column for column in columns if any(column.of(trial) != trial.env for trial in trials)]
    return [env, *(replace(column, name="by_env") if column.name.lower() == "env" else column for column in others)]


def grouped(trials: Sequence[Trial], columns: Sequence[Column]) -> list[list[Trial]]:
    """In the order of the columns' values, with unknown ones last."""
    groups: dict[tuple[tuple[bool, Any], ...], list[Trial]] = defaultdict(list)
    for trial in trials:
        values = (column.of(trial) for column in columns)
        groups[tuple((value is None, value) for value in values)].append(trial)
    return [groups[key] for key in sorted(groups)]


def named(trials: Sequence[Trial]) -> str:
    """Such as '2 trials (a and b)'."""
    names = (trial.trial if trial.trial == trial.run else f"{trial.run}/{trial.trial}" for trial in trials)
    return f"{counted(len(trials), 'trial')} ({listing(names, 4)})"


def _as_json(trials: Sequence[Trial]) -> str:
    """DuckDB takes one text many times faster than a list of Python values."""
    return msgspec.json.encode([{"run": trial.run, "trial": trial.trial} for trial in trials]).decode()


def _trials_query(rows: str, by: Sequence[str]) -> str:
    keys = "".join(f", _selected.{sql_name(key)} AS _key{index}" for index, key in enumerate(by))
    return (
        f"SELECT run, trial, family, status, seed, _envs.env{keys} "
        f"FROM ({rows}) AS _selected JOIN _trial_envs AS _envs USING (run, trial) ORDER BY run, trial"
    )


def _varying(session: Session, trials: Sequence[Trial], condition: str) -> list[tuple[Column, bool]]:
    """Each param that differs, and whether it has several values."""
    if not session.manifest.files_of("params"):
        return []
    query = (
        f"WITH _listed AS ({_LISTED}) SELECT name, has_other_values, run, trial, value "
        f"FROM varying_params('_listed') WHERE {condition} ORDER BY name"
    )
    texts: dict[tuple[str, bool], dict[tuple[str, str], str | None]] = defaultdict(dict)
    for name, has_other_values, run, trial, value in session.fetch(query, {"listed": _as_json(trials)}):
        texts[name, has_other_values][run, trial] = value
    return [(Column.of_param(name, of_name), differs) for (name, differs), of_name in texts.items()]
