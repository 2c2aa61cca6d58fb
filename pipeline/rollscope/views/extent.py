"""What of each kind of data is selected. --where is about episodes, and says less about trials and time."""

from dataclasses import dataclass, replace

import xxhash

from rollscope.errors import UsageError
from rollscope.metrics.pooling import keys_of, pooled_in_episodes, pooling_notices
from rollscope.metrics.scalars.trials import Trial, selected_trials, selects_values
from rollscope.notices import Notice
from rollscope.plaintext import sql_name
from rollscope.query.scopes import KEPT_APART, ScopeName, kept_apart, scope_names
from rollscope.query.selection import Selection
from rollscope.verdicts.trial_values import has_rows
from rollscope.views.context import Context, once


@dataclass(frozen=True)
class Selected:
    selection: Selection
    notices: tuple[Notice, ...] = ()


def trial_key(run: str, trial: str | None) -> str:
    """A short name for the page's address, which stays the same as trials are added."""
    return xxhash.xxh64_hexdigest(repr((run, trial)).encode())[:10]


@once
def episodes_of(context: Context) -> Selected:
    """Grouped by all that tells series apart."""
    session, selection = context.session, context.selection
    apart = kept_apart(session, selection)
    pooled = pooled_in_episodes(session, apart) if session.manifest.files_of("episodes") else []
    if pooled and not selection.by:
        return Selected(kept_apart(session, replace(selection, by=keys_of(pooled))))
    return Selected(apart, tuple(pooling_notices(pooled, selection.by, "One series")))


@once
def scopes_of(context: Context) -> dict[str, ScopeName]:
    return {scope.id: scope for scope in scope_names(context.session, episodes_of(context).selection)}


def runs_with_episodes(context: Context) -> set[str]:
    return {run for scope in scopes_of(context).values() for run in scope.runs}


@once
def logs_of(context: Context) -> Selected:
    """The runs whose trials have curves. It has none if no trial has."""
    session, selection = context.session, context.selection
    runs = sorted(set(selection.runs or session.manifest.runs))
    if not selection.where:
        return Selected(Selection(tuple(runs)))
    runs = [run for run in runs if session.has_logs(run)]
    try:
        runs = [run for run in runs if has_rows(session, Selection((run,), selection.where), "trainer_metrics")]
    except UsageError:  # The condition has held for the episodes, so it is on columns that only they have.
        runs = [run for run in runs if run in runs_with_episodes(context)]
        message = "--where selects episodes, so the logged curves are those of their whole runs."
        return Selected(Selection(tuple(runs)), (Notice("time-of-whole-runs", message, "info"),) if runs else ())
    return Selected(Selection(tuple(runs), selection.where))


@once
def whole_trials_of(context: Context) -> Selection:
    """The same runs, without a condition that is on their values."""
    logged = logs_of(context).selection
    return replace(logged, where=None) if selects_values(context.session, logged) else logged


@once
def trials_of(context: Context) -> list[Trial]:
    selection = whole_trials_of(context)
    return selected_trials(context.session, selection)[0] if selection.runs else []


@once
def mixed_trials(context: Context) -> set[tuple[str, str]]:
    """Those whose episodes differ in what they played, or in a setting that is a column of theirs."""
    session, apart = context.session, episodes_of(context).selection
    mixed = set(session.fetch("FROM _mixed_trials").rows)
    if settings := [key for key in apart.by if key not in KEPT_APART and key not in context.selection.by]:
        rows, parameters = session.selected(apart)
        digest = f"hash({', '.join(map(sql_name, settings))})"
        query = (
            f"SELECT run, trial FROM (SELECT DISTINCT run, source, {digest} AS _setting {rows}) "
            "JOIN _trial_of USING (run, source) GROUP BY ALL HAVING count(DISTINCT _setting) > 1"
        )
        mixed.update(session.fetch(query, parameters).rows)
    return mixed


@once
def sources_of_trials(context: Context) -> dict[str, list[int]]:
    """By each trial's key. The sources that are in no trial have one for their run."""
    found = context.session.fetch("SELECT run, trial, list(source_id ORDER BY source_id) FROM _trial_of GROUP BY ALL")
    return {trial_key(run, trial): ids for run, trial, ids in found}


@once
def time_of(context: Context) -> Selected:
    """Time shares only the run and the iteration with episodes."""
    session, selection = context.session, context.selection
    runs = [
        run
        for run in sorted(set(selection.runs or session.manifest.runs))
        if session.manifest.files_of("captures", run) or session.has_timers(run)
    ]
    where, notices = selection.where, []
    mentioned = Selection(where=where).words() & {name.lower() for name in session.columns("episodes")}
    if mentioned - {"run", "iteration"}:
        where, runs = None, [run for run in runs if run in runs_with_episodes(context)]
        if runs:
            message = "--where selects episodes, so time is that of their whole runs."
            notices.append(Notice("time-of-whole-runs", message, "info"))
    if runs:  # Most logs have no timers.
        rows, parameters = session.selected(Selection(tuple(runs), where), "timings")
        timed = session.fetch(f"SELECT DISTINCT run {rows}", parameters).column("run")
        runs = [run for run in runs if run in timed or (session.manifest.files_of("captures", run) and not where)]
    return Selected(Selection(tuple(runs), where), tuple(notices))


@once
def shown_runs(context: Context) -> list[str]:
    selection = context.selection
    if not selection.where:
        return sorted(selection.runs or context.session.manifest.runs)
    return sorted({*runs_with_episodes(context), *time_of(context).selection.runs, *logs_of(context).selection.runs})
