"""The panel that says what is best, and whether its lead is beyond noise."""

from dataclasses import replace

from rollscope.errors import counted
from rollscope.query.scopes import ScopeName, series_digest
from rollscope.views.blocks import Answer, Section, Statement
from rollscope.views.comparison import is_ranked_by_sweep, lead_of
from rollscope.views.contests import NO_RIVALRY, scope_and_contests
from rollscope.views.context import Ask, Context
from rollscope.views.extent import episodes_of, scopes_of
from rollscope.views.trials import best_settings

_MOST_SCOPES = 3


def leads_panel(context: Context, ask: Ask) -> Answer:
    statements = [*best_settings(context, {"page": "trials"}), *_best_policies(context)]
    return Answer([Section(blocks=list(statements))] if statements else [])


def _best_policies(context: Context) -> list[Statement]:
    contested = _contested(context)
    statements = []
    for scope_id in contested[:_MOST_SCOPES]:
        scope, contests = scope_and_contests(context, scope_id)
        for contest in contests[:1]:
            if len(contest.rivals) > 1 and not is_ranked_by_sweep(context, scope, contest):
                statements.append(lead_of(scope, contest, {"page": "episodes", "scope": scope_id}))
    if statements and len(contested) > _MOST_SCOPES:
        more = f"Episodes has the comparison for {counted(len(contested) - _MOST_SCOPES, 'more env')}."
        last = statements.pop()
        statements.append(Statement(last.tone, last.text, [*last.details, more], last.link))
    return statements


def _contested(context: Context) -> list[str]:
    """The scopes that have rivals, in one query for all."""
    if not scopes_of(context):
        return []
    apart = episodes_of(context).selection
    who = series_digest(replace(apart, by=tuple(key for key in apart.by if key not in NO_RIVALRY)))
    rows, parameters = context.session.selected(apart)
    groups = "env, if(env IS NULL, run, '')" + (", split" if "split" in apart.by else "")
    query = f"SELECT env, min(run) {rows} GROUP BY {groups} HAVING min({who}) < max({who})"
    found = {ScopeName(env, (run,), 0).id for env, run in context.session.fetch(query, parameters)}
    return [scope_id for scope_id in scopes_of(context) if scope_id in found]
