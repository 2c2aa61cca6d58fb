"""Picks the episodes that show the findings of curves."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec

from rollscope.diagnosis.examined import Examined
from rollscope.diagnosis.model import MOST_EPISODES, Examples

_ASKED = """
SELECT unnest(from_json($asked, '[{"_place": "BIGINT", "_trial": "BIGINT", "_from": "BIGINT"}]'), recursive := true)"""


def episodes_for(examined: Examined, asked: Sequence[tuple[int, Sequence[int] | Examples]]) -> list[list[int]]:
    """The ids for each trial and its examples. Those of one order take one query."""
    found: list[list[int]] = []
    by_kind = defaultdict(list)
    for place, (trial, examples) in enumerate(asked):
        if isinstance(examples, Examples):
            wish = {"_place": place, "_trial": trial, "_from": examples.from_iteration}
            by_kind[examples.order, examples.where].append(wish)
            found.append([])
        else:
            found.append(list(examples[:MOST_EPISODES]))
    if not examined.has("episodes"):
        return found

    for (order, where), wishes in by_kind.items():
        query = (
            f"SELECT _place, arg_min(episode_id, ({order}, -iteration, episode_id), {MOST_EPISODES}) "
            f"FROM _examined_episodes JOIN ({_ASKED}) USING (_trial) "
            f"WHERE ({where}) AND (_from IS NULL OR iteration >= _from) GROUP BY _place"
        )
        for place, ids in examined.session.fetch(query, {"asked": msgspec.json.encode(wishes).decode()}):
            found[place] = ids
    return found
