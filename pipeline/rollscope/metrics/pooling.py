"""Finds the algorithms and settings that one figure would mix, and the keys that part them."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from rollscope.errors import listing
from rollscope.metrics.scalars.trials import Column, Trial, grouped, selected_trials, setting_columns
from rollscope.notices import Notice
from rollscope.plaintext import sql_name, sql_text
from rollscope.query.selection import Selection
from rollscope.query.session import Session
from rollscope.query.variety import setting_columns_of_episodes, varying_columns
from rollscope.query.widening import trial_key
from rollscope.schema.algorithms import ALGORITHM_IN_PATH

SETTINGS_POOLED = "settings-pooled"
# A run, and a trial in it.
TrialId = tuple[str, str]


@dataclass(frozen=True)
class Difference:
    """Something in which the rows behind one figure differ."""

    name: str
    values: tuple[str, ...]
    # What --by takes to part them. It is not the name where a column of the rows hides a param.
    key: str


def keys_of(differences: Iterable[Difference]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each.key for each in differences))


def pooling_notices(differences: Sequence[Difference], by: Sequence[str], subject: str = "One figure") -> list[Notice]:
    """`by` has the keys that were asked for, which the advice keeps."""
    if not differences:
        return []
    told = [f"{each.name} ({listing(each.values, 3)})" for each in differences]
    keys = ",".join(dict.fromkeys([*by, *keys_of(differences)]))
    return [Notice(SETTINGS_POOLED, f"{subject} pools several values of {listing(told, 4)}. Use --by {keys}.")]


def episode_pooling_notices(session: Session, selection: Selection) -> list[Notice]:
    """For a figure that keeps to the groups it was asked for. A path is a hint, which is enough to warn on."""
    differences = pooled_in_episodes(session, selection) or pooled_paths(session, selection)
    return pooling_notices(differences, selection.by)


def pooled_in_episodes(session: Session, selection: Selection, *, with_envs: bool = True) -> list[Difference]:
    """What differs within any one group of the selected episodes."""
    if not selection.pool_splits:
        selection = replace(selection, by=(*selection.by, "split"))
    of_columns = _pooled_columns(session, selection, with_envs)
    # A param may only repeat a column, as `algo` does beside the policy.
    of_trials = pooled_in_trials(session, replace(selection, by=(*selection.by, *keys_of(of_columns))))
    return [*of_columns, *of_trials]


def pooled_in_trials(session: Session, selection: Selection, view: str = "episodes") -> list[Difference]:
    """What differs between the trials within any one group of the selected rows."""
    if not has_several_trials(session, selection):
        return []
    return pooled_in_groups(session, trials_by_group(session, selection, view), selection, view)


def has_several_trials(session: Session, selection: Selection) -> bool:
    """The manifest alone tells."""
    files = session.manifest.files_of("trials")
    return sum(file.rows for file in files if not selection.runs or file.run in selection.runs) > 1


def trials_by_group(session: Session, selection: Selection, view: str) -> list[list[TrialId]]:
    """The distinct sets of trials that the selection's groups have."""
    selection = session.checked(selection, view)
    rows, parameters = session.selected(selection, view)
    group = f"hash({', '.join(['true', *map(sql_name, selection.by)])})"
    if view == "episodes":  # Their column `trial` may be a source's own.
        members = f"(SELECT DISTINCT {group} AS _group, run, source {rows}) JOIN _trial_of USING (run, source)"
    else:
        members = f"(SELECT DISTINCT {group} AS _group, run, trial {rows})"
    query = f"SELECT DISTINCT list_sort(list(DISTINCT (run, trial))) FROM {members} GROUP BY _group ORDER BY 1"
    return [trials for (trials,) in session.fetch(query, parameters)]


def pooled_in_groups(
    session: Session, groups: Collection[Collection[TrialId]], selection: Selection, view: str = "trials"
) -> list[Difference]:
    """What differs between the trials of any one group. `view` has the rows that --by would divide."""
    if all(len(group) < 2 for group in groups):
        return []
    trials, _ = selected_trials(session, Selection())
    known = {trial.id: trial for trial in trials}
    if view == "episodes":
        # A run of bare episodes has a trial in name only, which says nothing of a setting.
        runs = {file.run for file in session.manifest.files_of("trials")}
        known = {name: trial for name, trial in known.items() if trial.run in runs}
    members = [[known[each] for each in group if each in known] for group in groups]
    # Among the trials of one setting no param differs, and their names would be taken for settings.
    present = {trial.run for group in members for trial in group}
    columns = setting_columns(session, [trial for trial in known.values() if trial.run in present])
    differences = []
    for column in _parting(members, columns):
        mixed = [group for group in members if len(grouped(group, [column])) > 1]
        parts = grouped([trial for group in mixed for trial in group], [column])
        values = tuple(_text(column.of(first)) for first, *_ in parts)
        differences.append(Difference(column.name, values, _key_for(session, selection, view, column)))
    return differences


def _parting(groups: Sequence[Sequence[Trial]], columns: Sequence[Column]) -> list[Column]:
    """As few of the columns as part the groups fully. Two algorithms differ in dozens of params, and one is enough."""

    def parts(chosen: Sequence[Column]) -> int:
        return sum(len(grouped(group, chosen)) for group in groups)

    chosen: list[Column] = []
    for column in sorted(columns, key=lambda column: "algo" not in column.name.lower()):
        if parts([*chosen, column]) > parts(chosen):
            chosen.append(column)
    return chosen


def _key_for(session: Session, selection: Selection, view: str, column: Column) -> str:
    if column.name == "family":
        return column.name
    key = trial_key(session, selection, view, column.name)
    return column.name if key and key.is_param else "setting"


def _pooled_columns(session: Session, selection: Selection, with_envs: bool) -> list[Difference]:
    columns = {name: sql_name(name) for name in setting_columns_of_episodes(session)}
    if with_envs and "env" in varying_columns(session):
        # The env of a response is its dataset, and one job trains on a mix of those.
        columns = {"env": "if(group_id IS NULL, env, NULL)", **columns}
    if len({run.algorithm for run in session.manifest.selected_runs(selection.runs)} - {None}) > 1:
        columns["algorithm"] = "algorithm"
    columns = {name: value for name, value in columns.items() if not selection.is_by(name)}
    if not columns:
        return []
    keys = session.checked(selection).by
    rows, parameters = session.selected(replace(selection, by=(*selection.by, *columns)))
    lists = [f"list(DISTINCT {value}) FILTER ({value} IS NOT NULL)" for value in columns.values()]
    query = f"SELECT DISTINCT {', '.join(lists)} {rows} GROUP BY {', '.join(['true', *map(sql_name, keys)])}"
    found = session.fetch(query, parameters).rows
    differences = []
    for index, name in enumerate(columns):
        mixed = [row[index] for row in found if len(row[index] or ()) > 1]
        if values := sorted({_text(value) for of_group in mixed for value in of_group}):
            differences.append(Difference(name, tuple(values), name))
    return differences


def pooled_paths(session: Session, selection: Selection) -> list[Difference]:
    """For files that nothing but their paths tells apart."""
    if not any(run.names_several_algorithms for run in session.manifest.selected_runs(selection.runs)):
        return []
    keys = ", ".join(["true", *map(sql_name, session.checked(selection).by)])
    rows, parameters = session.selected(selection)
    query = f"""
        SELECT list(DISTINCT regexp_extract(lower(source), {sql_text(ALGORITHM_IN_PATH)}, 1)) AS _names
        FROM (SELECT DISTINCT hash({keys}) AS _group, source {rows})
        GROUP BY _group
    """
    named = [set(names) - {""} for names in session.fetch(query, parameters).column("_names")]
    mixed = sorted({name for names in named if len(names) > 1 for name in names})
    return [Difference("the algorithm that their paths name", tuple(mixed), "source")] if mixed else []


def _text(value: object) -> str:
    return "unset" if value is None else str(value)
