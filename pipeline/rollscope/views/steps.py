"""A control episode's rewards and actions over its steps."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from rollscope.plaintext import sql_name
from rollscope.query.result import Record
from rollscope.query.session import Session
from rollscope.views.blocks import Chart, plotted, shortened
from rollscope.views.episodes import among

_MOST_DIMENSIONS = 10
_THINNED = " Of each stretch of steps, those with the lowest and the highest reward are drawn."


def step_charts(session: Session, episodes: Sequence[Record], most_steps: int) -> dict[int, list[Chart]]:
    """For those of the episodes that have steps. Each has its episode_id, run and length."""
    widths_by_run: dict[str, dict[int, int]] = defaultdict(dict)
    for episode in episodes:
        if session.manifest.files_of("steps", episode["run"]):
            length = episode["length"] or 0
            width = 1 if length <= most_steps else math.ceil(2 * length / most_steps)
            widths_by_run[episode["run"]][episode["episode_id"]] = width

    charts = {}
    for run, widths in widths_by_run.items():
        for episode_id, stretches in groupby(_stretches(session, run, widths), key=lambda row: row["episode_id"]):
            charts[episode_id] = list(_charts(list(stretches), _THINNED if widths[episode_id] > 1 else ""))
    return charts


def _stretches(session: Session, run: str, widths: dict[int, int]) -> list[Record]:
    only = next(iter(widths)) if len(widths) == 1 else None  # Then only its file is opened.
    steps, parameters = "transitions($run, episode_id := $only::BIGINT)", {"run": run, "only": only}
    columns = session.fetch(f"FROM {steps} LIMIT 0", parameters).columns
    names = [name for name in columns if name == "action" or name.startswith("action.")]
    # Beside an action, such a column is something else, such as action_prob.
    names = names or [name for name in columns if name.startswith("action_")]
    action = f"struct_pack({', '.join(map(sql_name, names))})" if names else "NULL"
    query = f"""
        WITH _widths AS (SELECT unnest($ids::BIGINT[]) AS episode_id, unnest($widths::BIGINT[]) AS _width),
        _shown AS (
            FROM (SELECT episode_id, step, reward, {action} AS action FROM {steps} WHERE {among(widths)})
            JOIN _widths USING (episode_id)
        )
        FROM _thinned_steps('_shown')"""
    return session.fetch(query, parameters | {"ids": list(widths), "widths": list(widths.values())}).records()


def _charts(stretches: list[Record], note: str) -> Iterator[Chart]:
    by_step = {step["step"]: step for each in stretches for step in (each["least"], each["most"])}
    steps = [by_step[number] for number in sorted(by_step)]
    xs = [step["step"] for step in steps]
    if any(step["reward"] is not None for step in steps):
        rewards = {"name": "reward", "colour": 0, "x": xs, "y": [plotted(step["reward"]) for step in steps]}
        yield Chart("Reward", note.strip(), "lines", {"series": [rewards], "x": "Step", "y": ""})
        so_far, sums = 0.0, []
        for stretch in stretches:
            so_far += stretch["gained"] or 0
            sums.append(plotted(so_far))
        line = {"name": "return", "colour": 2, "x": [each["last_step"] for each in stretches], "y": sums}
        yield Chart("Return so far", "", "lines", {"series": [line], "x": "Step", "y": ""})

    actions = [dict(_numbers_in(step["action"], "")) for step in steps]
    names = list(dict.fromkeys(name for action in actions for name in action))
    if names:
        series = [
            {"name": shortened(name), "colour": colour, "x": xs, "y": [plotted(each.get(name)) for each in actions]}
            for colour, name in enumerate(names[:_MOST_DIMENSIONS])
        ]
        cut = f"The first {len(series)} of {len(names):,} numbers." if len(names) > len(series) else ""
        data = {"series": series, "x": "Step", "y": "", "holds": True}
        yield Chart("Action", (cut + note).strip(), "lines", data, wide=True)


def _numbers_in(value: Any, name: str) -> Iterator[tuple[str, float]]:
    """Each with its place, as in action.arm[2]."""
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _numbers_in(each, f"{name}.{key}".removeprefix("."))
    elif isinstance(value, list | tuple):
        for place, each in enumerate(value):
            yield from _numbers_in(each, f"{name}[{place}]")
    elif isinstance(value, int | float):
        yield name, float(value)
