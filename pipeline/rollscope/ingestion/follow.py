"""Ingests the same paths again and again, while a job writes to them."""

import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rollscope.errors import InputError
from rollscope.ingestion.ingest import Target, ingest_paths
from rollscope.ingestion.refusals import KnownRefusals
from rollscope.ingestion.report import Ingested, Progress
from rollscope.options import IngestOptions, StrPath

PAUSE_S = 1.0


def follow(
    paths: Sequence[StrPath],
    target: Target,
    options: IngestOptions,
    progress: Progress,
    stop: threading.Event | None = None,
) -> Iterator[Ingested | InputError]:
    """What came of each ingest. A job that has written nothing readable yet is an error to yield, and no end."""
    stop = stop or threading.Event()
    refusals = KnownRefusals()
    while not stop.is_set():
        started = time.monotonic()
        outcome: Ingested | InputError
        try:
            outcome = ingest_paths(paths, target, options, progress, refusals)
            options, progress = replace(options, reread=False, moved=False, forget_options=False), Progress()
        except InputError as error:
            outcome = error
        took = time.monotonic() - started
        yield outcome
        # Where merely looking takes long, as in a folder of many files, it takes no more than half of the time.
        has_read = isinstance(outcome, Ingested) and outcome.added + outcome.replaced > 0
        stop.wait(PAUSE_S if has_read else max(PAUSE_S, took))
