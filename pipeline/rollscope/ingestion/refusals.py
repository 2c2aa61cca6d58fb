"""Keeps an ingest that is repeated from reading a refused source again while its files stay as they are."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from rollscope.ingestion.jobs import Job

# A cause can also pass without a change to the file, as a lack of permission does.
RETRY_AFTER_S = 60.0


@dataclass
class KnownRefusals:
    # By all that decides how a source is read: the problem, and when it was met.
    _met: dict[tuple[object, ...], tuple[str, float]] = field(default_factory=dict)

    def problem_of(self, job: Job) -> str | None:
        """None if the source is to be read."""
        problem, met_at = self._met.get(_key(job), (None, 0.0))
        if problem and time.monotonic() - met_at >= RETRY_AFTER_S:
            del self._met[_key(job)]
            return None
        return problem

    def keep(self, refused: Iterable[tuple[Job, str]]) -> None:
        """These take the place of the earlier ones."""
        now = time.monotonic()
        self._met = {_key(job): self._met.get(_key(job), (problem, now)) for job, problem in refused}


def _key(job: Job) -> tuple[object, ...]:
    decisions = tuple(part.decision for part in job.parts)
    return job.run, job.source, job.reader, job.stamp.fingerprint, job.settings, job.basis, decisions
