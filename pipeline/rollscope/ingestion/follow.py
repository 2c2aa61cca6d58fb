"""Ingests the same paths again and again, while a job writes to them."""

import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rollscope.buckets import BucketError, LastingError
from rollscope.errors import InputError
from rollscope.ingestion.ingest import Target, ingest_paths
from rollscope.ingestion.refusals import KnownRefusals
from rollscope.ingestion.report import Ingested, Progress
from rollscope.ingestion.tidying import Tidier
from rollscope.options import IngestOptions, StrPath
from rollscope.store.races import LostRaceError

PAUSE_S = 1.0


def follow(
    paths: Sequence[StrPath],
    target: Target,
    options: IngestOptions,
    progress: Progress,
    stop: threading.Event | None = None,
) -> Iterator[Ingested | InputError]:
    """What came of each ingest. An error that can pass, as when a job has written nothing yet, is yielded."""
    stop = stop or threading.Event()
    refusals = KnownRefusals()
    tidier = Tidier(target.root, options.resources)
    while not stop.is_set():
        started = time.monotonic()
        outcome: Ingested | InputError
        try:
            outcome = ingest_paths(paths, target, options, progress, refusals)
            options, progress = replace(options, reread=False, moved=False, forget_options=False), Progress()
        except InputError as error:
            outcome = error
        except LastingError:
            raise
        except (BucketError, LostRaceError) as error:
            outcome = InputError(str(error))
        took = time.monotonic() - started
        yield outcome
        has_read = False
        if isinstance(outcome, Ingested):
            has_read = outcome.added + outcome.replaced > 0
            if has_read:
                tidier.note_new_rows(outcome.runs)
            tidier.tidy_if_due()
        # Where merely looking takes long, as in a folder of many files, it takes no more than half of the time.
        stop.wait(PAUSE_S if has_read else max(PAUSE_S, took))
