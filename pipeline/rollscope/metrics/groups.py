"""Groups, pass@k, prompts, lengths and waste, with what the user must know to read them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from rollscope.errors import UsageError, counted, did_you_mean, listing
from rollscope.metrics.evaluation.summary import require_threshold
from rollscope.metrics.time import timing
from rollscope.plaintext import sql_name
from rollscope.query.result import Result
from rollscope.query.selection import Selection
from rollscope.query.session import Session
from rollscope.schema.tables import GROUP_KEYS, OUTCOME_KEYS

STATUSES = ("never-solved", "always-solved", "learned", "forgotten", "mixed")
# Columns that every response of a group shares. Selecting by any other may cut a group in two.
_OF_THE_GROUP = {*GROUP_KEYS, "source", "prompt_id", "task", "role"}
_GROUP = f"_group_of({', '.join(GROUP_KEYS)})"


@dataclass(frozen=True)
class Rules:
    """Each field is the command-line option of the same name."""

    success_threshold: float | None = None
    tolerance: float = 1e-6
    include_incomplete: bool = False

    def __post_init__(self) -> None:
        require_threshold(self.success_threshold)
        if not self.tolerance >= 0:
            raise UsageError("--tolerance is a number from 0 up.")

    @property
    def view(self) -> str:
        return f"responses({self.include_incomplete})"


def groups(session: Session, selection: Selection, rules: Rules) -> Result:
    result = _call(session, "groups", selection, rules, tolerance=rules.tolerance)
    total = {
        name: sum(result.column(name)) for name in ("groups", "singletons", "zero_advantage", "all_wrong", "all_right")
    }
    notes = _cut_groups(session, selection, rules)
    if total["groups"] == total["singletons"] > 0:
        notes.append("Every group has one response, so none has an advantage to measure.")
    if other := total["zero_advantage"] - total["all_wrong"] - total["all_right"]:
        notes.append(f"{counted(other, 'zero-advantage group')} had equal rewards for right and wrong answers.")
    if non_finite := sum(result.column("non_finite")):
        notes.append(
            f"{counted(non_finite, 'response')} had a NaN, infinite or unknown reward. Their groups count as unequal."
        )
    return result.warn(*notes)


def pass_at_k(session: Session, selection: Selection, rules: Rules, ks: Sequence[int]) -> Result:
    if not ks or min(ks) < 1:
        raise UsageError("-k needs whole numbers from 1 up, such as 1,4,8.")
    result = _call(session, "pass_at_k", selection, rules, k=list(ks))
    notes = _cut_groups(session, selection, rules)
    if short := sorted({row["k"] for row in result.records() if not row["groups"]}):
        notes.append(f"pass@k is unknown where no group has k responses: k = {listing(short)}.")
    return result.warn(*notes)


def prompts(
    session: Session, selection: Selection, rules: Rules, status: Sequence[str] = (), min_iterations: int = 1
) -> Result:
    wanted = {
        each.strip().lower().replace("_", "-").replace(" ", "-") for listed in status for each in listed.split(",")
    }
    for each in wanted.difference(STATUSES):
        raise UsageError(f"There is no status '{each}'. {did_you_mean(each, STATUSES)}")
    # Ids that come from a dataset are its own, and two runs or policies have learned different things.
    rows, parameters = session.selected(selection, rules.view)
    counts = session.fetch(f"SELECT count(DISTINCT env) AS env, count(DISTINCT policy) AS policy {rows}", parameters)
    keys = ["run", *(name for name, count in counts.records()[0].items() if count > 1)]
    result = _call(session, "prompts", replace(selection, by=(*keys, *selection.by)), rules)
    kept = [
        row
        for row, record in zip(result, result.records(), strict=True)
        if record["status"] in (wanted or STATUSES) and record["iterations"] >= min_iterations
    ]
    once = ["Each prompt was seen in one iteration only, so none can be learned or forgotten."]
    return replace(result, rows=kept).warn(*once * (set(result.column("iterations")) == {1}))


def lengths(session: Session, selection: Selection, rules: Rules) -> Result:
    by = selection.by if selection.by or selection.window else ("iteration",)
    return _call(session, "lengths", replace(selection, by=by), rules)


def waste(session: Session, selection: Selection, rules: Rules) -> Result:
    by = tuple(dict.fromkeys(("run", *(map(str.lower, selection.by) if selection.by else ["role"]))))
    if other := set(by) - {"run", "role", "iteration"}:
        raise UsageError(f"waste goes --by run, role and iteration, not {listing(sorted(other))}.")
    if selection.window or Selection(where=selection.where).words() & {"role", "task"}:
        raise UsageError("waste takes no window, and its --where selects responses, not roles or tasks.")
    result = session.call("waste", replace(selection, by=by), rules.view, tolerance=rules.tolerance)
    notes = [*_incomplete(session, selection, rules), *_cut_groups(session, selection, rules)]
    if not result.rows:
        return result.warn(
            *notes,
            "No iteration has both training responses and time. Ingest the rollouts and the traces or trainer log "
            "into one --run, and pass --profiled-iterations if the traces do not name their steps.",
        )
    return result.warn(*notes, *timing.coverage_notes(session, selection, result))


def _call(session: Session, macro: str, selection: Selection, rules: Rules, **arguments: Any) -> Result:
    selection, notes = session.apart(selection)
    session.checked(selection)
    incomplete = _incomplete(session, selection, rules)
    # With nothing to leave out, the query need not look for it again.
    view = rules.view if incomplete else Rules(include_incomplete=True).view
    if macro in ("groups", "pass_at_k") and view != Rules().view and _outcomes_suffice(session, selection):
        view = "_outcomes()"
    result = session.call(macro, selection, view, success_threshold=rules.success_threshold, **arguments)
    if not any(result.column("responses" if "responses" in result.columns else "groups")):
        rows, parameters = session.selected(selection, view)
        if not session.fetch(f"SELECT 1 {rows} LIMIT 1", parameters).rows:
            notes += ("No selected episode is in a group. Ingest LLM rollouts, or pass --column group_id=NAME.",)
    return result.warn(*notes, *incomplete)


def _outcomes_suffice(session: Session, selection: Selection) -> bool:
    """Whether the counts made at ingest have all the columns that the selection needs."""
    lacking = {"columns", "responses", *map(str.lower, session.columns("episodes"))} - set(OUTCOME_KEYS)
    runs = session.manifest.selected_runs(selection.runs)
    return not selection.words() & lacking and all(run.has_outcomes for run in runs)


def _incomplete(session: Session, selection: Selection, rules: Rules) -> list[str]:
    runs = {run.run for run in session.manifest.selected_runs(selection.runs)}
    names = [
        f"{source} ({count:,} of {usual:,})" if usual and count < usual else source
        for run, source, count, usual in session.incomplete_sources
        if run in runs
    ]
    fate = "included" if rules.include_incomplete else "left out until they are whole; --include-incomplete counts them"
    return [f"These files seem incomplete, and are {fate}: {listing(names, 4)}."] * bool(names)


def _cut_groups(session: Session, selection: Selection, rules: Rules) -> list[str]:
    """A filter or key that differs within a group leaves parts of it, which look far more uniform than the whole."""
    if not selection.words() & {name.lower() for name in session.columns("episodes")} - _OF_THE_GROUP:
        return []
    rows, parameters = session.selected(selection, rules.view)
    keys = "".join(f", {sql_name(key)}" for key in selection.by)
    ((cut,),) = session.fetch(
        f"SELECT count(DISTINCT g) FROM (SELECT {_GROUP} AS g, count(*) AS part {rows} GROUP BY g{keys}) "
        f"JOIN (SELECT {_GROUP} AS g, count(*) AS whole FROM {rules.view} GROUP BY g) USING (g) WHERE part < whole",
        parameters,
    )
    return [f"--where or --by cuts through {counted(cut, 'group')}, so these figures are of parts of groups."] * bool(
        cut
    )
