"""The upkeep that following does by itself, since nobody is there to run `compact` and `vacuum`."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from rollscope.buckets import BucketError, LastingError
from rollscope.options import Resources, StoreRoot
from rollscope.store.maintenance import vacuum
from rollscope.store.merging import merge_smallest
from rollscope.store.races import LostRaceError
from rollscope.store.writer import open_writer, writing_to

# A replaced file stays this long, so that a query which began before can finish.
GRACE_S = 300.0
TIDY_EVERY_S = 10.0
# There a vacuum makes a request for each commit within the grace.
TIDY_BUCKET_EVERY_S = 120.0


@dataclass
class Tidier:
    root: StoreRoot
    resources: Resources
    _unmerged_runs: set[str] = field(default_factory=set)
    _due: float = 0.0

    def note_new_rows(self, runs: Iterable[str]) -> None:
        self._unmerged_runs.update(runs)

    def tidy_if_due(self) -> None:
        if time.monotonic() < self._due:
            return
        try:
            with writing_to(self.root):
                vacuum(self.root, older_than=GRACE_S)
            if self._unmerged_runs:
                self._merge()
        except LastingError:
            raise
        except (BucketError, LostRaceError):
            pass  # The ingests tell of a server's outage, and what is left undone is done next time.
        self._due = time.monotonic() + (TIDY_EVERY_S if isinstance(self.root, Path) else TIDY_BUCKET_EVERY_S)

    def _merge(self) -> None:
        """A run that another writer has is left for the next time."""
        with open_writer(self.root, create=False) as writer:
            for run in sorted(self._unmerged_runs):
                with writer.committer.holding(run) as is_held:
                    if is_held:
                        merge_smallest(writer, run, self.resources)
                        self._unmerged_runs.remove(run)
