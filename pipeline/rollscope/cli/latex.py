"""A result as a LaTeX table, in the style of the booktabs package."""

import re
from typing import Any

from rollscope.cli.drawing import AllDigits, cell, decimals_of, is_number
from rollscope.cli.estimates import Estimate
from rollscope.plaintext import for_latex
from rollscope.query.result import Result

_NOT_FINITE = {"nan": "NaN", "inf": r"$\infty$", "-inf": r"$-\infty$"}


def draw_latex(result: Result) -> str:
    """Only the tabular, so that the paper gives it a caption and a place."""
    rows = list(result)
    columns, alignment = [], ""
    for index, name in enumerate(result.columns):
        values = [row[index] for row in rows]
        decimals = decimals_of(values)
        texts = [for_latex(name), *(_cell(value, name, decimals) for value in values)]
        width = max(map(len, texts))
        if all(value is None or is_number(value) for value in values):
            columns.append([text.rjust(width) for text in texts])
            alignment += "r"
        else:
            columns.append([text.ljust(width) for text in texts])
            alignment += "l"
    heading, *body = (" & ".join(cells) + r" \\" for cells in zip(*columns, strict=True))
    return "\n".join(
        [
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            heading,
            r"\midrule",
            *body,
            r"\bottomrule",
            r"\end{tabular}",
        ]
    )


def _cell(value: Any, column: str, decimals: int) -> str:
    if value is None:
        return "--"
    if isinstance(value, Estimate):
        middle, low, high = (_cell(part, column, decimals) for part in value.parts)
        return f"{middle} [{low}, {high}]"
    text = cell(value, column, decimals)
    return _number(text) if is_number(value) or isinstance(value, AllDigits) else for_latex(text)


def _number(text: str) -> str:
    """With a true minus sign, and a power of ten in place of an exponent."""
    if text in _NOT_FINITE:
        return _NOT_FINITE[text]
    if scientific := re.fullmatch(r"(.+)[eE](.+)", text):
        return rf"${scientific[1]} \times 10^{{{int(scientific[2])}}}$"
    return text.replace("-", "$-$")
