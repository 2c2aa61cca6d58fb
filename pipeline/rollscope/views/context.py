"""What panels are asked, and about which data."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import msgspec

from rollscope.query.selection import Selection
from rollscope.query.session import Session
from rollscope.verdicts.banners import Banner

if TYPE_CHECKING:
    from rollscope.diagnosis.diagnosis import Diagnosis

T = TypeVar("T")
Axis = Literal["steps", "time"]


class Ask(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A question of the page. No field is SQL or a path: each is a number, a text to match, or a name from a list."""

    panel: str
    # Of a curve.
    metric: str | None = None
    by: str | None = None
    along: Axis | None = None
    env: str | None = None
    # The keys of trials, joined by commas.
    trials: str | None = None
    # A stretch of a curve's axis, or of the iterations of rollouts.
    first: float | None = None
    last: float | None = None
    scope: str | None = None
    series: str | None = None
    run: str | None = None
    # Of rollouts.
    split: Literal["training", "validation"] | None = None
    least: float | None = None
    most: float | None = None
    text: str | None = None
    order: Literal["latest", "earliest", "best", "worst", "longest"] | None = None
    offset: int | None = None
    id: int | None = None


@dataclass(frozen=True)
class Settings:
    title: str | None = None
    success_threshold: float | None = None
    tolerance: float | None = None
    # Signals or logged names to draw besides the main ones.
    metrics: tuple[str, ...] = ()
    verdicts: tuple[Banner, ...] = ()
    # The page is that of a job, and so says if there is no verdict.
    expects_verdicts: bool = False
    # One that has been made already.
    diagnosis: "Diagnosis | None" = None


@dataclass
class Context:
    """One snapshot of the data."""

    session: Session
    selection: Selection
    settings: Settings
    remembered: dict[Callable[..., Any], Any] = field(default_factory=dict)

    def command(self, *words: str, run: str | None = None) -> str:
        """It runs as it is written, on this data, and on the selected runs or on `run`."""
        runs = [run] if run and len(self.session.manifest.runs) > 1 else self.selection.runs
        return self.session.origin.command(words, [word for each in runs for word in ("--run", each)])


def once(function: Callable[[Context], T]) -> Callable[[Context], T]:
    """For what several panels need. A snapshot does not change."""

    @wraps(function)
    def remembering(context: Context) -> T:
        if function not in context.remembered:
            context.remembered[function] = function(context)
        value: T = context.remembered[function]
        return value

    return remembering
