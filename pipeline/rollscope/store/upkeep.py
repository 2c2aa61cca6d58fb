"""What maintenance reports. `import rollscope` offers these, so the module stays light."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Damage:
    """A file that is not as it was written."""

    file: str
    run: str | None
    problem: str
    remedy: str


@dataclass(frozen=True)
class Tidied:
    """What compact, vacuum or remove did."""

    files_removed: int
    files_written: int
    bytes_removed: int
