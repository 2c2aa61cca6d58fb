"""What a command that follows a job says as it goes."""

from collections.abc import Callable, Iterable

from rollscope.cli.messages import tell, warn
from rollscope.errors import InputError
from rollscope.ingestion.report import Ingested


def tell_changes(outcomes: Iterable[Ingested | InputError], on_read: Callable[[Ingested], None]) -> None:
    """Each warning and refusal is told once. `on_read` gets the first ingest, and each that read rows."""
    told: set[str] = set()
    is_first = True
    for outcome in outcomes:
        notices = outcome.notices if isinstance(outcome, Ingested) else ()
        problems = outcome.refusals if isinstance(outcome, Ingested) else (str(outcome),)
        # A file that is being written is often torn, and is read on.
        warn(notice for notice in notices if notice.message not in told and notice.code != "torn-line")
        for problem in problems:
            if problem not in told:
                tell("warning", f"{problem} This is tried again until it can be read.")
        told.update(problems, (notice.message for notice in notices))
        if isinstance(outcome, Ingested) and (is_first or outcome.added or outcome.replaced):
            on_read(outcome)
            is_first = False
