"""Chooses what the page shows, and writes it."""

from dataclasses import replace

from rollscope.errors import counted, listing
from rollscope.metrics.evaluation import curves
from rollscope.metrics.evaluation import summary as evaluation
from rollscope.metrics.groups import Rules
from rollscope.query.scopes import Scope, kept_apart, scopes
from rollscope.query.selection import Selection
from rollscope.query.session import Session
from rollscope.reports import returns
from rollscope.reports.blocks import Chart, Section, shortened
from rollscope.reports.extremes import best_and_worst
from rollscope.reports.groups import group_blocks
from rollscope.reports.notices import source_warnings
from rollscope.reports.page import Page, render
from rollscope.reports.request import Reported, Request
from rollscope.reports.summary import summary
from rollscope.reports.timeline import MAX_BARS
from rollscope.reports.timing import time_section
from rollscope.store.durable import replacing

MAX_SCOPES = 16
MAX_SERIES = 8
MAX_TIMED_RUNS = 6


def write_report(session: Session, selection: Selection, request: Request) -> Reported:
    page = _page(session, selection, request)
    content = render(page).encode()
    with replacing(request.output) as draft:
        draft.write_bytes(content)
    charts = sum(isinstance(block, Chart) for section in page.sections for block in section.blocks)
    local = (f"{section.title}: {each}" for section in page.sections for each in section.warnings)
    return Reported(request.output, len(content), charts, (*page.warnings, *local))


def _page(session: Session, selection: Selection, request: Request) -> Page:
    apart = kept_apart(session, selection)
    report = evaluation.evaluate(session, apart, request.success_threshold)
    with_episodes = set(report.column("run"))
    chosen, count = scopes(session, apart, MAX_SCOPES, MAX_SERIES)
    sections = [summary(report, apart.by, request.success_threshold)] if report.rows else []
    # A run of traces alone is no cause for a warning that it has no episodes.
    warnings = list(report.warnings) if report.rows or selection.where else []
    if count > len(chosen):
        warnings.append(f"Charts are drawn for {len(chosen)} of {count:,} envs and runs. Choose with --where or --run.")

    timed, notes = _timed(session, selection, with_episodes)
    times = {
        run: time_section(
            session, replace(timed, runs=(run,)), Selection((run,), selection.where), MAX_BARS // len(timed.runs)
        )
        for run in timed.runs
    }
    runs = sorted({*with_episodes, *timed.runs} if selection.where else selection.runs or session.manifest.runs)
    for index, scope in enumerate(chosen):
        sections.append(_scope_section(session, scope, selection.window, Rules(request.success_threshold)))
        # A run's time follows the last of its episodes.
        later = {run for each in chosen[index + 1 :] for run in each.runs}
        sections += [times.pop(run) for run in scope.runs if run in times and run not in later]
    sections += times.values()
    for section in sections:
        section.warnings = [each for each in dict.fromkeys(section.warnings) if each not in session.warnings]
    warnings = [each for each in (*warnings, *notes) if each not in session.warnings]
    warnings += source_warnings(session, selection.runs or (tuple(runs) if selection.where else ()))

    envs = set(report.column("env")) - {None}
    facts = [counted(len(runs), "run"), *[counted(len(envs), "env")] * bool(envs)]
    facts.append(counted(sum(report.column("episodes")), "episode"))
    facts += [f"where {selection.where}"] * bool(selection.where)
    title = request.title or (listing(runs) if 0 < len(runs) <= 3 else "rollscope report")
    return Page(shortened(title), facts, request.verdicts, list(dict.fromkeys(warnings)), sections)


def _scope_section(session: Session, scope: Scope, least_window: int | None, rules: Rules) -> Section:
    origin = "env unknown" if scope.env is None else f"run{'s' * (len(scope.runs) > 1)} {listing(scope.runs, 4)}"
    name = scope.runs[0] if scope.env is None else scope.env
    section = Section(shortened(name), shortened(f"{counted(scope.episodes, 'episode')} · {origin}"))
    if scope.all_series > len(scope.series):
        section.warnings.append(
            f"Only the {len(scope.series)} largest of {scope.all_series:,} series are shown here. Choose with --where."
        )
    window = curves.iteration_window(session, scope.selection, returns.POINTS)
    window = window and max(window, least_window or 1)
    section.blocks += returns.learning_curves(session, scope, window, section.warnings)
    section.blocks += returns.comparison(session, scope)
    section.blocks += group_blocks(session, scope, window, rules, section.warnings)
    section.blocks += returns.histograms(session, scope, section.warnings)
    section.blocks += best_and_worst(session, scope)
    return section


def _timed(session: Session, selection: Selection, with_episodes: set[str]) -> tuple[Selection, list[str]]:
    """The time to show. --where is about episodes, with which time shares only the run and the iteration."""
    manifest = session.manifest
    runs = [
        run
        for run in sorted(set(selection.runs or manifest.runs))
        if manifest.files_of("captures", run) or manifest.files_of("trainer_metrics", run)
    ]
    where, notes = selection.where, []
    mentioned = Selection(where=where).words() & {name.lower() for name in session.columns("episodes")}
    if mentioned - {"run", "iteration"}:
        where, runs = None, [run for run in runs if run in with_episodes]
        notes += ["--where selects episodes, so time is that of their whole runs."] * bool(runs)
    elif where and runs:
        rows, parameters = session.selected(Selection(tuple(runs), where), "timings")
        runs = session.fetch(f"SELECT DISTINCT run {rows} ORDER BY run", parameters).column("run")
    if len(runs) > MAX_TIMED_RUNS:
        notes.append(f"Time is left out for {listing(runs[MAX_TIMED_RUNS:])}. Choose with --run.")
    return Selection(tuple(runs[:MAX_TIMED_RUNS]), where), notes
