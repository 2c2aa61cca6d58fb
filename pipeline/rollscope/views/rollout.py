"""The panel of one rollout, beside its group's siblings."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rollscope.errors import UsageError
from rollscope.query.result import Record
from rollscope.query.selection import Selection
from rollscope.transcripts.differences import equal_messages
from rollscope.transcripts.model import Call, Message, Transcript, without_results
from rollscope.transcripts.readable import snippet, unfolded
from rollscope.transcripts.rollout import parts_of
from rollscope.transcripts.stored import transcripts_of
from rollscope.views.blocks import Answer, figure, plotted, shortened
from rollscope.views.context import Ask, Context
from rollscope.views.episodes import LONGEST_SNIPPET, among, listed_episodes
from rollscope.views.steps import step_charts

_FACTS = {
    "success": "Success",
    "terminated": "Terminated",
    "truncated": "Truncated",
    "stop_reason": "Stop reason",
    "seed": "Seed",
    "source": "Source",
}
_LARGEST_ID = 2**63 - 1


@dataclass(frozen=True)
class Limits:
    siblings: int = 32
    messages: int = 2000
    # Of one text.
    characters: int = 100_000
    steps: int = 1000


def rollout_panel(context: Context, ask: Ask) -> Answer:
    is_id = ask.id is not None and 0 <= ask.id <= _LARGEST_ID
    groups = groups_of(context, [ask.id], Limits()) if ask.id is not None and is_id else []
    if not groups:
        raise UsageError(f"There is no episode with the id {ask.id}.")
    return Answer(data=groups[0])


def groups_of(context: Context, ids: Sequence[int], limits: Limits) -> list[dict[str, Any]]:
    """The group of each of these episodes, once, in their order. An episode that is in none is alone in one."""
    session = context.session
    members = _members(context, ids)
    group_of = {row["episode_id"]: group for group, rows in members.items() for row in rows}
    groups = dict.fromkeys(group_of[each] for each in ids if each in group_of)
    kept = {group: _kept(members[group], set(ids), limits.siblings) for group in groups}

    rows = [row for group in kept.values() for row in group]
    kept_ids = [row["episode_id"] for row in rows]
    if not rows:
        return []
    listed, transcripts = listed_episodes(context, kept_ids), dict(transcripts_of(session, kept_ids))
    parts, charts = parts_of(session, kept_ids), step_charts(session, rows, limits.steps)
    extras: dict[int, str | None] = {}
    if transcripts:
        extras.update(session.fetch(f"SELECT episode_id, extras FROM texts WHERE {among(kept_ids)}").rows)

    def described(row: Record, shared: int) -> dict[str, Any]:
        episode_id = row["episode_id"]
        transcript = transcripts.get(episode_id, [])
        return listed[episode_id] | {
            "advantage": plotted(row["advantage"]),
            "facts": {label: shortened(row[name]) for name, label in _FACTS.items() if row.get(name) is not None},
            "parts": [_part(each) for each in parts.get(episode_id, [])],
            "messages": _messages(without_results(transcript)[shared:], limits),
            "snippet": snippet(transcript, LONGEST_SNIPPET),
            "extras": _text(extras.get(episode_id), limits, is_json=True),
            "charts": charts.get(episode_id, []),
        }

    answers = []
    for group, its_rows in kept.items():
        prompt = _shared_prompt([transcripts.get(row["episode_id"], []) for row in its_rows])
        rollouts = [described(row, len(prompt)) for row in its_rows]
        answers.append({"size": len(members[group]), "prompt": _messages(prompt, limits), "rollouts": rollouts})
    return answers


def _members(context: Context, ids: Sequence[int]) -> dict[int, list[Record]]:
    """By a number for each group, its episodes, the best first."""
    rows, parameters = context.session.selected(Selection(context.selection.runs))
    facts = ", ".join(f"e.{name}" for name in _FACTS if name in context.session.columns("episodes"))
    query = f"""
        WITH _everyone AS NOT MATERIALIZED ({rows}),
        _keyed AS NOT MATERIALIZED (FROM _with_sibling_key('_everyone')),
        _together AS MATERIALIZED (FROM _keyed WHERE _siblings IN (SELECT _siblings FROM _keyed WHERE {among(ids)})),
        _grouped AS (FROM _together WHERE group_id IS NOT NULL)
        SELECT e._siblings, e.episode_id, e.run, e.length, e.length_unit, a.advantage, {facts}
        FROM _together AS e LEFT JOIN _advantages('_grouped') AS a USING (episode_id)
        ORDER BY e.total_reward DESC, e.episode_id"""
    members = defaultdict(list)
    for row in context.session.fetch(query, parameters).records():
        members[row["_siblings"]].append(row)
    return members


def _kept(group: list[Record], asked: set[int], most: int) -> list[Record]:
    """Of a large group, those that were asked for, and others from its best to its worst at even steps."""
    if len(group) <= most:
        return group
    spread = {place * (len(group) - 1) // (most - 2) for place in range(most - 1)}
    return [row for place, row in enumerate(group) if place in spread or row["episode_id"] in asked]


def _shared_prompt(transcripts: list[Transcript]) -> Transcript:
    """The messages of the prompt that all of them begin with."""
    each_one = [without_results(transcript) for transcript in transcripts]
    shared = each_one[0][: equal_messages(each_one)] if len(each_one) > 1 else each_one[0]
    return [message for message in shared if message.in_prompt]


def _part(part: Record) -> dict[str, Any]:
    weight = part["weight"]
    value = None if part["value"] is None else figure(part["value"])
    return {"name": shortened(part["part"]), "value": value, "weight": None if weight in (None, 1) else figure(weight)}


def _messages(transcript: Transcript, limits: Limits) -> list[dict[str, Any]]:
    if len(transcript) <= limits.messages:
        return [_message(message, limits) for message in transcript]
    half = limits.messages // 2
    gap = {"left_out": len(transcript) - 2 * half}
    return [*_messages(transcript[:half], limits), gap, *_messages(transcript[-half:], limits)]


def _message(message: Message, limits: Limits) -> dict[str, Any]:
    return {
        "role": shortened(message.role),
        "turn": message.turn if message.generated else None,
        "is_generated": message.generated,
        "is_error": message.is_stray_error,
        "reasoning": _text(message.reasoning, limits),
        "content": _text(message.content, limits),
        "calls": [_call(call, limits) for call in message.calls],
    }


def _call(call: Call, limits: Limits) -> dict[str, Any]:
    return {
        "tool": None if call.tool is None else shortened(call.tool),
        "arguments": _text(call.arguments, limits, is_json=True),
        "result": _text(call.result, limits, is_json=True),
        "failed": call.failed,
        "problem": call.problem,
    }


def _text(text: str | None, limits: Limits, *, is_json: bool = False) -> str | None:
    if text is None:
        return None
    readable = unfolded(text) if is_json else text
    return shortened(readable.replace("\r\n", "\n"), limits.characters, keep="\n\t")
