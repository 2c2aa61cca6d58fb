"""Runs every check on every selected trial."""

from collections import Counter
from collections.abc import Sequence

from rollscope.diagnosis.catalog import NAMES, checks
from rollscope.diagnosis.curves import REWARD
from rollscope.diagnosis.diagnosis import Diagnosis, Found, Unchecked
from rollscope.diagnosis.examined import Examined, TrialId
from rollscope.diagnosis.examples import episodes_for
from rollscope.diagnosis.model import CannotTell, Check, Facts, Finding, Outcome, Query
from rollscope.errors import UsageError, did_you_mean
from rollscope.plaintext import sql_text
from rollscope.query.notices import data_notices
from rollscope.query.selection import Selection, all_of
from rollscope.query.session import Session
from rollscope.schema.tables import TABLES


def diagnose(session: Session, selection: Selection, silenced: Sequence[str] = ()) -> Diagnosis:
    """The selection is of trials. Silenced checks are not run."""
    require_names(silenced)
    examined = Examined.of(session, selection)
    checked: dict[TrialId, list[str]] = {trial: [] for trial in examined.trials}
    unchecked = []
    findings = []
    for check in checks():
        if check.name in silenced:
            continue
        for number, trial in enumerate(examined.trials):
            outcome = _outcome(check, examined, number)
            if isinstance(outcome, CannotTell):
                unchecked.append(Unchecked(trial, check.name, outcome.reason))
                continue
            checked[trial].append(check.name)
            if outcome:
                findings.append((number, check.name, outcome))

    found = sorted(_completed(examined, findings), key=_worst_and_earliest)
    spans = {
        examined.trials[number]: (curve.iteration(0), curve.last_iteration)
        for number, curve in examined.get(REWARD).items()
        if len(curve)
    }
    notices = (*data_notices(session, Selection(selection.runs), TABLES), *examined.notices)
    return Diagnosis(examined.trials, found, checked, unchecked, tuple(silenced), spans, tuple(dict.fromkeys(notices)))


def require_names(silenced: Sequence[str]) -> None:
    for name in silenced:
        if name not in NAMES:
            raise UsageError(f"--silence: there is no finding '{name}'. {did_you_mean(name, NAMES)}")


def _outcome(check: Check, examined: Examined, trial: int) -> Outcome:
    values = {}
    for need in check.needs:
        if trial not in examined.get(need):
            return CannotTell(f"there is no {need.name}")
        values[need] = examined.get(need)[trial]
    for need in check.uses:
        if trial in examined.get(need):
            values[need] = examined.get(need)[trial]
    return check.judge(Facts(values))


def _completed(examined: Examined, findings: Sequence[tuple[int, str, Finding]]) -> list[Found]:
    episodes = episodes_for(examined, [(number, finding.episodes) for number, _, finding in findings])
    session = examined.session
    trials_in_run = Counter(
        session.fetch("SELECT run FROM trials UNION ALL SELECT run FROM _runs_with_strays").column("run")
    )
    found = []
    for (number, name, finding), ids in zip(findings, episodes, strict=True):
        trial = examined.trials[number]
        command = _command(session, finding.query, trial, is_only_trial=trials_in_run[trial.run] == 1)
        found.append(Found(trial, name, finding, ids, command))
    return found


def _command(session: Session, query: Query, trial: TrialId, *, is_only_trial: bool) -> str:
    """It names the run and the trial only where there are others."""
    if not query.selects:
        return session.origin.command(query.words)
    more = []
    if len(session.manifest.runs) > 1:
        more += ["--run", trial.run]
    of_trial = None
    if not is_only_trial:
        of_trial = "trial IS NULL" if trial.trial is None else f"trial = {sql_text(trial.trial)}"
    if where := all_of(of_trial, query.where):
        more += ["--where", where]
    return session.origin.command(query.words, more)


def _worst_and_earliest(found: Found) -> tuple[bool, bool, int, int]:
    finding = found.finding
    return finding.severity != "problem", finding.since is None, finding.since or 0, NAMES.index(found.name)
