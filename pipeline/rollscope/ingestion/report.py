"""What an ingest tells its caller, while it runs and when it is done."""

from dataclasses import dataclass

from rollscope.errors import InputError, counted

MOST_SHOWN = 20
_MOST_ALIKE = 3


class Progress:
    """Told how an ingest is going. This one ignores it."""

    def waiting(self, run: str) -> None:
        """Another writer has the run."""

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

    def raise_if_refused(self) -> None:
        if self.refusals:
            # A wrong option gives every file the same problem.
            alike: dict[str, list[str]] = {}
            for refusal in self.refusals:
                alike.setdefault(refusal.partition(": ")[2], []).append(refusal)
            shown = [each for same in alike.values() for each in same[:_MOST_ALIKE]][:MOST_SHOWN]
            hidden = len(self.refusals) - len(shown)
            raise InputError("\n".join([*shown, *[f"And {counted(hidden, 'more source')}."] * bool(hidden)]))
