"""Which rows a query is about, and how they are grouped."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from rollscope.errors import UsageError

WINDOW = "iteration_window"
Names = str | Sequence[str] | None


@dataclass(frozen=True)
class Selection:
    runs: tuple[str, ...] = ()
    where: str | None = None
    by: tuple[str, ...] = ()
    # Put training and validation episodes in one group, where otherwise `split` is added to `by`.
    pool_splits: bool = False
    # Also group by windows of this many iterations, under the key WINDOW.
    window: int | None = None

    @classmethod
    def of(
        cls,
        run: Names = None,
        where: str | None = None,
        by: Names = None,
        pool_splits: bool = False,
        window: int | None = None,
    ) -> Self:
        """`by` may be written 'a,b'."""
        if window is not None and not 1 <= window < 2**62:
            raise UsageError("--window must be at least 1.")
        keys = (key.strip() for part in _tuple(by) for key in part.split(","))
        return cls(_tuple(run), where or None, tuple(dict.fromkeys(filter(None, keys))), pool_splits, window)

    def words(self, *more: str | None) -> frozenset[str]:
        """Every name that the selection may refer to, in lower case."""
        text = " ".join(filter(None, (self.where, *more)))
        quoted = (name.replace('""', '"') for name in re.findall(r'"((?:[^"]|"")+)"', text))
        return frozenset(word.lower() for word in (*self.by, *quoted, *re.findall(r"\w+", text)))


def _tuple(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names or ())
