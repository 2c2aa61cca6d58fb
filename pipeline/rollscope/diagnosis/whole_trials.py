"""Reads a condition as one on whole trials, since a check judges all that a trial left."""

from dataclasses import replace

from rollscope.errors import UsageError, did_you_mean
from rollscope.plaintext import sql_text
from rollscope.query.conditions import Condition
from rollscope.query.selection import Selection
from rollscope.query.session import Session

# These are columns of logged values and of episodes, and differ within any trial.
_ALONG_TRAINING = {"iteration", "elapsed_s", "value", "name"}
_WHY = "diagnose judges whole trials, with their logs and traces"


def of_whole_trials(session: Session, selection: Selection) -> Selection:
    """A condition on episodes, such as policy = 'ppo', stands for their trials if it takes all or none of each."""
    if not selection.where:
        return selection
    session.manifest.require_runs(selection.runs)
    references = Condition(session.connection, selection.where).references()
    names = list(dict.fromkeys(".".join(each["column_names"]) for each in references))
    of_episodes = {column.lower() for column in session.columns("episodes")}
    foreign = [name for name in names if name.lower() != "run" and not session.trial_keys.find(name, selection.runs)]
    for name in foreign:
        if name.lower() in _ALONG_TRAINING:
            raise UsageError(f"--where cannot go by {name}: {_WHY}. Pick them by trial, env, a param or a label.")

    if any(name.lower() in of_episodes for name in foreign):
        return _by_episodes(session, selection)
    try:
        rows, parameters = session.selected(selection, "trials")
        has_trials = bool(session.fetch(f"SELECT trial {rows} LIMIT 1", parameters).rows)
    except UsageError as error:
        if not foreign or f'"{foreign[0]}" not found' not in str(error):
            raise
        hint = did_you_mean(foreign[0], session.trial_keys.names(selection.runs))
        raise UsageError(f"--where: no trial has a param or label '{foreign[0]}'. {hint}") from error
    # A trial whose episodes are of several envs or seeds has none of them as its own.
    if not has_trials and {"env", "seed"} & {name.lower() for name in names}:
        return _by_episodes(session, selection)
    return selection


def _by_episodes(session: Session, selection: Selection) -> Selection:
    def counts(of: Selection) -> dict[tuple[str, str | None], int]:
        rows, parameters = session.selected(of)
        query = (
            f"SELECT run, trial, count(*) FROM (SELECT run, source {rows}) JOIN _trial_of USING (run, source) "
            "GROUP BY ALL ORDER BY ALL"
        )
        return {(run, trial): count for run, trial, count in session.fetch(query, parameters)}

    totals = counts(Selection(selection.runs))
    picked = []
    for (run, trial), count in counts(selection).items():
        if trial is None or count < totals[run, trial]:
            raise UsageError(
                f"--where takes {count:,} of the {totals[run, trial]:,} episodes of {trial or run}, and {_WHY}. "
                "Give only their files as PATH, or write them to a file with `rollscope export` and diagnose that."
            )
        picked.append(f"({sql_text(run)}, {sql_text(trial)})")
    return replace(selection, where=f"(run, trial) IN ({', '.join(picked)})" if picked else "false")
