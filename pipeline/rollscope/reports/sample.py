"""Chooses the rollouts that a report holds: those that it links to, and others that are spread over the runs."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from rollscope.query.scopes import series_digest
from rollscope.views.blocks import Answer, Table, Told
from rollscope.views.context import Context
from rollscope.views.extent import episodes_of, scopes_of
from rollscope.views.rollout import Limits, groups_of

MAX_SPREAD = 150
MAX_BYTES = 4_000_000
LIMITS = Limits(siblings=8, messages=60, characters=4000, steps=200)
_MOST_LINKED = 150
_MOST_STRETCHES = 40
_GROUPS_IN_QUERY = 100


def sample_of(context: Context, answers: Iterable[Answer]) -> dict[str, Any]:
    total = sum(scope.episodes for scope in scopes_of(context).values())
    ids = _interleaved(list(_linked(answers))[:_MOST_LINKED], _spread(context)) if total else []
    groups: list[dict[str, Any]] = []
    held: set[int] = set()
    room = MAX_BYTES
    while ids and room > 0:
        for group in groups_of(context, ids[:_GROUPS_IN_QUERY], LIMITS):
            if room > 0:
                groups.append(group)
                held.update(rollout["id"] for rollout in group["rollouts"])
                room -= len(msgspec.json.encode(group))
        ids = [each for each in ids[_GROUPS_IN_QUERY:] if each not in held]
    return {"groups": groups, "total": total, "characters": LIMITS.characters}


def _linked(answers: Iterable[Answer]) -> Iterator[int]:
    """The episodes of findings, and those in tables."""
    for block in (block for answer in answers for section in answer.sections for block in section.blocks):
        if isinstance(block, Told):
            yield from block.episode_ids
        elif isinstance(block, Table):
            yield from (int(cell.link["id"]) for row in block.rows for cell in row if cell.link and "id" in cell.link)


def _spread(context: Context) -> list[int]:
    session, apart = context.session, episodes_of(context).selection
    rows, parameters = session.selected(apart)
    rows = f"SELECT episode_id, iteration, total_reward, {series_digest(apart)} AS _series {rows}"
    ((series,),) = session.fetch(f"SELECT count(DISTINCT _series) FROM ({rows})", parameters)
    stretches = max(2, min(_MOST_STRETCHES, MAX_SPREAD // (3 * series)))
    query = f"WITH _placed AS ({rows}) FROM _spread_sample({stretches:d}, '_placed') LIMIT {MAX_SPREAD:d}"
    return session.fetch(query, parameters).column("episode_id")


def _interleaved(linked: list[int], spread: list[int]) -> list[int]:
    """They take turns, so that long rollouts do not fill the file with only one kind."""
    places = [*enumerate(linked), *enumerate(spread)]
    return list(dict.fromkeys(episode_id for _, episode_id in sorted(places, key=lambda each: each[0])))
