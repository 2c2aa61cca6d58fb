"""Loggers often write both the steps and a summary of each episode. Equal totals from unlike files give that away."""

from collections import defaultdict

import pyarrow as pa
import pyarrow.compute as pc

from rollscope.errors import listing
from rollscope.store.manifest import RunNotice

SAME_TOTALS = "same-totals"


def twin_notices(sources: pa.Table) -> list[RunNotice]:
    """A notice for each set of a run's sources that seem to hold the same episodes."""
    has_totals = pc.and_(pc.greater(sources["episodes"], 0), pc.not_equal(sources["reward_sum"], 0))
    sources = sources.select(["source", "reader", "rows", "episodes", "reward_sum"]).filter(has_totals)
    sources = sources.append_column("is_summary", pc.equal(sources["rows"], sources["episodes"]))
    if len(pc.unique(sources["reader"])) < 2 and len(pc.unique(sources["is_summary"])) < 2:
        return []

    # By their number of episodes and total reward: a source of each reader and kind of row.
    alike: dict[tuple[int, str], dict[tuple[str, bool], str]] = defaultdict(dict)
    for source in sources.to_pylist():
        totals = source["episodes"], f"{source['reward_sum']:.6g}"
        alike[totals][source["reader"], source["is_summary"]] = source["source"]
    return [_notice(list(by_kind.values())) for by_kind in alike.values() if len(by_kind) > 1]


def _notice(names: list[str]) -> RunNotice:
    message = (
        f"{listing(names)} have the same number of episodes and total reward. If they hold the same episodes, those "
        "count twice: name only one of them, or choose with --reader."
    )
    return RunNotice(SAME_TOTALS, message, "warning", names, tables=["episodes", "steps", "texts", "outcomes"])
