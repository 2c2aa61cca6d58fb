"""The panel that sums up: the evaluation report of every series, and what qualifies the data."""

from typing import Any

from rollscope.errors import counted, listing
from rollscope.metrics.evaluation.summary import EVALUATE
from rollscope.metrics.pooling import pooled_paths, pooling_notices
from rollscope.notices import Notice
from rollscope.query.result import Record, Result
from rollscope.query.scopes import ScopeName
from rollscope.views.blocks import Answer, Cell, Section, figure, identifier, percent, shortened, table
from rollscope.views.context import Ask, Context
from rollscope.views.extent import episodes_of, logs_of, shown_runs, time_of
from rollscope.views.notices import source_notices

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


def summary_panel(context: Context, ask: Ask) -> Answer:
    session, selection, threshold = context.session, context.selection, context.settings.success_threshold
    episodes, logs = episodes_of(context), logs_of(context)
    report = EVALUATE.compute(session, episodes.selection, success_threshold=threshold)
    notices = list(logs.notices)
    # A run of traces or logs alone is no cause for a warning that it has no episodes.
    if report.rows or (selection.where and not logs.selection.runs):
        notices += [*report.notices, *episodes.notices]
        notices += pooling_notices(pooled_paths(session, episodes.selection), selection.by, "One series")
    notices += time_of(context).notices
    notices += source_notices(session, selection, selection.runs or tuple(shown_runs(context)))
    sections = [Section(notices=notices)] if notices else []
    if report.rows:
        sections.append(_summary(report, episodes.selection.by, threshold))
    return Answer(sections)


def _summary(report: Result, keys: tuple[str, ...], success_threshold: float | None) -> Section:
    """`report` is evaluate's, and starts with the `keys`."""
    records = report.records()[:MAX_ROWS]
    columns: dict[str, list[Any]] = {}
    for key, column in zip(keys, report.keys, strict=True):
        values = [record[column] for record in records]
        if key != "length_unit" and any(value is not None for value in values):
            columns[key] = [identifier(value) if type(value) is int else value for value in values]
    columns |= _links_to_scopes(records, report.keys, "env" in columns)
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


def _links_to_scopes(records: list[Record], keys: tuple[str, ...], has_envs: bool) -> dict[str, list[Any]]:
    """An env leads to its episodes, and so does a run whose env is unknown."""
    runs: list[Any] = []
    envs: list[Any] = []
    for record in records:
        run, env = record[keys[0]], record[keys[1]]
        scope = ScopeName(env, (run,), 0)
        link = Cell(shortened(scope.name), "name", link={"page": "episodes", "scope": scope.id})
        runs.append(link if env is None else run)
        envs.append(None if env is None else link)
    return {"run": runs, "env": envs} if has_envs else {"run": runs}
