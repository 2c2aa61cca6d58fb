"""A diagnosis in brief: its verdict as a sentence, and what was and was not checked."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rollscope.diagnosis.catalog import NAMES
from rollscope.diagnosis.diagnosis import Diagnosis
from rollscope.diagnosis.examined import TrialId
from rollscope.errors import counted
from rollscope.notices import Notice
from rollscope.verdicts.verdict import Outcome

# With fewer, finding nothing says little.
_FEW_CHECKS = 4
# Where a whole table is empty, its checks are told in one line, and not each with its own lack.
_WITHOUT_TABLE = {
    "texts": (
        "there is no text of rollouts",
        ("tool-errors", "repetition", "emerging-phrase", "inconsistent-reward", "contamination"),
    ),
    "steps": ("there is no observation or action", ("bad-values", "duplicates", "out-of-bounds", "idle")),
}


@dataclass(frozen=True)
class Lack:
    """The checks that could not run for one reason, each in as many trials."""

    reason: str
    names: list[str]
    # Such as 'in 3 trials', or 'in' and the name of the only one. None if it is all of them.
    extent: str | None


def headline(diagnosis: Diagnosis) -> str:
    """The verdict, and how many checks it rests on."""
    if not diagnosis.trials:
        return "Nothing was checked, since no trial is selected."
    if diagnosis.verdict == "nothing-checked":
        return "Nothing was checked, since no check has the data that it needs."
    found = _found_in_one(diagnosis) if len(diagnosis.trials) == 1 else _found_in_many(diagnosis)
    if not diagnosis.found and max(map(len, diagnosis.checked.values())) < _FEW_CHECKS:
        return f"{found}, but only {_coverage(diagnosis)}."
    return f"{found}. {_coverage(diagnosis)}."


def clean_checks(diagnosis: Diagnosis) -> list[str]:
    """Those that ran in some trial, and found nothing in any."""
    clean = _checks_run(diagnosis) - {each.name for each in diagnosis.found}
    return [name for name in NAMES if name in clean]


def lacks_of(diagnosis: Diagnosis) -> list[Lack]:
    """Those of the most trials come first."""
    trial_name = trial_names(diagnosis.trials)
    broad_reasons = {
        name: reason
        for table, (reason, of_table) in _WITHOUT_TABLE.items()
        for name in of_table
        if table in diagnosis.empty_tables and name not in diagnosis.errors
    }
    names = defaultdict(list)
    for (name, own), trials in sorted(diagnosis.unchecked_together().items(), key=lambda item: -len(item[1])):
        if len(trials) == len(diagnosis.trials):
            extent = None
        elif len(trials) == 1:
            extent = f"in {trial_name[trials[0]]}"
        else:
            extent = f"in {len(trials):,} trials"
        names[broad_reasons.get(name, own), extent].append(name)
    return [Lack(reason, lacking, extent) for (reason, extent), lacking in names.items()]


def unchecked_notices(diagnosis: Diagnosis) -> list[Notice]:
    """For a table of findings, which by itself would not show what it leaves out."""
    parts = []
    for lack in lacks_of(diagnosis):
        extent = f" {lack.extent}" if lack.extent else ""
        parts.append(f"{', '.join(lack.names)}{extent}, since {lack.reason}")
    return [Notice("not-checked", f"Not checked: {'; '.join(parts)}.", "info")] if parts else []


def more_json(diagnosis: Diagnosis, gate: Outcome | None) -> dict[str, Any]:
    """What the JSON document has beside its rows."""
    unchecked = [
        {"finding": name, "reason": reason, "trials": [trial._asdict() for trial in trials]}
        for (name, reason), trials in diagnosis.unchecked_together().items()
    ]
    ran = _checks_run(diagnosis)
    return {
        "verdict": diagnosis.verdict,
        "gate": gate,
        "headline": headline(diagnosis),
        "checked": [name for name in NAMES if name in ran],
        "unchecked": unchecked,
        "silenced": diagnosis.silenced,
    }


def trial_names(trials: Sequence[TrialId]) -> dict[TrialId, str]:
    """A name has the run only where there are several."""
    is_one_run = len({trial.run for trial in trials}) == 1
    names = {}
    for each in trials:
        if each.trial is None or each.trial == each.run:
            names[each] = each.run
        else:
            names[each] = each.trial if is_one_run else f"{each.run}/{each.trial}"
    return names


def _checks_run(diagnosis: Diagnosis) -> set[str]:
    return {name for names in diagnosis.checked.values() for name in names}


def _found_in_one(diagnosis: Diagnosis) -> str:
    problems = [each for each in diagnosis.found if each.finding.severity == "problem"]
    notes = len(diagnosis.found) - len(problems)
    if not problems:
        return f"No problem found, and {counted(notes, 'note')}" if notes else "Nothing found"
    since = problems[0].finding.since
    words = counted(len(problems), "problem")
    if since is not None:
        words += f"{', the first' if len(problems) > 1 else ''} since iteration {since}"
    return f"{words}, and {counted(notes, 'note')}" if notes else words


def _found_in_many(diagnosis: Diagnosis) -> str:
    troubled = {each.trial for each in diagnosis.found if each.finding.severity == "problem"}
    noted = {each.trial for each in diagnosis.found} - troubled
    examined = counted(sum(map(bool, diagnosis.checked.values())), "trial")
    if troubled:
        words = f"Problems in {len(troubled):,} of {examined}"
        return f"{words}, and notes on {len(noted):,} more" if noted else words
    return f"No problem found in {examined}, and notes on {len(noted):,}" if noted else f"Nothing found in {examined}"


def _coverage(diagnosis: Diagnosis) -> str:
    counts = [len(names) for names in diagnosis.checked.values() if names]
    ran = str(counts[0]) if min(counts) == max(counts) else f"{min(counts)} to {max(counts)}"
    words = f"{ran} of {len(NAMES)} checks ran"
    if len(counts) > 1:
        words += " in each"
    if passed_over := len(diagnosis.trials) - len(counts):
        words += f", and none in {counted(passed_over, 'other trial')}"
    return words
