"""The upkeep that following does by itself, since nobody is there to run `compact` and `vacuum`."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from rollscope.options import Resources
from rollscope.store.maintenance import vacuum
from rollscope.store.merging import merge_smallest
from rollscope.store.writer import open_writer, writing_to

# A replaced file stays this long, so that a query which began before can finish.
GRACE_S = 300.0
TIDY_EVERY_S = 10.0


@dataclass
class Tidier:
    root: Path
    resources: Resources
    _unmerged_runs: set[str] = field(default_factory=set)
    _due: float = 0.0

    def note_new_rows(self, runs: Iterable[str]) -> None:
        self._unmerged_runs.update(runs)

    def tidy_if_due(self) -> None:
        if time.monotonic() < self._due:
            return
        with writing_to(self.root):
            vacuum(self.root, older_than=GRACE_S)
        if self._unmerged_runs:
            self._merge()
        self._due = time.monotonic() + TIDY_EVERY_S

    def _merge(self) -> None:
        """A run that another writer has is left for the next time."""
        with open_writer(self.root, create=False) as writer:
            for run in sorted(self._unmerged_runs):
                with writer.holding(run) as is_held:
                    if is_held:
                        merge_smallest(writer, run, self.resources)
                        self._unmerged_runs.remove(run)
