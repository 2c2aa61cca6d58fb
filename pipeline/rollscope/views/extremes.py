"""A scope's best and worst episodes."""

from collections.abc import Iterator
from typing import Any

from rollscope.metrics.evaluation.extremes import extremes, texts_of
from rollscope.query.scopes import Scope
from rollscope.query.session import Session
from rollscope.views.blocks import Cell, Table, episode_link, identifier, shortened, table
from rollscope.views.series import name_of

_EACH = 3
_LONGEST_TEXT = 1000


def best_and_worst(session: Session, scope: Scope) -> Iterator[Table]:
    best = extremes(session, scope.selection, _EACH, worst=False)
    worst = extremes(session, scope.selection, _EACH, worst=True)
    if len({each["total_reward"] for each in best + worst}) < 2:
        return
    texts = texts_of(session, [each["episode_id"] for each in best + worst])
    caption = "Of each split. " if "split" in scope.selection.by else ""
    caption += "Among equal returns, the last ingested."
    if texts:
        caption += " Long texts scroll, and open at their end."
    for title, found in (("Best episodes", best), ("Worst episodes", worst)):
        columns: dict[str, list[Any]] = {"Episode": [episode_link(each["episode_id"]) for each in found]}
        columns["Return"] = [each["total_reward"] for each in found]
        if scope.selection.by:
            columns["Series"] = [name_of(scope, each["keys"]) for each in found]
        if any(each["iteration"] is not None for each in found):
            columns["Iteration"] = [identifier(each["iteration"]) for each in found]
        columns["Length"] = [_length(each["length"], each["length_unit"]) for each in found]
        pairs = [texts.get(each["episode_id"], (None, None)) for each in found]
        if texts:
            columns["Prompt"] = [_prose(prompt) for prompt, _ in pairs]
            columns["Response"] = [_prose(response) for _, response in pairs]
        else:
            columns["Source"] = [each["source"] for each in found]
        yield table(title, caption, columns)


def _length(length: int | None, unit: str | None) -> Cell:
    return Cell(None if length is None else f"{length:,} {shortened(unit or '')}", "number", length)


def _prose(text: str | None) -> Cell:
    return Cell(None if text is None else shortened(text, _LONGEST_TEXT, keep="\n\t"), "prose")
