"""What a command that follows a job says as it goes."""

import re
from collections.abc import Callable, Iterable

from rollscope.cli.messages import tell, warn
from rollscope.errors import InputError
from rollscope.ingestion.report import Ingested
from rollscope.notices import Notice


def tell_changes(outcomes: Iterable[Ingested | InputError], on_read: Callable[[Ingested], None]) -> None:
    """Each warning and refusal is told once. `on_read` gets the first ingest, and each that read rows."""
    warned: set[tuple[object, ...]] = set()
    refused: set[str] = set()
    is_first = True
    for outcome in outcomes:
        notices = outcome.notices if isinstance(outcome, Ingested) else ()
        problems = outcome.refusals if isinstance(outcome, Ingested) else (str(outcome),)
        # A file that is being written is often torn, and is read on.
        warn(notice for notice in notices if _gist(notice) not in warned and notice.code != "torn-line")
        for problem in problems:
            if problem not in refused:
                tell("warning", f"{problem} This is tried again until it can be read.")
        warned.update(map(_gist, notices))
        refused = set(problems)
        if isinstance(outcome, Ingested) and (is_first or outcome.added or outcome.replaced):
            on_read(outcome)
            is_first = False


def _gist(notice: Notice) -> tuple[object, ...]:
    """Without the counts in its message, which rise as the job writes."""
    return notice.code, notice.sources, re.sub(r"\d[\d,.]*", "", notice.message)
