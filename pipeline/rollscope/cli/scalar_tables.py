"""How `metrics`, `params` and `sweep` look in the table format."""

import math
import sys
import textwrap
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from rollscope.cli.drawing import draw_card, draw_folded, draw_table
from rollscope.plaintext import for_terminal
from rollscope.query.result import Result
from rollscope.query.trial_keys import last_part

_BLOCKS = "▁▂▃▄▅▆▇█"
_ASCII_BLOCKS = "_.,-=+*#"
_NOT_FINITE = "!"


def draw_metrics(result: Result) -> str:
    hidden = _same_everywhere(result, ("run", "trial"))
    hidden += [name for name in ("non_finite", "signal") if not any(result.column(name))]
    # One column holds rewards in the thousands and learning rates, so each number gets its own digits.
    records = result.records()
    for record in records:
        record |= {name: _digits(record[name]) for name in ("first", "last", "min", "max")}
        record["trend"] = sparkline(record["trend"])
    return draw_table(Result.of(result.columns, records).without(hidden))


def draw_params(result: Result, width: int | None) -> str:
    params = [name for name in result.columns if name not in result.keys]
    shown = _with_params_as_text(result, params).without(_same_everywhere(result, ("run",)))
    if len(result.rows) == 1:
        return draw_card(shown)
    return draw_folded(_shortened(shown, params), width)


def draw_sweep(result: Result, width: int | None) -> str:
    shown = _shortened(_with_params_as_text(result, result.keys), result.keys)
    if not any(result.column("ended_early")):
        shown = shown.without(["ended_early"])
    sentences = [for_terminal(sentence) for sentence in (result.conclusion or "").split("\n")]
    if width:
        sentences = [textwrap.fill(sentence, width, break_on_hyphens=False) for sentence in sentences]
    return "\n".join([draw_table(shown), "", *sentences])


def sparkline(values: Sequence[float | None]) -> str:
    """From the least value to the greatest. A flat series is drawn at the bottom."""
    blocks = _BLOCKS if "utf" in (sys.stdout.encoding or "").lower() else _ASCII_BLOCKS
    finite = [value for value in values if value is not None and math.isfinite(value)]
    least, most = min(finite, default=0), max(finite, default=0)

    def mark(value: float | None) -> str:
        if value is None or not math.isfinite(value):
            return _NOT_FINITE
        if math.isclose(least, most):
            return blocks[0]
        # Halved, since the difference of two finite numbers can overflow.
        return blocks[round((value / 2 - least / 2) / (most / 2 - least / 2) * (len(blocks) - 1))]

    return "".join(map(mark, values))


def _digits(value: float | None) -> str | None:
    if value is None:
        return None
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.4g}"


def _same_everywhere(result: Result, names: Sequence[str]) -> list[str]:
    return [name for name in names if len(set(result.column(name))) == 1]


def _with_params_as_text(result: Result, params: Collection[str]) -> Result:
    """A param is shown with all its digits, since rounding could make two settings look alike."""
    records = result.records()
    for record in records:
        record |= {name: str(record[name]) for name in params if type(record[name]) in (int, float)}
    return replace(result, rows=[tuple(record.values()) for record in records])


def _shortened(result: Result, params: Collection[str]) -> Result:
    """Params under the last part of their names, where no other column has that."""
    uses = Counter(last_part(name) for name in result.columns)
    short = {name: last_part(name) for name in params if uses[last_part(name)] == 1}
    columns = {short.get(name, name): kind for name, kind in result.columns.items()}
    return replace(result, columns=columns, keys=tuple(short.get(name, name) for name in result.keys))
