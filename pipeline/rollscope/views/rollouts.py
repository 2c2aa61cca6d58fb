"""The panel that lists rollouts: those behind a point, or those that have a text."""

from typing import Any

from rollscope.errors import UsageError
from rollscope.query.scopes import series_digest
from rollscope.transcripts.readable import one_line, snippet
from rollscope.transcripts.stored import transcripts_of
from rollscope.views.blocks import Answer
from rollscope.views.context import Ask, Context
from rollscope.views.episodes import LONGEST_SNIPPET, listed_episodes
from rollscope.views.extent import episodes_of, scopes_of, sources_of_trials

PAGE = 25
_ORDERS = {
    "latest": "iteration DESC NULLS LAST, episode_id DESC",
    "earliest": "iteration NULLS LAST, episode_id",
    "best": "if(isnan(total_reward), NULL, total_reward) DESC NULLS LAST, episode_id DESC",
    "worst": "if(isnan(total_reward), '-inf'::DOUBLE, total_reward) NULLS LAST, episode_id DESC",
    "longest": "length DESC NULLS LAST, episode_id DESC",
}


def rollouts_panel(context: Context, ask: Ask) -> Answer:
    """Where none is at the iterations asked for, it lists those of the nearest one, and says so."""
    if not 0 <= (ask.offset or 0) < 2**62:
        raise UsageError("The offset of a list is from 0 up.")
    session = context.session
    rows, parameters = _matching(context, ask)
    first, last, nearest = ask.first, ask.last, None
    if first is not None or last is not None:
        distance = "greatest($first::DOUBLE - iteration, iteration - $last::DOUBLE, 0)"
        query = f"SELECT iteration, {distance} FROM ({rows}) WHERE iteration IS NOT NULL ORDER BY 2, 1 LIMIT 1"
        for iteration, gap in session.fetch(query, parameters | {"first": first, "last": last}):
            if gap > 0:
                first = last = nearest = iteration
        rows = f"FROM ({rows}) WHERE iteration IS NOT NULL AND {distance} = 0"
        parameters |= {"first": first, "last": last}

    found_text = "context" if ask.text else "NULL"
    if ask.text:
        hits = "SELECT episode_id, context FROM search($text, ignore_case := true, tbl := '_asked')"
        rows = f"WITH _asked AS NOT MATERIALIZED ({rows}) FROM _asked JOIN ({hits}) USING (episode_id)"
        parameters["text"] = ask.text
    page = session.fetch(
        f"SELECT episode_id, {found_text}, count(*) OVER () FROM ({rows}) "
        f"ORDER BY {_ORDERS[ask.order or 'latest']} LIMIT {PAGE} OFFSET {ask.offset or 0:d}",
        parameters,
    ).rows

    ids = [episode_id for episode_id, _, _ in page]
    if ask.text:
        snippets = {episode_id: one_line(text or "", LONGEST_SNIPPET) for episode_id, text, _ in page}
    else:
        snippets = {each: snippet(messages, LONGEST_SNIPPET) or "" for each, messages in transcripts_of(session, ids)}
    listed = listed_episodes(context, ids)
    episodes = [listed[each] | {"snippet": snippets.get(each)} for each in ids]
    return Answer(data={"episodes": episodes, "total": page[0][2] if page else 0, "nearest": nearest, "page": PAGE})


def _matching(context: Context, ask: Ask) -> tuple[str, dict[str, Any]]:
    """The selected episodes that meet all of the ask but its iterations and its text."""
    apart = episodes_of(context).selection
    rows, parameters = context.session.selected(apart)
    conditions = ["true"]
    if ask.scope is not None:
        if ask.scope not in scopes_of(context):
            raise UsageError("No selected episode is of this env or run.")
        scope = scopes_of(context)[ask.scope]
        conditions.append("env IS NULL AND run = $name" if scope.env is None else "env = $name")
        parameters["name"] = scope.name
    if ask.series is not None:
        conditions.append(f"{series_digest(apart)} = try_cast($series::VARCHAR AS UBIGINT)")
        parameters["series"] = ask.series
    if ask.trials is not None:
        known = sources_of_trials(context)
        conditions.append("episode_id // 1000000000 IN (SELECT unnest($sources::BIGINT[]))")
        parameters["sources"] = [each for key in set(ask.trials.split(",")) for each in known.get(key, [])]
    if ask.split is not None:
        conditions.append("is_validation(split)" if ask.split == "validation" else "NOT is_validation(split)")
    for name, bound, sign in (("least", ask.least, ">="), ("most", ask.most, "<=")):
        if bound is not None:
            conditions.append(f"total_reward {sign} ${name} AND NOT isnan(total_reward)")
            parameters[name] = bound
    columns = "episode_id, run, split, iteration, total_reward, length"
    return f"SELECT {columns} FROM ({rows}) WHERE {' AND '.join(conditions)}", parameters
