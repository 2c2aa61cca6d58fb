"""The panels of a sweep: its settings, best first, and its trials."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from rollscope.errors import InsufficientDataError
from rollscope.metrics.scalars.sweep import SWEEP
from rollscope.metrics.scalars.trials import Column, Trial, grouped
from rollscope.notices import Notice
from rollscope.query.result import Result
from rollscope.views.blocks import (
    Answer,
    Block,
    Cell,
    Link,
    Section,
    Statement,
    Tone,
    identifier,
    setting,
    shortened,
    table,
)
from rollscope.views.context import Ask, Context, once
from rollscope.views.drawable import drawables_of
from rollscope.views.extent import logs_of, trial_key, trials_of
from rollscope.views.findings import diagnosis_of
from rollscope.views.groupings import keys_of_trials, names_of_trials, settings_of

MAX_ROWS = 5000
_MOST_KEYS = 30
_MOST_LEADS = 5
_HEADINGS = {
    "verdict": "Verdict",
    "value": "Value",
    "ci_low": "At least",
    "ci_high": "At most",
    "trials": "Trials",
    "auc": "Mean height",
    "ended_early": "Ended early",
}


@once
def ranking_of(context: Context) -> Result | None:
    """By the first metric that the page draws. None unless there are several settings."""
    session, selection = context.session, logs_of(context).selection
    by = tuple(key for key in context.selection.by if session.trial_keys.find(key, selection.runs))
    if not _ranked_by(context) or not (by or settings_of(context)):
        return None
    try:
        ranked = SWEEP.compute(session, replace(selection, by=by), metric=_ranked_by(context))
    except InsufficientDataError:
        return None
    return ranked if len(ranked.rows) > 1 else None


def best_settings(context: Context, link: Link | None = None) -> list[Statement]:
    """For each env, which setting is best, and whether its lead is beyond noise."""
    by_env, basis = _conclusions(context)
    leads = list(by_env.values())
    if not leads:
        return []
    details = [basis]
    if len(leads) > _MOST_LEADS:
        details.insert(0, f"These are {_MOST_LEADS} of {len(leads):,} envs. The table of settings has all.")
    *others, last = (shortened(lead, 400) for lead in leads[:_MOST_LEADS])
    return [*(Statement("plain", lead, link=link) for lead in others), Statement("plain", last, details, link)]


def best_setting_on(context: Context, env: str | None) -> Statement:
    """For an env whose settings the sweep ranks."""
    by_env, basis = _conclusions(context)
    lead = by_env.get(env if len(by_env) > 1 else next(iter(by_env)), "The sweep under Trials ranks these settings.")
    return Statement("plain", shortened(lead, 400), [basis], {"page": "trials"})


def _conclusions(context: Context) -> tuple[dict[str | None, str], str]:
    """The sweep's sentence on each env, and that on what it ranks by."""
    ranked = ranking_of(context)
    if ranked is None or ranked.conclusion is None:
        return {}, ""
    envs = dict.fromkeys(ranked.column("env") if "env" in ranked.keys else [None])
    *leads, basis = ranked.conclusion.rsplit("\n", len(envs))
    return dict(zip(envs, leads, strict=False)), basis


def settings_panel(context: Context, ask: Ask) -> Answer:
    ranked = ranking_of(context)
    if ranked is None:
        return Answer()
    records = ranked.records()[:MAX_ROWS]
    columns: dict[str, list[Any]] = {key: [setting(record[key]) for record in records] for key in ranked.keys}
    for name, heading in _HEADINGS.items():
        if name != "ended_early" or any(ranked.column(name)):
            columns[heading] = [record[name] for record in records]
    caption = "The bounds are a 95% confidence interval over trials. Mean height is that of the whole curve."
    if len(ranked.rows) > len(records):
        caption += f" The first {len(records):,} of {len(ranked.rows):,} settings."
    tones: list[Tone] = ["good" if record["verdict"] == "best" else "plain" for record in records]
    blocks: list[Block] = [*best_settings(context), table("", caption, columns, tones=tones)]
    return Answer([Section("Settings", "best first", blocks, list(ranked.notices))])


def trials_panel(context: Context, ask: Ask) -> Answer:
    trials, names = trials_of(context), names_of_trials(context)
    if not trials:
        return Answer()
    final = _final_values(context)
    places = {trial: place for place, trial in enumerate(final)}
    trials = sorted(trials, key=lambda trial: places.get(trial.id, len(places)))
    section = Section("Trials", "best first" if final else "")
    if len(trials) > MAX_ROWS:
        message = f"The table has the first {MAX_ROWS:,} of {len(trials):,} trials. Choose with --run or --where."
        section.notices.append(Notice("page-limit", message, "info"))
        trials = trials[:MAX_ROWS]

    columns: dict[str, list[Any]] = {"Trial": [_link_to(trial, names[trial.id]) for trial in trials]}
    columns["Findings"] = _findings(context, trials)
    caption = "Tick trials to overlay their curves."
    if final:
        heading = f"Final {_ranked_by(context)}"
        columns[heading] = [final.get(trial.id) for trial in trials]
        caption += f" {shortened(heading)} is the mean over the last 10% of the trial."
    keys = [key for key in keys_of_trials(context) if key.name not in ("run", "family")]
    if len(keys) > _MOST_KEYS:
        caption += f" These are {_MOST_KEYS} of the {len(keys):,} params that differ; `rollscope params` has all."
    for column in [Column.of_field("env", trials), *keys[:_MOST_KEYS], Column.of_field("status", trials)]:
        if len(grouped(trials, [column])) > 1:
            columns.setdefault(column.name, [setting(column.of(trial)) for trial in trials])
    logged = context.session.fetch("SELECT run, trial, last_iteration FROM trials WHERE last_iteration IS NOT NULL")
    ends = {(run, trial): last for run, trial, last in logged}
    if ends:
        columns["Last iteration"] = [identifier(ends.get(trial.id)) for trial in trials]
    section.blocks.append(table("", caption, columns, picks=[trial_key(*trial.id) for trial in trials]))
    return Answer([section])


def _ranked_by(context: Context) -> str | None:
    drawables = drawables_of(context)
    candidates = [*context.settings.metrics, "reward", "validation_reward", "loss"]
    return next((name for name in candidates if name in drawables), None)


def _final_values(context: Context) -> dict[tuple[str, str], float | None]:
    """Within each env, the best first."""
    if not _ranked_by(context):
        return {}
    selection = replace(logs_of(context).selection, by=("run", "trial"))
    try:
        ranked = SWEEP.compute(context.session, selection, metric=_ranked_by(context), include_early=True)
    except InsufficientDataError:
        return {}
    return {(record["run"], record["trial"]): record["value"] for record in ranked.records()}


def _link_to(trial: Trial, name: str) -> Cell:
    link = {"page": "curves", "by": "trial", "trials": trial_key(*trial.id)}
    return Cell(name, "name", link=link)


def _findings(context: Context, trials: list[Trial]) -> list[Cell]:
    """A trial in which no check could run is unknown."""
    diagnosis = diagnosis_of(context)
    found = defaultdict(list)
    for each in diagnosis.found:
        found[tuple(each.trial)].append(each)
    checked = {tuple(trial) for trial, names in diagnosis.checked.items() if names}
    cells = []
    for trial in trials:
        problems = sum(each.finding.severity == "problem" for each in found[trial.id])
        text = ", ".join(each.name for each in found[trial.id]) or "none"
        order = problems + len(found[trial.id]) / 100
        cells.append(Cell(text if trial.id in checked else None, "name", order, tone="bad" if problems else "plain"))
    return cells
