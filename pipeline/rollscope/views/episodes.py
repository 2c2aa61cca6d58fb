"""What a list of rollouts says of each."""

from collections.abc import Collection
from typing import Any

from rollscope.query.scopes import ScopeName, series_digest
from rollscope.query.selection import Selection
from rollscope.views.blocks import figure, plotted, shortened
from rollscope.views.context import Context
from rollscope.views.extent import episodes_of, trial_key

LONGEST_SNIPPET = 160


def among(ids: Collection[int]) -> str:
    """A condition with constants, by which DuckDB skips the row groups of all others."""
    return f"episode_id IN ({', '.join(f'{each:d}' for each in sorted(ids))})" if ids else "false"


def listed_episodes(context: Context, ids: Collection[int]) -> dict[int, dict[str, Any]]:
    """`trial`, `scope`, `series` and `is_validation` are those by which a link selects it."""
    apart = episodes_of(context).selection
    rows, parameters = context.session.selected(Selection(apart.runs, by=apart.by, pool_splits=True))
    query = f"""
        WITH _asked AS (
            SELECT episode_id, run, source, env, policy, split, iteration, total_reward, length, length_unit,
                {series_digest(apart)} AS _series
            FROM ({rows}) WHERE {among(ids)}
        )
        SELECT *, is_validation(split) AS is_held_out FROM _asked JOIN _trial_of USING (run, source)"""
    return {row["episode_id"]: _listed(row) for row in context.session.fetch(query, parameters).records()}


def _listed(row: dict[str, Any]) -> dict[str, Any]:
    reward = row["total_reward"]
    place = [row["run"], row["trial"], row["env"], row["policy"], row["split"]]
    return {
        "id": row["episode_id"],
        "place": [shortened(each, 60) for each in dict.fromkeys(place) if each is not None],
        "iteration": row["iteration"],
        "reward": plotted(reward),
        # JSON has no NaN.
        "reward_text": None if reward is None else figure(reward),
        "length": row["length"],
        "unit": shortened(row["length_unit"] or ""),
        "trial": trial_key(row["run"], row["trial"]),
        "scope": ScopeName(row["env"], (row["run"],), 0).id,
        "series": str(row["_series"]),
        "is_validation": row["is_held_out"],
    }
