"""The panel of the diagnosis: what went wrong, since when, and the way to the evidence."""

from typing import Any

from msgspec.structs import replace

from rollscope.diagnosis.diagnosis import Diagnosis, Found
from rollscope.diagnosis.examination import diagnose
from rollscope.diagnosis.examined import TrialId
from rollscope.diagnosis.stories import Telling, stories_of
from rollscope.diagnosis.summary import clean_checks, headline, lacks_of, trial_names
from rollscope.diagnosis.whole_trials import of_whole_trials
from rollscope.errors import UsageError, counted, listing
from rollscope.query.parts import PREFIX
from rollscope.query.selection import Selection
from rollscope.views.blocks import (
    Answer,
    Chart,
    Link,
    Section,
    Statement,
    Told,
    Tone,
    plotted,
    shortened,
    table,
    text_cell,
)
from rollscope.views.context import Ask, Context, once
from rollscope.views.drawable import drawables_of
from rollscope.views.extent import shown_runs, trial_key

_TONES: dict[str, Tone] = {"problem": "bad", "note": "plain", "nothing-found": "good", "nothing-checked": "doubtful"}
_MOST_TRIALS_NAMED = 5
_LONGEST_PARAGRAPH = 2000


@once
def diagnosis_of(context: Context) -> Diagnosis:
    if context.settings.diagnosis:
        return context.settings.diagnosis
    if not shown_runs(context):
        return Diagnosis([], [], {}, [])
    return diagnose(context.session, _diagnosed(context))


def verdict_of(context: Context) -> Statement:
    diagnosis = diagnosis_of(context)
    details = []
    if context.selection.where and (context.settings.diagnosis or not _diagnosed(context).where):
        details.append("This is of the whole runs, since a diagnosis takes whole trials.")
    problems = list(dict.fromkeys(each.name for each in diagnosis.found if each.finding.severity == "problem"))
    text = headline(diagnosis)
    if problems:
        verdict, _, coverage = text.rpartition(". ")
        of_problems, conjunction, of_notes = verdict.partition(", and ")
        text = f"{of_problems} ({listing(problems, 4)}){conjunction}{of_notes}. {coverage}"
    return Statement(_TONES[diagnosis.verdict], text, details)


def findings_panel(context: Context, ask: Ask) -> Answer:
    """Its `verdict` stands among the answers at the top, and its `marks` on every curve."""
    diagnosis = diagnosis_of(context)
    if not diagnosis.trials:
        return Answer(data={"verdict": None, "marks": []})
    names = trial_names(diagnosis.trials)
    sections = []
    for story in stories_of(diagnosis):
        sections.append(Section("", story.title or "", [_told(context, each, names) for each in story.tellings]))
    broken = [notice for notice in diagnosis.notices if notice.code == "check-broke"]
    if broken:
        sections.append(Section(notices=broken))
    marks = [_mark(context, each, names[each.trial]) for each in diagnosis.found if each.finding.since is not None]
    return Answer(sections, {"verdict": verdict_of(context), "marks": marks})


def checks_panel(context: Context, ask: Ask) -> Answer:
    """So that "nothing found" is not taken for "nothing checked"."""
    diagnosis = diagnosis_of(context)
    rows = [("Nothing found", clean_checks(diagnosis)), ("Silenced", list(diagnosis.silenced))]
    for lack in lacks_of(diagnosis):
        extent = f" {lack.extent}" if lack.extent else ""
        rows.append((f"Not checked{extent}, since {lack.reason}", lack.names))
    rows = [(outcome, checks) for outcome, checks in rows if checks]
    if not rows:
        return Answer()
    columns = {
        "Outcome": [text_cell(outcome) for outcome, _ in rows],
        "Checks": [text_cell(", ".join(checks)) for _, checks in rows],
    }
    return Answer([Section("The other checks", "", [replace(table("", "", columns), is_in_order=True)])])


@once
def _diagnosed(context: Context) -> Selection:
    selection = Selection(context.selection.runs, context.selection.where)
    try:
        of_whole_trials(context.session, selection)
    except UsageError:  # It has held for the episodes, so it takes a part of some trial.
        return Selection(tuple(shown_runs(context)))
    return selection


def _told(context: Context, telling: Telling, names: dict[TrialId, str]) -> Told:
    example, finding = telling.example, telling.example.finding
    heading, evidence = telling.name, finding.evidence
    paragraphs = {}
    if len(names) > 1:
        heading += f" in {len(telling.cases):,} of {counted(telling.checked, 'trial')}"
        evidence = f"In {names[example.trial]}: {evidence}"
    if telling.onset:
        heading += f", {telling.onset}"
    if len(telling.cases) > 1:
        paragraphs["Trials"] = listing((names[each.trial] for each in telling.cases), _MOST_TRIALS_NAMED)
    if telling.apart:
        paragraphs["Params"] = telling.apart
    paragraphs |= {"Seen": evidence, "Advice": finding.advice}

    links: dict[str, Link] = {}
    if metric := _metric_of(context, example):
        keys = ",".join(trial_key(*each.trial) for each in telling.cases)
        links["Curves"] = {"page": "curves", "metric": metric, "by": "trial", "trials": keys}
    if finding.since is not None and context.session.manifest.files_of("episodes", example.trial.run):
        links[f"Rollouts from {finding.since} on"] = _rollouts_since(example)
    return Told(
        "bad" if telling.severity == "problem" else "doubtful",
        telling.severity,
        heading,
        {label: shortened(text, _LONGEST_PARAGRAPH) for label, text in paragraphs.items()},
        example.episode_ids,
        links,
        example.command,
        _trend(example, names[example.trial]),
    )


def _metric_of(context: Context, found: Found) -> str | None:
    """The name under which the page draws the finding's trend, if it does."""
    name = found.finding.trend_of or ""
    return next((each for each in (name, name.removeprefix(PREFIX)) if each in drawables_of(context)), None)


def _rollouts_since(found: Found) -> Link:
    link = {"page": "rollouts", "trials": trial_key(*found.trial), "order": "earliest"}
    return link | {"first": str(found.finding.since)}


def _trend(found: Found, trial_name: str) -> Chart | None:
    finding = found.finding
    if not finding.trend or len(found.trend_at) != len(finding.trend):
        return None
    xs = list(found.trend_at)
    line = {
        "name": shortened(trial_name),
        "colour": 0,
        "x": xs,
        "y": [plotted(value) for value in finding.trend],
        "last": [max(x, after - 1) for x, after in zip(xs, [*xs[1:], xs[-1]], strict=True)],
        "trials": [trial_key(*found.trial)],
        "link": {"trials": trial_key(*found.trial)},
    }
    data = {"series": [line], "x": "Iteration", "y": shortened(finding.trend_of or "", 40), "only_mark": found.name}
    return Chart("", "", "lines", data)


def _mark(context: Context, found: Found, trial_name: str) -> dict[str, Any]:
    return {
        "name": found.name,
        "is_problem": found.finding.severity == "problem",
        "since": found.finding.since,
        "metric": _metric_of(context, found),
        "trial": trial_key(*found.trial),
        "trial_name": shortened(trial_name),
        "link": _rollouts_since(found),
    }
