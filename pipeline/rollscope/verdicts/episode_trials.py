"""The trials that a gate on episodes would otherwise pass over in silence."""

from dataclasses import dataclass, field, replace

from rollscope.errors import UsageError
from rollscope.notices import Notice
from rollscope.query.selection import Selection
from rollscope.query.session import Session
from rollscope.verdicts import trial_values


@dataclass(frozen=True)
class TrialGaps:
    notices: list[Notice] = field(default_factory=list)
    # A job left a config and nothing else, or crashed before its first selected episode. No gate can then pass.
    is_unsound: bool = False


def trial_gaps(session: Session, selection: Selection) -> TrialGaps:
    """A trial that ended early counts with the episodes that it has, and is named."""
    manifest = session.manifest
    runs = set(selection.runs or manifest.runs)
    sweeps = {run for run in runs & session.trial_keys.runs_with_several if manifest.files_of("episodes", run)}
    only_logs = {run for run in runs if session.has_logs(run) and not manifest.files_of("episodes", run)}
    if not sweeps and not only_logs:
        return TrialGaps()
    selection = replace(selection, by=(), window=None)
    rows, parameters = session.selected(replace(selection, by=("trial",)))
    found = session.fetch(f"SELECT run, trial, max(iteration) {rows} GROUP BY ALL ORDER BY ALL", parameters)
    trials = trial_values.all_trials(session)
    reached = {trials[run, trial]: last for run, trial, last in found if (run, trial) in trials}
    if not reached:
        return TrialGaps()
    notices = []
    for run in sorted(sweeps):
        ends = [(trial, last) for trial, last in reached.items() if trial.run == run and last is not None]
        longest = max((last for _, last in ends), default=0)
        if early := [(trial, last) for trial, last in ends if trial_values.ended_early(trial, last, longest)]:
            notices.append(trial_values.early_notice(early, longest))

    try:
        expected = trial_values.expected_trials(session, selection, [at for at in reached.values() if at is not None])
    except UsageError:
        return TrialGaps(notices)  # The condition is on the episodes' own columns, which may rule whole trials out.
    # Episodes of no known trial may be those of any.
    unsure = {run for run, trial, _ in found if (run, trial) not in trials}
    missing = [each for each in expected[()] if each not in reached and each.run in (sweeps | only_logs) - unsure]
    if not missing:
        return TrialGaps(notices)
    notices.append(trial_values.missing_notice(missing, "selected episode"))
    longest = max(each.last_iteration or 0 for each in expected[()])
    died = [
        each
        for each in missing
        if each.run in sweeps
        and (each.last_iteration is None or trial_values.ended_early(each, each.last_iteration, longest))
    ]
    return TrialGaps(notices, is_unsound=bool(died))
