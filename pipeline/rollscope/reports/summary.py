"""The summary: the evaluation report of every series."""

from rollscope.errors import counted, listing
from rollscope.query.result import Result
from rollscope.reports.blocks import Section, figure, identifier, percent, table

MAX_ROWS = 500
_FIGURES = {
    "episodes": "Episodes",
    "mean_reward": "Mean return",
    "std_reward": "Std",
    "median_reward": "Median",
    "worst_reward": "Worst",
    "best_reward": "Best",
    "success_rate": "Success",
    "total_steps": "Total length",
    "length_unit": "Unit",
    "terminated": "Terminated",
    "truncated": "Truncated",
    "unfinished": "Unfinished",
    "non_finite": "Non-finite",
}
_ONLY_IF_ANY = ("unfinished", "non_finite")


def summary(report: Result, keys: tuple[str, ...], success_threshold: float | None) -> Section:
    """`report` is evaluate's, and starts with the `keys`."""
    rows, records = report.rows[:MAX_ROWS], report.records()[:MAX_ROWS]
    columns = {
        key: [identifier(row[index]) if type(row[index]) is int else row[index] for row in rows]
        for index, key in enumerate(keys)
        if key != "length_unit" and any(row[index] is not None for row in rows)
    }
    unknown = []
    for name, heading in _FIGURES.items():
        values = [record[name] for record in records]
        if all(value is None for value in values):
            unknown.append(heading.lower())
        elif any(values) or name not in _ONLY_IF_ANY:
            columns[heading] = [percent(value) for value in values] if name == "success_rate" else values
    caption = "Over all selected episodes, of every iteration."
    if "Success" in columns:
        basis = "the source's flag" if success_threshold is None else f"a return of {figure(success_threshold)} or more"
        caption += f" Success is {basis}."
    if unknown:
        caption += f" Unknown throughout: {listing(unknown, len(_FIGURES))}."
    left_out = len(report.rows) - len(rows)
    notes = [f"The summary leaves out its last {counted(left_out, 'row')}. `rollscope evaluate` has all."]
    return Section("Summary", "", [table("", caption, columns)], notes * bool(left_out))
