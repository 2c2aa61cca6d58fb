"""Lists of what trials left: their logged names, their params, and the names that stand for signals."""

from dataclasses import replace

from rollscope.errors import UsageError, counted
from rollscope.metrics.declaration import Metric, Parameter
from rollscope.metrics.scalars.trials import Column, all_columns, selected_trials, varying_columns
from rollscope.notices import Notice
from rollscope.plaintext import sql_text
from rollscope.query.result import Result
from rollscope.query.selection import Selection
from rollscope.query.session import Session

_TREND_POINTS = 16
_ROW_KEYS = ("run", "trial", "name")


def _metrics(session: Session, selection: Selection, *, name: str, trend: bool = False) -> Result:
    """`trend` adds a column of that name, with a few means along each series."""
    selection = session.checked(selection, "trainer_metrics")
    by = [key for key in selection.by if key not in _ROW_KEYS]
    if of_values := [key for key in by if key in session.columns("trainer_metrics")]:
        raise UsageError(f"metrics has a row for each trial and name, and cannot go --by {of_values[0]}.")
    rows, parameters = session.selected(selection, "trainer_metrics")
    query = f"FROM metrics({sql_text(name)}, $by::VARCHAR[], '_selected')"
    if trend:
        query += f" JOIN _trends({sql_text(name)}, {_TREND_POINTS}, '_selected') USING (run, trial, name) ORDER BY ALL"
    result = session.fetch(f"WITH _selected AS NOT MATERIALIZED ({rows}) {query}", parameters | {"by": by})
    if not result.rows:
        fitting = "" if name == "*" else f" under a name that fits '{name}'"
        result = result.warn(Notice("not-logged", f"No selected trial logged a value{fitting}."))
    return result


def _params(session: Session, selection: Selection, *, all: bool) -> Result:
    trials, keys = selected_trials(session, selection)
    params = all_columns(session, trials) if all else varying_columns(session, trials)
    leading = [Column.of_field("run", trials), Column.of_field("trial", trials)]
    leading += [key for key in keys if key.name not in ("run", "trial", *(param.name for param in params))]
    taken = {column.name for column in leading}
    columns = leading + [
        replace(param, name=f"param_{param.name}") if param.name in taken else param for param in params
    ]
    rows = [tuple(column.of(trial) for column in columns) for trial in trials]
    result = Result({column.name: column.kind for column in columns}, rows, keys=("run", "trial"))
    if params:
        return result
    if hidden := len(all_columns(session, trials)):
        message = f"No param differs between the selected trials. --all shows their {counted(hidden, 'param')}."
    else:
        message = "No selected trial has params. They come from config files, and from loggers that record them."
    return result.warn(Notice("no-params", message, "info"))


def signals(session: Session, selection: Selection) -> Result:
    """Each name that stands for a signal, with the number of selected trials in which it is the one that counts."""
    runs = [run.run for run in session.manifest.selected_runs(selection.runs)]
    return session.fetch("FROM _signal_mapping($runs::VARCHAR[])", {"runs": runs})


METRICS = Metric(
    name="metrics",
    help="List what each trial logged, with the first, last, least and greatest value of each name.",
    macro="metrics",
    view="trainer_metrics",
    query=_metrics,
    parameters=(
        Parameter("name", str, "Only the names that fit this, such as 'train/*', or a signal's.", "*", metavar="GLOB"),
    ),
    for_drawing={"trend": True},
    takes_window=False,
    separates_splits=False,
)

PARAMS = Metric(
    name="params",
    help="List the trials, with the hyperparameters in which they differ.",
    macro="varying_params",
    view="trials",
    query=_params,
    parameters=(Parameter("all", bool, "Show every param, also those that are the same in all trials.", False),),
    takes_window=False,
    separates_splits=False,
)
