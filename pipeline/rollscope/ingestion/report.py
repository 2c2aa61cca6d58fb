"""What an ingest tells its caller, while it runs and when it is done."""

from dataclasses import dataclass

from rollscope.errors import InputError, counted

MOST_SHOWN = 20


class Progress:
    """Told how an ingest is going. This one ignores it."""

    def waiting(self, run: str) -> None:
        """Another writer has the run."""

    def start(self, sources: int) -> None:
        """This many more sources will be read."""

    def advance(self, sources: int, rows: int) -> None:
        """This many more are done."""


@dataclass(frozen=True)
class IngestReport:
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

    def raise_if_refused(self) -> None:
        if self.refusals:
            hidden = len(self.refusals) - MOST_SHOWN
            more = [f"And {counted(hidden, 'more source')}."] if hidden > 0 else []
            raise InputError("\n".join([*self.refusals[:MOST_SHOWN], *more]))
