"""The summary: the evaluation report of every series."""

from typing import Any

from rollscope.errors import counted, listing
from rollscope.metrics.evaluation.summary import EVALUATE
from rollscope.notices import Notice
from rollscope.query.result import Result
from rollscope.reports.blocks import Section, figure, identifier, percent, table

MAX_ROWS = 500
_SHOWN = (
    "episodes",
    "mean_reward",
    "std_reward",
    "median_reward",
    "worst_reward",
    "best_reward",
    "success_rate",
    "total_steps",
    "length_unit",
    "terminated",
    "truncated",
    "unfinished",
    "non_finite",
)
_ONLY_IF_ANY = ("unfinished", "non_finite")


def summary(report: Result, keys: tuple[str, ...], success_threshold: float | None) -> Section:
    """`report` is evaluate's, and starts with the `keys`."""
    records = report.records()[:MAX_ROWS]
    columns: dict[str, list[Any]] = {}
    for key, column in zip(keys, report.keys, strict=True):
        values = [record[column] for record in records]
        if key != "length_unit" and any(value is not None for value in values):
            columns[key] = [identifier(value) if type(value) is int else value for value in values]
    unknown = []
    for name in _SHOWN:
        heading = "Unit" if name == "length_unit" else EVALUATE.figure(name).title
        values = [record[name] for record in records]
        if all(value is None for value in values):
            unknown.append(heading.lower())
        elif name == "success_rate":
            columns[heading] = [percent(value) for value in values]
        elif any(values) or name not in _ONLY_IF_ANY:
            columns[heading] = values

    caption = "Over all selected episodes, of every iteration."
    if any(record["success_rate"] is not None for record in records):
        basis = "the source's flag" if success_threshold is None else f"a return of {figure(success_threshold)} or more"
        caption += f" Success is {basis}."
    if unknown:
        caption += f" Unknown throughout: {listing(unknown, len(_SHOWN))}."
    section = Section("Summary", "", [table("", caption, columns)])
    if left_out := len(report.rows) - len(records):
        message = f"The summary leaves out its last {counted(left_out, 'row')}. `rollscope evaluate` has all."
        section.notices.append(Notice("page-limit", message, "info"))
    return section
