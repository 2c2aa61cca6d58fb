"""The panel that the page asks first: what there is to show."""

from typing import Any

from rollscope.errors import counted, listing
from rollscope.views.blocks import Answer, shortened
from rollscope.views.context import Ask, Context
from rollscope.views.drawable import drawables_of
from rollscope.views.extent import scopes_of, shown_runs, time_of, trial_key, trials_of
from rollscope.views.groupings import groupings_of, names_of_trials

# It stands for the id in the command that shows an episode.
_ID = "EPISODE_ID"


def index_panel(context: Context, ask: Ask) -> Answer:
    trials, names = trials_of(context), names_of_trials(context)
    before_id, _, after_id = context.session.origin.command(("show", _ID)).partition(_ID)
    data: dict[str, Any] = {
        "title": title_of(context),
        "facts": facts_of(context),
        "newest": newest_of(context),
        "metrics": [
            {"name": each.name, "title": shortened(each.title), "kind": each.kind, "is_main": each.is_main}
            for each in drawables_of(context).values()
        ],
        "groupings": list(groupings_of(context)),
        "has_times": has_times(context),
        "trials": [{"key": trial_key(*each.id), "name": names[each.id], "env": each.env or ""} for each in trials],
        "scopes": [
            {"id": each.id, "name": shortened(each.name), "episodes": each.episodes}
            for each in scopes_of(context).values()
        ],
        "timed_runs": time_of(context).selection.runs,
        "has_texts": any(context.session.manifest.files_of("texts", run) for run in shown_runs(context)),
        "commands": {"view": view_command(context), "show": [before_id, after_id]},
    }
    return Answer(data=data)


def title_of(context: Context) -> str:
    runs = shown_runs(context)
    return shortened(context.settings.title or (listing(runs) if 0 < len(runs) <= 3 else "rollscope report"))


def facts_of(context: Context) -> list[str]:
    runs, scopes = shown_runs(context), scopes_of(context).values()
    facts = [counted(len(runs), "run")]
    if len(trials_of(context)) > len(runs):
        facts.append(counted(len(trials_of(context)), "trial"))
    if envs := {scope.env for scope in scopes} - {None}:
        facts.append(counted(len(envs), "env"))
    if scopes or not drawables_of(context):
        facts.append(counted(sum(scope.episodes for scope in scopes), "episode"))
    if context.selection.where:
        facts.append(shortened(f"where {context.selection.where}", 500))
    return facts


def newest_of(context: Context) -> str | None:
    """When the newest file was written. Generated data has none."""
    query = "SELECT max(modified) FROM sources WHERE list_contains($runs::VARCHAR[], run)"
    ((newest,),) = context.session.fetch(query, {"runs": shown_runs(context)})
    return None if newest is None else f"{newest:%Y-%m-%dT%H:%M:%S}Z"


def has_times(context: Context) -> bool:
    query = "FROM trials WHERE wall_s > 0 AND list_contains($runs::VARCHAR[], run) LIMIT 1"
    return bool(context.session.fetch(query, {"runs": shown_runs(context)}).rows)


def view_command(context: Context) -> str:
    where = context.selection.where
    return context.command("view", *(("--where", where) if where else ()))
