"""Settles what a trainer logged, line by line, into one value for each iteration and name."""

import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

import pyarrow as pa

from rollscope.errors import counted, listing
from rollscope.readers.base import Batch, Batches
from rollscope.readers.reading import Reading

Values = dict[str, float | None]

# Python's way to print a number, bare or as in np.float64(1.5) and tensor(1.5, device='cuda:0').
NUMBER = re.compile(
    r"(?P<wrapped>(?:(?:np|numpy)\.(?:float|u?int)[0-9]+|tensor)\()?"
    r"(?P<digits>[-+]?(?:(?>[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?+|(?i:nan|inf(?:inity)?)))"
    r"(?(wrapped)(?:, \w+=[^()]*)?\))",
    re.ASCII,
)
_VALIDATION = ("val/", "val-")
_ITERATIONS_PER_BATCH = 1024


@dataclass(frozen=True)
class Logged:
    """One call of the trainer's logger."""

    iteration: int
    values: Values


def number_in(text: str) -> float | None:
    """The number that the whole text spells."""
    match = NUMBER.fullmatch(text.strip())
    return float(match["digits"]) if match else None


def metric_batches(lines: Iterable[Logged], reading: Reading) -> Batches:
    steps = _settled(lines, reading)
    iterations = sorted(steps)
    for start in range(0, len(iterations), _ITERATIONS_PER_BATCH):
        part = {iteration: steps.pop(iteration) for iteration in iterations[start : start + _ITERATIONS_PER_BATCH]}
        columns = {
            "iteration": pa.array([iteration for iteration, values in part.items() for _ in values], pa.int64()),
            "name": pa.array(chain.from_iterable(part.values()), pa.string()),
            "value": pa.array(chain.from_iterable(values.values() for values in part.values()), pa.float64()),
        }
        yield Batch("trainer_metrics", pa.table(columns))


def _settled(lines: Iterable[Logged], reading: Reading) -> dict[int, Values]:
    steps: dict[int, Values] = {}
    repeated = set()
    for line in lines:
        held = steps.setdefault(line.iteration, {})
        # Comparing reprs makes NaN equal to itself.
        if any(repr(held[name]) != repr(line.values[name]) for name in held.keys() & line.values.keys()):
            repeated.add(line.iteration)
            # A resumed run first validates under its checkpoint's step, without training that step again.
            if not all(name.startswith(_VALIDATION) for name in line.values):
                held.clear()
        held.update((sys.intern(name), value) for name, value in line.values.items())
    if repeated:
        reading.warn(
            "TODO",
            f"{counted(len(repeated), 'iteration')} logged again with other values, as after a restart "
            f"({listing(sorted(repeated))}); the later values are used",
        )
    return steps
