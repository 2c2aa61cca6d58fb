"""Runs every check on every selected trial."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from rollscope.diagnosis.catalog import NAMES, checks
from rollscope.diagnosis.curves import Curve
from rollscope.diagnosis.diagnosis import Diagnosis, Found, Unchecked
from rollscope.diagnosis.examined import Examined, TrialId
from rollscope.diagnosis.examples import episodes_for
from rollscope.diagnosis.model import CannotTell, Check, Facts, Finding, Query
from rollscope.diagnosis.whole_trials import of_whole_trials
from rollscope.errors import UsageError, did_you_mean
from rollscope.metrics.scalars.trials import Column, selected_trials, setting_columns, with_env_first
from rollscope.notices import Notice
from rollscope.plaintext import sql_text
from rollscope.query.notices import data_notices
from rollscope.query.selection import Selection, all_of
from rollscope.query.session import Session
from rollscope.schema.tables import TABLES


@dataclass
class _Examination:
    examined: Examined
    checked: dict[TrialId, list[str]]
    unchecked: list[Unchecked] = field(default_factory=list)
    # Each with the number of its trial, its check's name, and the iterations of its trend.
    findings: list[tuple[int, str, Finding, Sequence[int]]] = field(default_factory=list)
    spans: dict[TrialId, tuple[int, int]] = field(default_factory=dict)
    errors: dict[str, Exception] = field(default_factory=dict)

    def apply(self, check: Check) -> None:
        """An error is kept for the caller to raise, so that it does not cost what the other checks find."""
        try:
            for need in (*check.needs, *check.uses):
                self.examined.get(need)
        except Exception as error:
            self._note_broken(check, self.examined.trials, error)
            return
        for number, trial in enumerate(self.examined.trials):
            try:
                self._apply_to(check, number, trial)
            except Exception as error:
                self._note_broken(check, [trial], error)

    def _apply_to(self, check: Check, number: int, trial: TrialId) -> None:
        fetched = {need: self.examined.get(need) for need in (*check.needs, *check.uses)}
        values = {need: by_trial[number] for need, by_trial in fetched.items() if number in by_trial}
        lacked = [need for need in check.needs if need not in values]
        outcome = CannotTell(f"there is no {lacked[0].name}") if lacked else check.judge(Facts(values))
        if isinstance(outcome, CannotTell):
            self.unchecked.append(Unchecked(trial, check.name, outcome.reason))
            return

        self.checked[trial].append(check.name)
        if outcome:
            curves = _curves_among(values.values())
            trend_at = _iterations_of_trend(outcome, curves)
            self.findings.append((number, check.name, outcome, trend_at))
            ends = [*self.spans.get(trial, ()), *trend_at[:1], *trend_at[-1:]]
            ends += [end for curve in curves for end in (curve.iteration(0), curve.last_iteration)]
            if ends:
                self.spans[trial] = min(ends), max(ends)

    def _note_broken(self, check: Check, trials: Sequence[TrialId], error: Exception) -> None:
        self.unchecked += [Unchecked(trial, check.name, "the check broke") for trial in trials]
        if check.name not in self.errors:
            self.errors[check.name] = error
            place = f" on {trials[0].trial or trials[0].run}" if len(trials) == 1 else ""
            problem = f"The check {check.name} broke{place}: {error!r}. To go without it, pass --silence {check.name}."
            self.examined.notices.append(Notice("check-broke", problem, "error"))

    def found(self) -> list[Found]:
        """The worst first, and of those the earliest."""
        if not self.findings:
            return []
        session = self.examined.session
        episodes = episodes_for(self.examined, [(number, finding.episodes) for number, _, finding, _ in self.findings])
        trials_in_run = Counter(
            session.fetch("SELECT run FROM trials UNION ALL SELECT run FROM _runs_with_strays").column("run")
        )
        found = []
        for (number, name, finding, trend_at), ids in zip(self.findings, episodes, strict=True):
            trial = self.examined.trials[number]
            command = _command(session, finding.query, trial, is_only_trial=trials_in_run[trial.run] == 1)
            show_command = session.origin.command(("show", str(ids[0]))) if ids else None
            found.append(Found(trial, name, finding, ids, command, show_command, trend_at))
        return sorted(found, key=_worst_and_earliest)


def diagnose(session: Session, selection: Selection, silenced: Sequence[str] = ()) -> Diagnosis:
    """The selection is of trials. Silenced checks are not run. The caller must look at the result's `errors`."""
    require_names(silenced)
    examined = Examined.of(session, of_whole_trials(session, selection))
    examination = _Examination(examined, {trial: [] for trial in examined.trials})
    for check in checks():
        if check.name not in silenced:
            examination.apply(check)
    found = examination.found()
    notices = (*data_notices(session, selection, TABLES), *examined.notices)
    return Diagnosis(
        examined.trials,
        found,
        examination.checked,
        examination.unchecked,
        tuple(silenced),
        examination.spans,
        tuple(dict.fromkeys(notices)),
        _params_of(examined) if found and len(examined.trials) > 1 else {},
        examination.errors,
        tuple(table for table in TABLES if not examined.has(table)),
    )


def require_names(silenced: Sequence[str]) -> None:
    for name in silenced:
        if name not in NAMES:
            raise UsageError(f"--silence: there is no finding '{name}'. {did_you_mean(name, NAMES)}")


def _curves_among(values: Iterable[object]) -> list[Curve]:
    """A need may give a list of them."""
    curves = []
    for value in values:
        if isinstance(value, list):
            curves += _curves_among(value)
        elif isinstance(value, Curve) and len(value):
            curves.append(value)
    return curves


def _iterations_of_trend(finding: Finding, curves: Sequence[Curve]) -> Sequence[int]:
    """Those that the finding gives, or else those of the curve that its trend is of."""
    if finding.trend_at:
        return finding.trend_at
    for curve in curves:
        if curve.metric == finding.trend_of and len(curve) == len(finding.trend):
            iterations: list[int] = curve.iterations.tolist()
            return iterations
    return ()


def _params_of(examined: Examined) -> dict[str, dict[TrialId, Any]]:
    """The settings as `sweep` has them, the labels, and the run."""
    session, runs = examined.session, examined.selection.runs
    files = [file for file in session.manifest.files_of("trials") if not runs or file.run in runs]
    label_names = tuple(sorted({name for file in files for name in file.extra_columns}))
    trials, labels = selected_trials(session, Selection(runs, by=label_names))
    wanted = set(examined.trials)
    trials = [trial for trial in trials if trial.id in wanted]
    columns = [*with_env_first(trials, [*setting_columns(session, trials), *labels]), Column.of_field("run", trials)]
    return {
        column.name: {TrialId(*owner): value for owner, value in column.values.items() if value is not None}
        for column in columns
    }


def _command(session: Session, query: Query, trial: TrialId, *, is_only_trial: bool) -> str:
    """It names the run and the trial only where there are others."""
    if not query.selects:
        return session.origin.command(query.words)
    is_only_run = len(session.manifest.runs) == 1
    of_trial = None
    if not is_only_trial:
        of_trial = "trial IS NULL" if trial.trial is None else f"trial = {sql_text(trial.trial)}"
    if query.words[0] == "sql":
        conditions = [None if is_only_run else f"run = {sql_text(trial.run)}", of_trial, query.where]
        joined = " AND ".join(filter(None, conditions))
        return session.origin.command(("sql", f"{query.words[1]} WHERE {joined}") if joined else query.words)
    more = [] if is_only_run else ["--run", trial.run]
    if where := all_of(of_trial, query.where):
        more += ["--where", where]
    return session.origin.command(query.words, more)


def _worst_and_earliest(found: Found) -> tuple[bool, bool, int, int]:
    finding = found.finding
    return finding.severity != "problem", finding.since is None, finding.since or 0, NAMES.index(found.name)
