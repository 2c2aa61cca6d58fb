"""Compares the curves of two logs, to tell one job that was logged twice from two jobs."""

import math
import re
import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from itertools import pairwise
from statistics import median_low

from rollscope.ingestion.trials.evidence import Series

# Event files hold single precision, and text logs round.
_SINGLE_PRECISION = 1e-6
_FEWEST_DECIMALS, _FEWEST_DIGITS = 2, 4
# A column of zeros must not equal every curve of small values.
_NEARLY_ZERO = 6e-5
_POINTS_IN_A_MARK = 4
_LARGEST_SINGLE = 3.4e38
# A log whose steps begin within this share of another's range began at the start too.
_START_SHARE = 0.05


@dataclass(frozen=True)
class Likeness:
    """Counts of the names that two logs share."""

    shared: int = 0
    equal: int = 0
    different: int = 0
    # Equal, and neither constant nor steady as a schedule or a counter is, so not equal by design.
    equal_and_noisy: int = 0

    @property
    def is_one_job(self) -> bool:
        """A few names may differ, as timers do that each logger reads for itself."""
        has_proof = self.equal_and_noisy > 0 or (self.equal >= 3 and not self.different)
        return has_proof and self.different * 4 <= self.equal


class Curves:
    """Some series, by a name that is the same in every logger."""

    def __init__(self, series: Iterable[Series]) -> None:
        self.by_name: dict[str, list[Series]] = defaultdict(list)
        for each in series:
            self.by_name[common_name(each.name)].append(each)
        main = main_series([each for alike in self.by_name.values() for each in alike])
        self.start = median_low(each.first_iteration for each in main) if main else 0
        self.end = max((each.last_iteration for each in main), default=0)
        gaps = [after - before for each in main for before, after in pairwise(each.head_iterations)]
        self.spacing = median_low(gaps) if gaps else 0

    def marks(self) -> Iterator[object]:
        """Keys under which a log with an equal curve is found without comparing all pairs."""
        for name, alike in self.by_name.items():
            for series in alike:
                values = tuple(map(_single, series.head_values[:_POINTS_IN_A_MARK]))
                if len(set(values)) > 1:
                    yield name, tuple(series.head_iterations[:_POINTS_IN_A_MARK]), values

    def likeness(self, other: "Curves") -> Likeness:
        shared = self.by_name.keys() & other.by_name.keys()
        equal = different = noisy = 0
        for name in shared:
            verdicts = [(_agree(ours, theirs), ours) for ours in self.by_name[name] for theirs in other.by_name[name]]
            agreeing = [series for agrees, series in verdicts if agrees]
            if agreeing:
                equal += 1
                noisy += _is_noisy(agreeing[0])
            elif any(agrees is False for agrees, _ in verdicts):
                different += 1
        return Likeness(len(shared), equal, different, noisy)

    def continues(self, earlier: "Curves") -> bool:
        """Whether it takes up the other's names part of the way along, as after a restart from a checkpoint."""
        span = earlier.end - earlier.start
        # A job that logs every 50 steps has its first value at step 50, and began at the start all the same.
        begins_later = self.start > max(earlier.start + _START_SHARE * span, self.spacing)
        # One that begins far beyond the other's end is on another axis, or follows some third log.
        is_near = self.start <= earlier.end + max(span, 1)
        shared = self.by_name.keys() & earlier.by_name.keys()
        return begins_later and is_near and 2 * len(shared) > len(earlier.by_name)


def main_series(series: list[Series]) -> list[Series]:
    """Those that are logged at most steps. The rest may be sparse, or have another x."""
    most = max((each.points for each in series), default=0)
    return [each for each in series if 2 * each.points >= most]


@lru_cache(maxsize=4096)
def common_name(name: str) -> str:
    """The Trainer's `reward` and `eval_reward` are `train/reward` and `eval/reward` in TensorBoard."""
    return re.sub(r"[\W_]+", "_", name.removeprefix("ray/tune/").removeprefix("train/")).lower()


def _agree(first: Series, second: Series) -> bool | None:
    """Whether they have the same values at the iterations that can be compared. None if there are none."""
    ours = dict(zip(first.head_iterations, first.head_values, strict=True))
    theirs = dict(zip(second.head_iterations, second.head_values, strict=True))
    pairs = [(ours[iteration], theirs[iteration]) for iteration in ours.keys() & theirs.keys()]
    if pairs and (first.last_iteration, first.points) == (second.last_iteration, second.points):
        pairs.append((first.last_value, second.last_value))
    return all(_is_close(*pair) for pair in pairs) if pairs else None


def _is_close(first: float | None, second: float | None) -> bool:
    if first is None or second is None or math.isnan(first) or math.isnan(second):
        return True  # Loggers differ in what they make of a NaN.
    return (
        math.isclose(first, second, rel_tol=_SINGLE_PRECISION) or _rounds_to(first, second) or _rounds_to(second, first)
    )


def _rounds_to(value: float, written: float) -> bool:
    """Whether a text log could have `written` for `value`, as 0.35 for 0.3456, or 12350 for 12348."""
    if math.isinf(value) or math.isinf(written):
        return False
    if written == 0:
        return abs(value) < _NEARLY_ZERO
    # One in the last place that is written. A log has two decimals or four digits at least, less its trailing zeros.
    digits = Decimal(repr(written)).normalize()
    last_place = digits.adjusted() - len(digits.as_tuple().digits) + 1
    coarsest_place = max(-_FEWEST_DECIMALS, digits.adjusted() - _FEWEST_DIGITS + 1)
    unit = 10.0 ** min(last_place, coarsest_place)
    return abs(value - written) <= unit / 2 + _SINGLE_PRECISION * abs(value)


def _is_noisy(series: Series) -> bool:
    values = [value for value in series.head_values if value is not None]
    changes = [after - before for before, after in pairwise(values)]
    if len(changes) < 2 or not any(changes):
        return False
    is_steady = all(math.isclose(change, changes[0], rel_tol=0.01) for change in changes)
    return not is_steady and not re.search(r"(^|_)(lr|learning_rate|epsilon|epoch)(_|$)", common_name(series.name))


def _single(value: float | None) -> bytes:
    """The value in single precision, as an event file has it."""
    is_plain = value is not None and abs(value) < _LARGEST_SINGLE
    return struct.pack("f", value) if is_plain else b""
