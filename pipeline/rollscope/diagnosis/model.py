"""How a check is declared, and what it may find."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

if TYPE_CHECKING:
    from rollscope.diagnosis.examined import Examined

T = TypeVar("T")
Severity = Literal["problem", "note"]
MOST_EPISODES = 5


@dataclass(frozen=True, eq=False)
class Need(Generic[T]):
    """Something that checks read. It is fetched once, for all trials together."""

    # It ends the sentence "There is no ...".
    name: str
    # The value for each trial that has one, by the trial's number.
    fetch: Callable[["Examined"], Mapping[int, T]]


@dataclass(frozen=True)
class Facts:
    """All that a check may know of one trial."""

    values: Mapping[Need[Any], Any]

    def __getitem__(self, need: Need[T]) -> T:
        value: T = self.values[need]
        return value

    def get(self, need: Need[T]) -> T | None:
        return self.values.get(need)


@dataclass(frozen=True)
class Query:
    """A command that shows the evidence. The data, the run and the trial are added to it."""

    # Such as ("curve", "reward"). No shell quoting.
    words: tuple[str, ...]
    where: str | None = None
    # False for a command that takes no --run and no --where, such as `show`.
    selects: bool = True

    @classmethod
    def of_macro(cls, call: str, where: str | None = None) -> "Query":
        """The rows of a table macro that has the columns run and trial."""
        return cls(("sql", f"FROM {call}"), where)


@dataclass(frozen=True)
class Examples:
    """Stands for a trial's first episodes in some order, where a check has seen only curves."""

    # SQL on the columns of `episodes`. The lowest come first, and of equal ones the latest.
    order: str
    where: str = "NOT is_validation(split)"
    from_iteration: int | None = None


@dataclass(frozen=True)
class Finding:
    severity: Severity
    # The iteration at which it began. None if it has no start.
    since: int | None
    # Whole sentences with the figures. They say what was seen, and never a cause.
    evidence: str
    advice: str
    query: Query
    episodes: Sequence[int] | Examples = ()
    # The values behind it along training, for a sparkline, and what they are of.
    trend: Sequence[float] = ()
    trend_of: str | None = None
    # The iteration of each of those values, to mark the onset. It is not needed if `trend_of` is the metric of a Curve.
    trend_at: Sequence[int] = ()


@dataclass(frozen=True)
class CannotTell:
    """The data is there, but does not allow a judgement."""

    # It follows "Not checked, since", and has no figure of one trial, so that trials can be told together.
    reason: str


Outcome = Finding | CannotTell | None


@dataclass(frozen=True)
class Check:
    # That of its finding, such as "entropy-collapse".
    name: str
    # A pure function. It gives None if all is well.
    judge: Callable[[Facts], Outcome]
    # Without one of these, the check cannot run.
    needs: tuple[Need[Any], ...]
    # What it also reads, where a trial has it.
    uses: tuple[Need[Any], ...] = ()
