"""A histogram as bars of text."""

import math

from rollscope.cli.drawing import bar, cell, fewest_decimals
from rollscope.cli.messages import styled
from rollscope.plaintext import for_terminal
from rollscope.query.result import Result


def draw_histogram(result: Result, *, whole_numbers: bool = False) -> str:
    """A block for each group, all on one scale."""
    if not result.rows:
        return ""
    lowers, uppers = result.column("lower"), result.column("upper")
    ranges = list(map(_whole_range, lowers, uppers)) if whole_numbers else _ranges(lowers, uppers)
    most = max(result.column("count"))
    range_width, count_width = max(map(len, ranges)), len(f"{most:,}")
    lines = []
    last_group = ""
    for bucket, its_range in zip(result.records(), ranges, strict=True):
        group = repr(result.key_of(bucket))  # As text, since NaN does not equal itself.
        if result.keys and group != last_group:
            title = "  ".join(f"{key}={cell(bucket[key], key)}" for key in result.keys)
            lines += ["", styled(for_terminal(title), bold=True)]
        last_group = group
        count = bucket["count"]
        lines.append(f"{its_range:>{range_width}}  {count:>{count_width},}  {bar(count, most)}".rstrip())
    return "\n".join(lines).removeprefix("\n")


def _whole_range(lower: int, upper: int | None) -> str:
    """`upper` is the first number past the bucket."""
    if upper is None:
        return f"{lower:,} or more"
    return f"{lower:,}" if upper == lower + 1 else f"{lower:,} to {upper - 1:,}"


def _ranges(lowers: list[float], uppers: list[float]) -> list[str]:
    """With enough decimals to give the width of a bucket three digits."""
    width = abs(uppers[0] - lowers[0])
    most = max(0, 2 - math.floor(math.log10(width))) if 0 < width < math.inf else 1
    decimals = fewest_decimals([*lowers, *uppers], least=0, most=most)
    aligned = zip(_aligned(lowers, decimals), _aligned(uppers, decimals), strict=True)
    return [f"{lower} to {upper}" for lower, upper in aligned]


def _aligned(edges: list[float], decimals: int) -> list[str]:
    # Adding 0.0 turns the -0.0 that rounding can leave into 0.0.
    texts = [cell(round(edge, decimals) + 0.0, decimals=decimals) for edge in edges]
    widest = max(map(len, texts))
    return [text.rjust(widest) for text in texts]
