"""The nightly job."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Unpack

from rollscope.api.data import as_paths, raise_warnings
from rollscope.api.nightly_job import Job, result_folder, run_job, split_fail_on
from rollscope.api.verdicts import Verdict
from rollscope.api.wording import naming_arguments
from rollscope.errors import UsageError
from rollscope.ingestion.report import Ingested
from rollscope.notices import Notice
from rollscope.options import IngestOptions, ReadArguments, StrPath, store_path
from rollscope.query.selection import Names, Selection, Unit, names_in
from rollscope.reports.request import Reported
from rollscope.verdicts.rules import Rule
from rollscope.verdicts.verdict import Outcome

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Nightly:
    """What came of a nightly job. It is true only if something was judged, and all of that passed.

    Attributes:
        verdict: `passed`, `failed` or `undecided`, over all gates. None if there was no gate.
        compare: The comparison with the baseline. None without one.
        check: The check of the limits. None without any.
        evaluation: The figures of `evaluate`, for each of the job's runs and those that they were compared with.
        report: The page that was written.
        ingested: What was read.
        notices: Those of the ingest, the gates, the evaluation and the diagnosis.
        diagnosis: What `diagnose` gives with `all=True` for the job's runs: the findings, then the other checks.
    """

    verdict: Outcome | None
    compare: Verdict | None
    check: Verdict | None
    evaluation: "pl.DataFrame"
    report: Reported
    ingested: Ingested
    notices: tuple[Notice, ...]
    diagnosis: "pl.DataFrame"

    def __bool__(self) -> bool:
        return self.verdict == "passed"


@naming_arguments
def nightly(
    paths: StrPath | Sequence[StrPath],
    store: StrPath | None = None,
    *,
    output: StrPath = "nightly",
    run: str | None = None,
    baseline: str | None = None,
    candidate: str | None = None,
    metric: str | None = None,
    fail_on: Names = None,
    silence: Names = None,
    margin: float | None = None,
    paired: bool = False,
    better: Literal["higher", "lower"] | None = None,
    min: Mapping[str, float] | None = None,
    max: Mapping[str, float] | None = None,
    max_age: str | float | None = None,
    last: int | None = None,
    rules: StrPath | None = None,
    success_threshold: float | None = None,
    tolerance: float | None = None,
    confidence: float | None = None,
    unit: Unit | None = None,
    where: str | None = None,
    by: Names = None,
    pool_splits: bool = False,
    **reading: Unpack[ReadArguments],
) -> Nightly:
    """Ingest what is new, compare, check, diagnose, and write the results as JSON and as a report.

    A gate that fails raises nothing. If a source is refused, no gate passes, and InputError is raised once every
    file has been written.

    Args:
        paths: The files and folders to ingest.
        store: The store to put them in. By default $ROLLSCOPE_STORE, then ./rollscope-store.
        output: The folder for compare.json, check.json, diagnose.json, evaluate.json and report.html. Those of an
            earlier job are removed first.
        run: The run to put the paths in. By default each is a run, named after it.
        baseline: What to compare with, written as for `compare`. A range alone, such as '@1..10', is of the paths' run.
        candidate: What to compare. By default the paths' run.
        metric: What to compare: reward, success, length, time, a signal or a logged name. By default the reward.
        fail_on: `regressed`, the default, or `inconclusive` is the verdict from which the comparison fails. `problem`
            or `note` is the severity from which a finding fails the job, as none does by default. A list may have both.
        silence: The findings to leave out of the diagnosis, such as "plateau".
        margin: A loss of up to this much, in the metric's own unit, is `no_worse`.
        paired: The two sides share their seeds, so test the differences seed by seed.
        better: Which way is better. By default lower for length, time, losses and the like, and otherwise higher.
        min: The least that each figure may be, such as {'mean_reward': 100, 'pass_at_4': 0.5}.
        max: The most that each figure may be. A figure may be a signal or a logged name, as in {'grad_norm': 10}.
        max_age: How long ago the newest selected file may have been written: seconds, or a duration such as '26h'.
        last: Check only this many of the latest iterations of each trial, split and group.
        rules: A TOML file with more limits.
        success_threshold: A return of this or more is a success. By default the source's own flag says.
        tolerance: Rewards this close count as equal within a group. By default 1e-6.
        confidence: The level of intervals. By default 0.95.
        unit: What is independent. By default seeds if there are several, else trials, else prompts, else episodes.
        where: Only the episodes for which this SQL is true, such as "env = 'CartPole-v1'".
        by: One group for each value of these columns or labels, written as 'env,policy' or as a list.
        pool_splits: Pool training and validation episodes, which are otherwise kept apart.
        **reading: How to read paths or a table, as for `ingest`; and `threads` and `memory_limit`.
    """
    # The arguments are checked in here, so that a wrong one also removes the last job's pass.
    with result_folder(Path(output)) as folder:
        listed = as_paths(paths)
        if not listed:
            raise UsageError("nightly needs the path of a file or folder to ingest.")
        fail_on_verdict, fail_on_finding = split_fail_on(names_in(fail_on))
        job = Job(
            listed,
            store_path(store),
            IngestOptions.of(reading, run=run),
            Selection.of(None, where, by, pool_splits),
            comparing={
                "baseline": baseline,
                "candidate": candidate,
                "metric": metric,
                "fail_on": fail_on_verdict,
                "margin": margin,
                "paired": paired,
                "better": better,
            },
            rule=Rule(
                dict(min or {}),
                dict(max or {}),
                max_age,
                last=last,
                success_threshold=success_threshold,
                tolerance=tolerance,
                confidence=confidence,
                unit=unit,
            ),
            rules_file=rules,
            fail_on_finding=fail_on_finding,
            silenced=names_in(silence),
        )
        night = run_job(job, folder)
    raise_warnings(night.notices)
    night.ingested.raise_if_refused()
    gates = {name: Verdict.of(judged) for name, judged in night.gates.items()}
    return Nightly(
        verdict=night.verdict,
        compare=gates.get("compare"),
        check=gates.get("check"),
        evaluation=night.evaluation.to_polars(),
        report=night.report,
        ingested=night.ingested,
        notices=night.notices,
        diagnosis=night.diagnosis.result_of_all.to_polars(),
    )
