"""All that `show` gives of an episode: its row, its steps or its group, its transcript and its reward's parts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rollscope.errors import UsageError
from rollscope.query import listing
from rollscope.query.arranging import sorted_by
from rollscope.query.result import Record, Result
from rollscope.query.session import Session
from rollscope.transcripts.differences import equal_messages
from rollscope.transcripts.model import Transcript, policy_calls, without_results
from rollscope.transcripts.readable import snippet
from rollscope.transcripts.stored import transcripts_of

LONGEST_SNIPPET = 100
_MESSAGES = {
    "position": "BIGINT",
    "turn": "BIGINT",
    "role": "VARCHAR",
    "content": "VARCHAR",
    "reasoning": "VARCHAR",
    "generated": "BOOLEAN",
    "in_prompt": "BOOLEAN",
}
_CALLS = {
    "turn": "BIGINT",
    "tool": "VARCHAR",
    "arguments": "VARCHAR",
    "result": "VARCHAR",
    "failed": "BOOLEAN",
    "problem": "VARCHAR",
    "position": "BIGINT",
    "result_position": "BIGINT",
    "call_id": "VARCHAR",
}
_PARTS = {"part": "VARCHAR", "value": "DOUBLE", "weight": "DOUBLE"}
# What --group adds to each row of the group.
_COMPARISON = {
    "turns": "BIGINT",
    "tool_calls": "BIGINT",
    "failed_calls": "BIGINT",
    "tools": "VARCHAR[]",
    "reward_parts": "STRUCT",
    "differs_at": "BIGINT",
    "snippet": "VARCHAR",
}


@dataclass(frozen=True)
class Rollout:
    episode_id: int
    shown: listing.Shown
    # These two are by episode_id, and have the siblings too. An episode without any is missing.
    transcripts: dict[int, Transcript]
    parts: dict[int, list[Record]]

    @property
    def transcript(self) -> Transcript:
        return self.transcripts.get(self.episode_id, [])

    @property
    def messages(self) -> Result:
        return Result.of(_MESSAGES, map(vars, self.transcript))

    @property
    def tool_calls(self) -> Result:
        turns = [message for message in self.transcript if message.generated]
        return Result.of(_CALLS, [vars(message) | vars(call) for message in turns for call in message.calls])

    @property
    def reward_parts(self) -> Result:
        return Result.of(_PARTS, self.parts.get(self.episode_id, []))


def rollout_of(
    session: Session,
    episode_id: int,
    limit: int | None = None,
    sort: Sequence[str] = (),
    *,
    compared: bool = False,
    shapes: bool = False,
) -> Rollout:
    """With `compared`, the rows of its group say how each sibling went, and can be sorted by that."""
    shown = listing.show(session, episode_id, limit, () if compared else sort, shapes=shapes)
    ids = shown.group.column("episode_id") if shown.group.rows else [episode_id]
    rollout = Rollout(episode_id, shown, dict(transcripts_of(session, ids)), parts_of(session, ids))
    if not compared:
        return rollout
    if not shown.group.rows:
        raise UsageError(f"Episode {episode_id} is in no group, so --group has nothing to set it beside.")
    records = [record | _comparison(rollout, record["episode_id"]) for record in shown.group.records()]
    group = Result.of(shown.group.columns | _COMPARISON, records)
    return replace(rollout, shown=replace(shown, group=sorted_by(group, sort)))


def parts_of(session: Session, ids: list[int]) -> dict[int, list[Record]]:
    if not session.manifest.files_of("reward_parts"):
        return {}
    parts = defaultdict(list)
    for record in session.fetch(f"FROM reward_parts WHERE episode_id IN ({', '.join(map(str, ids))})").records():
        parts[record["episode_id"]].append(record)
    return dict(parts)


def _comparison(rollout: Rollout, sibling: int) -> Record:
    parts = {each["part"]: each["value"] for each in rollout.parts.get(sibling, [])}
    transcript = rollout.transcripts.get(sibling)
    if not transcript:
        return {"reward_parts": parts or None}
    calls = policy_calls(transcript)
    failures = [call.failed for call in calls if call.failed is not None]
    return {
        "turns": sum(message.generated for message in transcript),
        "tool_calls": len(calls),
        "failed_calls": sum(failures) if failures else None,
        "tools": [call.tool for call in calls],
        "reward_parts": parts or None,
        "differs_at": _first_difference(rollout.transcript, transcript),
        "snippet": snippet(transcript, LONGEST_SNIPPET),
    }


def _first_difference(one: Transcript, other: Transcript) -> int | None:
    """The position of the first message that differs, or whose calls or their results do. None if none does."""
    if not one or one == other:
        return None
    both = [without_results(one), without_results(other)]
    count = equal_messages(both)
    return min((messages[count].position for messages in both if count < len(messages)), default=None)
