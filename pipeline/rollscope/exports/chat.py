"""Rollouts as the JSON Lines of OpenAI's chat API. sql/agents/chat_export.sql makes the lines."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rollscope.errors import UsageError, counted
from rollscope.exports.chosen import Chosen
from rollscope.exports.texts import TEXTS, text_batches
from rollscope.notices import Notice
from rollscope.query.session import Session
from rollscope.store.durable import replacing

# About how much text is turned into lines at a time. DuckDB needs up to _COPIES times as much memory for that.
_BYTES_AT_A_TIME = 8 * 2**20
_COPIES = 100
_INGEST_AGAIN = "An earlier version stored their messages as JSON. Ingest their files again"


@dataclass
class _Counts:
    written: int = 0
    broken: int = 0
    stored_as_json: int = 0


def write_chat(session: Session, chosen: Chosen, path: Path) -> tuple[int, list[Notice]]:
    """The number of rollouts that were written, and what there is to say of them and of the others."""
    ((selected, jobs),) = session.fetch(
        "SELECT count(*), count(DISTINCT (run, _trial_number(episode_id))) FILTER (group_id IS NOT NULL) "
        f"{chosen.query}"
    )
    session.fetch(
        f"CREATE OR REPLACE TEMP TABLE _wrappers AS WITH _selected AS ({chosen.query}) "
        "FROM _chat_wrappers('_selected', $qualified) ORDER BY episode_id",
        {"qualified": jobs > 1},
    )
    counts = _Counts()
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        for first, last in text_batches(session, "_wrappers", _batch_bytes(session)):
            batch = session.fetch(f"FROM _chat_lines({first:d}, {last:d}, '_wrappers', '{TEXTS}')")
            for line, is_well_formed, is_stored_as_json in batch:
                if is_stored_as_json:
                    counts.stored_as_json += 1
                    continue
                file.write(line)
                counts.written += 1
                if not is_well_formed:
                    counts.broken += 1
        if not counts.written:
            remedy = _INGEST_AGAIN if counts.stored_as_json else "--format chat is for the rollouts of language models"
            raise UsageError(f"No selected episode has messages, so nothing was written. {remedy}.")
    return counts.written, list(_notices(counts, selected))


def _batch_bytes(session: Session) -> int:
    limit = session.resources.memory_bytes
    return _BYTES_AT_A_TIME if limit is None else min(_BYTES_AT_A_TIME, limit // _COPIES)


def _notices(counts: _Counts, selected: int) -> Iterator[Notice]:
    if without_messages := selected - counts.written - counts.stored_as_json:
        yield Notice("no-messages", f"Left out {counted(without_messages, 'episode')} without messages.")
    if counts.stored_as_json:
        yield Notice("no-messages", f"Left out {counted(counts.stored_as_json, 'rollout')}. {_INGEST_AGAIN}.")
    if counts.broken:
        message = (
            f"A call is broken or unanswered, or an answer has no call, in {counted(counts.broken, 'rollout')}. "
            "These are written as they were, and a trainer may refuse them."
        )
        yield Notice("broken-calls", message, "info")
