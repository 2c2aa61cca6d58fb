"""The panel that lists rollouts: those behind a point, or those that have a text."""

from typing import Any

from rollscope.errors import UsageError
from rollscope.query.scopes import series_digest
from rollscope.transcripts.readable import one_line, snippet
from rollscope.transcripts.stored import transcripts_of
from rollscope.views.blocks import Answer
from rollscope.views.context import Ask, Context
from rollscope.views.episodes import LONGEST_SNIPPET, among, listed_episodes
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

    if ask.text:
        hits = (
            "SELECT episode_id FROM _searched($text, false, true, ['prompt', 'response', 'tool']) WHERE len(hits) > 0"
        )
        rows = f"FROM ({rows}) SEMI JOIN ({hits}) USING (episode_id)"
        parameters["text"] = ask.text
    order = _ORDERS[ask.order or "latest"]
    query = f"""
        WITH _found AS MATERIALIZED (SELECT episode_id, iteration, total_reward, length FROM ({rows})),
        _page AS (FROM _found ORDER BY {order} LIMIT {PAGE} OFFSET {ask.offset or 0:d})
        SELECT (SELECT count(*) FROM _found), coalesce(list(episode_id ORDER BY {order}), []) FROM _page"""
    ((total, ids),) = session.fetch(query, parameters)

    snippets = _snippets(context, ids, ask.text)
    listed = listed_episodes(context, ids)
    episodes = [listed[each] | {"snippet": snippets.get(each)} for each in ids]
    return Answer(data={"episodes": episodes, "total": total, "nearest": nearest, "page": PAGE})


def _snippets(context: Context, ids: list[int], text: str | None) -> dict[int, str]:
    """What surrounds the text, if one was looked for."""
    if not text:
        transcripts = transcripts_of(context.session, ids)
        return {each: snippet(messages, LONGEST_SNIPPET) or "" for each, messages in transcripts}
    query = f"""
        WITH _listed AS (FROM _stored('episodes') WHERE {among(ids)})
        SELECT episode_id, context FROM search($text, ignore_case := true, tbl := '_listed') WHERE {among(ids)}"""
    found = context.session.fetch(query, {"text": text})
    return {each: one_line(around or "", LONGEST_SNIPPET) for each, around in found}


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
