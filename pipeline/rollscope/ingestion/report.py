"""What an ingest tells its caller, while it runs and when it is done."""

from collections.abc import Sequence
from dataclasses import dataclass

from rollscope.errors import InputError, counted
from rollscope.notices import Notice

MOST_SHOWN = 20
_MOST_ALIKE = 3


class Progress:
    """Told how an ingest is going. This one ignores it."""

    def waiting(self, run: str) -> None:
        """Another writer has the run."""

    def overtaken(self, runs: Sequence[str]) -> None:
        """Other writers keep making the ingest begin again."""

    def start(self, sources: int) -> None:
        """This many more sources will be read."""

    def advance(self, sources: int, rows: int) -> None:
        """This many more are done."""


@dataclass(frozen=True)
class Ingested:
    """What an ingest did. The counts of episodes and rows are of the sources that it read."""

    runs: tuple[str, ...]
    added: int
    replaced: int
    unchanged: int
    refused: int
    skipped_files: int
    episodes: int
    rows: int
    warnings: tuple[str, ...]
    refusals: tuple[str, ...]
    # The source_id of each file that the runs have from earlier ingests, and the paths do not.
    absent: tuple[int, ...]
    # Of the replaced sources, those that had only grown and were read on from where they were left.
    continued: int = 0
    # The rows that those had before, which `rows` includes.
    rows_kept: int = 0
    # The warnings, each with its code, severity and sources.
    notices: tuple[Notice, ...] = ()
    # Of the refused sources, those that are dumps of rollouts.
    refused_dumps: int = 0
    # Of the figures that the runs state themselves, in all their sources: how many the stored data gives too, and not.
    figures_agree: int = 0
    figures_disagree: int = 0

    def raise_if_refused(self) -> None:
        """Raise an InputError that lists the refusals, if there are any."""
        if not self.refusals:
            return
        # A wrong option gives every file the same problem, and a few of those are enough.
        by_problem: dict[str, list[str]] = {}
        for refusal in self.refusals:
            _place, _, problem = refusal.partition(": ")
            by_problem.setdefault(problem, []).append(refusal)
        lines = [refusal for alike in by_problem.values() for refusal in alike[:_MOST_ALIKE]][:MOST_SHOWN]
        if hidden := len(self.refusals) - len(lines):
            lines.append(f"And {counted(hidden, 'more source')}.")
        raise InputError("\n".join(lines))
