"""The selected values of one signal, logged name or part, as `curve` and `sweep` give them to their macros."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from rollscope.errors import InsufficientDataError, UsageError, did_you_mean, listing
from rollscope.metrics.parts import VALIDATION_PREFIX, meaning_notices, part_metrics, part_names
from rollscope.metrics.scalars.trials import Column, Trial, named, selected_trials, selects_values
from rollscope.notices import Notice
from rollscope.plaintext import sql_text
from rollscope.query.parts import PREFIX, stored_parts
from rollscope.query.selection import Selection
from rollscope.query.session import Session

ENVS_KEPT_APART = Notice(
    "envs-kept-apart",
    "The trials are of several envs, which are kept apart. To take them as one, read them with --label env=NAME.",
    "info",
)
_CHOSEN = """
SELECT true AS _all, *, _number AS _group FROM (SELECT unnest(from_json(
    $chosen, '[{"run": "VARCHAR", "trial": "VARCHAR", "env": "VARCHAR", "_trial": "INTEGER", "_number": "INTEGER"}]'
), recursive := true))"""
# The keys by which the macros group: `_number` is a group's place in the list that `Values.tables` is given.
KEYS = "['env', '_number']"


@dataclass(frozen=True)
class Values:
    session: Session
    selection: Selection
    metric: str
    # The selected trials that have the metric, and the selection's keys.
    trials: list[Trial]
    keys: list[Column]
    notices: list[Notice]
    # The logged names that stand for it. There are none if episodes supplied it.
    names: list[str]
    # Episodes supply some values, or an earlier release may have stored them.
    may_lack_series: bool
    # The trials whose episodes supply it.
    supplied: list[Trial]

    @classmethod
    def of(cls, session: Session, selection: Selection, metric: str) -> "Values":
        """Raises an error that says what there is instead, if no selected trial has the metric."""
        of_trials = selection
        if selects_values(session, selection):
            of_trials = replace(selection, where=None)
        trials, keys = selected_trials(session, of_trials)
        if of_trials != selection:
            rows, parameters = _selected_values(session, selection, metric)
            with_values = set(session.fetch(f"SELECT DISTINCT run, trial {rows}", parameters).rows)
            trials = [trial for trial in trials if trial.id in with_values]

        query = "SELECT run, trial, name, rivals FROM _names_chosen($metric)"
        choices = {
            (run, trial): (name, rivals) for run, trial, name, rivals in session.fetch(query, {"metric": metric})
        }
        having = set(choices)
        part = part_metrics(session).get(metric)
        if session.manifest.files_of("episodes") and any(each.id not in having for each in trials):
            supplied = "_episode_parts($metric)" if part else "_episode_signals WHERE signal = $metric"
            query = f"SELECT DISTINCT run, trial FROM {supplied}"
            having.update(session.fetch(query, {"metric": metric}).rows)
        kept = [trial for trial in trials if trial.id in having]
        if not kept and part and not part.is_held_out and VALIDATION_PREFIX + metric in part_metrics(session):
            return cls._of_validation(session, selection, metric)
        if not kept:
            raise _nothing_logged(session, selection, metric, is_in_store=bool(having or part))

        notices = meaning_notices(session, selection, metric)
        if lacking := [trial for trial in trials if trial.id not in having]:
            message = f"Left out, since there is no {metric} at any iteration: {named(lacking)}."
            notices.append(Notice("not-logged", message))
        chosen = [choices.get(trial.id, (None, 0)) for trial in kept]
        notices += _choice_notices(metric, chosen)
        notices += _unused_names(session, selection, metric, {name for name, _ in chosen})
        of_episodes = [trial for trial in kept if trial.id not in choices]
        notices += _pooled_episodes(session, metric, of_episodes)
        names = sorted({name for name, _ in chosen if name})
        may_lack_series = len(having) > len(choices) or bool(session.manifest.files_of("trainer_metrics"))
        return cls(session, selection, metric, kept, keys, notices, names, may_lack_series, of_episodes)

    @classmethod
    def _of_validation(cls, session: Session, selection: Selection, metric: str) -> "Values":
        """For a part of the reward that no selected trial has in training."""
        try:
            values = cls.of(session, selection, VALIDATION_PREFIX + metric)
        except InsufficientDataError:
            message = f"No selected trial has a value of {metric} at any iteration. Try `rollscope evaluate --parts`."
            raise InsufficientDataError(message) from None
        notice = Notice("part-of-validation", f"Training has no {metric}, so this is {values.metric}.", "info")
        return replace(values, notices=[notice, *values.notices])

    @property
    def title(self) -> str:
        """Such as 'reward (rollout/ep_rew_mean)'."""
        if len(self.names) == 1 and self.names != [self.metric]:
            return f"{self.metric} ({self.names[0]})"
        return self.metric

    def tables(self, groups: Sequence[Sequence[Trial]]) -> tuple[str, dict[str, Any]]:
        """A WITH clause and its parameters. In `_chosen` and `_chosen_values`, `_trial` is a place in `self.trials`."""
        group_of = {trial: number for number, group in enumerate(groups) for trial in group}
        chosen = [
            {"run": trial.run, "trial": trial.trial, "env": trial.env, "_trial": place, "_number": group_of[trial]}
            for place, trial in enumerate(self.trials)
        ]
        values, parameters = self.query("_chosen")
        clause = f"WITH _chosen AS MATERIALIZED ({_CHOSEN}), _chosen_values AS ({values})"
        return clause, parameters | {"chosen": msgspec.json.encode(chosen).decode()}

    def query(self, trials: str) -> tuple[str, dict[str, Any]]:
        """_trial, iteration, value and elapsed_s, for the table `trials`, which has run, trial and _trial."""
        columns = "SELECT _trial, iteration, value, elapsed_s"
        if selects_values(self.session, self.selection):
            rows, parameters = _selected_values(self.session, self.selection, self.metric)
            return f"{columns} FROM ({rows}) JOIN {trials} USING (run, trial)", parameters
        # The second is several times quicker to plan.
        macro = "_values_of" if self.may_lack_series else "_series_values"
        return f"{columns} FROM {macro}({sql_text(self.metric)}, {sql_text(trials)})", {}


def _selected_values(session: Session, selection: Selection, metric: str) -> tuple[str, dict[str, Any]]:
    return session.selected(replace(selection, by=()), f"logged_values({sql_text(metric)})")


def _choice_notices(metric: str, chosen: Sequence[tuple[str | None, int]]) -> Iterator[Notice]:
    names = sorted({name or "the episodes" for name, _ in chosen})
    advice = f"Choose with --signal {metric}=NAME."
    if len(names) > 1:
        message = f"The trials have {metric} under different names: {listing(names, 4)}. {advice}"
        yield Notice("signal-names-differ", message, "info")
    if contested := sorted({name for name, rivals in chosen if name and rivals}):
        message = f"Several logged names fit {metric} equally well, and only {listing(contested, 3)} counts. {advice}"
        yield Notice("signal-guessed", message)


def _pooled_episodes(session: Session, metric: str, supplied: Sequence[Trial]) -> Iterator[Notice]:
    """For the trials whose episodes supply the metric."""
    mixed = set(session.fetch("FROM _mixed_trials").rows) if supplied else set()
    if pooled := [trial for trial in supplied if trial.id in mixed]:
        message = (
            f"In {named(pooled)}, {metric} is a mean over episodes of several envs or policies. "
            "`rollscope evaluate --by env,policy,iteration` keeps those apart."
        )
        yield Notice("envs-pooled", message)


def _unused_names(session: Session, selection: Selection, metric: str, used: set[str | None]) -> Iterator[Notice]:
    """A mistyped --signal would otherwise give a built-in name's values without a word."""
    given = {run.signals[metric] for run in session.manifest.selected_runs(selection.runs) if metric in run.signals}
    query = (
        "SELECT bool_or(_plain_name(name) GLOB _plain_name($given) OR _unsectioned(_plain_name(name)) "
        "GLOB _plain_name($given)) FROM unnest($used::VARCHAR[]) AS _(name)"
    )
    for name in sorted(given):
        ((is_used,),) = session.fetch(query, {"given": name.removeprefix("-"), "used": list(used)})
        if not is_used:
            message = f"No selected trial logged '{name}', which --signal gives for {metric}, so another name counts."
            yield Notice("signal-guessed", message)


def _nothing_logged(session: Session, selection: Selection, metric: str, *, is_in_store: bool) -> Exception:
    if is_in_store:
        return InsufficientDataError(f"No selected trial has a value of {metric}.")
    runs = {"runs": [run.run for run in session.manifest.selected_runs(selection.runs)]}
    query = "SELECT DISTINCT name FROM _trial_names WHERE list_contains($runs::VARCHAR[], run) ORDER BY name"
    logged = session.fetch(query, runs).column("name")
    parts = part_names(session)
    signals = session.fetch("SELECT DISTINCT signal FROM signal_names ORDER BY signal").column("signal")
    if metric in stored_parts(session, selection.runs):
        return InsufficientDataError(
            f"There is no signal {metric}. For the part of the reward, write {PREFIX}{metric}."
        )
    if parts and metric not in signals:
        hint = did_you_mean(metric, [*parts, *signals, *logged])
        return UsageError(f"'{metric}' is neither a signal, a logged name nor a part of the reward. {hint}")
    if not logged:
        return InsufficientDataError(
            f"There is no {metric}: nothing was logged, and no episode with an iteration has it."
        )
    if metric in signals:
        return InsufficientDataError(
            f"No logged name is known as {metric}. Name one with --signal {metric}=NAME. "
            f"`rollscope metrics` lists them: {listing(logged, 8)}."
        )
    hint = did_you_mean(metric, [*signals, *logged])
    return UsageError(f"'{metric}' is neither a signal nor a logged name. {hint}")
