"""The panel of one env's episodes or, where that is unknown, of one run's."""

from collections import defaultdict

from rollscope.errors import UsageError, counted, listing
from rollscope.metrics.evaluation import curves
from rollscope.metrics.pooling import pooled_paths, pooling_notices
from rollscope.notices import Notice
from rollscope.query.scopes import Scope, series_digest
from rollscope.views import returns
from rollscope.views.blocks import Answer, Chart, Section, shortened
from rollscope.views.comparison import comparisons
from rollscope.views.contests import best_series, scope_and_contests
from rollscope.views.context import Ask, Context
from rollscope.views.extent import episodes_of, scopes_of, trial_key
from rollscope.views.extremes import best_and_worst
from rollscope.views.groups import group_blocks

MAX_SERIES = 8


def scope_panel(context: Context, ask: Ask) -> Answer:
    session = context.session
    if ask.scope not in scopes_of(context):
        raise UsageError("No selected episode is of this env or run.")
    whole, contests = scope_and_contests(context, ask.scope)
    scope = best_series(whole, contests, MAX_SERIES)
    noun = "runs" if len(scope.runs) > 1 else "run"
    origin = "env unknown" if scope.env is None else f"{noun} {listing(scope.runs, 4)}"
    section = Section(shortened(scope.name), shortened(f"{counted(scope.episodes, 'episode')} · {origin}"))
    if len(whole.series) > len(scope.series):
        shown = f"The curves and histograms have only the {len(scope.series)} best of {len(whole.series):,} series."
        section.notices.append(Notice("page-limit", f"{shown} Choose with --where.", "info"))

    section.notices += pooling_notices(pooled_paths(session, whole.selection), context.selection.by, "One series")

    window = curves.iteration_window(session, scope.selection, returns.POINTS)
    if window and context.selection.window:
        window = max(window, context.selection.window)
    section.blocks += returns.learning_curves(session, scope, window, section.notices)
    section.blocks += comparisons(context, whole, contests, scope)
    section.blocks += group_blocks(session, scope, window, context.settings, section.notices)
    section.blocks += returns.histograms(session, scope, section.notices)
    section.blocks += best_and_worst(session, whole)
    if window:
        _add_trials(context, scope, section)
    return Answer([section])


def _add_trials(context: Context, scope: Scope, section: Section) -> None:
    """Gives each line the keys of its trials, by which the page marks their findings on it."""
    apart = episodes_of(context).selection
    rows, parameters = context.session.selected(apart)
    sources = f"SELECT DISTINCT run, source, {series_digest(apart)} AS _series {rows}"
    query = (
        f"SELECT DISTINCT _series, run, trial FROM ({sources}) "
        "JOIN _trial_of USING (run, source) WHERE list_contains($shown::UBIGINT[], _series) ORDER BY ALL"
    )
    trials = defaultdict(list)
    for digest, run, trial in context.session.fetch(query, parameters | {"shown": scope.digests}):
        trials[str(digest)].append(trial_key(run, trial))
    for block in section.blocks:
        if isinstance(block, Chart) and block.kind == "lines":
            for line in block.data["series"]:
                line["trials"] = trials[line["link"]["series"]]
