"""What report to write, and what came of it."""

from dataclasses import dataclass
from pathlib import Path

from rollscope.errors import UsageError
from rollscope.reports.banners import Banner


@dataclass(frozen=True)
class Request:
    output: Path
    title: str | None = None
    success_threshold: float | None = None
    verdicts: tuple[Banner, ...] = ()

    def __post_init__(self) -> None:
        if self.output.is_dir():
            raise UsageError(f"{self.output} is a folder. Name a file, such as {self.output / 'report.html'}.")


@dataclass(frozen=True)
class Reported:
    """The page that was written, its size, and the warnings that it shows."""

    path: Path
    bytes: int
    charts: int
    warnings: tuple[str, ...]
