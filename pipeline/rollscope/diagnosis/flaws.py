"""What the findings about datasets need: each trial's rows of the view `flaws`, summed up."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from rollscope.diagnosis.examined import Examined
from rollscope.diagnosis.model import MOST_EPISODES, Finding, Need, Query
from rollscope.errors import counted
from rollscope.plaintext import sql_text


@dataclass(frozen=True)
class Flawed:
    """The episodes of one trial that have one finding."""

    name: str
    checked: int
    episodes: int
    problems: int
    steps: int
    # The worst first.
    examples: list[int]
    # The figures that are particular to the finding.
    own: dict[str, Any]
    # A condition for these rows of `flaws`.
    condition: str

    @property
    def share(self) -> str:
        """Such as '3 of 40 episodes'."""
        return f"{self.episodes:,} of {counted(self.checked, 'episode')}"

    def word(self, singular: str, plural: str) -> str:
        return singular if self.episodes == 1 else plural

    def finding(self, evidence: str, advice: str, since: int | None = None) -> Finding:
        """The advice is given the condition that leaves the episodes out."""
        condition = f"NOT has_flaw(episode_id, {sql_text(self.name)})"
        return Finding(
            "problem" if self.problems else "note",
            since,
            evidence,
            f'{advice} To leave {self.word("it", "them")} out of export or evaluate, add --where "{condition}".',
            Query(("sql", f"FROM flaws WHERE {self.condition} ORDER BY episode_id"), selects=False),
            self.examples,
        )


def _inspected(examined: Examined) -> dict[int, bool]:
    """Leaves out the trials of a run that has steps and no inspection, since its files may well have what it lacks."""
    manifest = examined.session.manifest
    with_steps = {file.run for file in manifest.files_of("steps")}
    passed_over = with_steps - {file.run for file in manifest.files_of("inspections")}
    return {number: True for number, trial in enumerate(examined.trials) if trial.run not in passed_over}


INSPECTED = Need(
    "inspected observation or action (if the files have any, ingest them anew with their payload)", _inspected
)


def need_of(name: str, *, lacked: str, checked_if: str, worst_first: str, figures: str) -> Need[Flawed]:
    """`checked_if` is a condition on `inspections`. `worst_first` and `figures` are SQL on the finding's own view."""
    return Need(lacked, partial(_flawed, name=name, checked_if=checked_if, worst_first=worst_first, figures=figures))


def _flawed(examined: Examined, name: str, checked_if: str, worst_first: str, figures: str) -> dict[int, Flawed]:
    if not examined.has("inspections"):
        return {}
    of_trials = "JOIN _examined_sources ON source_id = episode_id // 1000000000"
    checked = examined.session.fetch(
        f"SELECT _trial, count(DISTINCT episode_id) FROM _stored('inspections') {of_trials} "
        f"WHERE {checked_if} GROUP BY _trial"
    )
    if not checked.rows:
        return {}
    found = examined.session.fetch(
        "SELECT _trial, count(*), count(*) FILTER (is_problem), sum(steps), "
        f"arg_min(episode_id, (NOT is_problem, {worst_first}, episode_id), {MOST_EPISODES}), struct_pack({figures}) "
        f"FROM _{name.replace('-', '_')} {of_trials} GROUP BY _trial"
    )
    sums = {trial: rest for trial, *rest in found}
    flawed = {}
    for trial, count in checked:
        episodes, problems, steps, examples, own = sums.get(trial, (0, 0, 0, [], {}))
        condition = _condition(examined, trial, name)
        flawed[trial] = Flawed(name, count, episodes, problems, steps, examples, own, condition)
    return flawed


def _condition(examined: Examined, number: int, name: str) -> str:
    """It names the run and the trial only where there are others."""
    run, trial = examined.trials[number]
    conditions = [f"finding = {sql_text(name)}"]
    if len(examined.session.manifest.runs) > 1:
        conditions.append(f"run = {sql_text(run)}")
    trials_per_run = "SELECT count(DISTINCT (run, trial)) / count(DISTINCT run) FROM _trial_of"
    if examined.session.fetch_once(trials_per_run).rows[0][0] > 1:
        conditions.append("trial IS NULL" if trial is None else f"trial = {sql_text(trial)}")
    return " AND ".join(conditions)
