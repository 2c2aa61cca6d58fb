"""A nightly job from its ingest to its files, for the command and the API alike."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rollscope.diagnosis.model import Severity
from rollscope.errors import UsageError
from rollscope.ingestion.report import Ingested, Progress
from rollscope.metrics.evaluation.summary import EVALUATE, NO_EPISODES
from rollscope.notices import Notice
from rollscope.options import IngestOptions, StoreRoot, StrPath, refuse_url
from rollscope.query.documents import write_json
from rollscope.query.result import Result
from rollscope.query.selection import Selection
from rollscope.query.session import Session
from rollscope.reports.request import Reported, Request
from rollscope.store.durable import replacing
from rollscope.verdicts.banners import Banner
from rollscope.verdicts.freshness import leftovers
from rollscope.verdicts.headline import Headline, headline_of
from rollscope.verdicts.rules import Rule
from rollscope.verdicts.verdict import Judged, Outcome, overall

if TYPE_CHECKING:
    from rollscope.diagnosis.diagnosis import Diagnosis

_OF_FILES = (".html", ".htm", ".pdf", ".json", ".csv", ".md", ".tex", ".txt", ".parquet", ".zip")
_DIAGNOSIS = "diagnose.json"
_LOCK = ".lock"
_REPORT = "report.html"
_FILES = ("compare.json", "check.json", _DIAGNOSIS, "evaluate.json", _REPORT)
_SEVERITIES: tuple[Severity, ...] = ("note", "problem")


@dataclass(frozen=True)
class Job:
    paths: Sequence[StrPath]
    store: StoreRoot
    reading: IngestOptions
    selection: Selection
    # The baseline, and the other arguments of a comparison that `verdicts.nightly.COMPARING` names.
    comparing: dict[str, Any]
    # The limits, and the settings that all parts share, such as the threshold of success.
    rule: Rule
    rules_file: StrPath | None
    # The severity of finding that fails the job. With None, the diagnosis is no gate.
    fail_on_finding: Severity | None = None
    silenced: tuple[str, ...] = ()


def split_fail_on(words: Sequence[str]) -> tuple[str | None, Severity | None]:
    """A job's --fail-on as that of its comparison, and that of its diagnosis."""
    of_comparison = [word for word in words if word not in _SEVERITIES]
    for word in of_comparison:
        if word not in ("regressed", "inconclusive"):
            raise UsageError(f"--fail-on must be regressed, inconclusive, problem or note, not '{word}'.")
    of_diagnosis = next((severity for severity in _SEVERITIES if severity in words), None)
    return of_comparison[-1] if of_comparison else None, of_diagnosis


@dataclass(frozen=True)
class Night:
    """What came of a job."""

    ingested: Ingested
    # Those of 'compare' and 'check' that were asked for.
    gates: dict[str, Judged]
    evaluation: Result
    report: Reported
    diagnosis: "Diagnosis"
    # None unless the job was to fail on a finding.
    diagnosis_gate: Outcome | None
    headline: Headline

    @property
    def outcomes(self) -> dict[str, Outcome]:
        """That of each gate, under the name of its command."""
        outcomes = {name: gate.verdict for name, gate in self.gates.items()}
        if self.diagnosis_gate:
            outcomes["diagnose"] = self.diagnosis_gate
        return outcomes

    @property
    def verdict(self) -> Outcome | None:
        return overall(self.outcomes.values()) if self.outcomes else None

    @property
    def notices(self) -> tuple[Notice, ...]:
        results = [*(gate.result for gate in self.gates.values()), self.evaluation, self.diagnosis.result]
        return tuple(dict.fromkeys(notice for result in results for notice in result.notices))


@dataclass
class ResultFolder:
    path: Path

    def write_json(self, name: str, result: Result, **more: Any) -> Path:
        with replacing(self.path / name) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            write_json(result, file, more)
        return self.path / name


@contextmanager
def result_folder(path: Path, on_waiting: Callable[[], None] | None = None) -> Iterator[ResultFolder]:
    """Jobs that share a folder take turns. Each first removes the old results, so none outlasts even a kill."""
    from filelock import FileLock, Timeout

    refuse_url(path)
    if path.suffix.lower() in _OF_FILES and not path.is_dir():
        raise UsageError(f"{path} is named as a file, and nightly writes a folder. Name one, such as {path.stem}.")
    path.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path / _LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        if on_waiting:
            on_waiting()
        lock.acquire()
    try:
        _remove_results(path)
        yield ResultFolder(path)
    finally:
        lock.release()


def clear_unless_busy(path: Path) -> None:
    """For a job that cannot start. One that is using the folder has removed the old results, and keeps its own."""
    from filelock import FileLock, Timeout

    if any((path / name).exists() for name in _FILES):
        with suppress(Timeout), FileLock(path / _LOCK, blocking=False):
            _remove_results(path)


def _remove_results(path: Path) -> None:
    for name in _FILES:
        if (path / name).is_file():
            (path / name).resolve().unlink()  # A link stays, and is written through.


def run_job(job: Job, folder: ResultFolder, progress: Progress | None = None) -> Night:
    """Every file is written, also when a source is refused. It is for the caller to raise that afterwards."""
    # Late, so that listing the commands does not import the readers, the statistics and the templates.
    from rollscope.api.data import write
    from rollscope.diagnosis.examination import require_names
    from rollscope.diagnosis.summary import more_json
    from rollscope.reports.report import write_report
    from rollscope.sources.roots import runs_of
    from rollscope.verdicts.nightly import Gates

    runs = tuple(dict.fromkeys(runs_of(job.paths, job.reading.run)))
    gates = Gates.of(runs, job.selection, job.comparing, job.rule, job.rules_file)
    require_names(job.silenced)
    ingested = write(job.paths, job.store, job.reading, progress)
    with Session(job.store, job.reading.resources) as session:
        left_over = leftovers(session, runs, set(ingested.absent))
        refusals = [Notice("source-refused", message, "error") for message in ingested.refusals]
        session.notices = (*refusals, *ingested.notices, *left_over.notices)

        judged = gates.judge(session)
        is_incomplete = bool(refusals or left_over.are_ahead)  # What is missing may be just what would have failed.
        if is_incomplete:
            judged = {name: _at_best_undecided(gate) for name, gate in judged.items()}
        files = [folder.write_json(f"{name}.json", gate.result, **gate.more_json) for name, gate in judged.items()]

        selection, threshold = gates.described(session), job.rule.success_threshold
        evaluation = EVALUATE.run(session, replace(selection, by=("run", *selection.by)), success_threshold=threshold)
        if not evaluation.rows and any(map(session.has_logs, runs)):  # A job that leaves only logs lacks nothing.
            kept = tuple(notice for notice in evaluation.notices if notice.code != NO_EPISODES.code)
            evaluation = replace(evaluation, notices=kept)
        folder.write_json("evaluate.json", evaluation)

        diagnosis = _diagnosis(session, runs, job.silenced)
        outcome = None
        if job.fail_on_finding:
            diagnosis, outcome = diagnosis.as_gate(), diagnosis.gate(job.fail_on_finding)
        if outcome == "passed" and is_incomplete:
            outcome = "undecided"
        diagnosed = folder.write_json(_DIAGNOSIS, diagnosis.result, **more_json(diagnosis, outcome))
        if outcome:
            files.append(diagnosed)

        banners = tuple(Banner.read(file) for file in files)
        request = Request(folder.path / _REPORT, None, threshold, banners, job.rule.tolerance, diagnosis=diagnosis)
        report = write_report(session, selection, request)
    return Night(ingested, judged, evaluation, report, diagnosis, outcome, headline_of(banners))


def _diagnosis(session: Session, runs: Sequence[str], silenced: tuple[str, ...]) -> "Diagnosis":
    """Of all trials of the job's runs. The job's --where is about episodes, and would split them."""
    from rollscope.diagnosis.diagnosis import Diagnosis
    from rollscope.diagnosis.examination import diagnose

    stored = tuple(run for run in runs if run in session.manifest.runs)
    if not stored:
        return Diagnosis([], [], {}, [], silenced, notices=session.notices)
    return diagnose(session, Selection(stored), silenced)


def _at_best_undecided(gate: Judged) -> Judged:
    return replace(gate, verdict=overall([gate.verdict, "undecided"]))
