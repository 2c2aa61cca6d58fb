"""What report to write, and what came of it."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from rollscope.errors import UsageError
from rollscope.notices import Notice
from rollscope.verdicts.banners import Banner

if TYPE_CHECKING:
    from rollscope.diagnosis.diagnosis import Diagnosis

_EXTENSIONS = (".html", ".htm")


@dataclass(frozen=True)
class Request:
    output: Path
    title: str | None = None
    success_threshold: float | None = None
    verdicts: tuple[Banner, ...] = ()
    tolerance: float | None = None
    # Signals or logged names to draw besides the main ones.
    metrics: tuple[str, ...] = ()
    # A job's page has its diagnosis, and says so if it has no verdict.
    diagnosis: "Diagnosis | None" = None

    def __post_init__(self) -> None:
        if self.output.is_dir():
            raise UsageError(f"{self.output} is a folder. Name a file, such as {self.output / 'report.html'}.")
        # A name without an extension promises no other format.
        if self.output.suffix and self.output.suffix.lower() not in _EXTENSIONS:
            raise UsageError(
                f"A report is an HTML page, and cannot be written as {self.output.suffix}. "
                f"Name it {self.output.with_suffix('.html')}; a browser can print that to PDF."
            )


@dataclass(frozen=True)
class Reported:
    """The page that was written, its size, and the warnings that it shows, as messages and as notices."""

    path: Path
    bytes: int
    charts: int
    warnings: tuple[str, ...]
    notices: tuple[Notice, ...] = ()
