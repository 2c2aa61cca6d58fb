"""What a scenario is, and the random shapes that all kinds of them are made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.random import Generator

T = TypeVar("T")


@dataclass(frozen=True)
class Written:
    """What is true of a run that has been written."""

    # Its writer, its size and its noise, in a few words.
    about: str
    iterations: np.ndarray | None = None
    # The iteration at which the fault begins. None if there is no fault, or if it was there all along.
    onset: int | None = None
    # What the contact sheet draws, with a value for each iteration where the run has any.
    charts: dict[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True)
class Scenario:
    name: str
    # The finding that its fault calls for. None if it is healthy.
    finding: str | None
    write: Callable[[Generator, Path], Written]


def name_of(function: Callable[..., object]) -> str:
    return function.__name__.replace("_", "-")


def pick(random: Generator, choices: Sequence[T]) -> T:
    return choices[random.integers(len(choices))]


def log_uniform(random: Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def ramp(time: np.ndarray, start: float, width: float) -> np.ndarray:
    """0 until `start`, then a straight line that reaches 1 after `width`, and stays there."""
    return np.clip((time - start) / width, 0, 1)


def blend(before: np.ndarray | float, after: np.ndarray | float, share: np.ndarray) -> np.ndarray:
    return before * (1 - share) + after * share


def first_after(iterations: np.ndarray, time: np.ndarray, start: float | None) -> int | None:
    """The first iteration that a change from `start` on has touched."""
    return None if start is None else int(iterations[time > start][0])
